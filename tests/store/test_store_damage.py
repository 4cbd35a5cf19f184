"""Damage is named, never read as data, and remade."""

import errno
import os
import shutil

import h5py
import pytest
from sweep_support import STREAM, contents, study

import hpcsim
from hpcsim import engine
from hpcsim.errors import DataError


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Six runs, each with five frames in data.h5 and three in data-001.h5."""
    folder = tmp_path_factory.mktemp("sound")
    for frames in (5, 8):
        hpcsim.simulate(study(frames=frames), folder, quiet=True)
    return folder, contents(folder)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "copy")


def overwrite(path, offset, data=None):
    with open(path, "r+b") as file:
        file.seek(offset)
        data = data or bytes([file.read(1)[0] ^ 1])
        file.seek(offset)
        file.write(data)


def offset_of(path, name):
    with h5py.File(path) as file:
        return file[name].id.get_offset()


def remade(folder, monkeypatch):
    """Resume, and return where each run that was computed began, by (gamma, replica)."""
    starts = {}

    def noting(jobs, backend, headings):
        for job in jobs:
            starts[job.spec.model.gamma, job.spec.replica] = (
                job.spec.frames_at(job.state.step) if job.state else 0
            )
        return STREAM(jobs, backend, headings)

    monkeypatch.setattr(engine, "stream", noting)
    hpcsim.simulate(study(), folder, quiet=True)
    return starts


@pytest.mark.parametrize("block", [False, True], ids=["one bit", "block"])
@pytest.mark.parametrize(
    ("file", "name", "restart"),
    [
        ("data.h5", "positions", 0),
        ("data.h5", "images", 0),
        ("data.h5", "records", 0),
        ("data.h5", "particles", None),
        ("data.h5", "commit", None),
        ("data-001.h5", "positions", 5),
        ("data-001.h5", "commit", None),
    ],
)
def test_only_the_damaged_run_is_remade(folder, original, monkeypatch, file, name, restart, block):
    fill = b"\xff" if name == "images" else b"\0"  # Image counts may be zero anyway.
    overwrite(folder / file, offset_of(folder / file, f"runs/00003/{name}"), fill * 64 if block else None)
    assert list(hpcsim.verify(folder).damage) == ["gamma=200 replica=1"]
    if name == "commit":
        with pytest.warns(UserWarning, match="opens without gamma=200 replica=1"):
            data = hpcsim.Dataset(folder)
        assert (len(data), list(data.lost), data.finished) == (5, ["gamma=200 replica=1"], False)
    else:
        with pytest.raises(DataError, match="gamma=200 replica=1 .* is damaged"):
            contents(folder)
    assert remade(folder, monkeypatch) == ({} if restart is None else {(200, 1): restart})
    assert contents(folder) == original[1]
    assert hpcsim.verify(folder).ok


def test_a_damaged_checkpoint_falls_back_on_an_earlier_one(folder, original, monkeypatch):
    overwrite(folder / "data-001.h5", offset_of(folder / "data-001.h5", "runs/00000/checkpoints") + 100)
    assert hpcsim.verify(folder).damage == {"gamma=100 replica=0": ("checkpoint",)}
    assert contents(folder) == original[1]
    assert remade(folder, monkeypatch) == {(100, 0): 5}
    assert hpcsim.verify(folder).ok


def test_frames_in_the_wrong_place_are_damage(folder):
    with h5py.File(folder / "data.h5", "r+") as file:
        for name in ("positions", "images", "records"):
            file[f"runs/00000/{name}"][1] = file[f"runs/00000/{name}"][0]
            file[f"runs/00001/{name}"][0] = file[f"runs/00000/{name}"][0]
    assert hpcsim.verify(folder).damage == {
        "gamma=100 replica=0": ("frame 1 in data.h5",),
        "gamma=100 replica=1": ("frame 0 in data.h5",),
    }
    run = hpcsim.Dataset(folder)[0]
    assert run.positions[[0, 2, 7]].shape == (3, 36, 2)
    with pytest.raises(DataError, match="positions of frame 1"):
        run.positions[:3]


def test_a_truncated_file_loses_only_the_runs_that_were_cut_off(folder, original, monkeypatch):
    os.truncate(folder / "data.h5", offset_of(folder / "data.h5", "runs/00004/positions") + 500)
    found = hpcsim.verify(folder)
    assert list(found.damage) == ["data.h5", "gamma=300 replica=0", "gamma=300 replica=1"]
    assert "cut short" in str(found)
    assert hpcsim.status(folder).counts["damaged"] >= 1
    with pytest.raises(DataError, match="damaged"), pytest.warns(UserWarning, match="gamma=300 replica=1"):
        contents(folder)
    assert remade(folder, monkeypatch) == {(300, 0): 0, (300, 1): 0}
    assert contents(folder) == original[1]
    with h5py.File(folder / "data.h5") as file:
        assert file["runs/00005/positions"][:].tobytes() == original[1][300, 1][0][: 5 * 36 * 8]


def test_damage_to_the_hdf5_structure_is_repaired_without_computing(folder, original, monkeypatch):
    overwrite(folder / "data.h5", 4096, bytes(3000))
    assert hpcsim.verify(folder).damage == {"data.h5": ("HDF5 structure",)}
    assert remade(folder, monkeypatch) == {}
    assert (folder / "data.h5").read_bytes() == (original[0] / "data.h5").read_bytes()


@pytest.mark.parametrize("size", [0, 10, 5000])
def test_a_file_with_nothing_to_read_is_kept_under_another_name_and_remade(folder, original, size):
    os.truncate(folder / "data.h5", size)
    assert "cut short" in hpcsim.verify(folder).damage["data.h5"][0]
    hpcsim.repair(folder, quiet=True)
    assert contents(folder) == original[1]
    assert (folder / "data.h5.damaged-1").stat().st_size == size


def test_a_foreign_file_is_named_and_keeps_no_run_from_being_read(folder, original, tmp_path):
    hpcsim.simulate(study(seed=2, gamma=400), tmp_path / "other", quiet=True)
    shutil.copy(tmp_path / "other" / "data.h5", folder / "data-002.h5")
    assert hpcsim.verify(folder).damage == {"data-002.h5": ("belongs to another data set",)}
    with pytest.warns(UserWarning, match="data-002.h5"):
        assert contents(folder) == original[1]
    with pytest.raises(DataError, match="data-002.h5 belongs to another data set.*Move it away"):
        hpcsim.repair(folder)


def test_a_bad_sector_is_damage_like_any_other(folder, monkeypatch):
    bad, preadv = offset_of(folder / "data.h5", "runs/00003/commit"), os.preadv

    def failing(descriptor, buffers, offset):
        if offset in (0, bad) and os.readlink(f"/proc/self/fd/{descriptor}").endswith("data.h5"):
            raise OSError(errno.EIO, "Input/output error")
        return preadv(descriptor, buffers, offset)

    monkeypatch.setattr(os, "preadv", failing)
    assert list(hpcsim.verify(folder).damage) == ["data.h5", "gamma=200 replica=1"]
