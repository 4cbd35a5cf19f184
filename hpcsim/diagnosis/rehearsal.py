"""The smallest job that uses all that a real one does. Every rank takes each step."""

from __future__ import annotations

import importlib
import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hpcsim import backends, launching, parallel, study
from hpcsim.diagnosis.machine import Finding
from hpcsim.errors import DataError
from hpcsim.files import nearest_existing
from hpcsim.store import sinks

_LIMIT = 120.0  # seconds for a step that takes a few
_GRACE = 10.0  # seconds more on the other ranks, whose end would take rank 0 along before it has spoken
_STUDY = """
[model]
kind = "yukawa"
n = 64
gamma = 100
[run]
replicas = {ranks}
equilibrate = 0.01
frames = 2
frame_interval = 0.01
"""


@dataclass(frozen=True)
class Exercise:
    name: str
    needs: tuple[str, ...]  # checks that each rank must have passed
    module: str  # loaded before the clock starts, since a busy file system can make that slow
    work: Callable[[Path], str]
    if_stuck: str

    def take(self, folder: Path) -> Finding:
        """Raises on all ranks if all fail. If only some do, or it hangs, the job ends with the cause."""
        world = parallel.world()
        late = f"The {self.name} did not finish within {_LIMIT:g} s. {self.if_stuck}"
        with parallel.abort_on_error():
            importlib.import_module(self.module)
            world.barrier()
            with launching.watched(_LIMIT if world.is_root else _LIMIT + _GRACE, late):
                return "ok", self.work(folder)


def _simulate(folder: Path) -> str:
    """Each rank simulates a run into one file, as in a sweep, and rank 0 reads them all back."""
    from hpcsim import sweep

    world = parallel.world()
    trial = world.bcast(nearest_existing(folder) / f".hpcsim-doctor-{uuid.uuid4().hex[:8]}")
    try:
        sweep.simulate(study.parse(_STUDY.format(ranks=world.size)), trial, quiet=True)
        seen = world.bcast(_sound_runs(trial) if world.is_root else 0)
    finally:
        if world.is_root:
            shutil.rmtree(trial, ignore_errors=True)
    if seen < world.size:
        raise DataError(
            f"Only {seen} of {world.size} ranks' runs can be read back from {trial.parent}: this file system "
            "loses or delays writes between nodes. Choose a folder on a parallel one, or use one node."
        )
    writer = sinks.choose_writer(folder, world)
    return f"each rank ran on {backends.get().kind} and wrote into one file, by {writer} writes"


def _sound_runs(folder: Path) -> int:
    from hpcsim.store.checkup import examine
    from hpcsim.store.folder import Folder

    checkups = [(examine(run), run.capacity) for run in Folder.open(folder).runs.values()]
    return sum(checkup.frames == frames and not checkup.damage for checkup, frames in checkups)


def _exchange_trees(_: Path) -> str:
    from mlrun.learners import rehearsal

    return rehearsal.tree_exchange()


def _step_network(_: Path) -> str:
    from mlrun.learners import rehearsal

    return rehearsal.network_step()


STEPS = {
    "simulate": Exercise(
        "shared write",
        ("CPU", "GPU", "file system"),
        "hpcsim.sweep",
        _simulate,
        "MPI-IO may be waiting for a file lock. Choose a folder on a parallel file system, or use one node.",
    ),
    "mixture": Exercise(
        "LightGBM exchange",
        ("LightGBM",),
        "lightgbm",
        _exchange_trees,
        "MPI does not deliver messages between all nodes. Use the cluster's own MPI, or one node.",
    ),
    "melting": Exercise(
        "DDP step",
        ("CPU", "GPU", "torch"),
        "torch",
        _step_network,
        "Name the network that joins the nodes in GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME. NCCL_DEBUG=INFO "
        "shows what NCCL tries, and NCCL_P2P_DISABLE=1 or NCCL_IB_DISABLE=1 may get past it.",
    ),
}
