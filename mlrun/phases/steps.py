"""Steps in one measure along a sweep: stretches where it changes much faster than on either side.

A run is one sample. Frames only say how well a run's own mean is known.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

STEEPER = 2.0  # how many times faster than each flank a step changes
# In standard errors:
LEAD = 2.0  # by how much it is steeper than each flank
APART = 4.0  # how far apart the two flanks lie
_FLANK_GAPS = 2  # A flank is as wide as its step, and has this many gaps of the grid where there is room.
_PRIOR_RUNS = 2  # what the scatter at other points counts for, beside a point's own runs
_UNEVEN = 16  # a grid's widest gap over its narrowest
_PLACES = 16
_MEDIAN_SQUARE = 0.455  # of a normal number


def scales(points: np.ndarray) -> list[np.ndarray]:
    """The points and, if they have them, their logarithms. The more evenly spaced of the two comes first."""
    both = [points, np.log(points)] if points[0] > 0 else [points]
    return sorted(both, key=lambda scale: np.log(np.diff(scale)).std())


@dataclass(frozen=True)
class SweepCurve:
    """A measure at each point of a sweep."""

    points: np.ndarray
    point: np.ndarray  # each run's index in `points`
    blocks: np.ndarray  # (runs, blocks): each run's mean over successive stretches of its time

    @functools.cached_property
    def runs(self) -> np.ndarray:
        return np.bincount(self.point)

    @functools.cached_property
    def mean(self) -> np.ndarray:
        return self._average(self.blocks.mean(axis=1))

    @functools.cached_property
    def _between(self) -> np.ndarray:
        """The variance between each point's runs; 0 where there is one."""
        squares = self._average((self.blocks.mean(axis=1) - self.mean[self.point]) ** 2)
        return squares * self.runs / np.maximum(self.runs - 1, 1)

    @functools.cached_property
    def _within(self) -> np.ndarray:
        """The variance of a run's mean, as far as its own frames show it."""
        return self._average(self.blocks.var(axis=1, ddof=1) / self.blocks.shape[1])

    @functools.cached_property
    def _bends(self) -> np.ndarray:
        """For each inner point, the variance that puts it so far from the line between its neighbours."""
        x = scales(self.points)[0]
        right = (x[1:-1] - x[:-2]) / (x[2:] - x[:-2])
        line = (1 - right) * self.mean[:-2] + right * self.mean[2:]
        return (self.mean[1:-1] - line) ** 2 / (1 + right**2 + (1 - right) ** 2)

    def roughness(self, first: int, last: int) -> float:
        """The variance of the points about a smooth curve, leaving out those from `first` to `last`.

        It comes from the curve's bends. Another step spoils two of those and only one rise, so where replicas
        vouch for the points, small rises are proof enough.
        """
        bends = np.concatenate([self._bends[: max(first - 1, 0)], self._bends[last:]])
        square = np.median(bends) if len(bends) else 0.0
        if self.runs.min() > 1:
            square = min(square, np.median(np.delete(np.diff(self.mean), np.s_[first:last]) ** 2) / 2)
        return float(square) / _MEDIAN_SQUARE

    def variance(self, first: int, last: int) -> np.ndarray:
        """The variance of each point's mean, given that a step lies between points `first` and `last`.

        A few runs say little of their own scatter, so it is blended with that at the points outside the step.
        A lone run has the roughness of the curve to go by.
        """
        freedom = self.runs - 1
        outside = np.r_[: first + 1, last : len(self.points)]
        pooled = (freedom * self._between)[outside].sum() / max(freedom[outside].sum(), 1)
        usual = np.maximum(self._within, pooled)
        usual = np.where(freedom > 0, usual, np.maximum(usual, self.roughness(first, last)))
        return (freedom * self._between + _PRIOR_RUNS * usual) / (freedom + _PRIOR_RUNS) / self.runs

    def _average(self, per_run: np.ndarray) -> np.ndarray:
        return np.bincount(self.point, per_run) / self.runs


@dataclass(frozen=True)
class Step:
    """A change between two points of a sweep, given by their indices."""

    first: int
    last: int
    sign: int  # 1 if the measure rises
    size: float  # the change that lasts, less what the steeper flank would give over the same stretch
    evidence: float  # 1 or more if it meets both LEAD and APART

    def meets(self, other: Step) -> bool:
        return self.first <= other.last and other.first <= self.last


