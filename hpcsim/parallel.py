"""MPI or a single process, behind one interface.

MPI is imported only when a launcher has started several tasks, so a single process needs no MPI library.
"""

from __future__ import annotations

import atexit
import functools
import math
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from hpcsim import launching
from hpcsim.errors import HpcsimError, InputError

if TYPE_CHECKING:
    import numpy as np

T = TypeVar("T")

_LONGEST_NAP = 0.01  # seconds between two looks at a collective that has not finished
_PATIENCE = 2.0  # seconds that a failing rank waits to learn whether all the others fail too
_START_LIMIT = 300.0  # seconds for MPI to start, which waits for the slowest node's Python to load
_CONTACT_LIMIT = 30.0  # seconds from then until the first messages have arrived
_NO_CONTACT = (
    "MPI has started, but the ranks cannot reach each other. It may have chosen a network that does not join "
    "the nodes, such as docker0. Name the right one (`ip address` lists them) in "
    "OMPI_MCA_btl_tcp_if_include, UCX_NET_DEVICES and FI_TCP_IFACE. A site profile exports them in `setup`."
)


@dataclass(frozen=True)
class World:
    """The ranks of one job. Every method but `abort` is collective, and sleeps while it waits."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1
    nodes: int = 1
    threads: int = 1  # this rank's share of its node's cores
    comm: Any = None  # an mpi4py communicator; None in a single process
    _failures: Any = field(default=None, repr=False)  # a second communicator, where failing ranks meet

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    def barrier(self) -> None:
        """Wait for all ranks. MPI's own waits spin, which takes cores from the ranks that still work."""
        if self.comm is not None:
            _wait(self.comm.Ibarrier())

    def bcast(self, value: T) -> T:
        """Rank 0's value, on every rank."""
        self.barrier()
        return value if self.comm is None else self.comm.bcast(value)

    def allgather(self, value: T) -> list[T]:
        """All ranks' values in rank order, on every rank."""
        self.barrier()
        return [value] if self.comm is None else self.comm.allgather(value)

    def gather(self, value: T) -> list[T]:
        """All ranks' values in rank order on rank 0; an empty list on the others."""
        self.barrier()
        return [value] if self.comm is None else self.comm.gather(value) or []

    def allreduce_sum(self, array: np.ndarray) -> np.ndarray:
        """The element-wise sum over ranks, as a new array on every rank."""
        import numpy as np

        total = np.array(array, order="C")
        self.barrier()
        self.sum_in_place(total)
        return total

    def sum_in_place(self, array: np.ndarray) -> None:
        """The same, into a contiguous array. It spins while it waits, so it is for ranks that are in step."""
        if self.comm is not None:
            from mpi4py import MPI

            self.comm.Allreduce(MPI.IN_PLACE, array)

    def abort(self, code: int = 1) -> NoReturn:
        """End every rank now, with this exit status."""
        sys.stdout.flush()
        sys.stderr.flush()
        if self.comm is not None:
            launching.let_errors_out()
            from mpi4py import MPI

            MPI.COMM_WORLD.Abort(code)  # On another communicator, MPICH waits for the ranks on other nodes.
        raise SystemExit(code)


@functools.cache
def world() -> World:
    """The ranks that a launcher started, or this process alone. The first call is collective."""
    if sys.platform != "linux":
        raise HpcsimError(
            f"hpcsim needs Linux, and this is {sys.platform}. Use WSL, a container or a cluster."
        )
    tasks = launching.launched_tasks(os.environ)
    cores = os.sched_getaffinity(0)
    if tasks == 1:
        return World(threads=share_of_cores(cores, [cores], os.environ))

    mpi = _start_mpi(tasks)
    with launching.watched(_CONTACT_LIMIT + mpi.COMM_WORLD.size / 10, late=_NO_CONTACT, ended=_NO_CONTACT):
        comm = mpi.COMM_WORLD.Dup()
        node = comm.Split_type(mpi.COMM_TYPE_SHARED, key=comm.rank)
        threads = share_of_cores(cores, node.allgather(cores), os.environ)
        nodes = comm.allreduce(int(node.rank == 0))
    os.environ["OMP_NUM_THREADS"] = str(threads)  # for the OpenMP and BLAS libraries loaded from here on
    ranks = World(comm.rank, comm.size, node.rank, node.size, nodes, threads, comm, comm.Dup())
    atexit.register(_leave, ranks, mpi, comm.Dup())
    return ranks


