"""Whether one transition has converged, and if not, what to add."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlrun.phases import starts
from mlrun.phases.change import PhaseChange, Survey
from mlrun.phases.location import Place, locate
from mlrun.refinement.lines import Effort, Line, Start, halfway
from mlrun.results.melting import Starts

# In multiples of the frames of the first runs:
_PATIENCE = 8  # A start that has reached the right phase nowhere after this long is stuck.
_GREAT_PATIENCE = 64  # for a start that reaches the right phase at other points
_LONG = 16  # From here on, scatter is met with more replicas first.
_VERY_LONG = 32  # From here on, the whole sweep trails along.
_MOST_REPLICAS = 16
_BROAD = 8  # tolerances, of a peak whose shoulders can move its centre by more than one
_SHOULDER_GAPS = 3  # in each shoulder of such a peak, which is as wide as the peak
_FOLLOWERS = 5  # tolerances, to which the steps of other measures are resolved


def _trailing(effort: Effort) -> Effort:
    """What points away from a transition get at least, when those at it have this effort."""
    return Effort(1, effort.frames // 4)


@dataclass(frozen=True)
class Evidence:
    """What a line's runs show."""

    survey: Survey
    earlier: Survey  # of the first half of every run
    levels: Mapping[tuple[str, float], Mapping[str, float]]  # of each measure, by other start and point


