"""Transitions from order itself: the places along a sweep where a measure of order takes a step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hpcsim.structure import INVARIANTS
from mlrun.phases import steps
from mlrun.phases.location import Place, locate
from mlrun.phases.steps import Step, SweepCurve
from mlrun.phases.sweeps import Sweep
from mlrun.representations.invariants import BOND_ORDER, SEPARATION, Description, order_measures
from mlrun.results.melting import Starts, Transition

# The smallest step of each measure that makes a transition. Where several take a step together, the first of
# them places it. A crystal's frozen defects lower its orientational order by up to about 0.15.
LEAST_STEP = {
    "density contrast": 0.08,
    "clustering": 0.15,
    "mixing": 0.15,
    "orientational order": 0.2,
    "fourfold order": 0.2,
    "positional order": 0.15,
}
# One frozen dislocation, or a strain to fit the box, takes the positional order of about this many particles.
SPOILT_BY_A_DEFECT = {2: 300, 3: 900}
ORDERED = 0.5  # Orientational or fourfold order parts a fluid from a crystal about here.
_NOTABLE_STEP = 0.08  # of a measure that is named beside those that make a transition
_BLOCKS = 4
_NEARBY = 2  # points on each side of a transition whose runs could move it


@dataclass(frozen=True)
class PhaseChange:
    """A transition, with the step that each measure takes there."""

    place: Place
    steps: Mapping[str, Step]  # by measure; the first places it
    strength: float  # the step's size over the least that counts
    converged: bool
    starts: Starts = "unchecked"
    hysteresis: float | None = None
    grazing: bool = False

    @property
    def measures(self) -> list[str]:
        return list(self.steps)

    @property
    def step(self) -> Step:
        return self.steps[self.measures[0]]

    def direction(self, measure: str) -> int:
        """1 if the measure rises here, -1 if it falls, and 0 if it does neither."""
        return self.steps[measure].sign if measure in self.steps else 0

    def resembles(self, other: PhaseChange) -> bool:
        """Whether the measure that places one of the two goes the same way in the other."""
        return any(
            self.direction(name) == other.direction(name) for name in (self.measures[0], other.measures[0])
        )


@dataclass(frozen=True)
class Survey:
    """The order along a sweep, and where it changes."""

    sweep: Sweep
    curves: Mapping[str, SweepCurve]
    least: Mapping[str, float]  # LEAST_STEP at this sweep's size
    changes: tuple[PhaseChange, ...]  # in the order of the parameter
    doubtful: Mapping[str, Step]  # by measure, a step that is large enough but within the runs' scatter
    drift: Mapping[str, str]  # how each run that was not steady changed, by its name
    vibration: SweepCurve  # the spread of bond lengths. It grows as a crystal nears melting.

    @property
    def strongest(self) -> PhaseChange | None:
        return max(self.changes, key=lambda change: change.strength, default=None)

    def transitions(self) -> list[Transition]:
        return [
            Transition(
                **self.sweep.heading,
                along=self.sweep.along,
                value=change.place.value,
                low=change.place.low,
                high=change.place.high,
                converged=change.converged,
                changes=change.measures,
                starts=change.starts,
                hysteresis=change.hysteresis,
                grazing=change.grazing,
            )
            for change in self.changes
        ]

    def nearest(self, value: float) -> PhaseChange:
        return min(self.changes, key=lambda change: abs(change.place.value - value))

    def beside(self, value: float) -> np.ndarray:
        """For each point, whether it is in one of the two phases that meet at the transition nearest `value`.

        A transition that goes on in the same direction, as from a hexatic to a crystal, does not end a phase.
        """
        own, points = self.nearest(value), self.sweep.points
        name, sign = own.measures[0], own.step.sign
        ends = [each.place.value for each in self.changes if each.direction(name) == -sign]
        return np.searchsorted(ends, points) == np.searchsorted(ends, value)

    def changes_across(self, gap: int) -> bool:
        """Whether a gap of the grid lies in a transition, and order really changes about it."""
        points = self.sweep.points
        middle = points[gap : gap + 2].mean()
        for change in self.changes:
            for name in change.steps.keys() & self.least.keys():
                step = change.steps[name]
                reach = max(
                    (points[step.last] - points[step.first]) / 4, 1.5 * (points[gap + 1] - points[gap])
                )
                below, above = np.interp([middle - reach, middle + reach], points, self.curves[name].mean)
                if step.first <= gap < step.last and step.sign * (above - below) >= self.least[name]:
                    return True
        return False


def survey(sweep: Sweep, described: Sequence[Description], drift: Mapping[str, str]) -> Survey:
    dim, particles = sweep.runs[0].dim, min(run.n for run in sweep.runs)
    series = [order_measures(each.means, dim) for each in described]
    curves = {
        name: SweepCurve(sweep.points, sweep.point, np.array([_block_means(each[name]) for each in series]))
        for name in series[0]
    }
    least = dict(LEAST_STEP)
    least["positional order"] = max(least["positional order"], SPOILT_BY_A_DEFECT[dim] / particles)

    found: list[tuple[Place, dict[str, Step]]] = []
    doubtful = {}
    for name, size in least.items():
        large = steps.candidates(curves[name], size)
        sure = [step for step in large if step.evidence >= 1]
        if large and not sure:
            doubtful[name] = max(large, key=lambda step: step.evidence)
        for step in steps.distinct(sure):
            place = locate(curves[name], step)
            nearby = (taken for other, taken in found if not place.is_apart_from(other, sweep.points))
            shared = next((taken for taken in nearby if name not in taken), None)
            if shared is None:
                found.append((place, shared := {}))
            shared[name] = step

    changes = []
    deciding = {name for _, taken in found for name in taken}
    for place, taken in sorted(found, key=lambda each: each[0].value):
        name, step = next(iter(taken.items()))
        smaller = {
            other: _lesser_step(curves[other], step, place) for other in curves if other not in deciding
        }
        taken |= {other: lesser for other, lesser in smaller.items() if lesser}
        converged = _is_converged(sweep, curves[name], step, place, drift)
        changes.append(PhaseChange(place, taken, step.size / least[name], converged))
    spread = np.array([_block_means(each.means[:, INVARIANTS.index("spread")]) for each in described])
    return Survey(
        sweep, curves, least, tuple(changes), doubtful, drift, SweepCurve(sweep.points, sweep.point, spread)
    )


def _block_means(series: np.ndarray) -> np.ndarray:
    """Repeating each frame makes the blocks equal, whatever the number of frames."""
    return np.repeat(series, _BLOCKS).reshape(_BLOCKS, -1).mean(axis=1)


def _lesser_step(curve: SweepCurve, leading: Step, place: Place) -> Step | None:
    """The step of a measure that goes along with a transition, though it would not make one by itself."""
    tried = (steps.step_between(curve, each.first, each.last) for each in (place, leading))
    return next(
        (step for step in tried if step and step.size >= _NOTABLE_STEP and step.evidence >= 0.5), None
    )


def drifts_together(sweep: Sweep, drift: Mapping[str, str]) -> np.ndarray:
    """For each run, whether most runs at its point drift."""
    drifting = np.array([run.name in drift for run in sweep.runs])
    return (2 * sweep.total(drifting) > np.bincount(sweep.point))[sweep.point]


def _is_converged(
    sweep: Sweep, curve: SweepCurve, step: Step, place: Place, drift: Mapping[str, str]
) -> bool:
    """Whether no run nearby was still changing in a way that could move the transition.

    Steady runs wander slowly near a transition, so one run alone counts only if it goes half the step.
    """
    changes_phase = np.abs(curve.blocks[:, -1] - curve.blocks[:, 0]) > step.size / 2
    nearby = np.abs(sweep.point + 0.5 - np.searchsorted(sweep.points, place.value)) < _NEARBY
    return not (changes_phase | drifts_together(sweep, drift))[nearby].any()


def naming_change(surveys: Sequence[Survey]) -> PhaseChange | None:
    """The transition whose two sides the phases' names stand for. Others may run the opposite way."""
    named = [survey for survey in surveys if phase_names(survey)]
    return next(filter(None, (survey.strongest for survey in named or surveys)), None)


def phase_names(survey: Survey) -> list[str] | None:
    """The phases below and above the strongest transition, where what changes there names them."""
    if (change := survey.strongest) is None:
        return None
    step, leader = change.step, change.measures[0]
    names = None
    if leader in SEPARATION:
        names = ["uniform", "separated"]
    elif leader in BOND_ORDER:
        disordered = step.first - 1 if step.sign > 0 else step.last + 1
        order = (survey.curves[name].mean[disordered] for name in BOND_ORDER)
        names = ["liquid", "solid"] if max(order) < ORDERED else None
    return names and names[:: step.sign]
