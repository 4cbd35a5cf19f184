"""Runs that start from a file, or from a run in a data set."""

import shutil

import numpy as np
import pytest
from sweep_support import files

import hpcsim
from hpcsim.errors import DataError, InputError

MIXTURE = """
model = {{ kind = "kob-andersen", n = 100, active_fraction = 0.1, {model} }}
sweep = {{ f = {f} }}
[run]
replicas = {replicas}
equilibrate = {equilibrate}
frames = {frames}
frame_interval = 1e-6
headings = true
start = {start}
"""


def study(start, f="[10, 20]", replicas=2, equilibrate=0, frames=2, model="dim = 2"):
    return hpcsim.study.parse(MIXTURE.format(**locals()))


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    return hpcsim.simulate(
        study('"random"', equilibrate=0.01), tmp_path_factory.mktemp("earlier"), quiet=True
    )


@pytest.fixture
def shuffled(earlier, tmp_path):
    """A file whose particles are in another order than the model's, and what it holds."""
    run, order = earlier[0], np.random.default_rng(1).permutation(100)
    arrays = {"positions": run.positions[:][:, order], "types": run.types[order], "active": run.active[order]}
    np.savez(tmp_path / "Last.npz", box=run.box, **arrays)
    return tmp_path / "Last.npz", arrays


def apart(positions, others, box):
    return np.abs((positions - others + box / 2) % box - box / 2).max()


def test_each_run_starts_from_the_stored_one_with_its_parameters_and_replica(earlier, tmp_path):
    data = hpcsim.simulate(study(f'{{ path = "{earlier.path}" }}'), tmp_path, quiet=True)
    for run, source in zip(data, earlier, strict=True):
        assert apart(run.positions[0], source.positions[-1], run.box) < 0.01
        assert run.headings[0] == pytest.approx(source.headings[-1], abs=0.02)


def test_one_run_of_the_same_folder_starts_all_and_is_scaled_to_their_density(earlier, tmp_path):
    folder = shutil.copytree(earlier.path, tmp_path / "copy")
    start = f'{{ path = "{folder}", where = {{ f = 20, replica = 1, start = "random" }}, frame = 0 }}'
    denser = study(start, f="5, density = [1.2, 1.3], run = { equilibrate = 0 }", equilibrate=0.01)
    data = hpcsim.simulate(denser, folder, quiet=True).select(f=5)
    assert len(data) == 4
    for run in data:
        assert run.params["start"].startswith("from ")
        assert apart(run.positions[0], earlier[3].positions[0] / earlier[3].box * run.box, run.box) < 0.01
    assert len({run.fingerprint() for run in data}) == 4


def test_a_file_brings_its_species_and_activity_and_is_not_needed_once_the_runs_began(shuffled, tmp_path):
    path, arrays = shuffled
    start = f'{{ path = "{path}" }}'
    whole = hpcsim.simulate(study(start, frames=4), tmp_path / "whole", quiet=True)
    hpcsim.simulate(study(start), tmp_path / "grown", quiet=True)
    path.unlink()
    grown = hpcsim.simulate(study(start, frames=4), tmp_path / "grown", quiet=True)
    for run, twin in zip(grown, whole, strict=True):
        assert np.array_equal(run.types, arrays["types"]) and np.array_equal(run.active, arrays["active"])
        assert apart(run.positions[0], arrays["positions"][-1], run.box) < 0.01
        assert np.array_equal(run.positions, twin.positions)
    (tmp_path / "grown" / "data.h5").unlink()
    with pytest.raises(DataError, match="needs its start, .*Last.npz. Restore it"):
        hpcsim.repair(tmp_path / "grown", quiet=True)


def test_another_active_fraction_is_the_models(shuffled, tmp_path):
    text = study(f'{{ path = "{shuffled[0]}" }}', f=10, replicas=1).text.replace("0.1,", "0.5,")
    (run,) = hpcsim.simulate(hpcsim.study.parse(text), tmp_path / "out", quiet=True)
    assert run.active.sum() == 50


def test_a_file_that_has_changed_contradicts_the_folder(shuffled, earlier, tmp_path):
    path, arrays = shuffled
    asked = study(f'{{ path = "{path}" }}', f=10, replicas=1)
    before = files(hpcsim.simulate(asked, tmp_path / "out", quiet=True).path)
    np.savez(path, box=earlier[0].box, **{**arrays, "positions": arrays["positions"] * 0.999})
    with pytest.raises(InputError, match="Last.npz no longer has the frame"):
        hpcsim.simulate(asked, tmp_path / "out")
    assert files(tmp_path / "out") == before


@pytest.mark.parametrize(
    ("start", "changes", "said"),
    [
        ('"last.gsd"', {}, "as a table"),
        ('{ file = "FILE" }', {}, "unknown key 'file'"),
        ('{ path = "nothing.gsd" }', {}, "nothing.gsd"),
        ('{ path = "FILE", frame = 2 }', {}, "no frame 2"),
        ('{ path = "FILE", where = { f = 10 } }', {}, "is a file"),
        ('{ path = "FILE" }', {"model": "aspect = 2"}, "Set aspect = 1 "),
        ('{ path = "FILE" }', {"model": "fraction_b = 0.2"}, r"\[65, 35\] particles of each species"),
        ('{ path = "FILE" }', {"f": "10, n = 144"}, "has n = 100"),
        ('{ path = "DATA" }', {"f": 30}, "no run at f=30"),
        ('{ path = "DATA" }', {"replicas": 3}, "no replica 2"),
        ('{ path = "DATA", where = { f = 1 } }', {}, "no run matches"),
    ],
)
def test_a_start_that_does_not_suit_is_refused_by_plan(earlier, shuffled, start, changes, said):
    start = start.replace("FILE", str(shuffled[0])).replace("DATA", str(earlier.path))
    with pytest.raises(InputError, match=said):
        hpcsim.plan(study(start, **changes), trial=False)


def test_a_job_needs_an_absolute_path(tmp_path):
    with pytest.raises(InputError, match='as path = "/.*last.gsd"'):
        hpcsim.submit(study('{ path = "last.gsd" }'), tmp_path, dry_run=True)


def test_runs_that_start_from_their_own_folder_take_more_points(earlier, tmp_path):
    folder = shutil.copytree(earlier.path, tmp_path / "copy")
    start = f'{{ path = "{folder}", where = {{ f = 20 }} }}'
    hpcsim.simulate(study(start, equilibrate=0.01), folder, quiet=True)
    data = hpcsim.simulate(study(start, f="[10, 20, 30]", equilibrate=0.01), folder, quiet=True)
    assert [run.spec["origin"]["run"] for run in data.select(f=30)] == [r.key for r in earlier.select(f=20)]


@pytest.mark.filterwarnings("ignore:.*is damaged")
@pytest.mark.parametrize("lost", [["data.h5"], ["data.h5", "data-001.h5"]])
def test_runs_are_remade_before_those_that_start_from_them(earlier, tmp_path, lost):
    folder = shutil.copytree(earlier.path, tmp_path / "copy")
    start = f'{{ path = "{folder}", where = {{ f = 20, start = "random" }} }}'
    for frames in (2, 3):
        data = hpcsim.simulate(study(start, equilibrate=0.01, frames=frames), folder, quiet=True)
    expected = {run.name: run.positions[:].tobytes() for run in data}
    for name in lost:
        (folder / name).unlink()
    if len(lost) > 1:  # Without a later checkpoint, a run begins from its source again.
        (folder / "data-002.h5").write_bytes(b"")
    assert {run.name: run.positions[:].tobytes() for run in hpcsim.repair(folder, quiet=True)} == expected
