"""What a folder knows of itself: its files, its study and its writer; and folders that are very large."""

import os
import resource
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from sweep_support import commit_often, contents, in_small_chunks, study, study_text
from typer.testing import CliRunner

import hpcsim
from hpcsim import engine
from hpcsim.cli.app import app
from hpcsim.errors import DataError
from hpcsim.store import add_runs, reader
from hpcsim.store.folder import Folder
from hpcsim.sweep import standing
from hpcsim.trajectory import ArrayRun

STORED = Path(__file__).parent.parent / "data" / "formats"


def simulate(folder, **changes):
    return hpcsim.simulate(study(**changes), folder, quiet=True)


@pytest.mark.parametrize("name", ["data.h5", "data-001.h5", "data-002.h5", "data.index"])
def test_any_missing_file_is_named_and_remade(tmp_path, name):
    for gamma in (100, "[200, 300]", 400):  # No study names the runs of another.
        simulate(tmp_path, gamma=gamma)
    expected = contents(tmp_path)
    (tmp_path / name).unlink()
    found = CliRunner().invoke(app, ["verify", str(tmp_path)])
    assert found.exit_code == 1
    assert f"{name}: missing" in found.output
    assert CliRunner().invoke(app, ["repair", str(tmp_path)]).exit_code == 0
    assert contents(tmp_path) == expected
    assert hpcsim.verify(tmp_path).ok


@pytest.mark.filterwarnings("ignore:.*is damaged")
@pytest.mark.parametrize("name", ["data.h5", "data-001.h5"])
def test_a_missing_file_of_format_1_is_named_and_the_last_study_is_remade(tmp_path, name):
    folder = shutil.copytree(STORED / "v1" / "extended", tmp_path / "copy")
    expected = hpcsim.Dataset(STORED / "v1" / "extended").select(gamma=[200, 300])
    (folder / name).unlink()
    assert "missing" in hpcsim.verify(folder).damage[name][0]
    assert not hpcsim.Dataset(folder).finished
    assert not hpcsim.status(folder).complete
    for run, stored in zip(hpcsim.repair(folder, quiet=True).select(gamma=[200, 300]), expected, strict=True):
        np.testing.assert_allclose(run.unwrapped[:], stored.unwrapped[:], atol=1e-3)  # on any device
    assert hpcsim.verify(folder).ok


def test_an_earlier_studys_run_is_remade_when_a_file_of_format_1_is_cut_short(tmp_path):
    folder = shutil.copytree(STORED / "v1" / "extended", tmp_path / "copy")
    os.truncate(folder / "data.h5", Folder.open(folder).files[0].segments()[0].offsets["commit"])
    mended = hpcsim.repair(folder, quiet=True)
    assert [(run.params["gamma"], run.frames) for run in mended] == [(100, 3), (200, 4), (300, 4)]


def test_frames_of_a_missing_file_are_remade_by_a_study_that_does_not_name_them(tmp_path):
    simulate(tmp_path, gamma=100, frames=3)
    simulate(tmp_path, gamma="[100, 200]")
    expected = contents(tmp_path)
    (tmp_path / "data-001.h5").unlink()
    simulate(tmp_path, gamma=300)
    assert {key: run for key, run in contents(tmp_path).items() if key in expected} == expected


def test_the_only_file_is_named_as_missing_with_the_way_to_remake_it(tmp_path):
    simulate(tmp_path, gamma=100)
    (tmp_path / "data.h5").unlink()
    with pytest.raises(DataError, match=r"data.h5 is missing. Restore"):
        hpcsim.verify(tmp_path)


@pytest.mark.filterwarnings("ignore:.*is damaged")
def test_a_dated_backup_does_not_make_all_lower_numbers_missing(tmp_path):
    folder = shutil.copytree(STORED / "v1" / "extended", tmp_path / "copy")
    shutil.copy(folder / "data.h5", folder / "data-0315.h5")
    assert list(hpcsim.verify(folder).damage) == ["data-0315.h5"]


