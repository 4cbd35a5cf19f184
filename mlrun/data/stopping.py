"""Signals as a request to save what has been learnt, and stop.

SIGUSR1 is a scheduler's warning, after which the job is queued again. It waits until something new has been
saved, so that turns of any length finish the work in the end. SIGTERM does not wait for that.
"""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hpcsim.parallel import World
from hpcsim.sweep.stopping import StopRequest, Unfinished


@dataclass
class _Turn:
    request: StopRequest | None = None
    saved: bool = False


turn = _Turn()
abandoned = threading.Event()  # Only the main thread hears Ctrl-C. This passes it on to the others.


@contextmanager
def listening() -> Iterator[None]:
    """Within this, the signals end no process, and `check` raises instead. Nested calls are one turn."""
    if turn.request:
        yield
        return
    with StopRequest() as request:
        turn.request, turn.saved = request, False
        try:
            yield
        finally:
            turn.request = None


def received() -> int:
    """The signal that this process got, or 0."""
    return (turn.request and turn.request.signal) or 0


def take_over(saved: bool, number: int) -> None:
    """Count a worker process's progress and signal as this one's."""
    if saved:
        turn.saved = True
    if turn.request:
        turn.request.record(number)


def due() -> bool:
    """Whether this process should begin nothing new. If so, `check` will raise."""
    return _stops(received(), turn.saved)


def check(world: World) -> None:
    """Collective. Raise `Unfinished` on every rank if it is time to stop."""
    signals, saved = zip(*world.allgather((received(), turn.saved)), strict=True)
    if _stops(max(signals), any(saved)):
        raise Unfinished(
            f"Stopped by {signal.Signals(max(signals)).name}. The work so far is saved. "
            "The same command resumes."
        )


def _stops(number: int, saved: bool) -> bool:
    return number == signal.SIGTERM or (number != 0 and saved)
