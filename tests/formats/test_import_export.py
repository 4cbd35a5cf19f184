"""Into a data set and out again."""

import json
from pathlib import Path

import gsd.hoomd
import numpy as np
import pytest
from dumps import dump_text, walk_text
from melting import synthetic_phases as synthetic
from needs import need_module
from typer.testing import CliRunner

import hpcsim
import mlrun
from hpcsim.cli.app import app
from hpcsim.errors import DataError, InputError
from hpcsim.formats.importing import labels_from
from hpcsim.formats.lammps import LammpsSource
from hpcsim.store import disk

FILES = Path(__file__).parents[1] / "data" / "files"


def command(*words):
    return CliRunner().invoke(app, [str(word) for word in words])


@pytest.fixture
def sweep(tmp_path):
    paths = [tmp_path / f"gamma{gamma}_seed{seed}.dump" for gamma in (100, 2.5) for seed in (7, 8)]
    for k, path in enumerate(paths):
        path.write_text(walk_text(k))
    return paths


def test_a_sweep_gets_its_parameters_and_replicas(tmp_path, sweep):
    words = ("-o", tmp_path / "out", "--pattern", "gamma{gamma}_*.dump", "--param", "f=4", "--dt", 0.5)
    first = command("import", *sweep[:3], *words)
    assert first.exit_code == 0 and "gamma=100 " in first.output and "replica=1" in first.output
    assert command("import", *sweep, *words).output.count("is there already") == 3
    runs = hpcsim.Dataset(tmp_path / "out")
    assert [(run.params, run.replica) for run in runs] == [
        ({"f": 4, "gamma": gamma}, replica) for gamma in (100, 2.5) for replica in (0, 1)
    ]
    for run, path in zip(runs, sweep, strict=True):
        np.testing.assert_array_equal(run.unwrapped[:], hpcsim.read(path).unwrapped[:])
        assert run.times.tolist() == [0, 0.5, 1, 1.5]


def test_damage_inside_one_file_adds_nothing(tmp_path, sweep):
    hpcsim.import_files(sweep[0], tmp_path / "out")
    lines = sweep[2].read_text().splitlines(keepends=True)
    sweep[2].write_text("".join([*lines[:60], "7 1 oops 2\n", *lines[61:]]))
    result = command("import", *sweep[1:], "-o", tmp_path / "out")
    assert result.exit_code == 2 and f"{sweep[2].name}, frame 1" in result.output
    assert len(hpcsim.Dataset(tmp_path / "out")) == 1


def test_what_cannot_be_unwrapped_stays_so(tmp_path):
    done = hpcsim.import_files(FILES / "lammps_atom_scaled_2d.dump", tmp_path / "out")
    assert "No MSD" in done.notes[0]
    with pytest.raises(DataError, match="cannot be unwrapped"):
        hpcsim.observables.msd(done.dataset[0])
    with pytest.raises(InputError, match="no box"):
        hpcsim.import_files(FILES / "lammps_2d.xyz", tmp_path / "out")


@pytest.mark.parametrize(
    ("path", "pattern", "labels"),
    [
        ("runs/f0.5/g350.r2.dump", "f{f}/g{gamma}.r{replica}.dump", {"f": 0.5, "gamma": 350, "replica": 2}),
        ("run-12.5.gsd", "*{gamma}.gsd", {"gamma": 12.5}),
        ("mu-1e-3 (a).xyz", "mu{mu} (a).*", {"mu": -0.001}),
    ],
)
def test_patterns(path, pattern, labels):
    assert labels_from(Path(path), pattern) == labels
    with pytest.raises(InputError, match="does not match"):
        labels_from(Path("other.dump"), pattern)


@pytest.mark.parametrize("suffix", ["gsd", "xyz"])
@pytest.mark.parametrize("name", ["hoomd_2d.gsd", "lammps_custom_image_3d.dump"])
def test_an_export_reads_back_whole(tmp_path, name, suffix):
    run = hpcsim.read(FILES / name, dt=1e-4, params={"Pe": 2.5})
    run.active = np.arange(run.n) % 3 == 0
    back = hpcsim.read(*hpcsim.export(run, tmp_path / f"a.{suffix}", frames="1:", values=[]))
    assert (back.params, back.periodic, back.type_names) == ({"Pe": 2.5}, True, run.type_names)
    for field in ("box", "types", "active"):
        np.testing.assert_allclose(getattr(back, field), getattr(run, field), rtol=1e-7)
    for field in ("times", "unwrapped", "headings"):
        np.testing.assert_allclose(getattr(back, field)[:], getattr(run, field)[1:], atol=5e-6)


