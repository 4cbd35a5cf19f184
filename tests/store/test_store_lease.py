"""One writer at a time, and no claim outlives its job."""

import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hpcsim.errors import DataError
from hpcsim.store import lease
from hpcsim.store.lease import Holder, Lease
from hpcsim.store.processes import this_process


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT", 0.01)
    monkeypatch.setattr(lease, "_DYING", 0.0)
    monkeypatch.setattr(lease, "EXPIRY", 1e9)  # A test that should not wait for it would hang.


def left_behind(folder, processes, slurm=(None, None, 0)):
    path = folder / ".lease-1"
    path.mkdir()
    owner = {"host": "node7", "pid": 12, "user": os.getuid(), "slurm": slurm, "processes": processes}
    (path / "owner.json").write_text(json.dumps(owner))
    return path


def test_the_lease_is_exclusive_and_leaves_no_trace(tmp_path):
    with Lease(tmp_path) as held:
        held.claim.check()
        assert Holder.of(tmp_path).seems_alive
        with pytest.raises(DataError, match="being written by .* on "):
            Lease(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_one_of_many_contenders_takes_over_from_a_dead_owner(tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    machine, pid, _ = this_process()
    left_behind(tmp_path, [(machine, ended.pid, "1"), (machine, pid, "an earlier process with this id")])
    assert not Holder.of(tmp_path).seems_alive
    together = threading.Barrier(8)

    def contend(_):
        together.wait()
        try:
            return Lease(tmp_path)
        except DataError:
            return None

    with ThreadPoolExecutor(8) as pool:
        (winner,) = filter(None, list(pool.map(contend, range(8))))
    winner.claim.check()
    winner.release()


def test_a_heartbeat_from_another_machine_is_respected(tmp_path):
    with Lease(tmp_path, [("another machine", 12, "1")]), pytest.raises(DataError, match="being written"):
        Lease(tmp_path)


def test_a_silent_owner_elsewhere_is_replaced_and_finds_out(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY", 0.2)
    monkeypatch.setattr(lease, "HEARTBEAT", 1e6)
    suspended = Lease(tmp_path, [("another machine", 12, "1")])
    with Lease(tmp_path) as successor:
        with pytest.raises(DataError, match="lost its claim"):
            suspended.claim.check()
        suspended.release()
        successor.claim.check()


def test_a_long_silent_or_requeued_owner_is_replaced_without_the_full_wait(tmp_path, monkeypatch):
    path = left_behind(tmp_path, [("another machine", 12, "1")])
    os.utime(path, (time.time() - 3600,) * 2)
    Lease(tmp_path).release()
    left_behind(tmp_path, [("another machine", 12, "1")], slurm=("local", "41", 0))
    for name, value in (("CLUSTER_NAME", "local"), ("JOB_ID", "41"), ("RESTART_COUNT", "1")):
        monkeypatch.setenv(f"SLURM_{name}", value)
    Lease(tmp_path).release()
    assert list(tmp_path.iterdir()) == []
