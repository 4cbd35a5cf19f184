"""What a study will take: frames, disk, time and useful hardware."""

import dataclasses
import math
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hpcsim import backends, engine
from hpcsim.engine import RunSpec
from hpcsim.store import disk
from hpcsim.store.records import Commit
from hpcsim.study import Study
from hpcsim.sweep import preparation, room
from hpcsim.sweep.wording import counted, duration, first_few

_TRIAL_SECONDS = 0.7  # the least that the last, longest trial takes
_TRIAL_RUNS_PER_UNIT = 4
_MULTIPROCESSORS = 108  # an A100's; assumed where there is no GPU to ask
_GPU_SPEED = 2e10  # units of RunSpec.cost a second; an H100's sweeps lie between 1.5e10 and 3e10
_WORTH_A_GPU = 600.0  # seconds of work; for less, a larger job waits longer in the queue than it saves
_FIRST_ROUND = "This is the first round only. Meeting the tolerance takes several times as much, or more."


@dataclass(frozen=True)
class Plan:
    """Points, runs and frames are the whole study's. The rest is what the output folder still lacks."""

    points: int
    runs: int
    frames: int
    particle_steps: int
    disk_bytes: int
    free_bytes: int
    useful_ranks: int  # of one core each; with more, the longest run sets the time
    useful_gpus: int  # with more, each would be part idle or done in minutes
    device: str | None = None  # what the trial ran on
    seconds: float | None = None  # estimated for that device, without the time for writing
    shortest_seconds: float | None = None  # the longest run's: no number of ranks gets below this
    notes: tuple[str, ...] = ()  # on the models, such as their lattices

    def __str__(self) -> str:
        shortage = "" if self.disk_bytes <= self.free_bytes else ": NOT ENOUGH"
        rows = {
            "Points": f"{self.points:,}",
            "Runs": f"{self.runs:,}",
            "Frames": f"{self.frames:,}",
            "Work": f"{self.particle_steps:.3g} particle-steps" if self.particle_steps else "none left",
            "Disk": f"{disk.in_units(self.disk_bytes)} ({disk.in_units(self.free_bytes)} free{shortage})",
        }
        if self.seconds is not None and self.shortest_seconds is not None:
            rows["Time"] = (
                f"about {duration(self.seconds)} on {self.device}, estimated from a short trial; "
                f"the longest run takes about {duration(self.shortest_seconds)}"
            )
        if self.particle_steps:
            gpus = "1 GPU" if self.useful_gpus == 1 else f"up to {self.useful_gpus:,} GPUs"
            rows["Useful"] = f"{gpus}, or up to {counted(self.useful_ranks, 'CPU core')}, for the simulation"
        return "\n".join(
            f"{name:8}{text}" for name, text in [*rows.items(), *(("Note", n) for n in self.notes)]
        )


def plan(
    study: str | os.PathLike[str] | Study,
    output: str | os.PathLike[str] | None = None,
    device: str = "auto",
    trial: bool = True,
) -> Plan:
    """Check a study and estimate its cost. With `output`, only what that folder lacks counts."""
    study = preparation.study_for(study, output)
    specs = room.run_specs(study)
    folder = None if output is None else preparation.folder_for(study, output)

    preparation.check_learning(study, output)

    left: list[RunSpec] = []
    costs, particle_steps = [], 0
    first_replicas: dict[room.PointKey, RunSpec] = {}  # All replicas cost the same.
    for identity, run in study.runs.items():
        spec, frames = first_replicas.setdefault(room.point_of(run), specs[identity]), run.frames
        storage = folder.runs.get(identity) if folder else None
        commit = (storage and storage.committed()) or Commit()
        if commit.frames < frames and not commit.failure:
            left.append(specs[identity].steady(frames))
            costs.append(spec.cost_after(commit.step, frames))
            particle_steps += (spec.total_steps(frames) - commit.step) * spec.model.n

    backend = backends.get(device) if trial and left else None
    ranks = math.ceil(sum(costs) / max(costs) - 1e-9) if any(costs) else 0
    large = any(spec.model.n > engine.LARGE_RUN for spec in left)
    multiprocessors = backend.units if backend and backend.kind == "cuda" else _MULTIPROCESSORS
    result = Plan(
        points=len(study.points),
        runs=len(specs),
        frames=study.frames,
        particle_steps=particle_steps,
        disk_bytes=room.missing_bytes(study, specs, folder),
        free_bytes=disk.free_bytes(folder.path if folder else Path()),
        useful_ranks=ranks,
        useful_gpus=_useful_gpus(left, costs, multiprocessors),
        notes=(
            *first_few(study.notes),
            *([_FIRST_ROUND] if study.melting and study.melting.tolerance else []),
        ),
    )
    if backend is None:
        return result
    count = min(len(left), 1 if large and backend.kind == "cuda" else _TRIAL_RUNS_PER_UNIT * backend.units)
    speed = _trial([left[index * len(left) // count] for index in range(count)], backend)
    longest = max(costs) / speed * (1 if large else min(count, backend.units))
    cores = f" ({counted(backend.units, 'core')})" if backend.kind == "cpu" else ""
    return dataclasses.replace(
        result,
        device=backend.name + cores,
        seconds=max(sum(costs) / speed, longest),
        shortest_seconds=longest,
    )


def _useful_gpus(runs: Sequence[RunSpec], costs: Sequence[float], multiprocessors: int) -> int:
    """A small run keeps one multiprocessor busy, and a large one a whole GPU."""
    if not any(costs):
        return 0
    slowdowns = (1 if run.model.n > engine.LARGE_RUN else multiprocessors for run in runs)
    longest = max(cost * slowdown for cost, slowdown in zip(costs, slowdowns, strict=True))
    kept_busy = math.ceil(sum(costs) / longest - 1e-9)
    return max(1, min(kept_busy, int(sum(costs) / _GPU_SPEED / _WORTH_A_GPU)))


def _trial(sample: Sequence[RunSpec], backend: backends.Backend) -> float:
    """Cost done in a second. Each trial carries on from a shorter one."""
    states: list[engine.State | None] = [None] * len(sample)
    # One frame of each run first, so that every kernel is compiled before any is timed.
    first = [engine.Job(dataclasses.replace(spec, equilibrate_steps=0, frame_steps=1), 1) for spec in sample]
    for chunk in engine.stream(first, backend):
        states[chunk.job] = chunk.state
    cost_each = 0.0
    while True:
        jobs = []
        for spec, state in zip(sample, states, strict=True):
            step = state.step if state else 0
            steps = max(10, round(cost_each / spec.system.step_cost))
            frames = steps // spec.frame_steps
            equilibrate = step + steps - frames * spec.frame_steps
            jobs.append(engine.Job(dataclasses.replace(spec, equilibrate_steps=equilibrate), frames, state))
        before = [state.step if state else 0 for state in states]
        began = time.perf_counter()
        for chunk in engine.stream(jobs, backend):
            states[chunk.job] = chunk.state
        seconds = time.perf_counter() - began
        cost = sum(job.spec.cost_after(step, job.frames) for job, step in zip(jobs, before, strict=True))
        if seconds >= _TRIAL_SECONDS:
            return cost / seconds
        cost_each = cost / len(jobs) * min(30.0, max(2.0, 1.3 * _TRIAL_SECONDS / seconds))
        if cost_each > 1e12:  # Only runs that fail at once get this far.
            return cost / seconds
