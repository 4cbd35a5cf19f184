"""Reading data sets, adding runs to them, and the stored format."""

import errno
import fcntl
import json
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sweep_support import files, study

import hpcsim
from hpcsim.errors import DataError, InputError
from hpcsim.store import add_runs
from hpcsim.trajectory import ArrayRun

STORED = Path(__file__).parent.parent / "data" / "formats" / "v1" / "dataset"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    hpcsim.simulate(study(frames=5), folder, quiet=True)
    return hpcsim.simulate(study(frames=8), folder, quiet=True)


def walk(name="walk", frames=7, **keywords):
    steps = np.random.default_rng(1).normal(scale=4, size=(frames, 5, 3))
    return ArrayRun.from_unwrapped(steps.cumsum(axis=0), [3, 4, 5], name=name, **keywords)


@given(
    st.one_of(
        arrays.basic_indices((8, 36, 2), allow_newaxis=True),
        st.lists(st.integers(-8, 7)),
        st.lists(st.booleans(), min_size=8, max_size=8),
        st.tuples(
            st.lists(st.integers(-8, 7), min_size=2, max_size=2), st.sampled_from([0, [3, 4], slice(2)])
        ),
    )
)
def test_frames_index_as_arrays_do(data, key):
    positions = data[1].positions
    assert np.array_equal(positions[key], np.asarray(positions)[key])


@pytest.mark.parametrize("key", [8, -9, [0, 8], 1.5, [True]])
def test_frames_that_do_not_exist_are_an_index_error(data, key):
    with pytest.raises(IndexError):
        data[0].positions[key]


def test_select(data):
    assert len(data) == 6
    assert [run.replica for run in data.select(gamma=200.0, f=4)] == [0, 1]
    assert [run.params["gamma"] for run in data.select(gamma=[100, 300]).select(replica=1)] == [100, 300]
    assert len(data.select(f=5)) == 0
    with pytest.raises(InputError, match="did you mean 'gamma'"):
        data.select(gama=200)
    with pytest.raises(InputError, match="energy, pressure"):
        data[0].observable("enthalpy")


def test_runs_travel_to_worker_processes(data):
    assert np.array_equal(pickle.loads(pickle.dumps(data[2])).unwrapped[3], data[2].unwrapped[3])


def test_plain_h5py_reads_the_file_and_no_two_data_sets_share_a_page(data):
    with h5py.File(data.path / "data.h5") as file:
        assert file.attrs["format"] == 3
        assert file.attrs["study"] == study(frames=5).text
        assert json.loads(file.attrs["versions"])["hpcsim"] == hpcsim.__version__
        for run, group in zip(data, file["runs"].values(), strict=True):
            assert json.loads(group.attrs["params"]) == run.params
            assert json.loads(group.attrs["spec"])["dt"] == run.observable("dt")[0]
            assert group["commit"]["frames"][0] == 5
            assert np.array_equal(group["positions"], run.positions[:5])
            assert np.array_equal(group["records"]["energy"], run.observable("energy")[:5])
            assert all(dataset.id.get_offset() % 4096 == 0 for dataset in group.values())


def test_finished_data_opens_where_locks_fail(data):
    """HDF5 cannot open a file that is locked, just as it cannot where locking fails with ENOLCK."""
    with open(data.path / "data.h5") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        with pytest.raises(OSError, match=f"errno = {errno.EAGAIN}"):
            h5py.File(data.path / "data.h5", locking=True)
        assert hpcsim.Dataset(data.path)[0].positions[0].shape == (36, 2)
        assert hpcsim.verify(data.path).ok


