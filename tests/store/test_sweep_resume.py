"""Resuming, extending and refusing, within one process."""

import dataclasses
import errno
import os
import shutil

import numpy as np
import pytest
from sweep_support import (
    STREAM,
    before_write,
    commit_often,
    contents,
    files,
    in_small_chunks,
    study,
    study_text,
)

import hpcsim
from hpcsim import engine
from hpcsim.errors import DataError, DeviceError, InputError, SimulationError
from hpcsim.parallel import World
from hpcsim.store import disk, sinks
from hpcsim.store.checkup import Restart
from hpcsim.sweep import balance


class Crash(BaseException):
    pass


def crash():
    raise Crash


def simulate(folder, **changes):
    return hpcsim.simulate(study(**changes), folder, quiet=True)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(engine, "stream", in_small_chunks)
    commit_often(monkeypatch.setattr)


@pytest.fixture
def computed(monkeypatch):
    """(gamma, replica, frame) for every frame that the engine makes."""
    made = []

    def counting(jobs, backend, headings):
        for chunk in STREAM(jobs, backend, headings):
            spec, frames = jobs[chunk.job].spec, range(len(chunk.positions))
            made.extend((spec.model.gamma, spec.replica, chunk.first_frame + k) for k in frames)
            yield chunk

    monkeypatch.setattr(engine, "stream", counting)
    return made


def test_stored_frames_are_those_of_a_simulation(tmp_path, device):
    (run,) = simulate(tmp_path, run="dt = 5e-4\nheadings = true").select(gamma=200, replica=1)
    model = hpcsim.models.create(run.params)
    simulation = hpcsim.Simulation(model, seed=1, replica=1, dt=5e-4, device=device)
    simulation.advance(40 + 3 * 20)
    assert run.times == pytest.approx(0.02 + 0.01 * np.arange(1, 9))
    assert run.unwrapped[2] == pytest.approx(simulation.unwrapped, abs=1e-4)
    assert run.headings[2] == pytest.approx(simulation.headings, abs=1e-4)
    assert run.observable("energy")[2] == pytest.approx(simulation.energy, rel=1e-4)
    assert run.name == "gamma=200 replica=1"


@pytest.mark.parametrize("stored_frames", [0, 3], ids=["new", "extended"])
def test_a_crash_within_any_write_resumes_to_the_same_bits(
    tmp_path, monkeypatch, small_chunks, stored_frames
):
    small = {"gamma": 100, "replicas": 1}
    expected = contents(simulate(tmp_path / "unbroken", **small).path)
    for number in range(200):
        out = tmp_path / str(number)
        if stored_frames:
            simulate(out, frames=stored_frames, **small)
        with monkeypatch.context() as patch:
            before_write(number, crash, patch.setattr, tear_commits=True)
            try:
                simulate(out, **small)
                break
            except Crash:
                pass
        simulate(out, **small)
        assert contents(out) == expected
        assert hpcsim.verify(out).ok
    assert 15 < number < 199


def test_more_points_replicas_and_frames_compute_only_what_is_new(tmp_path, computed):
    simulate(tmp_path / "grown", gamma="[100, 200]", replicas=1, frames=5)
    first = (tmp_path / "grown" / "data.h5").read_bytes()
    simulate(tmp_path / "grown", gamma="[100, 200]", replicas=1, frames=5)
    assert len(computed) == 10
    simulate(tmp_path / "grown", gamma="[200, 300]", replicas=2, frames=6)
    grown = simulate(tmp_path / "grown")
    assert len(computed) == len(set(computed)) == 3 * 2 * 8
    assert grown.complete
    assert grown.study.text == study_text()
    assert sorted(path.name for path in grown.path.glob("*.h5")) == ["data-001.h5", "data-002.h5", "data.h5"]
    assert (grown.path / "data.h5").read_bytes() == first
    assert contents(grown.path) == contents(simulate(tmp_path / "whole").path)


