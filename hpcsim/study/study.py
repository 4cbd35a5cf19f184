"""A study: which state points to simulate, for how long, and what to learn from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hpcsim import models
from hpcsim.engine.stages import Stage
from hpcsim.errors import InputError, within
from hpcsim.study import grid
from hpcsim.study.melting import MeltingSettings
from hpcsim.study.mixture import MixtureSettings
from hpcsim.study.protocol import Protocol
from hpcsim.study.runs import MAX_FRAMES, PlannedRun, RunSettings, label, run_identity

NO_TOLERANCE = (
    "A tolerance compares steady runs with evenly spaced frames, so it cannot be used with [[stage]] tables "
    "or with blocks of frames. Remove one or the other."
)
Point = tuple[dict[str, Any], RunSettings]


@dataclass(frozen=True)
class Study:
    seed: int
    points: tuple[models.Model, ...] = field(repr=False)
    runs: Mapping[str, PlannedRun] = field(repr=False)  # by identity
    run: RunSettings  # the [run] table, which a block may change for its points
    melting: MeltingSettings | None
    mixture: MixtureSettings | None
    swept: tuple[str, ...]  # the parameters that [[sweep]] blocks name
    fixed: tuple[str, ...]  # those that only [model] names
    text: str = field(repr=False)
    asked: Sequence[Point] = field(repr=False)  # the points as they are written
    first_release: bool = False  # whether the text was read with that release's defaults
    protocol: Protocol = field(default_factory=Protocol, repr=False)

    def with_points(self, asked: Sequence[Point]) -> Study:
        """The same study, asking for these runs instead."""
        runs = _runs(asked, self)
        points = tuple({id(run.model): run.model for run in runs.values()}.values())
        return replace(self, points=points, runs=runs, asked=asked)

    @property
    def frames(self) -> int:
        return sum(run.frames for run in self.runs.values())

    @property
    def frames_by_run(self) -> dict[str, int]:
        """By identity."""
        return {identity: run.frames for identity, run in self.runs.items()}

    @property
    def particle_steps(self) -> int:
        return sum(run.spec().total_steps(run.frames) * run.model.n for run in self.runs.values())

    @property
    def settings(self) -> dict[str, Any]:
        """What all studies in one folder must agree on."""
        return self.run.of_runs(self.seed, self.protocol)

    def check_refinable(self) -> None:
        """Refuse a tolerance that could not be met by adding points and frames."""
        if self.protocol.tables or any(run.blocks for _, run in self.asked):
            raise InputError(NO_TOLERANCE)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for model in self.points for note in model.notes))

    def label(self, point: models.Model | PlannedRun) -> str:
        """A point by its swept parameters, such as 'f=4 gamma=350'."""
        return label(point.params, self.swept) or point.params["kind"]


def _runs(points: Sequence[Point], study: Study) -> dict[str, PlannedRun]:
    """A run that several blocks name is made once, as long as the longest asks."""
    if (count := sum(run.replicas * len(run.start) for _, run in points)) > grid.MAX_RUNS:
        raise InputError(
            f"{len(points):,} points with {count:,} runs are over the limit of {grid.MAX_RUNS:,} runs. "
            "Use fewer points, starts or replicas."
        )
    runs: dict[str, PlannedRun] = {}
    unique: dict[str, models.Model] = {}
    equilibration: dict[tuple[str, str], float] = {}
    for params, run in points:
        model, stages, variables = _point(params, study)
        identity = model.identity
        model = unique.setdefault(point := f"{identity} {sorted(variables.items())}", model)
        if (frames := study.protocol.frames + run.all_frames) > MAX_FRAMES:
            raise InputError(f"{frames:,} frames a run are over the limit of {MAX_FRAMES:,}.")
        for start in run.start:
            if equilibration.setdefault((point, str(start)), run.equilibrate) != run.equilibrate:
                raise InputError(
                    f"two [[sweep]] blocks give {label(params, study.swept)} different `equilibrate`. "
                    "Name the point in only one of them."
                )
            settings = {**run.of_runs(study.seed, study.protocol), "start": str(start)}
            if variables:
                settings["variables"] = variables
            stored = None if isinstance(start, str) else start
            for replica in range(run.replicas):
                key = run_identity(identity, replica, settings)
                if key not in runs or runs[key].frames < frames:
                    runs[key] = PlannedRun(model, replica, frames, settings, stored, stages)
    return runs


def _point(
    params: Mapping[str, Any], study: Study
) -> tuple[models.Model, tuple[Stage, ...], dict[str, float]]:
    """Its model, its stages, and the values of their variables."""
    place = f" at {label(params, study.swept)}" if study.swept else ""
    with within(f"[model]{place}"):
        variables = study.protocol.variables(params, study.swept)
        own = {name: value for name, value in params.items() if name not in variables}
        model = models.restore(own) if study.first_release else models.create(own)
    with within(place.strip()):
        return *study.protocol.apply(model, variables), variables
