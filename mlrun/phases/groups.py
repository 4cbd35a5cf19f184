"""Sorting runs into sweeps: one for each value of the parameters that are not searched along."""

from __future__ import annotations

import numbers
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcsim.errors import InputError
from hpcsim.trajectory import Run

FEWEST_POINTS = 4  # three splits: a peak and a valley on each side
FEWEST_FRAMES = 10  # at each point


@dataclass(frozen=True)
class Group:
    """The runs of one sweep along the parameter `along`."""

    along: str
    where: dict[str, Any]
    points: np.ndarray  # the values of `along`, ascending
    runs: tuple[Run, ...]
    point: np.ndarray  # each run's index in `points`

    @property
    def label(self) -> str:
        return label(self.where)

    @property
    def frames(self) -> np.ndarray:
        return np.array([run.frames for run in self.runs])

    def heading(self) -> dict[str, Any]:
        """The keys that name this group in results."""
        return {**self.where, "label": self.label, "where": self.where}

    def transition(self, value: float | None, error: float | None) -> dict[str, Any]:
        """The keys that give a transition in results."""
        return {self.along: value, "value": value, "error": error}

    def at(self, index: int) -> list[Run]:
        return [run for run, point in zip(self.runs, self.point, strict=True) if point == index]

    def total(self, per_run: np.ndarray) -> np.ndarray:
        """Sum an array with a row for each run into one with a row for each point."""
        sums = np.zeros((len(self.points), *per_run.shape[1:]))
        np.add.at(sums, self.point, per_run)
        return sums

    def is_among(self, values: Mapping[str, Sequence[float]]) -> bool:
        return any(self.runs[0].params.get(name) in wanted for name, wanted in values.items())

    def shortage(self) -> str | None:
        """Why there is too little data to learn from, if there is."""
        if len(self.points) < FEWEST_POINTS:
            return (
                f"{self.label}: confusion needs {FEWEST_POINTS} or more values of {self.along}, and there "
                f"{'is' if len(self.points) == 1 else 'are'} {len(self.points)}. Add points to the sweep."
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


def label(where: Mapping[str, Any]) -> str:
    parts = (
        f"{name} = {value:g}" if is_number(value) else f"{name} = {value}" for name, value in where.items()
    )
    return ", ".join(parts) or "all runs"


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def swept(runs: Sequence[Run]) -> dict[str, int]:
    """The parameters that differ between runs, each with its number of values."""
    names = dict.fromkeys(name for run in runs for name in run.params)
    counts = {name: len({_hashable(run.params.get(name)) for run in runs}) for name in names}
    return {name: count for name, count in counts.items() if count > 1}


def choose_along(runs: Sequence[Run], wanted: str | None) -> str:
    """The parameter to search along: the one asked for, or gamma, or the one with the most values."""
    counts = Counter(
        {
            name: count
            for name, count in swept(runs).items()
            if all(is_number(r.params.get(name)) for r in runs)
        }
    )
    if not counts:
        raise InputError(
            "No numeric parameter differs between these runs, so there is only one class and no transition "
            "to find. Sweep a parameter, or give each imported file its value."
        )
    if wanted is not None and wanted not in counts:
        raise InputError(
            f"melting.along is {wanted!r}, which is not swept. Choose from: {', '.join(counts)}."
        )
    if wanted is not None or "gamma" in counts:
        return wanted or "gamma"
    leaders = [name for name, count in counts.items() if count == max(counts.values())]
    if len(leaders) > 1:
        raise InputError(
            f"{' and '.join(leaders)} are both swept. Choose one, as in --set along={leaders[0]}."
        )
    return leaders[0]


def group_runs(runs: Sequence[Run], along: str) -> list[Group]:
    """The sweeps along a parameter, in the order of the other parameters' values."""
    others = [name for name in swept(runs) if name != along]
    if along != "f" and "f" not in others and runs[0].params.get("kind") == "yukawa":
        others.insert(0, "f")  # The phase diagram's other axis is named even when it has one value.
    members: dict[tuple[Any, ...], list[Run]] = {}
    for run in sorted(runs, key=lambda run: (run.params[along], run.replica)):
        members.setdefault(tuple(_hashable(run.params.get(name)) for name in others), []).append(run)
    groups = []
    for key in sorted(members, key=lambda key: [(0, v) if is_number(v) else (1, str(v)) for v in key]):
        points, point = np.unique([float(run.params[along]) for run in members[key]], return_inverse=True)
        where = {name: members[key][0].params.get(name) for name in others}
        groups.append(Group(along, where, points, tuple(members[key]), point))
    return groups


def _hashable(value: Any) -> Any:
    return repr(value) if isinstance(value, list | dict) else value