def test_gsd_freud_and_chemfiles_find_the_same_psi6(tmp_path):
    chemfiles, freud = need_module("chemfiles"), need_module("freud")
    run = hpcsim.import_files(FILES / "hoomd_2d.gsd", tmp_path, params={"gamma": 350, "f": 4}).dataset[0]
    ours = hpcsim.structure.psi6(run.positions[:], run.box, device="cpu")
    for kind in ("gsd", "xyz"):
        assert command("export", tmp_path, "--where", "gamma=350,f=4", "--format", kind).exit_code == 0
    with gsd.hoomd.open(next(tmp_path.glob("export/*.gsd"))) as trajectory:
        for frame, q6 in zip(trajectory, ours, strict=True):
            theirs = freud.order.Hexatic(6).compute(frame, {"num_neighbors": 6}).particle_order
            stored = frame.log["particles/psi6"] * np.exp(1j * frame.log["particles/psi6_angle"])
            np.testing.assert_allclose([theirs, stored], [q6, q6], atol=2e-5)
            assert frame.log["particles/volume"].sum() == pytest.approx(run.box.prod(), rel=1e-5)
    with chemfiles.Trajectory(str(next(tmp_path.glob("export/*.xyz")))) as trajectory:
        frame = trajectory.read()
        np.testing.assert_allclose(frame.positions[:, :2], run.positions[0], atol=1e-7)
        np.testing.assert_allclose([atom["psi6"] for atom in frame.atoms], abs(ours[0]), atol=1e-6)


def test_an_exported_mixture_has_its_diameters_and_the_schema_that_gsd_4_reads(tmp_path):
    run = hpcsim.read(FILES / "hoomd_2d.gsd", params=hpcsim.models.KobAndersen().params)
    run.model = hpcsim.models.KobAndersen()  # as a simulated run has
    with gsd.hoomd.open(*hpcsim.export(run, tmp_path / "a.gsd", values=[])) as trajectory:
        assert trajectory.file.schema_version == (1, 4)
        particles = trajectory[-1].particles
        assert particles.position.dtype == np.float32 and particles.typeid.any()
        np.testing.assert_allclose(particles.diameter, np.array([1, 0.88])[particles.typeid], rtol=1e-6)


def test_images_that_are_all_zero_are_still_known(tmp_path):
    (tmp_path / "a.dump").write_text(dump_text([[(1, 1, 1)], [(1, 2, 1)]], "id xu yu"))
    (path,) = hpcsim.export(hpcsim.read(tmp_path / "a.dump"), tmp_path / "a.gsd", values=[])
    assert hpcsim.read(path).unwrapped[:, 0, 0].tolist() == [1, 2]


def test_camera_data_is_exported_without_its_gaps(tmp_path):
    (tmp_path / "t.csv").write_text("frame,particle,x,y\n0,1,0,0\n0,2,3,3\n1,2,2,3\n")
    hpcsim.import_files(tmp_path / "t.csv", tmp_path / "out")
    with gsd.hoomd.open(*hpcsim.export(tmp_path / "out", values=[])) as trajectory:
        assert [frame.log["particles/track"].tolist() for frame in trajectory] == [[0, 1], [1]]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--where", "gamma=3"), "gamma is one of 2.5, 100"),
        (("--where", "gama=100"), "gamma"),
        (("--where", "gamma"), "NAME=VALUE"),
        (("--where", "gamma=100", "-o", "a.gsd"), "2 runs match"),
        (("--where", "gamma=100,replica=1", "-o", "mine.gsd"), "exists"),
        (("-o", "a.pdb"), "should end in"),
        (("--values", "colour"), "Choose from psi6"),
        (("--frames", "9:"), "none of the 4 frames"),
    ],
)
def test_export_refusals_write_nothing(tmp_path, monkeypatch, sweep, words, cause):
    monkeypatch.chdir(tmp_path)
    hpcsim.import_files(sweep, "out", pattern="gamma{gamma}_*")
    Path("mine.gsd").write_text("mine")
    result = command("export", "out", *words)
    assert result.exit_code == 2 and cause in result.output
    assert [path.read_text() for path in tmp_path.rglob("*.gsd")] == ["mine"]


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        ({"frames": ":3"}, {}, "frames or times"),  # the file has grown since
        ({}, {"frames": "1:"}, "frames or times"),
        ({}, {"frames": "::2"}, "frames or times"),
        ({}, {"dt": 0.1}, "frames or times"),
        ({}, {"params": {"gamma": 100}}, "parameters"),
        ({}, {"active": ["2"]}, "species"),
    ],
)
def test_frames_are_never_stored_twice_and_a_correction_is_not_ignored(tmp_path, sweep, first, second, said):
    hpcsim.import_files(sweep[0], tmp_path / "out", **first)
    with pytest.raises(InputError, match=f"shares frames .* other {said}"):
        hpcsim.import_files(sweep[:2], tmp_path / "out", **second)
    assert len(hpcsim.Dataset(tmp_path / "out")) == 1


