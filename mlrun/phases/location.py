"""Where in a step the measure changes fastest, and how well the runs and the grid pin that down."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlrun.phases.steps import Step, SweepCurve, scales

_DRAWS = 4000
_SMOOTHING = 4  # Rates are taken over this share of the step or more, or noise would rule a fine grid.
_CORE = 0.2  # of the heaviest gap's weight, that a gap needs to count as part of the peak


@dataclass(frozen=True)
class Place:
    value: float
    low: float  # with `high`, a 95% interval
    high: float
    first: int  # with `last`, the points between which the peak has its weight
    last: int
    limited_by_runs: bool  # whether more runs would narrow the interval more than more points

    def is_apart_from(self, other: Place, points: np.ndarray) -> bool:
        """Whether the sweep resolves a band between the two: it has two points there, and the peaks part."""
        below, above = sorted((self, other), key=lambda place: place.value)
        between = int(np.sum((points > below.value) & (points < above.value)))
        return between >= 2 and below.last <= above.first and below.high < above.low


def locate(curve: SweepCurve, step: Step) -> Place:
    """The centre of the part of the rate's peak that is above half its height.

    The interval comes from redrawing the curve with the scatter of its runs, and from not knowing where
    between two points their part of the change happens.
    """
    inside, scale = slice(step.first, step.last + 1), scales(curve.points)[0]
    x, values = scale[inside], step.sign * curve.mean[inside]
    gaps, middles = np.diff(x), (x[1:] + x[:-1]) / 2
    random = np.random.default_rng(0)
    freedom = 3 + (curve.runs[inside] - 1).sum()  # The scatter is itself uncertain: Student's t.
    noise = random.standard_normal((_DRAWS, len(x))) * np.sqrt(
        freedom / random.chisquare(freedom, (_DRAWS, 1))
    )
    redrawn = _shares(x, values + noise * np.sqrt(curve.variance(step.first, step.last)[inside]))
    (shares,) = _shares(x, values[None])
    by_runs = redrawn @ middles
    by_grid = (shares * gaps * random.uniform(-0.5, 0.5, redrawn.shape)).sum(axis=1)

    centre = shares @ middles
    low, high = np.quantile(by_runs + by_grid, [0.025, 0.975])
    found = np.array([centre, min(low, centre), max(high, centre)]).clip(x[0], x[-1])
    value, low, high = (found if scale is curve.points else np.exp(found)).tolist()
    fast = step.first + np.flatnonzero(shares >= _CORE * shares.max())
    return Place(value, low, high, int(fast[0]), int(fast[-1]) + 1, bool(by_runs.std() > by_grid.std()))


def _shares(x: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """For each rising curve, the weight of each gap in the peak of its rate."""
    highest_yet = np.maximum.accumulate(curves, axis=1)
    lowest_to_come = np.minimum.accumulate(curves[:, ::-1], axis=1)[:, ::-1]
    gaps, middles = np.diff(x), (x[1:] + x[:-1]) / 2
    rises = np.diff(highest_yet + lowest_to_come, axis=1) + 1e-12 * gaps / np.ptp(x)

    reach = np.maximum(gaps, np.ptp(x) / _SMOOTHING)[:, None] / 2
    overlap = np.minimum(middles[:, None] + reach, x[1:]) - np.maximum(middles[:, None] - reach, x[:-1])
    overlap = np.maximum(overlap, 0)  # of each gap's window with every gap
    rates = (rises / gaps) @ overlap.T / overlap.sum(axis=1)
    weights = rises * np.maximum(1 - rates.max(axis=1, keepdims=True) / (2 * rates + 1e-300), 0)
    return weights / weights.sum(axis=1, keepdims=True)
