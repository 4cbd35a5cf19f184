"""`hpcsim measure` and `hpcsim.measure` on simulated and imported data sets."""

import re
import shutil
import tracemalloc

import launch
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner
from walkers import brownian, with_energy

import hpcsim
from hpcsim import store, structure
from hpcsim.cli.app import app
from hpcsim.errors import InputError
from hpcsim.observables import diffusion, lindemann_slope
from hpcsim.observables.definition import Observable, PerFrame
from hpcsim.observables.registry import BUILT_IN, OBSERVABLES
from hpcsim.observables.settling import settling_frames
from hpcsim.store import run as stored_run
from hpcsim.study.melting import MeltingSettings
from hpcsim.trajectory import ArrayRun, Frames

pytestmark = pytest.mark.filterwarnings("ignore:Runs were still changing")
MODEL = '[model]\nkind = "yukawa"\nn = 64\ngamma = 100\nf = 4\n'
SWEEP = MODEL + "[[sweep]]\ngamma = [100, 500]\nf = [0, 4]\n"
RUN = "[run]\nreplicas = 2\nequilibrate = 0.2\nframe_interval = 0.02\nheadings = true\n"


def simulate(folder, text):
    hpcsim.simulate(hpcsim.study.parse(text), folder, quiet=True)
    return folder


def command(*arguments):
    return CliRunner().invoke(app, ["measure", *map(str, arguments)])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("sweep"), SWEEP + RUN + "frames = 12")


@pytest.fixture
def sweep(original, tmp_path):
    return shutil.copytree(original, tmp_path / "sweep")


@pytest.fixture
def frames_read(monkeypatch):
    """The number of each frame whose positions were read from a data set opened since."""
    numbers, read = [], stored_run._read_frames

    def counting(storage, name, dtype, frames):
        numbers.extend(frames.tolist() if name == "positions" else [])
        return read(storage, name, dtype, frames)

    monkeypatch.setattr(stored_run, "_read_frames", counting)
    return numbers


def test_a_row_holds_the_mean_over_frames_and_replicas(sweep):
    names = ["energy", "energy_fluctuation", "pressure", "psi6", "defects", "diffusion", "lindemann"]
    table = hpcsim.measure(sweep, names)
    assert table.attrs["parameters"] == ["gamma", "f"] and table.attrs["abscissa"] is None
    assert table[["gamma", "f", "replicas", "frames"]].to_numpy().tolist() == [
        [gamma, f, 2, 24] for gamma in (100, 500) for f in (0, 4)
    ]
    for row in table.itertuples():
        runs = hpcsim.Dataset(sweep).select(gamma=row.gamma, f=row.f)
        for name in ("energy", "pressure", "psi6"):
            assert getattr(row, name) == pytest.approx(np.mean([run.observable(name) for run in runs]))
        assert row.energy_fluctuation == pytest.approx(
            np.var([64 * r.observable("energy") for r in runs]) / 64
        )
        assert row.defects == pytest.approx(
            np.mean([structure.defect_density(r.positions[:], r.box) for r in runs])
        )
        assert row.diffusion == pytest.approx(np.mean([diffusion(run) for run in runs]))
        assert row.lindemann == pytest.approx(np.mean([lindemann_slope(run) for run in runs]))


def test_a_curve_comes_in_long_form(sweep):
    runs = hpcsim.Dataset(sweep).select(gamma=100, f=4)
    table = hpcsim.measure(runs, ["radial_distribution", "energy"], r_max=3.0, bins=15)
    r, g = structure.radial_distribution(
        np.concatenate([run.positions[:] for run in runs]), runs[0].box, 3, 15
    )
    assert table.attrs["abscissa"] == "r" and table["energy"].nunique() == 1
    assert_allclose(table[["r", "radial_distribution"]], np.c_[r, g])
    with pytest.raises(InputError, match="separate calls"):
        hpcsim.measure(sweep, ["radial_distribution", "msd"])


