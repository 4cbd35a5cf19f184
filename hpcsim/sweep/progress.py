"""How far a sweep is: a bar on a terminal, plain lines in a log.

Rank 0 reads all runs' commit records from the file, so ranks never wait for each other to report.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hpcsim.store.folder import Folder
from hpcsim.sweep.balance import PendingRun
from hpcsim.sweep.wording import counted, duration

_SPEED_FILE = ".speed"  # units of RunSpec.cost a second, as last measured in this folder
_LOG_EVERY = 30.0  # seconds


def last_speed(folder: Path) -> float | None:
    try:
        return float((folder / _SPEED_FILE).read_text()) or None
    except (OSError, ValueError):
        return None


def _on_terminal() -> bool:
    """Whether a person is watching. Open MPI and `srun -u` give a terminal even to output bound for a log."""
    try:
        os.tcgetpgrp(sys.stdout.fileno())  # only of the terminal that the process was started from
    except (OSError, ValueError, AttributeError):
        return False
    return True


@dataclass(frozen=True)
class Reading:
    runs: int  # finished by this job
    frames: int  # committed by this job
    particle_steps: int
    cost: float
    cost_left: float

    @property
    def fraction(self) -> float:
        return self.cost / (self.cost + self.cost_left) if self.cost_left else 1.0


class Progress:
    """While active, reports on `pending` from a thread of its own."""

    def __init__(self, folder: Folder, pending: Sequence[PendingRun], quiet: bool) -> None:
        self._folder, self._quiet = folder, quiet
        self._pending = [run for run in pending if run.cost > 0]
        self._steps = [
            folder.runs[run.identity].entry.run_spec().total_steps(run.frames) for run in self._pending
        ]
        self._frames = sum(run.frames - run.restart.frames for run in self._pending)
        self._began = time.monotonic()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._report, name="hpcsim-progress", daemon=True)

    def __enter__(self) -> Progress:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()

    def read(self) -> Reading:
        runs = frames = particle_steps = 0
        cost = cost_left = 0.0
        for run, last_step in zip(self._pending, self._steps, strict=True):
            storage = self._folder.runs[run.identity]
            commit = storage.committed()
            steps = max(0, commit.step - run.restart.step) if commit else 0
            share = min(1.0, steps / max(1, last_step - run.restart.step))
            over = commit is not None and (commit.frames >= run.frames or bool(commit.failure))
            runs += over
            frames += max(0, commit.frames - run.restart.frames) if commit else 0
            particle_steps += steps * storage.entry.n
            cost += run.cost * share
            cost_left += 0.0 if over else run.cost * (1 - share)
        return Reading(runs, frames, particle_steps, cost, cost_left)

    def summary(self, readings: Sequence[Reading]) -> str:
        """From each rank's reading of its own runs: a node may see another's last commits late."""
        seconds, frames = time.monotonic() - self._began, sum(reading.frames for reading in readings)
        rate = sum(reading.particle_steps for reading in readings) / seconds
        return f"Made {counted(frames, 'frame')} in {duration(seconds)} ({rate:.3g} particle-steps/s)."

    def _report(self) -> None:
        from rich.progress import BarColumn, TaskProgressColumn, TextColumn
        from rich.progress import Progress as Bar

        on_terminal = _on_terminal() and not self._quiet
        columns = (BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False))
        bar = Bar(*columns, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False)
        row, text, cost = bar.add_task("starting", total=1.0), "starting", 0.0
        logged = self._began - _LOG_EVERY + 5
        with bar if on_terminal else contextlib.nullcontext():
            while not self._ended.wait(max(1.0, len(self._pending) / 1000)):
                reading, now = self.read(), time.monotonic()
                if reading.cost != cost:  # Commits come in steps; between them the rate would seem to fall.
                    cost, text = reading.cost, self._describe(reading, now - self._began)
                if on_terminal:
                    bar.update(row, completed=reading.fraction, description=text, refresh=True)
                elif not self._quiet and now - logged >= _LOG_EVERY:
                    logged = now
                    with contextlib.suppress(OSError):
                        print(f"{time.strftime('%H:%M:%S')} {reading.fraction:4.0%}  {text}", flush=True)

    def _describe(self, reading: Reading, seconds: float) -> str:
        if reading.cost == 0:
            return "starting"
        speed = reading.cost / seconds
        with contextlib.suppress(OSError):  # Only `status` would miss it.
            (self._folder.path / _SPEED_FILE).write_text(repr(speed))
        return (
            f"{reading.runs:,}/{len(self._pending):,} runs, {reading.frames:,}/{self._frames:,} frames, "
            f"{reading.particle_steps / seconds:.3g} particle-steps/s, "
            f"{duration(reading.cost_left / speed)} left"
        )