def share_of_cores(mine: set[int], everyone: Sequence[set[int]], environment: Mapping[str, str]) -> int:
    """Threads for a rank that may run on the cores `mine`, given those of all ranks on its node.

    Each core is divided among the ranks that may use it. A SLURM allocation and OMP_NUM_THREADS are upper
    limits.
    """
    share = sum(1 / sum(core in cores for cores in everyone) for core in mine)
    for name, sharers in (("SLURM_CPUS_ON_NODE", len(everyone)), ("OMP_NUM_THREADS", 1)):
        if environment.get(name, "").isdigit():
            share = min(share, int(environment[name]) / sharers)
    return max(1, math.floor(share + 1e-9))


def describe_failure(error: BaseException) -> tuple[str, int]:
    """What to tell the user, and the exit status. Only a fault in the program itself gets a traceback."""
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted.", 130
    if isinstance(error, HpcsimError) and hasattr(error, "exit_status"):  # an outcome, not a mistake
        return str(error), error.exit_status
    if isinstance(error, MemoryError):
        return f"Error: out of memory. {error}".rstrip(), 1
    if isinstance(error, HpcsimError | OSError):
        return f"Error: {error}", 2 if isinstance(error, InputError) else 1
    return "".join(traceback.format_exception(error)).rstrip(), 1


@contextmanager
def abort_on_error() -> Iterator[None]:
    """Keep one rank's exception from hanging the others.

    If every rank fails, each raises its exception as a single process would. If only some do, the first of
    them prints its error and ends the job.
    """
    ranks = world()
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if ranks.size == 1:
            raise
        message, status = describe_failure(error)
        # Higher ranks wait longer, so that one of them speaks and the rest are ended before their turn.
        if not _wait(ranks._failures.Ibarrier(), timeout=_PATIENCE + math.log2(1 + ranks.rank)):
            print(f"[rank {ranks.rank} of {ranks.size}] {message}", file=sys.stderr)
            ranks.abort(status)
        messages = ranks._failures.allgather(message)
        if message != messages[0] and messages.index(message) == ranks.rank:
            print(f"[rank {ranks.rank} of {ranks.size}] {message}", file=sys.stderr)
        raise


def _start_mpi(tasks: int | None) -> Any:
    library = launching.library()
    from mpi4py import MPI

    if not MPI.Is_initialized():
        launching.avoid_local_bridges(library)
        advice = f"The launcher may not suit it. {launching.MATCH_LAUNCHER}"
        late = f"{library} did not start within {_START_LIMIT:g} s. {advice}"
        with launching.watched(_START_LIMIT, late, ended=f"A rank ended while {library} started. {advice}"):
            MPI.Init_thread()
    if MPI.COMM_WORLD.size < (tasks or 1):
        raise InputError(
            f"{tasks} tasks were started, but {library} connects only {MPI.COMM_WORLD.size}, so each would "
            f"do the whole job alone. {launching.MATCH_LAUNCHER}"
        )
    # MPICH takes SIGUSR1 for itself when it starts, and would swallow a scheduler's warning.
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGUSR1, signal.getsignal(signal.SIGUSR1) or signal.SIG_DFL)
    return MPI


def _wait(request: Any, timeout: float = math.inf) -> bool:
    """Whether the request finished in time. Naps grow with the wait, so short waits stay short."""
    start = time.monotonic()
    while not request.Test():
        waited = time.monotonic() - start
        if waited > timeout:
            return False
        time.sleep(min(waited / 20, _LONGEST_NAP))
    return True


def _leave(ranks: World, mpi: Any, comm: Any) -> None:
    """At exit: end the job after an uncaught exception; otherwise sleep until all ranks have finished."""
    if mpi.Is_finalized():
        return
    if hasattr(sys, "last_value"):
        ranks.abort(1)
    sys.stdout.flush()  # Once one rank has left with a bad status, the launcher kills the others.
    _wait(comm.Ibarrier())