def test_a_missing_last_import_is_named_until_it_is_given_up(tmp_path):
    folder = shutil.copytree(STORED / "v2" / "imported", tmp_path / "copy")
    (folder / "data-001.h5").unlink()
    with pytest.warns(UserWarning, match="opens without walk3"):
        data = add_runs(folder, [ArrayRun([[[0, 0]]], [1, 1], name="new")])
    assert ([run.name for run in data], data.complete) == (["walk0", "walk1", "walk2", "new"], False)
    assert list(hpcsim.verify(folder).damage) == ["data-001.h5", "walk3"]
    assert hpcsim.repair(folder, quiet=True).complete
    assert hpcsim.verify(folder).ok


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize(
    "edit",
    [
        ("equilibrate = 0.02", "equilibrate = 50"),
        ("frames = 4", "frames = 400"),
        ("[200, 300]", "[200, 300, 400]"),
        ("f = 4", "f = 5"),
        ("seed = 3", "seed = "),
    ],
    ids=lambda edit: edit[1],
)
def test_an_edited_copy_is_not_the_study_that_made_the_data(tmp_path, version, edit):
    folder = shutil.copytree(STORED / version / "extended", tmp_path / "copy")
    text = (folder / "study.toml").read_text()
    (folder / "study.toml").write_text(text.replace(*edit))
    data = hpcsim.Dataset(folder)
    with pytest.warns(UserWarning, match="study that made the data"):
        assert data.study.text == text
    assert data.complete and hpcsim.verify(folder).ok
    assert "study that made the data" in str(hpcsim.status(folder))


def test_edits_that_leave_the_runs_alone_count(tmp_path):
    simulate(tmp_path, gamma=100)
    (tmp_path / "study.toml").write_text(study_text(gamma=100) + "[melting]\nepochs = 3\n")
    assert hpcsim.Dataset(tmp_path).study.melting.epochs == 3
    assert hpcsim.repair(tmp_path, quiet=True).study.melting.epochs == 3


def test_a_smaller_study_is_remembered_without_its_copy(tmp_path):
    simulate(tmp_path)
    simulate(tmp_path, gamma=100, frames=2)
    (tmp_path / "study.toml").unlink()
    assert hpcsim.Dataset(tmp_path).study.text == study_text(gamma=100, frames=2)


def test_a_copy_made_during_a_run_resumes_while_the_job_goes_on(tmp_path, monkeypatch):
    out, copy = tmp_path / "out", tmp_path / "copy"

    def copying(jobs, backend, headings):
        for number, chunk in enumerate(in_small_chunks(jobs, backend, headings)):
            if number == 10:
                monkeypatch.undo()
                shutil.copytree(out, copy)
                assert list(copy.glob(".lease-*")) and not hpcsim.Dataset(copy).finished
                assert hpcsim.status(out).writer and not hpcsim.status(copy).writer
                simulate(copy)
            yield chunk

    commit_often(monkeypatch.setattr)
    monkeypatch.setattr(engine, "stream", copying)
    simulate(out)
    assert contents(copy) == contents(out)


def test_more_files_than_descriptors_can_be_imported_and_read(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_MOST_OPEN", 4)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 20, limits[1]))
    try:
        reader._open.clear()
        held = [add_runs(tmp_path, [ArrayRun([[[k, 0]]], [99, 1], replica=k)]) for k in range(40)]
        assert [run.positions[0][0, 0] for run in held[-1]] == list(range(40))
        assert hpcsim.verify(tmp_path).ok
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_status_takes_no_more_memory_for_a_longer_run(tmp_path, monkeypatch):
    def steady(jobs, backend, headings):
        (job,) = jobs
        zeros = np.zeros((job.frames, 1, 2), np.float32)
        values = {name: np.random.default_rng(1).random(job.frames) for name in engine.OBSERVABLES}
        yield engine.Chunk(
            zeros,
            zeros,
            None,
            values,
            job=0,
            first_frame=0,
            state=job.spec.initial_state(),
            work=0,
            failure=None,
        )

    monkeypatch.setattr(engine, "stream", steady)
    monkeypatch.setattr(standing, "_MOST_JUDGED", 1000)
    monkeypatch.setattr("hpcsim.store.run._BLOCK_RECORDS", 1000)
    peaks = []
    for frames in (100, 4000, 40_000):  # The first only imports what status needs.
        text = study_text(gamma=0, replicas=1, frames=frames).replace("n = 36", "n = 1\ndensity = 0.001")
        hpcsim.simulate(hpcsim.study.parse(text), tmp_path / str(frames), quiet=True)
        tracemalloc.start()
        assert hpcsim.status(tmp_path / str(frames)).complete
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_a_flipped_format_number_is_damage_but_a_newer_index_is_refused(tmp_path):
    folder = shutil.copytree(STORED / "v2" / "imported", tmp_path / "copy")
    (folder / "data.h5").write_bytes((folder / "data.h5").read_bytes().replace(b"format 2\n", b"format 9\n"))
    assert hpcsim.verify(folder).damage == {"data.h5": ("table of contents",)}
    (folder / "data.index").write_bytes(hpcsim.store.contents.seal(4, {"format": 4}))
    with pytest.raises(DataError, match="has format 4, but this hpcsim reads format 3"):
        Folder.open(folder)
