"""Signals as a request to commit and stop, rather than as a kill."""

from __future__ import annotations

import signal
import threading
import time
from contextvars import ContextVar
from typing import Any

from hpcsim.errors import HpcsimError
from hpcsim.store.lease import Claim

_LOOK_EVERY = 0.2  # seconds between two looks at the lease
_SAME_KEYPRESS = 0.5  # seconds; a launcher passes on a Ctrl-C that the terminal has already delivered
_innermost: ContextVar[StopRequest | None] = ContextVar("stop_request", default=None)


class Unfinished(HpcsimError):
    """A signal stopped the work. What was done is saved, and the same call resumes."""

    exit_status = 75  # EX_TEMPFAIL


class StopRequest:
    """While active, notes SIGUSR1, SIGTERM and Ctrl-C. A second Ctrl-C interrupts at once.

    A request within another shares its signal with it. So work of several parts, such as a study's rounds,
    loses no signal that comes between two parts, or too late to stop one.
    """

    def __init__(self) -> None:
        self.signal: int | None = None
        self._outer: StopRequest | None = None
        self._claim: Claim | None = None
        self._previous: dict[int, Any] = {}
        self._received = self._looked = -_SAME_KEYPRESS
        self._by_another_rank = False

    def __enter__(self) -> StopRequest:
        self._catch(signal.SIGUSR1)
        self._catch(signal.SIGTERM)
        self._outer = _innermost.get()
        _innermost.set(self)
        if self._outer:
            self.record(self._outer.signal)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        _innermost.set(self._outer)
        if self._outer:
            self._outer.record(self.signal)

    def record(self, number: int | None) -> None:
        """A scheduler's warning never replaces a more urgent signal."""
        if number and not (self.signal and number == signal.SIGUSR1):
            self.signal = number

    def work_begins(self, claim: Claim) -> None:
        """From now on there is something to commit, and one rank's signal stops all ranks."""
        self._claim = claim
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
            self._catch(signal.SIGINT)
        if self.signal:
            claim.ask_to_stop()

    def due(self) -> bool:
        """Whether to stop now. Raises if the job has lost its lease."""
        if self._claim and time.monotonic() - self._looked > _LOOK_EVERY:
            self._claim.check()
            self._by_another_rank = self._claim.asked_to_stop
            self._looked = time.monotonic()
        return self.signal is not None or self._by_another_rank

    def _catch(self, number: int) -> None:
        if threading.current_thread() is threading.main_thread():
            self._previous[number] = signal.signal(number, self._note)

    def _note(self, number: int, _frame: object) -> None:
        if number == self.signal == signal.SIGINT and time.monotonic() - self._received > _SAME_KEYPRESS:
            raise KeyboardInterrupt
        self.record(number)
        self._received = time.monotonic()
        if self._claim:
            self._claim.ask_to_stop()
