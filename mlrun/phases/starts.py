"""Checking a transition against runs from other starts, at the points beside it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcsim.trajectory import Run
from mlrun.phases.change import PhaseChange, Survey
from mlrun.representations import invariants


def beside(survey: Survey, low: float, high: float) -> list[float]:
    """The nearest point on each side of an interval."""
    points = survey.sweep.points
    return [*points[points <= low][-1:].tolist(), *points[points >= high][:1].tolist()]


def lead(survey: Survey, change: PhaseChange, point: float, level: float) -> float:
    """How far a `level` of the placing measure at a point lies on the side where the transition puts it."""
    middle = np.interp(change.place.value, survey.sweep.points, survey.curves[change.measures[0]].mean)
    return float(change.step.sign * np.sign(point - change.place.value) * (level - middle))


def runs_beside(survey: Survey, change: PhaseChange) -> list[Run]:
    """One run at each of the points beside a transition's interval."""
    points = np.searchsorted(survey.sweep.points, beside(survey, change.place.low, change.place.high))
    return [survey.sweep.at(index)[0] for index in points]


def checked(survey: Survey, checks: Sequence[Run], cache: Path | None, device: str) -> Survey:
    """Collective. The survey, with what these runs from other starts say of each transition."""

    def judged(change: PhaseChange) -> PhaseChange:
        twins = [[run for run in checks if _same_point(run, own)] for own in runs_beside(survey, change)]
        if not all(twins):
            return change
        runs, leads = [run for alike in twins for run in alike], []
        for run, described in zip(runs, invariants.describe(runs, cache, device), strict=True):
            level = invariants.order_measures(described.means, run.dim)[change.measures[0]].mean()
            leads.append(lead(survey, change, run.params[survey.sweep.along], level))
        if min(leads) < 0:
            return replace(change, starts="disagree", converged=False)
        return replace(change, starts="agree")

    return replace(survey, changes=tuple(map(judged, survey.changes)))


def _same_point(one: Run, other: Run) -> bool:
    return {**one.params, "start": None} == {**other.params, "start": None}