def test_a_smaller_study_keeps_the_data_and_skips_what_it_dropped(tmp_path, monkeypatch, small_chunks):
    with monkeypatch.context() as patch, pytest.raises(Crash):
        before_write(70, crash, patch.setattr)
        simulate(tmp_path, frames=40)
    assert len(hpcsim.Dataset(tmp_path)) > 2
    data = simulate(tmp_path, gamma=200, frames=12)
    assert data.complete
    assert [(run.params["gamma"], run.frames) for run in data] == [(200, 12), (200, 12)]
    assert [run.frames for run in simulate(tmp_path, frames=40)] == [40] * 6


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (("seed = 1", "seed = 2"), "seed is 2 in the study but 1"),
        (("equilibrate = 0.02", "equilibrate = 0.04"), "equilibrate"),
        (("frame_interval = 0.01", "frame_interval = 0.02"), "frame_interval"),
        (("[run]", "[run]\ndt = 1e-4"), "dt is 0.0001 in the study but not given"),
        (("[run]", '[run]\nintegrator = "euler"'), "integrator"),
        (("[run]", "[run]\nheadings = true"), "headings"),
        (("n = 36", "n = 64"), r"n is 64 in the study but 36 .* \[\[sweep\]\] block"),
        (("f = 4", ""), "f is 0.0 in the study but 4.0"),
        (("f = 4", "f = 4\nscreening = 3"), "screening"),
    ],
)
def test_a_contradicting_study_is_refused_and_nothing_changes(tmp_path, change, said):
    before = files(simulate(tmp_path, gamma=100).path)
    other = hpcsim.study.parse(study_text().replace(*change))
    for action in (hpcsim.simulate, hpcsim.plan):
        with pytest.raises(InputError, match=said):
            action(other, tmp_path)
    assert files(tmp_path) == before


def test_a_fixed_parameter_can_be_swept_later_and_learning_settings_are_free(tmp_path):
    simulate(tmp_path, gamma=100, replicas=1)
    data = simulate(tmp_path, gamma="100\nn = [36, 64]", replicas=1, run="[melting]")
    assert [run.name for run in data] == ["gamma=100 n=36 replica=0", "gamma=100 n=64 replica=0"]
    assert [run.positions[0].shape for run in data] == [(36, 2), (64, 2)]
    assert data.study.melting is not None


