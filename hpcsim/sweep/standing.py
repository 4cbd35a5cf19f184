"""How far a folder's study is. Looking changes nothing."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from hpcsim import observables
from hpcsim.errors import DataError
from hpcsim.store import StoredRun
from hpcsim.store.folder import Folder
from hpcsim.store.lease import Holder
from hpcsim.store.records import Commit
from hpcsim.store.storage import RunStorage
from hpcsim.sweep.progress import last_speed
from hpcsim.sweep.requests import absent_files, note_on_copy
from hpcsim.sweep.wording import duration, first_few
from hpcsim.trajectory import Frames, Run

RunState = Literal["done", "running", "waiting", "failed", "damaged"]
_MOST_JUDGED = 20_000  # frames of a run from which its drift is judged


@dataclass(frozen=True)
class RunStatus:
    name: str
    state: RunState
    frames: int = 0
    wanted: int = 0
    problem: str = ""  # why it failed, or what is damaged
    drift: str = ""  # why a finished run does not seem to have reached a steady state
    retries: int = 0


@dataclass(frozen=True)
class Status:
    """The runs of the study that was last run in a folder, and any earlier ones that need work."""

    path: Path
    runs: tuple[RunStatus, ...]
    writer: str | None  # the job that is writing now
    seconds_left: float | None  # at the speed last measured here
    devices: tuple[str, ...]
    absent: Mapping[str, str] = field(default_factory=dict)  # files that are missing or of no use, and why
    note: str | None = None  # on a study.toml that is not what was simulated

    @property
    def counts(self) -> Mapping[RunState, int]:
        return Counter(run.state for run in self.runs)

    @property
    def complete(self) -> bool:
        return self.counts["done"] == len(self.runs) and not self.absent

    def __str__(self) -> str:
        counts = self.counts
        states: list[RunState] = ["done", "running", "waiting", "failed"]
        if counts["damaged"]:
            states.append("damaged")
        frames = sum(min(run.frames, run.wanted) for run in self.runs)
        lines = [
            f"Runs: {', '.join(f'{counts[state]:,} {state}' for state in states)}",
            f"Frames: {frames:,} of {sum(run.wanted for run in self.runs):,}",
        ]
        if self.devices:
            lines.append(f"Made on: {'; '.join(self.devices)}")
        if self.writer:
            lines.append(f"Being written by {self.writer}.")
        elif counts["damaged"] or self.absent:
            lines.append(f"`hpcsim repair {self.path}` mends the folder.")
        elif counts["waiting"]:
            lines.append(
                f"No job is writing. Simulating {self.path / 'study.toml'} into this folder resumes."
            )
        if self.seconds_left:
            lines.append(f"Time left: about {duration(self.seconds_left)}, at the speed last measured here")
        if self.note:
            lines.append(self.note)
        lists = {
            "Files that cannot be used": [f"{name}: {why}" for name, why in self.absent.items()],
            "Failed or damaged": [f"{run.name}: {run.problem}" for run in self.runs if run.problem],
            "Carried on with a shorter step": [
                run.name for run in self.runs if run.retries and not run.problem
            ],
            "Not in a steady state (equilibrate for longer)": [
                f"{r.name}: {r.drift}" for r in self.runs if r.drift
            ],
        }
        for title, items in lists.items():
            if items:
                lines += [f"{title}:", *(f"  {item}" for item in first_few(items, 30))]
        return "\n".join(lines)


def status(path: str | os.PathLike[str]) -> Status:
    """Read the commit records, and the observables of finished runs. Safe while a job is writing."""
    folder = Folder.open(path)
    holder = Holder.of(folder.path)
    holder = holder if holder and holder.seems_alive else None
    request = folder.request()
    runs, cost_left, devices = [], 0.0, set()
    for identity, wanted in request.wanted.items():
        if (storage := folder.runs.get(identity)) is None:
            runs.append(RunStatus("(in a lost file)", "damaged", wanted=wanted))
            continue
        commit = storage.committed()
        if storage.set_aside or (identity not in request.asked and commit and commit.frames >= wanted):
            continue
        runs.append(_run_status(storage, commit, wanted, holder))
        if commit and runs[-1].state in ("running", "waiting"):
            cost_left += storage.entry.run_spec().cost_after(commit.step, wanted)
        if commit:
            devices |= {device for _, device in commit.devices}
    return Status(
        folder.path,
        tuple(runs),
        writer=str(holder) if holder else None,
        seconds_left=_seconds_for(cost_left, folder.path),
        devices=tuple(sorted(devices)),
        absent=absent_files(folder),
        note=note_on_copy(folder),
    )


def _seconds_for(cost: float, folder: Path) -> float | None:
    """None if there is work, and no speed has been measured in this folder."""
    if not cost:
        return 0.0
    speed = last_speed(folder)
    return cost / speed if speed else None


def _run_status(storage: RunStorage, commit: Commit | None, wanted: int, holder: Holder | None) -> RunStatus:
    if commit is None:
        return RunStatus(
            storage.name, "damaged", wanted=wanted, problem="its commit record is damaged or lost"
        )
    state: RunState
    problem = drift = ""
    if commit.frames >= wanted:
        state = "done"
        try:
            run = StoredRun(storage, commit)
            steady = run.spec is not None and storage.entry.run_spec().schedule.samples_evenly
            verdict = observables.stationarity(_Thinned(run)) if steady else None
            drift = verdict.reason if verdict and verdict.drifting else ""
        except DataError:
            state, problem = "damaged", "its frames do not match their checksums"
    elif commit.failure:
        state, problem = "failed", commit.failure
    else:
        state = "running" if holder and commit.written >= holder.owner.get("since", 0) else "waiting"
    return RunStatus(storage.name, state, commit.frames, wanted, problem, drift, commit.retries)


class _Thinned(Run):
    """Evenly spaced frames of a run, so few that judging it takes the same memory however long it is."""

    def __init__(self, run: StoredRun) -> None:
        stride = 1 + (run.frames - 1) // _MOST_JUDGED
        blocks = [records[-first % stride :: stride].copy() for first, records in run.records()]
        self._records = np.concatenate(blocks)
        self.name, self.box, self.observables = run.name, run.box, run.observables
        self.times = self._records["time"]
        shape = (len(self.times), run.n, run.dim)
        self.positions = Frames(shape, run.positions.dtype, lambda frames: run.positions[frames * stride])

    def _observable(self, name: str) -> np.ndarray:
        return self._records[name]