def test_a_path_without_data_is_named(tmp_path):
    with pytest.raises(DataError, match="no data.h5"):
        hpcsim.Dataset(tmp_path / "nothing")
    (tmp_path / "data.h5").write_bytes(b"somebody else's")
    with pytest.raises(DataError, match="not written by hpcsim"):
        hpcsim.Dataset(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        hpcsim.simulate(study(), tmp_path / "data.h5")


def test_added_runs_come_back_as_they_went_in(tmp_path, monkeypatch):
    monkeypatch.setattr("hpcsim.store.importing._BLOCK_VALUES", 40)
    known = walk(
        types=[0, 1, 1, 0, 2],
        active=[1, 0, 0, 0, 1],
        times=np.arange(7) ** 2,
        replica=3,
        params={"gamma": np.float32(2), "label": "é"},
        observables={"order": np.arange(7.0)},
    )
    camera = ArrayRun(
        [[[1, 2], [np.nan, np.nan]], [[-1, 30], [3, 4]]], [10, 10], name="camera", periodic=False
    )
    edge = ArrayRun([[[1 - 1e-12, 0.5]]], [1, 1], name="edge")
    add_runs(tmp_path, iter([known]))
    data = add_runs(tmp_path, [camera, edge])
    assert (data.complete, data.study, [run.name for run in data]) == (True, None, ["walk", "camera", "edge"])
    assert (data[0].params, data[0].replica) == ({"gamma": 2, "label": "é"}, 3)
    assert data[0].unwrapped[:] == pytest.approx(known.unwrapped[:], abs=1e-6)
    for name in ("types", "active", "times", "box"):
        assert np.array_equal(getattr(data[0], name), getattr(known, name))
    assert np.array_equal(data[0].observable("order"), np.arange(7))
    assert np.array_equal(data[1].unwrapped, camera.positions, equal_nan=True)
    assert (data[1].periodic, data[1].active, data[1].headings) == (False, None, None)
    assert data[2].positions[0][0, 0] < 1
    with pytest.raises(DataError, match="cannot be unwrapped"):
        data[2].unwrapped[0]
    assert hpcsim.verify(tmp_path).ok
    assert hpcsim.status(tmp_path).complete


class Breathing(ArrayRun):
    @property
    def boxes(self):
        return self.box * (1 + np.arange(self.frames)[:, None])


def test_walls_changing_boxes_and_missing_identities_are_kept(tmp_path):
    run = Breathing([[[0.5, 0.5]], [[2 - 1e-12, 3]], [[1, 1]]], [1, 2], observables={"order": [3, 4, 5]})
    run.periodic, run.tracked = (True, False), False
    changing, steady = add_runs(tmp_path, [run, walk()])
    assert (changing.periodic, changing.tracked, changing.box.tolist()) == ((True, False), False, [1, 2])
    assert changing.boxes.tolist() == [[1, 2], [2, 4], [3, 6]]
    assert changing.positions[1][0, 0] < 2
    assert changing.observable("order").tolist() == [3, 4, 5]
    assert (steady.periodic, steady.tracked, steady.boxes.tolist()) == (True, True, [[3, 4, 5]] * 7)
    assert hpcsim.verify(tmp_path).ok


def test_an_added_run_keeps_its_walls_diameters_and_the_parameters_of_its_frames(tmp_path):
    given = ArrayRun(np.zeros((3, 2, 2)), [1, 2], periodic=[True, False], observables={"f": [7, 8, 9]})
    given.walls, given.diameters, given.stages = (1,), np.array([0.9, 1.1]), np.array([0, 0, 1])
    given.varying = {"f": np.array([1.0, 2.0, 2.0]), "time": np.array([0.1, 0.2, 0.3])}
    run, plain = add_runs(tmp_path, [given, walk()])
    assert (run.walls, run.diameters.tolist(), run.stages.tolist()) == ((1,), [0.9, 1.1], [0, 0, 1])
    assert {name: list(values) for name, values in run.varying.items()} == {
        "f": [1, 2, 2],
        "time": [0.1, 0.2, 0.3],
    }
    assert (run.observable("f").tolist(), run.times.tolist()) == ([7, 8, 9], [0, 1, 2])
    assert (plain.walls, plain.diameters, plain.stages, plain.varying) == ((), None, None, {})
    assert hpcsim.verify(tmp_path).ok


def test_an_added_run_may_cross_the_box_any_number_of_times(tmp_path):
    far = ArrayRun.from_unwrapped([[[0, 0]], [[40_000.5, -3e6]]], [1, 1], name="far")
    assert add_runs(tmp_path, [walk(), far])[1].unwrapped[1].tolist() == [[40_000.5, -3e6]]
    assert hpcsim.verify(tmp_path).ok


def test_adding_runs_is_all_or_nothing(tmp_path, data):
    before = files(add_runs(tmp_path, [walk()]).path)
    far = ArrayRun([[[0, 0]]], [1, 1], images=[[[2**31, 0]]], name="far")
    for runs, said in (([walk("new"), walk()], "twice"), ([walk("new"), far], "over 2e9"), ([], "no runs")):
        with pytest.raises(InputError, match=said):
            add_runs(tmp_path, runs)
    with pytest.raises(InputError, match="imported data"):
        hpcsim.simulate(study(), tmp_path)
    with pytest.raises(InputError, match="simulated study"):
        add_runs(data.path, [walk()])
    assert files(tmp_path) == before


def test_arrays_that_do_not_fit_are_named():
    with pytest.raises(InputError, match=r"types must have the shape \(5,\)"):
        walk(types=[0, 1])
    with pytest.raises(InputError, match="frames, N, 2 or 3"):
        ArrayRun(np.zeros((4, 2)), [1, 1])


def test_format_1_opens_and_carries_on(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "copy")
    (run,) = data = hpcsim.Dataset(folder)
    assert data.complete
    assert (run.name, run.positions.shape) == ("gamma=100 replica=0", (3, 36, 2))
    with h5py.File(folder / "data.h5") as file:
        assert np.array_equal(run.positions, file["runs/00000/positions"])
    assert hpcsim.verify(folder).ok
    (longer,) = hpcsim.simulate(
        hpcsim.study.parse(data.study.text.replace("frames = 3", "frames = 4")), folder
    )
    assert np.array_equal(longer.positions[:3], run.positions)
    assert 0 < np.abs(longer.unwrapped[3] - longer.unwrapped[2]).max() < 0.8


def test_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / "data.h5").write_bytes(
        (STORED / "data.h5").read_bytes().replace(b"format 1\n", b"format 4\n", 1)
    )
    with pytest.raises(DataError, match="has format 4, but this hpcsim reads format 3"):
        hpcsim.Dataset(tmp_path)