def test_a_folder_where_nothing_was_computed_takes_any_study(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(engine, "stream", lambda *_, **__: crash())
        simulate(tmp_path)
    assert len(hpcsim.Dataset(tmp_path)) == 0
    assert simulate(tmp_path, seed=2).complete


def test_a_users_own_study_file_is_not_replaced(tmp_path):
    (tmp_path / "study.toml").write_text(study_text(seed=5))
    with pytest.raises(InputError, match="would be replaced"):
        simulate(tmp_path)
    assert hpcsim.simulate(tmp_path / "study.toml", tmp_path, quiet=True).complete


def test_edits_to_the_folders_study_survive_another_study(tmp_path):
    simulate(tmp_path, gamma=100)
    edited = study_text(gamma=100) + "# my notes\n"
    (tmp_path / "study.toml").write_text(edited)
    for gamma in (200, 200, 300):
        simulate(tmp_path, gamma=gamma)
    kept = [path.read_text() for path in sorted(tmp_path.glob("study*.toml"))]
    assert kept == [edited, study_text(gamma=200), study_text(gamma=300)]


def test_a_failed_run_keeps_its_frames_and_is_reported_after_the_others_finish(tmp_path, monkeypatch):
    unbroken = contents(simulate(tmp_path / "unbroken", replicas=1).path)

    def failing(jobs, backend, headings):
        for chunk in in_small_chunks(jobs, backend, headings):
            if jobs[chunk.job].spec.model.gamma != 200 or chunk.first_frame == 0:
                yield chunk
            elif chunk.first_frame == 2:
                yield dataclasses.replace(chunk, failure="it blew up")

    monkeypatch.setattr(engine, "stream", failing)
    for _ in range(2):
        with pytest.raises(SimulationError, match=r"(?s)1 run failed.*gamma=200 replica=0: it blew up"):
            simulate(tmp_path, replicas=1)
    data = hpcsim.Dataset(tmp_path)
    assert (len(data), data.finished, data.complete) == (3, True, False)
    assert [(run.frames, run.failure) for run in data] == [(8, None), (4, "it blew up"), (8, None)]
    assert data[1].positions[:].tobytes() == unbroken[200, 0][0][: 4 * 36 * 8]
    assert [run.params["gamma"] for run in data.without_failed()] == [100, 300]
    assert dict(data.failed) == {"gamma=200 replica=0": "it blew up"}
    assert hpcsim.status(tmp_path).counts == {"done": 2, "failed": 1}
    assert hpcsim.verify(tmp_path).ok
    assert simulate(tmp_path, gamma="[100, 300]", replicas=1).complete


def test_a_change_of_device_is_recorded(tmp_path, monkeypatch):
    (before,) = simulate(tmp_path, gamma=100, replicas=1, frames=4)
    monkeypatch.setattr(hpcsim.backends.get(), "name", "another device")
    (run,) = simulate(tmp_path, gamma=100, replicas=1)
    step = run.spec["equilibrate_steps"] + 4 * run.spec["frame_steps"]
    assert run.devices == (*before.devices, (step, "another device"))


def test_short_writes_are_completed_and_a_full_disk_commits_nothing_bad(tmp_path, monkeypatch, small_chunks):
    expected, pwrite, room = contents(simulate(tmp_path / "unbroken").path), os.pwrite, [60_000]

    def filling(descriptor, data, offset):
        if room[0] < len(data):
            raise OSError(errno.ENOSPC, "full")
        room[0] -= min(len(data), 300)
        return pwrite(descriptor, data[:300], offset)

    with monkeypatch.context() as patch, pytest.raises(DataError, match="No space left.*are safe"):
        patch.setattr(os, "pwrite", filling)
        simulate(tmp_path / "out")
    assert hpcsim.verify(tmp_path / "out").ok
    assert not hpcsim.Dataset(tmp_path / "out").finished
    assert contents(simulate(tmp_path / "out").path) == expected


def test_a_study_larger_than_the_disk_is_refused(tmp_path):
    replicas = shutil.disk_usage(tmp_path).free // (10**8 * 36 * 12) + 1
    with pytest.raises(DataError, match="of disk, but only"):
        simulate(tmp_path, frames=10**8, replicas=replicas)
    assert files(tmp_path) == {}


def test_an_unsafe_step_is_refused_before_the_folder_is_made(tmp_path):
    with pytest.raises(InputError, match=r"gamma=1000: dt = 0.001 .* is safe"):
        simulate(tmp_path / "out", gamma="[100, 1000]", run="dt = 1e-3")
    assert not (tmp_path / "out").exists()


def test_several_nodes_need_mpio_or_a_coherent_file_system(tmp_path, monkeypatch):
    monkeypatch.setenv("HPCSIM_WRITER", "positional")
    monkeypatch.setattr(disk, "file_system", lambda _: "lustre")
    assert sinks.choose_writer(tmp_path, World(size=2, nodes=2)) == "positional"
    monkeypatch.setattr(disk, "file_system", lambda _: "nfs4")
    with pytest.raises(DataError, match="on nfs4.*MPI build of h5py"):
        sinks.choose_writer(tmp_path, World(size=2, nodes=2))


@pytest.mark.parametrize("ranks", [1, 3, 16, 300])
def test_ranks_get_even_shares(ranks):
    costs = np.random.default_rng(ranks).lognormal(size=200)
    shares = balance.assign(
        [balance.PendingRun(str(k), 1, Restart(), cost) for k, cost in enumerate(costs)], ranks
    )
    assert sorted(int(task.identity) for share in shares for task in share) == list(range(200))
    longest = max(sum(task.cost for task in share) for share in shares)
    assert longest <= 1.02 * max(costs.sum() / ranks, costs.max())


@pytest.mark.parametrize(
    "model",
    [
        'kind = "kob-andersen"\nn = 300\ndim = 3\n[[sweep]]\nactive_fraction = [0.1, 0.5]',
        'kind = "wca"\nn = 64\n[[sweep]]\npeclet = [20, 40]',
        'kind = "custom"\nn = 64\npotential = "A / r**6"\ncutoff = 2\n[[sweep]]\nA = [1, 2]',
    ],
    ids=["kob-andersen", "wca", "custom"],
)
def test_every_kind_of_model_carries_on_from_its_file(tmp_path, model):
    text = f"[model]\n{model}\n[run]\nequilibrate = 0.001\nframe_interval = 0.001\nheadings = true\nframes = "
    hpcsim.simulate(hpcsim.study.parse(text + "2"), tmp_path / "grown", quiet=True)
    longer = hpcsim.study.parse(text + "4")
    grown, whole = (hpcsim.simulate(longer, tmp_path / name, quiet=True) for name in ("grown", "whole"))
    for point, one, other in zip(longer.points, grown, whole, strict=True):
        assert np.array_equal(one.unwrapped, other.unwrapped)
        assert np.array_equal(one.headings, other.headings)
        assert np.array_equal(one.types, point.types)
        assert np.array_equal(one.active, point.active)
    assert hpcsim.status(grown.path).complete


def test_a_run_too_large_for_memory_is_refused_before_the_file_is_laid_out(tmp_path, monkeypatch):
    monkeypatch.setattr(hpcsim.backends.get(), "free_memory", lambda: 10**8)
    large = hpcsim.study.parse(study_text().replace("n = 36", "n = 1_000_000"))
    with pytest.raises(DeviceError, match="0.1 GB free. Lower n"):
        hpcsim.simulate(large, tmp_path, quiet=True)
    assert not list(tmp_path.glob("*.h5*"))


FAST = """
model = { kind = "yukawa", n = 16, gamma = 0, f = 1e4, rotational_diffusion = 0, temperature = 0 }
run = { equilibrate = 0, frame_interval = 0.25, frames = %d }
"""


def test_a_fast_run_crosses_the_box_any_number_of_times(tmp_path):
    (short,) = hpcsim.simulate(hpcsim.study.parse(FAST % 2), tmp_path, quiet=True)
    (run,) = hpcsim.simulate(hpcsim.study.parse(FAST % 60), tmp_path, quiet=True)
    assert (short.images.dtype, run.images.dtype) == (np.int16, np.int32)
    assert np.abs(run.images[-1]).max() > 2**15
    assert np.linalg.norm(np.diff(run.unwrapped, axis=0), axis=2) == pytest.approx(2500, rel=1e-4)
    assert hpcsim.verify(tmp_path).ok


def test_counts_that_outgrow_their_room_fail_the_run_and_are_never_wrapped(
    tmp_path, monkeypatch, small_chunks
):
    """Format 1 gave every run 16 bits."""
    monkeypatch.setattr(engine.RunSpec, "most_crossings", lambda *_: 0)
    with pytest.raises(SimulationError, match="over 32,767 times.*into a new folder"):
        hpcsim.simulate(hpcsim.study.parse(FAST % 60), tmp_path, quiet=True)
    (run,) = hpcsim.Dataset(tmp_path)
    assert 40 < run.frames < 60
    assert np.linalg.norm(np.diff(run.unwrapped, axis=0), axis=2) == pytest.approx(2500, rel=1e-4)
    assert hpcsim.verify(tmp_path).ok
