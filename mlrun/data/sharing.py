"""Independent pieces of work, shared among the ranks and their cores."""

from __future__ import annotations

import functools
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import Any, TypeVar

from hpcsim import backends, parallel
from hpcsim.sweep import Unfinished
from mlrun.data import stopping

T = TypeVar("T")
_MOST_THREADS = 4  # More only queue for the interpreter's lock.
_IDLE_SECONDS = 600  # after which a worker leaves, as it must if its parent was killed
_pools: list[Executor] = []  # that of `worker_processes`, while there is one
_lifetime = ExitStack()  # of a worker


def say(message: str) -> None:
    """Progress, once for all ranks."""
    if parallel.world().is_root:
        print(message, file=sys.stderr, flush=True)


@contextmanager
def worker_processes() -> Iterator[None]:
    """Within this, `for_each` gives a lone process with many cores a worker on each.

    They take seconds to start, and work reaches them pickled. A process of an MPI job keeps to threads, since
    its children would take themselves for ranks.
    """
    world = parallel.world()
    if world.size > 1 or world.threads <= _MOST_THREADS:
        yield
        return
    # Unlike the standard library's pool, this one does not run the user's script again in each worker.
    from joblib.externals.loky import ProcessPoolExecutor

    one_core = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    pool = ProcessPoolExecutor(world.threads, initializer=_begin_worker, env=one_core, timeout=_IDLE_SECONDS)
    _pools.append(pool)
    try:
        with stopping.listening():  # A signal that only a worker gets must stop this process too.
            yield
    finally:
        _pools.pop()
        pool.shutdown(kill_workers=True)


def for_each(
    function: Callable[[Any], T], items: Sequence[Any], device: str | None = None, *, compiled: bool = False
) -> list[T]:
    """Collective. `function` of every item, begun in their order. Every rank gets all the answers.

    `device` is where its kernels run, if it has any. `compiled` work seldom holds the interpreter's lock, and
    so gets a thread on every core.
    """
    world = parallel.world()
    work, mine = functools.partial(_attempt, function, device), items[world.rank :: world.size]
    if _pools:
        answers = _answers(work, mine, _pools[-1], world.threads)
    else:
        threads = world.threads if compiled else min(world.threads, _MOST_THREADS)
        with _threads(threads) as pool:
            answers = _answers(work, mine, pool, threads)
    stopping.check(world)
    shares = world.allgather(answers)
    return [shares[index % world.size][index // world.size] for index in range(len(items))]


@contextmanager
def _threads(count: int) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        stopping.abandoned.set()
        pool.shutdown()
        stopping.abandoned.clear()


def _answers(work: Callable[[Any], Any], items: Sequence[Any], pool: Executor, width: int) -> dict[int, Any]:
    """By the item's place. Some are missing if it is time to stop."""
    answers: dict[int, Any] = {}
    running: dict[Future[Any], int] = {}

    def collect() -> None:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            place = running.pop(future)
            answers[place], saved, number = future.result()
            stopping.take_over(saved, number)

    for place, item in enumerate(items):
        if len(running) == width:
            collect()
        if stopping.due():
            break
        running[pool.submit(work, item)] = place
    while running:
        collect()
    return answers


def _attempt(function: Callable[[Any], T], device: str | None, item: Any) -> tuple[T | None, bool, int]:
    """The answer, or None if a signal came first; and what this process knows about stopping."""
    answer = None
    queue = backends.get(device).queue() if device else nullcontext()  # A new thread would use the first GPU.
    with suppress(Unfinished), queue:
        answer = function(item)
    return answer, stopping.turn.saved, stopping.received()


def _begin_worker() -> None:
    """A scheduler signals every process of a job, and a terminal every process of a command."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _lifetime.enter_context(stopping.listening())