@dataclass(frozen=True)
class Trial:
    line: Line
    evidence: Evidence
    change: PhaseChange
    allowed: float  # half the width that the interval may have

    def judged(self) -> PhaseChange:
        """The transition, with an interval that also covers what its start may still contribute."""
        converged = (
            self._is_narrow and self._is_steady and (self._starts == "agree" or len(self.line.starts) == 1)
        )
        overruled = self.line.overruled
        return replace(
            self.change,
            place=self._widened,
            converged=converged,
            starts="half" if overruled else self._starts,
            hysteresis=min(overruled, key=lambda value: abs(value - self.change.place.value), default=None),
        )

    def improve(self, line: Line) -> Line:
        """`line`, with what this transition needs next: points, time or replicas."""
        if self._starts == "disagree":
            return self._to_reconcile(line)

        place, effort, added = self.change.place, self._effort, []
        biased = sum(self._bias) > (place.high - place.low) / 2
        length = effort.frames / line.base.frames
        # A coarse gap in the peak of the rate widens the interval, even from outside it.
        peak = replace(place, low=self._points[place.first], high=self._points[place.last])
        middles = self._middles(place, self.allowed) or self._middles(peak, self.allowed)
        if coarse := self._middles(place, 2 * self.allowed):  # Points are cheapest while runs are short.
            added = coarse
        elif biased and not self._is_narrow:
            effort = self.line.longer(effort)
        elif middles and not place.limited_by_runs and not self._is_narrow:
            added = middles
        elif length >= _LONG and effort.replicas < _MOST_REPLICAS and not self._is_narrow:
            effort = replace(effort, replicas=2 * effort.replicas)
        elif not (self._is_narrow and self._is_steady):
            # Short runs anywhere lend their scatter to every point, and their halves can misplace the step.
            if length >= _VERY_LONG and self.line.with_effort(self._points, _trailing(effort)) != self.line:
                return line.with_effort(self._points, _trailing(effort))
            effort = self.line.longer(effort)

        for start in line.starts:
            line = line.with_effort([*self._core, *added], effort, start)
        # Short runs beside long ones would bend the curve, so the rest of the step follows at a distance.
        step = self.change.step
        line = line.with_effort(self._points[step.first : step.last + 1], _trailing(effort))
        shoulders = [] if coarse else self._to_resolve_shoulders(peak)
        return line.with_effort([*shoulders, *self._to_part_followers()], line.base)

    def is_stuck(self) -> bool:
        """Whether another start stays in the wrong phase, as at a first-order transition."""
        for start, x, lead in self._leads():
            length = self.line.points(start)[x].frames / self.line.base.frames
            is_deep = lead < -self.change.step.size / 4
            if length >= _GREAT_PATIENCE and lead < 0:
                return True
            if length >= _PATIENCE and is_deep and not self._crosses_beyond(start, x):
                return True
        return False

    def _crosses_beyond(self, start: Start, x: float) -> bool:
        """Whether a start is in the right phase at a point farther from the transition than `x`."""
        side = np.sign(x - self.change.place.value)
        return any(
            self._lead(start, other) > 0 for other in self.line.points(start) if side * (other - x) > 0
        )

    def _to_reconcile(self, line: Line) -> Line:
        """Either start may be the slow one, so both go on where they differ.

        If that does not help, the first may be slow nearer the transition too, and so have misplaced it.
        """
        for other, x, lead in self._leads():
            if lead < 0:
                effort = self.line.points(other)[x]
                low, high = sorted((x, self.change.place.value))
                nearer = [point for point in self._core if low < point < high]
                for start in (line.starts[0], other):
                    line = line.with_effort([x], self.line.longer(effort), start)
                    if effort.frames >= _PATIENCE * line.base.frames:
                        line = line.with_effort(nearer, self.line.longer(effort), start)
        return line

    @property
    def _points(self) -> np.ndarray:
        return self.evidence.survey.sweep.points

    def _level(self, points: list[float]) -> np.ndarray:
        """The measure that places the transition, from the first start."""
        return np.interp(points, self._points, self.evidence.survey.curves[self.change.measures[0]].mean)

    def _other_level(self, start: Start, x: float) -> float:
        return self.evidence.levels[str(start), x][self.change.measures[0]]

    @cached_property
    def _beside(self) -> list[float]:
        """The nearest point on each side that lies beyond the tolerance."""
        value = self.change.place.value
        return starts.beside(self.evidence.survey, value - self.allowed, value + self.allowed)

    @cached_property
    def _core(self) -> list[float]:
        """The points that place the transition, and those beside it."""
        place = self.change.place
        ends = [*self._points[[place.first, place.last]], *self._beside]
        return self._points[(self._points >= min(ends)) & (self._points <= max(ends))].tolist()

    @cached_property
    def _effort(self) -> Effort:
        """The greater of those at the two points that the transition lies between."""
        above = int(np.searchsorted(self._points[1:-1], self.change.place.value)) + 1
        efforts = list(self.line.points().values())
        return efforts[above - 1] | efforts[above]

    def _middles(self, place: Place, finest: float) -> list[float]:
        """The middles of the gaps in a place's interval that are wider than `finest`."""
        gaps = itertools.pairwise(self._points.tolist())
        return [halfway(a, b) for a, b in gaps if b > place.low and a < place.high and b - a > finest]

    def _to_resolve_shoulders(self, peak: Place) -> list[float]:
        """A coarse gap on one side of a broad peak pulls its centre to the other, and can hide the step."""
        inner = self._points[peak.first + 1 : peak.last]  # A coarse gap at its end does not make it broad.
        if len(inner) < 2 or np.ptp(inner) <= _BROAD * self.allowed:
            return []
        width = peak.high - peak.low
        with_shoulders = replace(peak, low=peak.low - width, high=peak.high + width)
        return self._middles(with_shoulders, width / _SHOULDER_GAPS)

    def _to_part_followers(self) -> Iterator[float]:
        """Another measure's step may be a transition of its own, which a finer grid would set apart."""
        survey = self.evidence.survey
        for name, step in list(self.change.steps.items())[1:]:
            if step.size >= survey.least.get(name, np.inf):
                yield from self._middles(locate(survey.curves[name], step), _FOLLOWERS * self.allowed)

    @cached_property
    def _drift(self) -> float | None:
        """How far it has moved since the runs were half as long; None if they did not show it."""
        earlier = (other.place.value for other in self.evidence.earlier.changes)
        own = (value for value in earlier if self.evidence.survey.nearest(value) is self.change)
        return min((self.change.place.value - value for value in own), key=abs, default=None)

    @property
    def _is_steady(self) -> bool:
        return self._drift is not None and abs(self._drift) <= self.allowed

    @cached_property
    def _bias(self) -> tuple[float, float]:
        """How far below and above its place the truth may lie, for all that the start still contributes.

        A crystal and a liquid approach it from opposite sides, so it lies between their curves. The area
        between those, over the height of the step, is a distance. A lone start may drift as far again.
        """
        shifts = [0.0] if len(self.line.starts) > 1 else [0.0, self._drift or 0.0]
        for start in self.line.starts[1:]:
            if len(points := [x for x in self._core if x in self.line.points(start)]) > 1:
                own = self._level(points)
                other = [self._other_level(start, x) for x in points]
                ahead = self.change.step.sign * (own - other) / max(np.ptp(own), self.change.step.size / 4)
                shifts += [float(np.trapezoid(part(ahead, 0), points)) for part in (np.minimum, np.maximum)]
        return -min(shifts), max(shifts)

    @cached_property
    def _widened(self) -> Place:
        place, (below, above) = self.change.place, self._bias
        return replace(
            place, value=place.value + (above - below) / 2, low=place.low - below, high=place.high + above
        )

    @property
    def _is_narrow(self) -> bool:
        return self._widened.high - self._widened.low <= 2 * self.allowed

    def _leads(self) -> Iterator[tuple[Start, float, float]]:
        """For each other start and point beside, how far its runs lie on the right side of the transition."""
        for start, x in itertools.product(self.line.starts[1:], self._beside):
            if x in self.line.points(start):
                yield start, x, self._lead(start, x)

    def _lead(self, start: Start, x: float) -> float:
        return starts.lead(self.evidence.survey, self.change, x, self._other_level(start, x))

    @cached_property
    def _starts(self) -> Starts:
        """Whether the other starts put the transition between the points beside it too."""
        if any(lead < 0 for _, _, lead in self._leads()):
            return "disagree"
        others = self.line.starts[1:]
        checked = others and all(x in self.line.points(start) for start in others for x in self._core)
        return "agree" if checked else "unchecked"
