"""Real processes: several ranks, kills, signals, a full disk and a second writer."""

import random
import subprocess
import sys
import time

import launch
import pytest
from sweep_support import SCRIPT, contents, files, study_text

import hpcsim
from hpcsim.errors import DataError

FRAMES = 160
WRITERS = pytest.mark.parametrize("mpio", [False, True], ids=["positional", "mpio"])


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """A study file, and what one unbroken process makes of it."""
    path = tmp_path_factory.mktemp("unbroken") / "study file.toml"
    path.write_text(study_text(gamma="[100, 150, 200, 300]", frames=FRAMES))
    hpcsim.simulate(path, path.parent / "out", quiet=True)
    return path, contents(path.parent / "out")


def committed(folder):
    return {run.key: run.frames for run in hpcsim.Dataset(folder)} if (folder / "data.h5").exists() else {}


@WRITERS
def test_two_ranks_give_the_bits_of_one_process(case, tmp_path, mpio):
    done = launch.run(2, "-m", "hpcsim", "simulate", case[0], "-o", tmp_path, mpio=mpio)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("mpio writes" if mpio else "positional writes") == 1
    assert contents(tmp_path) == case[1]
    assert hpcsim.verify(tmp_path).ok


@WRITERS
@pytest.mark.parametrize("series", [0, 1])
def test_kills_at_random_moments_lose_nothing_committed(case, tmp_path, mpio, series):
    """Twenty kills for each write path. Each job resumes the one before it with another number of ranks."""
    rng, ranks, before = random.Random(2 * series + mpio), 0, {}
    for kill in range(10):
        ranks = rng.choice([count for count in (1, 2, 3, 4) if count != ranks])
        # The first kill of a series may strike while rank 0 is still laying the file out.
        victim = rng.randrange(ranks) if kill else 0
        write = rng.randrange(60 if kill or series else 12)
        killed = launch.run(ranks, SCRIPT, case[0], tmp_path, "kill", victim, write, mpio=mpio)
        assert killed.returncode != 0, killed.stdout
        after = committed(tmp_path)
        assert all(after.get(key, 0) >= frames for key, frames in before.items())
        assert not after or hpcsim.verify(tmp_path).ok
        before = after
    assert 0 < sum(before.values()) < 8 * FRAMES
    done = launch.run(ranks % 4 + 1, "-m", "hpcsim", "simulate", case[0], "-o", tmp_path, mpio=mpio)
    assert done.returncode == 0, done.stderr
    assert contents(tmp_path) == case[1]
    assert hpcsim.verify(tmp_path).ok
    assert sorted(files(tmp_path)) == ["data.h5", "data.index", "study.toml"]


@pytest.mark.parametrize(
    ("name", "ranks", "status"), [("SIGUSR1", 2, 75), ("SIGTERM", 1, 75), ("SIGINT", 2, 130)]
)
def test_a_signal_to_one_rank_commits_and_stops_all(case, tmp_path, name, ranks, status):
    stopped = launch.run(ranks, SCRIPT, case[0], tmp_path, name, ranks - 1, 60)
    assert stopped.returncode == status, stopped.stderr
    assert (stopped.stdout + stopped.stderr).count("The same command resumes") == 1
    assert "Traceback" not in stopped.stderr
    assert 0 < sum(committed(tmp_path).values()) < 8 * FRAMES
    assert not hpcsim.Dataset(tmp_path).finished
    assert sorted(files(tmp_path)) == ["data.h5", "data.index", "study.toml"]
    hpcsim.simulate(case[0], tmp_path, quiet=True)
    assert contents(tmp_path) == case[1]


@WRITERS
def test_a_full_disk_on_one_rank_stops_all(case, tmp_path, mpio):
    """A limit on file size makes the kernel write short and then refuse, as a full disk does."""
    half = (case[0].parent / "out" / "data.h5").stat().st_size // 2 + 100
    stopped = launch.run(2, SCRIPT, case[0], tmp_path, "full", 1, half, mpio=mpio)
    assert stopped.returncode != 0
    assert "Committed frames are safe" in stopped.stderr
    assert "Traceback" not in stopped.stderr
    assert hpcsim.verify(tmp_path).ok
    hpcsim.simulate(case[0], tmp_path, quiet=True)
    assert contents(tmp_path) == case[1]


@pytest.mark.parametrize("limit", [10_000, 100_000])
def test_a_disk_too_small_for_the_layout_leaves_nothing(case, tmp_path, limit):
    refused = launch.run(1, SCRIPT, case[0], tmp_path, "full", 0, limit)
    assert refused.returncode == 1
    assert "Free some space" in refused.stderr
    assert "Traceback" not in refused.stderr
    assert files(tmp_path) == {}


def test_during_a_run_readers_see_committed_frames_and_a_second_writer_is_refused(case, tmp_path):
    out = tmp_path / "out"
    command = [sys.executable, SCRIPT, case[0], out, "hold", "0", "200"]
    with subprocess.Popen(command, env=launch.environment(), stdout=subprocess.DEVNULL) as writer:
        try:
            while not (tmp_path / "held").exists():
                assert writer.poll() is None
                time.sleep(0.05)
            partial, status = contents(out), hpcsim.status(out)
            assert partial
            for key, arrays in partial.items():
                assert 0 < len(arrays[0]) < len(case[1][key][0])
                assert all(whole.startswith(part) for part, whole in zip(arrays, case[1][key], strict=True))
            assert f"process {writer.pid}" in status.writer
            assert status.counts["running"] == len(partial)
            assert hpcsim.verify(out).ok
            before = (out / "data.h5").read_bytes()
            with pytest.raises(DataError, match=f"being written by process {writer.pid}"):
                hpcsim.simulate(case[0], out, quiet=True)
            assert (out / "data.h5").read_bytes() == before
        finally:
            (tmp_path / "go").touch()
    assert writer.returncode == 0
    assert contents(out) == case[1]


def test_a_refusal_is_said_once_for_all_ranks(case, tmp_path):
    other = tmp_path / "other.toml"
    other.write_text(study_text(seed=2))
    before = files(case[0].parent / "out")
    refused = launch.run(2, "-m", "hpcsim", "simulate", other, "-o", case[0].parent / "out")
    assert refused.returncode == 2
    assert refused.stderr.count("seed is 2 in the study but 1 in the data") == 1
    assert files(case[0].parent / "out") == before