def test_only_what_is_new_is_computed(sweep, frames_read):
    first = hpcsim.measure(sweep, ["defects", "msd"])
    frames_read.clear()
    pd.testing.assert_frame_equal(hpcsim.measure(sweep, ["defects", "msd"]), first)
    assert set(frames_read) == {0, 6, 11}  # those of the fingerprint

    simulate(sweep, SWEEP + RUN + "frames = 16")
    frames_read.clear()
    hpcsim.measure(sweep, "defects")
    assert set(frames_read) == {0, 6, 8, *range(11, 16)}


def test_every_observable_of_a_grown_run_is_as_if_measured_afresh(tmp_path):
    study = MODEL + RUN.replace("replicas = 2", "replicas = 1")
    run = hpcsim.Dataset(simulate(tmp_path, study + "frames = 45"))[0]
    suited = [each for each in BUILT_IN if not each.sampler.needs(run)]
    kinds = [[each.name for each in suited if each.abscissa == x] for x in {each.abscissa for each in suited}]
    for names in kinds:
        hpcsim.measure(tmp_path, names, origins=4)
    simulate(tmp_path, study + "frames = 71")
    for names in kinds:
        afresh = hpcsim.measure(list(hpcsim.Dataset(tmp_path)), names, origins=4)
        pd.testing.assert_frame_equal(
            hpcsim.measure(tmp_path, names, origins=4), afresh, rtol=1e-4, atol=1e-7
        )


def test_other_settings_other_data_and_a_damaged_cache_are_not_served_old_values(sweep, tmp_path):
    tight, loose = (hpcsim.measure(sweep, "largest_cluster", cluster_cutoff=cutoff) for cutoff in (0.5, 2.0))
    assert (tight["largest_cluster"] < 0.1).all() and (loose["largest_cluster"] == 1).all()
    before = hpcsim.measure(sweep, "defects")
    other = simulate(tmp_path / "other", "seed = 2\n" + SWEEP + RUN + "frames = 12")
    shutil.copytree(sweep / "cache", other / "cache")
    fresh = hpcsim.measure(list(hpcsim.Dataset(other)), "defects")
    pd.testing.assert_frame_equal(hpcsim.measure(other, "defects"), fresh)
    for path in (sweep / "cache/measure").iterdir():
        path.write_bytes(path.read_bytes()[:100])
    pd.testing.assert_frame_equal(hpcsim.measure(sweep, "defects"), before)


def test_starts_are_rows_and_a_tolerance_drops_the_unsettled_frames(tmp_path):
    text = MODEL + "[[sweep]]\ngamma = { from = 300, to = 600 }\n[melting]\ntolerance = 0.1\n"
    simulate(tmp_path, text + '[run]\nframes = 40\nframe_interval = 0.005\nstart = ["lattice", "random"]')
    table = hpcsim.measure(tmp_path, "energy")
    assert set(table.attrs["parameters"]) == {"gamma", "start"} and "settling" in " ".join(
        table.attrs["notes"]
    )
    for row in table.itertuples():
        series = [
            run.observable("energy")
            for run in hpcsim.Dataset(tmp_path).select(gamma=row.gamma, start=row.start)
        ]
        settled = np.concatenate([energy[settling_frames(energy) :] for energy in series])
        assert row.frames == len(settled) < 80 and row.energy == pytest.approx(settled.mean())


def test_a_hold_is_one_row_and_a_ramp_is_fifty(tmp_path):
    stages = "[[stage]]\nduration = 0.2\nframes = 100\ngamma = { to = 300 }\n"
    stages += "[[stage]]\nduration = 0.1\nframes = 10\nf = 0\n"
    simulate(tmp_path, MODEL + stages + "[run]\nreplicas = 2\nequilibrate = 0.05")
    table, runs = hpcsim.measure(tmp_path, ["energy", "diffusion"]), hpcsim.Dataset(tmp_path)
    energy = np.mean([run.observable("energy") for run in runs], axis=0)
    assert set(table.attrs["parameters"]) == {"gamma", "f", "stage"}
    assert table["stage"].tolist() == [0] * 50 + [1] and table["f"].tolist() == [4] * 50 + [0]
    assert_allclose(table["gamma"], [*np.arange(103, 300, 4), 300])
    assert_allclose(table["energy"], [*energy[:100].reshape(50, 2).mean(axis=1), energy[100:].mean()])
    assert table["diffusion"].notna().tolist() == [False] * 50 + [True]


