"""Independent pieces of work, shared among the ranks and their threads."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from hpcsim import backends, parallel

T = TypeVar("T")
_MOST_THREADS = 4  # More only queue for the interpreter's lock.


def say(message: str) -> None:
    """Progress, once for all ranks."""
    if parallel.world().is_root:
        print(message, file=sys.stderr, flush=True)


def for_each(function: Callable[[Any], T], items: Sequence[Any], device: str) -> list[T]:
    """`function` of every item, shared among ranks and their threads. Every rank gets all the answers."""
    world, backend = parallel.world(), backends.get(device)

    def work(item: Any) -> T:
        with backend.queue():  # A new thread would otherwise use the first GPU.
            return function(item)

    pool = ThreadPoolExecutor(min(world.threads, _MOST_THREADS))
    try:
        shares = world.allgather(list(pool.map(work, items[world.rank :: world.size])))
    finally:
        pool.shutdown(cancel_futures=True)
    return [shares[index % world.size][index // world.size] for index in range(len(items))]
