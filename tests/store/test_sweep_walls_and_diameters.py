"""Studies with walls and diameters: stored, resumed, measured, exported, imported and started from."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import hpcsim
from hpcsim.errors import InputError
from hpcsim.models import Yukawa

SIZES = np.round(np.random.default_rng(1).uniform(0.8, 1.2, 64), 3)
MODEL = 'kind = "yukawa"\nn = 64\ngamma = 100\nf = 4\nwalls = ["y"]\nexternal = "G * y"\nG = 2\n'
RUN = "equilibrate = 0.05\nframes = 4\nframe_interval = 0.02\n"


def simulate(folder, model="polydispersity = 0.1", run=RUN, more=""):
    return hpcsim.simulate(
        hpcsim.study.parse(f"[model]\n{MODEL}{model}\n[run]\n{run}{more}"), folder, quiet=True
    )


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("channel"))


def test_a_stored_run_has_its_walls_diameters_and_wall_pressure(channel):
    (run,) = channel
    assert (run.walls, run.periodic, run.params["walls"]) == ((1,), (True, False), "y")
    assert np.array_equal(run.diameters, run.model.particle_diameters)
    gaps = np.minimum(run.positions[:][..., 1], run.box[1] - run.positions[:][..., 1])
    forces = 400 * np.maximum(run.diameters / 2 - gaps, 0) * run.diameters / 2 / gaps
    np.testing.assert_allclose(
        run.observable("wall_pressure"), forces.sum(axis=1) / 2 / run.box[0], rtol=1e-4
    )
    psi6 = hpcsim.structure.psi6_order(run.positions[:], run.box, walls=run.walls)
    np.testing.assert_allclose(run.observable("psi6"), psi6, rtol=1e-6)


def test_measure_gives_the_wall_pressure_and_the_density_along_each_axis(channel):
    (run,) = channel
    pressure = hpcsim.measure(channel, "wall_pressure")["wall_pressure"]
    assert pressure.item() == pytest.approx(run.observable("wall_pressure").mean())
    for axis, options in [(1, {}), (0, {"axis": "x"})]:
        table = hpcsim.measure(channel, "density_profile", bins=5, **options)
        counts, edges = np.histogram(run.positions[:][..., axis], 5, (0, run.box[axis]))
        np.testing.assert_allclose(table["position"], (edges[1:] + edges[:-1]) / 2, rtol=1e-6)
        np.testing.assert_allclose(table["density_profile"], counts / 4 / (run.box.prod() / 5), rtol=1e-6)


@pytest.mark.parametrize("suffix", ["gsd", "xyz"])
def test_walls_and_diameters_survive_export_and_import_while_the_walls_move(tmp_path, suffix):
    stage = "[[stage]]\nduration = 0.1\nframes = 3\ndensity = { to = 1.3 }"
    (run,) = simulate(tmp_path / "data", run="equilibrate = 0.05\n", more=stage)
    hpcsim.export(tmp_path / "data", path := tmp_path / f"run.{suffix}")
    (copy,) = hpcsim.import_files([path], tmp_path / "copy").dataset
    assert (copy.walls, copy.periodic) == ((1,), (True, False))
    np.testing.assert_allclose(copy.diameters, run.diameters, rtol=1e-6)
    np.testing.assert_allclose(copy.boxes, run.boxes, rtol=1e-6)
    np.testing.assert_allclose(copy.unwrapped[:], run.unwrapped[:], atol=1e-5)


def test_another_programs_walls_are_named_and_only_fixed_sizes_of_particles_are_kept(tmp_path):
    def read(*radii, **options):
        head = "ITEM: TIMESTEP\n{}\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS pp ff pp\n0 9\n-2 2\n0 1\n"
        head += "ITEM: ATOMS id type x y radius\n2 1 1 1.5 {}\n1 1 3 -1 0.5\n"
        (tmp_path / "a.dump").write_text("".join(head.format(k, radius) for k, radius in enumerate(radii)))
        return hpcsim.read(tmp_path / "a.dump", **options)

    run = read(0.6, 0.6, walls="y")
    assert (run.walls, run.diameters.tolist(), run.positions[0][:, 1].tolist()) == ((1,), [1, 1.2], [1, 3.5])
    assert (
        read(0.6, 0.6).walls == () and read(0.5, 0.5).diameters is None and read(0.6, 0.7).diameters is None
    )
    with pytest.raises(InputError, match="0.5 beyond a wall across x"):
        hpcsim.read({"positions": [[-0.5, 1.0]]}, box=[4, 4], walls="x")


def test_a_start_from_a_frame_deals_the_models_diameters_by_size(channel, tmp_path):
    (source,) = channel
    order = np.random.default_rng(2).permutation(64)
    np.savez(tmp_path / "open.npz", positions=source.positions[-1], box=source.box)
    with pytest.raises(InputError, match=r"periodic box except across the model's walls \(y\)"):
        simulate(tmp_path / "no", more=f'start = {{ path = "{tmp_path}/open.npz" }}')

    rows = zip(source.positions[-1][order], source.diameters[order], strict=True)
    lines = "".join(f"A {x} {y} 0 {d}\n" for (x, y), d in rows)
    head = f'Lattice="{source.box[0]} 0 0 0 {source.box[1]} 0 0 0 1" Origin="0 0 0" pbc="T F F"'
    (tmp_path / "a.xyz").write_text(f"64\n{head} Properties=species:S:1:pos:R:3:diameter:R:1\n{lines}")
    (run,) = simulate(
        tmp_path / "on", "polydispersity = 0.12", more=f'start = {{ path = "{tmp_path}/a.xyz" }}'
    )
    np.testing.assert_allclose(run.diameters - 1, 1.2 * (source.diameters[order] - 1), atol=1e-6)


def test_a_frame_with_particles_inside_a_hard_obstacle_is_refused_before_any_work(channel, tmp_path):
    def study(k):
        model = MODEL.replace("G * y", "G * y + k / ((x - Lx/2)**2 + (y - Ly/2)**2)**6")
        return hpcsim.study.parse(f'[model]\n{model}k = {k}\n[run]\n{RUN}start.path = "{channel.path}"')

    with pytest.raises(InputError, match="too steep to start from"):
        hpcsim.plan(study(1e5), trial=False)
    hpcsim.plan(study(1e-9), trial=False)


def test_a_start_from_a_frame_propels_the_species_that_the_model_propels(tmp_path):
    model = 'kind = "kob-andersen", n = 100, fraction_b = 0.5, active_fraction = 1'
    text = f"model = {{ {model}, f = 5, f_b = 0 }}\n[run]\n{RUN}"
    hpcsim.simulate(hpcsim.study.parse(text), tmp_path / "a", quiet=True)
    swapped = text.replace("f = 5, f_b = 0", "f = 0, f_b = 5") + f'start.path = "{tmp_path}/a"'
    (run,) = hpcsim.simulate(hpcsim.study.parse(swapped), tmp_path / "b", quiet=True)
    assert np.array_equal(run.active, run.types == 1)


def test_a_run_opens_without_its_file_of_diameters_and_notices_a_changed_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("sizes.txt", SIZES)
    simulate(
        "staged", 'diameters = "sizes.txt"', more="[[stage]]\nduration = 0.02\nframes = 1\nG = { to = 3 }"
    )
    simulate("out", 'diameters = "sizes.txt"')
    (longer,) = simulate("out", 'diameters = "sizes.txt"', RUN.replace("= 4", "= 6"))
    (whole,) = simulate("whole", 'diameters = "sizes.txt"', RUN.replace("= 4", "= 6"))
    assert np.array_equal(longer.positions[:], whole.positions[:])

    np.savetxt("sizes.txt", SIZES[::-1])
    for setting in ('diameters = "sizes.txt"', '[[sweep]]\ndiameters = ["sizes.txt"]\nf = 5'):
        with pytest.raises(InputError, match="sizes.txt no longer has the diameters that its runs"):
            simulate("out", setting)
    np.savetxt("sizes.txt", SIZES[:9])  # for the next study, with another n
    assert hpcsim.verify("out").ok and hpcsim.Dataset("out").study.points[0].sizes == whole.model.sizes
    Path("sizes.txt").unlink()
    for folder in ("new", "out"):
        with pytest.raises(InputError, match="sizes.txt cannot be read"):
            simulate(folder, 'diameters = "sizes.txt"')
    assert not Path("new").exists()

    data = hpcsim.Dataset("out")
    np.testing.assert_allclose(data[0].diameters, SIZES, rtol=1e-7)
    assert data.complete and hpcsim.verify("out").ok and "sizes.txt" in data.study.text
    assert hpcsim.status("out").runs[0].frames == 6 and len(hpcsim.measure("out", "energy")) == 1
    assert hpcsim.export("out") and hpcsim.verify("staged").ok and hpcsim.Dataset("staged").study


def test_a_uniform_drive_may_carry_a_particle_round_the_box_over_32767_times(tmp_path):
    model = 'kind = "yukawa", n = 1, gamma = 0, temperature = 0, aspect = 1, external = "50 * y"'
    text = f"model = {{ {model} }}\nrun = {{ equilibrate = 0, frames = 1, frame_interval = 700 }}"
    (run,) = hpcsim.simulate(hpcsim.study.parse(text), tmp_path, quiet=True)
    assert run.unwrapped[0][0, 1] == pytest.approx(-35_000, abs=1)


def test_a_job_is_not_queued_with_a_file_of_diameters_that_it_would_not_find(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("sizes.txt", SIZES)
    study = hpcsim.study.parse(f'[model]\n{MODEL}diameters = "sizes.txt"\n[run]\n{RUN}')
    with pytest.raises(InputError, match='Write diameters = "/.*sizes.txt"'):
        hpcsim.submit(study, "out", dry_run=True)


@pytest.mark.parametrize(
    ("form", "encoding"),
    [
        ("{}", "utf-8-sig"),
        ("Durchmesser (µm)\n{}", "cp1252"),
        ("# sizes\n\n{}\n\n", "utf-16"),
        ('"d";\n{}', "utf-8"),
    ],
)
def test_a_file_of_diameters_is_read_as_editors_and_spreadsheets_save_it(tmp_path, form, encoding):
    for text in ("\n".join(map(str, SIZES)), "\r\n".join(f'"{d}";'.replace(".", ",") for d in SIZES)):
        (tmp_path / "sizes.csv").write_bytes(form.format(text).encode(encoding))
        model = Yukawa(n=64, diameters=tmp_path / "sizes.csv")
        np.testing.assert_allclose(model.particle_diameters, SIZES, rtol=1e-7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n1.1 2\n", "line 2: expected one diameter"),
        ("n/a\n1\n", "under the heading 'n/a', has 1 values"),
        ("1\n-1\n", "the value -1"),
        ("1\nnan", "nan"),
    ],
)
def test_a_wrong_file_of_diameters_is_refused(tmp_path, text, message):
    (tmp_path / "sizes.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        Yukawa(n=2, density=0.01, diameters=tmp_path / "sizes.txt")


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_an_earlier_folder_takes_a_sweep_over_a_new_parameter(tmp_path, version):
    folder = shutil.copytree(
        Path(__file__).parent.parent / "data/formats" / version / "extended", tmp_path / "old"
    )
    before = {run.key: run.positions[:] for run in hpcsim.Dataset(folder)}
    text = (folder / "study.toml").read_text().replace("[[sweep]]", "[[sweep]]\ntumble_rate = [0, 2]")
    data = hpcsim.simulate(hpcsim.study.parse(text), folder, quiet=True)
    assert {run.key for run in data.select(tumble_rate=0)} == set(before) and len(data.select(tumble_rate=2))
    assert all(np.array_equal(run.positions[:], before[run.key]) for run in data.select(tumble_rate=0))