def test_a_drifting_run_is_warned_of():
    with pytest.warns(UserWarning, match=r"still changing at 1 of 2 state points \(x = 1\)"):
        noise = np.random.default_rng(0).normal(size=200)
        hpcsim.measure([with_energy(noise + x * np.arange(200), params={"x": x}) for x in (0, 1)], "energy")


def test_imported_data_keeps_its_labels_as_text_and_its_sizes_apart(tmp_path):
    rng, labels = np.random.default_rng(0), {"sample": "=1+1", "t": 20.0}
    extra = {"observables": {"heat": np.arange(6.0)}, "params": labels}
    runs = [
        brownian(rng, np.arange(6), n, 3, name=f"run{k}", replica=k, **extra)
        for k, n in enumerate((30, 30, 40))
    ]
    store.add_runs(tmp_path / "data", runs)
    done = command(tmp_path / "data", "heat", "q6", "msd", "-o", tmp_path / "out")
    assert done.exit_code == 0, done.output
    table, curve = (pd.read_csv(tmp_path / "out" / name) for name in ("measure.csv", "measure-msd.csv"))
    assert table[["sample", "n", "replicas", "heat"]].to_numpy().tolist() == [
        ["'=1+1", 30, 2, 2.5],
        ["'=1+1", 40, 1, 2.5],
    ]
    assert set(curve["t_parameter"]) == {20} and set(curve["t"]) == {1, 2}


def test_camera_fields_with_other_counts_and_lengths_are_pooled():
    rng, runs = np.random.default_rng(2), []
    for present, frames in ((200, 2), (190, 12), (210, 12)):
        positions = rng.uniform(0, 30, (frames, 400, 2))
        positions[:, present:] = np.nan
        runs.append(
            ArrayRun(positions, [30, 30], periodic=False, observables={"energy": np.arange(frames) % 2})
        )
    table = hpcsim.measure(runs, ["radial_distribution", "diffusion", "energy_fluctuation"], bins=20)
    assert len(table) == 20 and set(table["replicas"]) == {3}
    assert (np.abs(table["radial_distribution"] - 1) < 5 * table["radial_distribution_error"]).all()
    assert abs(table["diffusion"][0]) < 5 * table["diffusion_error"][0]
    assert table["energy_fluctuation"][0] == pytest.approx(200 / 4)


def test_a_file_that_is_imported_again_with_another_clock_is_measured_again(tmp_path):
    paths = brownian(np.random.default_rng(3), np.arange(8), 30).unwrapped[:]
    for name, interval in (("first", 1), ("second", 2)):
        store.add_runs(
            tmp_path / name, [ArrayRun.from_unwrapped(paths, [6, 6], times=interval * np.arange(8))]
        )
    first = hpcsim.measure(tmp_path / "first", "diffusion")["diffusion"][0]
    shutil.copytree(tmp_path / "first/cache", tmp_path / "second/cache")
    assert hpcsim.measure(tmp_path / "second", "diffusion")["diffusion"][0] == pytest.approx(first / 2)


def test_a_run_that_does_not_suit_leaves_a_gap_with_its_reason():
    rng = np.random.default_rng(1)
    table = hpcsim.measure([brownian(rng, np.arange(5), 30, dim) for dim in (2, 3)])
    assert table["psi6"].isna().tolist() == [False, True] and table["diffusion"].notna().all()
    assert "energy" not in table and "(dim = 3): it is not two-dimensional" in table.attrs["notes"][0]


def test_own_functions_give_a_number_for_a_run_or_for_each_frame(sweep, tmp_path):
    (tmp_path / "mine.py").write_text("def energy(run):\n    return run.observable('energy')\n")
    table = hpcsim.measure(
        sweep, ["energy", f"{tmp_path}/mine.py:energy", lambda run: run.replica, lambda run: 7]
    )
    assert_allclose(table[["own_energy", "own_energy_error"]], table[["energy", "energy_error"]])
    assert set(table["function"]) == {0.5} and set(table["function_4"]) == {7}
    with pytest.raises(InputError, match="one number for a run, or one for each frame"):
        hpcsim.measure(sweep, ["energy", lambda run: run.box])


