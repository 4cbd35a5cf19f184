"""Sorting runs into sweeps: one for each value of the parameters that are not searched along."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcsim.errors import InputError
from hpcsim.measuring.grouping import Group, group_by, label, swept
from hpcsim.models import Model
from hpcsim.schema import is_number
from hpcsim.study.melting import MeltingSettings
from hpcsim.trajectory import Run
from mlrun.data import folds
from mlrun.papers import melting as paper
from mlrun.results.melting import MeasureCurve, Published

MOST_FOLDS = 5
FEWEST_POINTS = 4  # two on each side of a transition
FEWEST_FRAMES = 10  # at each point
_WIDTH_TOLERANCE = 0.25  # Wider intervals are easier, so the probe compares only those of nearly equal width.


@dataclass(frozen=True)
class Sweep(Group):
    """Runs that differ only in the parameter `along`."""

    along: str
    points: np.ndarray  # the values of `along`, ascending
    point: np.ndarray  # each run's index in `points`

    @property
    def label(self) -> str:
        return label(self.where)

    @property
    def frames(self) -> np.ndarray:
        return np.array([run.frames for run in self.runs])

    @property
    def heading(self) -> dict[str, Any]:
        """The fields that name this sweep in a result."""
        return {"label": self.label, "where": self.where}

    @property
    def published(self) -> Published | None:
        return paper.published(self.runs[0], self.along)

    @property
    def replicas(self) -> int:
        """The runs that every point has."""
        return int(np.bincount(self.point).min())

    @property
    def held_out(self) -> str:
        return "replicas" if self.replicas > 1 else "time blocks"

    def folds(self, run: np.ndarray, frame: np.ndarray) -> list[folds.Fold]:
        """Folds of rows from these runs and frames. Each replica is held out in turn; failing that, time."""
        if self.replicas == 1:
            return folds.by_time(frame, self.frames[run])
        replica = np.arange(len(self.runs)) - np.searchsorted(self.point, self.point)
        return folds.by_units(replica[run], min(self.replicas, MOST_FOLDS))

    def curve(self, values: np.ndarray) -> MeasureCurve:
        """The mean over each point's runs, and its standard error. Only finite values count."""
        known = np.isfinite(values)
        count = self.total(known)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = self.total(np.where(known, values, 0)) / count
            squares = self.total(np.where(known, values - mean[self.point], 0) ** 2)
            errors = np.sqrt(squares / (count * (count - 1)))
        return MeasureCurve(**self.heading, points=self.points.tolist(), values=mean, errors=errors)

    def at(self, index: int) -> list[Run]:
        return [run for run, point in zip(self.runs, self.point, strict=True) if point == index]

    def total(self, per_run: np.ndarray) -> np.ndarray:
        """Sum an array with a row for each run into one with a row for each point."""
        sums = np.zeros((len(self.points), *per_run.shape[1:]))
        np.add.at(sums, self.point, per_run)
        return sums

    def is_among(self, values: Mapping[str, Sequence[float]]) -> bool:
        return any(self.runs[0].params.get(name) in wanted for name, wanted in values.items())

    def intervals(self, resolution: float | None) -> tuple[float, np.ndarray]:
        """The probe's resolution, and the (intervals, 2) indices of points twice that far apart."""
        steps = np.sort(np.diff(self.points))
        resolution = resolution or float(steps[(len(steps) - 1) // 2]) / 2
        misfit = np.abs((self.points - self.points[:, None]) / (2 * resolution) - 1)
        low = np.flatnonzero(misfit.min(axis=1) <= _WIDTH_TOLERANCE)
        # Near the top of the grid several points can choose one partner: keep the best fit.
        high = misfit.argmin(axis=1)[low]
        pairs = np.column_stack([low, high])[misfit.argmin(axis=0)[high] == low]
        if len(pairs) < 3:
            raise InputError(
                f"{self.label}: the probe needs 3 or more pairs of points {2 * resolution:g} apart, and the "
                f"grid has {len(pairs)}. Set melting.probe_resolution to half a distance that it repeats."
            )
        return resolution, pairs

    def shortage(self) -> str | None:
        """Why there is too little data to learn from, if there is."""
        if len(self.points) < FEWEST_POINTS:
            return (
                f"{self.label}: finding a transition takes {FEWEST_POINTS} or more values of {self.along}, "
                f"and it has {len(self.points)}. Add points to the sweep."
            )
        frames = self.total(self.frames)
        if frames.min() < FEWEST_FRAMES:
            return (
                f"{self.label}: {self.along} = {self.points[frames.argmin()]:g} has {frames.min():.0f} "
                f"frames, and each point needs {FEWEST_FRAMES} or more. Add frames or replicas."
            )
        runs = np.bincount(self.point)
        if runs.min() == 1 and not self.total(self.frames >= FEWEST_FRAMES).all():
            return (
                f"{self.label}: {self.along} = {self.points[runs.argmin()]:g} has one run, so blocks of time "
                f"must be held out, and other points have no run of {FEWEST_FRAMES} frames. Add a replica."
            )
        return None


def in_every_direction(runs: Sequence[Run], settings: MeltingSettings) -> list[Sweep]:
    """The usable sweeps; for a map, along its first parameter and then along its second."""
    sweeps, _ = usable_sweeps(runs, settings)
    return sweeps + crossing_sweeps(runs, settings)


def crossing_sweeps(runs: Sequence[Run], settings: MeltingSettings) -> list[Sweep]:
    """Those along a map's second parameter, if there is a map."""
    if len(settings.directions) == 1:
        return []
    return _with_enough_data([run for run in runs if run.frames], settings.directions[1], settings)[0]


def _with_enough_data(
    runs: Sequence[Run], along: str | None, settings: MeltingSettings
) -> tuple[list[Sweep], list[Sweep]]:
    """The sweeps that have it, and the others."""
    found = sweeps_along(runs, choose_along(runs, along))
    if settings.tolerance:  # The rounds add frames, but they need a whole sweep to begin from.
        usable, short = found, [sweep for sweep in found if len(sweep.points) < FEWEST_POINTS]
    else:
        usable = [sweep for sweep in found if not sweep.shortage()]
        short = [sweep for sweep in found if sweep.shortage()]
    if short and (settings.tolerance or not usable):
        raise InputError(f"Too little data. {short[0].shortage()}")
    return usable, short


def usable_sweeps(runs: Sequence[Run], settings: MeltingSettings) -> tuple[list[Sweep], list[str]]:
    """The sweeps that can be learnt, and a note on each of the others. Reads no frame."""
    if not (runs := [run for run in runs if run.frames]):
        raise InputError("There are no frames to learn from.")
    if settings.reads_images and (spatial := next((run for run in runs if run.dim != 2), None)):
        raise InputError(
            f"The {settings.network} network reads images of 2D systems, and {spatial.name} is 3D. "
            "Use network = 'invariants', the default."
        )
    sweeps, short = _with_enough_data(runs, settings.directions[0], settings)
    for name, values in settings.unseen.items():
        for value in values:
            if not any(sweep.where.get(name) == value for sweep in sweeps + short):
                raise InputError(f"melting.unseen has {name} = {value:g}, and there is no such sweep.")
    if all(sweep.is_among(settings.unseen) for sweep in sweeps):
        raise InputError("melting.unseen names every sweep, which leaves none to train or score on.")
    for sweep in sweeps if settings.probe else ():
        sweep.intervals(settings.probe_resolution)
    return sweeps, [f"Left out {sweep.shortage()}" for sweep in short]


def searchable(runs: Sequence[Run] | Sequence[Model]) -> dict[str, int]:
    """The numeric parameters that differ between runs, each with its number of values."""
    return {
        name: count
        for name, count in swept(runs).items()
        if all(is_number(run.params.get(name)) for run in runs)
    }


def choose_along(runs: Sequence[Run] | Sequence[Model], wanted: str | None) -> str:
    """The parameter to search along: the one asked for, or the paper's, or the one with the most values."""
    if not (counts := searchable(runs)):
        raise InputError(
            "No numeric parameter differs between these runs, so there is only one class and no transition "
            "to find. Sweep a parameter, or give each imported file its value."
        )
    if wanted is not None and wanted not in counts:
        raise InputError(
            f"melting.along is {wanted!r}, which is not swept. Choose from: {', '.join(counts)}."
        )
    if wanted is not None or counts.get(paper.ALONG, 0) >= FEWEST_POINTS:
        return wanted or paper.ALONG
    leaders = [name for name, count in counts.items() if count == max(counts.values())]
    if len(leaders) > 1 and counts[leaders[0]] >= FEWEST_POINTS:  # With fewer, no choice would help.
        raise InputError(
            f"{' and '.join(leaders)} are swept, with as many values. Choose one to search along, as in "
            f"--set along={leaders[0]}, or two for a map, as in --set 'along=[{leaders[0]},{leaders[1]}]'."
        )
    return leaders[0]


def sweeps_along(runs: Sequence[Run], along: str) -> list[Sweep]:
    """In the order of the other parameters' values."""
    varying = swept(runs)
    names = [*(name for name in paper.axes(runs[0]) if name not in varying), *varying]
    ordered = sorted(runs, key=lambda run: (run.params[along], run.replica))
    sweeps = []
    for group in group_by(ordered, [name for name in names if name != along]):
        points, point = np.unique([float(run.params[along]) for run in group.runs], return_inverse=True)
        sweeps.append(Sweep(group.where, group.runs, along, points, point))
    return sweeps


def other_axis(sweeps: Sequence[Sweep]) -> str | None:
    """The parameter, other than N, with the most values among the sweeps."""
    counts = {
        name: len({sweep.where[name] for sweep in sweeps})
        for name in sweeps[0].where
        if name != "n" and all(is_number(sweep.where[name]) for sweep in sweeps)
    }
    return max(counts, key=counts.__getitem__) if max(counts.values(), default=1) > 1 else None