def test_a_new_run_under_an_old_name_is_a_replica(tmp_path):
    for seed, f in enumerate([4, 4.0]):
        (tmp_path / "a.dump").write_text(walk_text(seed))
        done = hpcsim.import_files(tmp_path / "a.dump", tmp_path / "out", params={"f": f})
    assert [run.replica for run in done.dataset] == [0, 1]


def test_each_file_is_parsed_as_often_however_many_replicas_there_are(tmp_path, monkeypatch):
    parsed, read = [], LammpsSource.read
    monkeypatch.setattr(LammpsSource, "read", lambda *given: parsed.append(1) or read(*given))
    paths = [tmp_path / f"{seed}.dump" for seed in range(20)]
    for seed, path in enumerate(paths):
        path.write_text(walk_text(seed))
    hpcsim.import_files(paths[0], tmp_path / "one")
    alone = len(parsed)
    parsed.clear()
    hpcsim.import_files(paths, tmp_path / "all")
    assert len(parsed) <= (alone + 2) * len(paths)


def test_a_window_must_hold_its_particles(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(1).uniform(-5, 5, (2, 20, 2)))
    words = ("import", tmp_path / "a.npy", "--output", tmp_path / "out", "--open", "--box", "10,10")
    assert "lower corner with origin" in command(*words).output
    assert command(*words, "--origin=-5,-5").exit_code == 0


def test_an_export_that_cannot_fit_is_refused_before_it_starts(tmp_path, sweep, monkeypatch):
    hpcsim.import_files(sweep, tmp_path / "out")
    assert "be a folder" in command("export", tmp_path / "out", "-o", tmp_path / "out" / "data.h5").output
    monkeypatch.setattr(disk, "free_bytes", lambda path: 10_000)
    with pytest.raises(DataError, match="only 10.0 kB is free"):
        hpcsim.export(tmp_path / "out")
    assert not (tmp_path / "out" / "export").exists()


def test_a_sweep_of_dumps_gives_a_w_curve(tmp_path):
    need_module("torch")
    phases = [synthetic.gas] * 3 + [synthetic.crystal] * 4
    for run in synthetic.sweep(phases):
        frames = [[(i, *xy) for i, xy in enumerate(frame)] for frame in run.unwrapped]
        text = dump_text(frames, "id xu yu", box=(*run.box, 1))
        (tmp_path / f"x{run.params['x']}_{run.replica}.dump").write_text(text)
    files, out = sorted(tmp_path.glob("*.dump")), tmp_path / "out"
    assert command("import", *files, "-o", out, "--pattern", "x{x}_*.dump").exit_code == 0
    mlrun.learn(out, settings=synthetic.settings().model_dump())
    (curve,) = json.loads((out / "results.json").read_text())["melting"]["confusion"]
    assert 3 < curve["value"] < 4
    assert curve["accuracy"][2] > max(curve["accuracy"][1], curve["accuracy"][3]) + 0.05


XYZ = '2\nLattice="9 0 0 0 9 0 0 0 9" {}\nA 1 2 3\nA 4 5 6\n'


def test_free_text_about_walls_names_no_axis(tmp_path):
    (tmp_path / "a.xyz").write_text(XYZ.format("walls: yes"))
    run = hpcsim.read(tmp_path / "a.xyz")
    assert run.walls == () and run.periodic is True


@pytest.mark.parametrize(
    ("comment", "words"),
    [
        ("walls=xyz", "box between walls"),
        ("walls=y", "box (x: periodic, y: walls, z: periodic)"),
        ('pbc="T T F"', "box (x: periodic, y: periodic, z: open)"),
    ],
)
def test_the_summary_tells_walls_from_open_edges(tmp_path, comment, words):
    (tmp_path / "a.xyz").write_text(XYZ.format(comment))
    assert words in command("import", tmp_path / "a.xyz", "-o", tmp_path / "out").output


def test_a_pattern_that_leaves_out_the_density_is_refused(tmp_path):
    random, files = np.random.default_rng(0), []
    for edge in (10.0, 10.1, 11.0):
        files.append(tmp_path / f"L{edge}_T1.npz")
        np.savez(files[-1], positions=random.uniform(0, edge, (3, 100, 2)), box=[edge, edge])
    with pytest.raises(InputError, match=r"L11.0_T1.npz and .*L10.0_T1.npz .* 0.8264 and 1\."):
        hpcsim.import_files(files, tmp_path / "refused", pattern="*_T{t}.npz")
    assert not (tmp_path / "refused").exists()
    assert len(hpcsim.import_files(files[:2], tmp_path / "close", pattern="*_T{t}.npz").added) == 2
    assert len(hpcsim.import_files(files, tmp_path / "named", pattern="L{edge}_T{t}.npz").added) == 3
    assert len(hpcsim.import_files(files, tmp_path / "meant", pattern="*_T{t}.npz", join=False).added) == 3