def test_a_file_that_an_own_function_leaves_open_is_written(sweep, tmp_path):
    script = f"log = open({str(tmp_path / 'log')!r}, 'w')\ndef noted(run):\n    return log.write('x')\n"
    (tmp_path / "mine.py").write_text(script)
    line = ["-m", "hpcsim", "measure", sweep, f"{tmp_path}/mine.py:noted", "-o", tmp_path / "table"]
    assert launch.run(1, *line).returncode == 0
    assert (tmp_path / "log").read_text() == "x" * 8


@pytest.mark.parametrize("name", ["frames", "energy_error"])
def test_an_own_function_overwrites_no_other_column(name):
    def own(run):
        return 7

    own.__name__ = name
    (row,) = hpcsim.measure(with_energy([2.0] * 3), ["energy", own]).to_dict("records")
    assert (row["frames"], row["energy_error"], row[f"own_{name}"]) == (3, 0, 7)


def test_two_ranks_without_torch_write_the_same_table_and_a_page(sweep, original):
    script = "import sys; sys.modules['torch'] = None; from hpcsim.__main__ import main; main()"
    done = launch.run(2, "-c", script, "measure", sweep, "defects", "diffusion")
    assert done.returncode == 0 and done.stdout.count("Page:") == 1, done.stderr
    alone = hpcsim.measure(list(hpcsim.Dataset(original)), ["defects", "diffusion"])
    columns = ["gamma", "f", "defects", "defects_error", "diffusion", "diffusion_error"]
    assert_allclose(pd.read_csv(sweep / "measure.csv")[columns], alone[columns], rtol=1e-9)
    assert OBSERVABLES["diffusion"].title in (sweep / "measure.html").read_text().lower()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["difusion"], "did you mean 'diffusion'"),
        (["fs", "--set", "wavenumbr=7"], "did you mean 'wavenumber'"),
        (["fs", "--set", "wavenumber=-7"], "greater than 0"),
        (["--where", "gama=100"], "did you mean 'gamma'"),
        (["--where", "gamma=101"], "no runs"),
        (["radial_distribution", "--set", "r_max=50"], "at most half the shortest box edge"),
    ],
)
def test_mistakes_are_named_and_write_nothing(arguments, message, sweep):
    done = command(sweep, *arguments)
    assert done.exit_code != 0 and message in done.stderr and "Traceback" not in done.stderr
    assert not list(sweep.glob("measure*"))


def test_ten_times_the_frames_take_the_same_memory():
    def peak(frames):
        run = ArrayRun(np.zeros((1, 2000, 2)), [40, 50], periodic=False)
        sites = np.random.default_rng(0).uniform(0, 40, (2000, 2))
        run.positions = Frames((frames, 2000, 2), float, lambda at: sites + np.zeros((len(at), 1, 1)))
        run.times, run._edges = np.arange(frames), run.box
        centre = PerFrame("centre", lambda some: some.positions.mean(axis=(1, 2)))
        tracemalloc.start()
        hpcsim.measure(run, [Observable("x", "", "", "", centre), "msd"], origins=2)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    short = peak(400)
    assert peak(4000) < 1.2 * short


def test_learn_takes_any_number_in_the_registry_and_no_curve():
    assert MeltingSettings(compare=["relaxation_time", "energy"]).compare == ["relaxation_time", "energy"]
    for name, message in (("fs", "is a curve"), ("psi7", "did you mean 'psi6'")):
        with pytest.raises(InputError, match=message):
            MeltingSettings(compare=[name])


def test_each_observable_is_listed_and_in_the_manual():
    manual = "".join((launch.ROOT / "docs" / page).read_text() for page in ("observables.md", "structure.md"))
    assert {each.name for each in BUILT_IN} - set(re.findall(r"`(\w+)`", manual)) == set()
    assert [line.split()[0] for line in command("--list").stdout.splitlines()] == list(OBSERVABLES)
    samplers = {each.sampler for each in BUILT_IN}
    assert len({sampler.name for sampler in samplers}) == len(samplers)  # The cache knows them by name.