def step_between(curve: SweepCurve, first: int, last: int) -> Step | None:
    """The step between these inner points; None unless the curve is steeper there than on both flanks.

    It must be STEEPER on the grid's own scale, and no flatter on the other one. A smooth crossover that spans
    decades fails the second test.
    """
    own, *others = scales(curve.points)
    sign = 1 if curve.mean[last] > curve.mean[first] else -1
    values, flanks = sign * curve.mean, _flanks(own, first, last)
    for x, factor in ((own, STEEPER), *((other, 1.0) for other in others)):
        inside = _slope(x, [first, last]) @ values
        if any(inside <= factor * _slope(x, flank) @ values for flank in flanks):
            return None
    inside, beside = _slope(own, [first, last]), [_slope(own, flank) for flank in flanks]
    # Replicas do not average away what all runs of a point share, such as a crystal's fit to its box.
    variance = np.maximum(curve.variance(first, last), curve.roughness(first, last)) + 1e-12
    leads = [inside - flank if flank @ values > 0 else inside for flank in beside]
    apart = _level(own, flanks[1]) - _level(own, flanks[0])

    def standard_errors(weights: np.ndarray) -> float:
        return float(weights @ values / np.sqrt(weights**2 @ variance))

    excess = min(lead @ values for lead in leads) * (own[last] - own[first])
    lasting = values[last : last + 2].min() - values[first - 1 : first + 1].max()
    evidence = min(*(standard_errors(lead) / LEAD for lead in leads), standard_errors(apart) / APART)
    return Step(first, last, sign, float(min(excess, lasting)), evidence)


def _flanks(x: np.ndarray, first: int, last: int) -> list[np.ndarray]:
    """The indices of the points on each side of a step, with its own ends."""
    index, width = np.arange(len(x)), (x[last] - x[first]) * (1 + 1e-9)
    below = (index <= first) & ((x >= x[first] - width) | (index >= first - _FLANK_GAPS))
    above = (index >= last) & ((x <= x[last] + width) | (index <= last + _FLANK_GAPS))
    return [index[below], index[above]]


def _slope(x: np.ndarray, chosen: Sequence[int] | np.ndarray) -> np.ndarray:
    """The weights on all points that give the least-squares slope through the chosen ones."""
    weights, centred = np.zeros(len(x)), x[chosen] - x[chosen].mean()
    weights[chosen] = centred / (centred @ centred)
    return weights


def _level(x: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The weights on all points that give the mean of the chosen ones."""
    return np.bincount(chosen, minlength=len(x)) / len(chosen)


def _stretches(points: int) -> Iterator[tuple[int, int]]:
    """Pairs of inner points: all that are close, and enough wider ones to overlap by three quarters."""
    gaps = 1
    while gaps <= points - 3:
        stride = max(1, gaps // 4)
        yield from ((first, first + gaps) for first in range(1, points - 1 - gaps, stride))
        gaps += stride


def _stretches_by_place(points: np.ndarray) -> Iterator[tuple[int, int]]:
    """On a very uneven grid, pairs of the inner points that are nearest to evenly spread places."""
    x = scales(points)[0]
    if np.diff(x).max() > _UNEVEN * np.diff(x).min():
        nearest = 1 + np.abs(x[1:-1] - np.linspace(x[1], x[-2], _PLACES)[:, None]).argmin(axis=1)
        yield from itertools.combinations(np.unique(nearest).tolist(), 2)


def candidates(curve: SweepCurve, least: float) -> list[Step]:
    """Every step of the size `least` or more, significant or not. They overlap."""

    def among(stretches: Iterator[tuple[int, int]]) -> list[Step]:
        large = (ends for ends in stretches if abs(np.diff(curve.mean[[*ends]])) >= least)
        steps = (step_between(curve, *ends) for ends in large)
        return [step for step in steps if step and step.size >= least]

    # Where most points lie inside a step, strides by index can pass over the few that could be its ends.
    return among(_stretches(len(curve.points))) or among(_stretches_by_place(curve.points))


def distinct(steps: Sequence[Step]) -> list[Step]:
    """One step for each place. The narrowest say how many places there are; at each, the largest is kept."""

    def clash(one: Step, other: Step) -> bool:
        return one.sign == other.sign and one.meets(other)

    cores: list[Step] = []
    for step in sorted(steps, key=lambda step: (step.last - step.first, -step.size)):
        if not any(clash(step, core) for core in cores):
            cores.append(step)
    alone = [step for step in steps if sum(clash(step, core) for core in cores) == 1]
    return [max((s for s in alone if clash(s, core)), key=lambda step: step.size) for core in cores]


def trend(curve: SweepCurve) -> float:
    """The slope of the whole curve, in standard errors."""
    slope = _slope(scales(curve.points)[0], np.arange(len(curve.points)))
    return float(slope @ curve.mean / np.sqrt(slope**2 @ curve.variance(0, 1) + 1e-300))
