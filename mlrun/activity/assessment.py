"""Whether a sample can be answered, and how many of its particles are active."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlrun.activity import statistics
from mlrun.activity.camera import LIMITS
from mlrun.activity.conditions import Conditions
from mlrun.activity.movie import Footage
from mlrun.activity.statistics import Summary

_FAULTS = {
    "noise": "positions seem to be off by {:.3f} diameters, and the limit is {:.3f}",
    "missed": "{:.0%} of the particles seem to be missed, and the limit is {:.0%}",
    "strays": "{:.1%} of the detections seem to be false, and the limit is {:.0%}",
}
_FRACTIONS = 41  # that are tried

# The references are finite, and a polynomial is not exact. So no sample counts as more cells than these:
_MOST_CELLS, _MOST_CELLS_FOR_MISFIT = 5000, 1000
# Active particles gather over time, so a small field of a sample scatters more than one of the short
# references. Its variance is raised by this much for each unit of the edge's share.
_UNEVEN = 3.0
# Limits on chi-squared, or on its rise:
_INTERVAL = 6.63  # for 95% with room for skewed statistics; it would give 99% for Gaussian ones
_POOR_SAMPLE, _POOR_FRAME = 4.0, 25.0  # A movie has many frames, so one alone needs more evidence.
_MISFIT = 50.0


@dataclass(frozen=True)
class ConditionsFit:
    point: np.ndarray  # the conditions' coordinates
    values: dict[str, float]
    interval: tuple[float, float] | None  # of the active fraction; None if the references have only one


def assess(
    conditions: Conditions, knots: np.ndarray, movie: Footage, frames: Sequence[int]
) -> tuple[dict[int, str], ConditionsFit | None]:
    """Objections to these frames, by their place in the movie, and the conditions of the others.

    Each frame is judged alone. Those that pass are then judged together, which shows smaller faults.
    """
    objections, passed, tiled = {}, [], []
    for index in frames:
        terms = statistics.terms(movie, index, knots)
        summary = statistics.summarise(movie, index, terms)
        if why := _objection(conditions, summary, _POOR_FRAME):
            objections[index] = why
        else:
            passed.append(summary)
            tiled.append(statistics.tile_sums(movie, index, terms @ conditions.directions))
    if not passed:
        return objections, None
    sample = statistics.pooled(passed, statistics.independent_frames(tiled))
    if why := _objection(conditions, sample, _POOR_SAMPLE):
        return dict.fromkeys(frames, why) | objections, None
    sample = replace(sample, cells=sample.cells / (1 + _UNEVEN * sample.edge))
    return objections, _estimate(conditions, _at_most(sample, _MOST_CELLS))


def _objection(conditions: Conditions, sample: Summary, evidence: float) -> str | None:
    """A sample is too poor if the limits on the camera's errors raise chi-squared by more than `evidence`."""
    limits = conditions.coordinates({k: LIMITS.get(k, span[1]) for k, span in conditions.spans.items()})
    capped = _at_most(sample, _MOST_CELLS)
    # With the scatter of the most active reference, which is the largest, to find the sample's own
    ordinary = conditions.closest(capped, conditions.levels[-1], (limits - 1) / 2, limits)
    fraction = conditions.values(ordinary.point)["fraction"]
    ordinary = conditions.closest(capped, fraction, ordinary.point, limits)
    if ordinary.chi2 < evidence:
        return None
    free = conditions.closest(capped, fraction, ordinary.point)
    worst = list(conditions.spans)[int(np.argmax(free.point - limits))]
    if ordinary.chi2 - free.chi2 > evidence and worst in LIMITS:
        return _FAULTS[worst].format(conditions.values(free.point)[worst], LIMITS[worst])
    misfit = ordinary.chi2 * _at_most(sample, _MOST_CELLS_FOR_MISFIT).cells / capped.cells
    if misfit > _MISFIT:
        return f"the cells are like those of no reference (chi-squared {misfit:.0f}, limit {_MISFIT:.0f})"
    return None


def _estimate(conditions: Conditions, sample: Summary) -> ConditionsFit:
    """The interval holds each active fraction at which some temperature and camera explain the sample."""
    point = best = np.zeros(len(conditions.spans))
    if "fraction" not in conditions.spans:
        point = conditions.closest(sample, conditions.levels[0], point).point
        return ConditionsFit(point, conditions.values(point), None)
    points, fractions, excess = [], [], []
    for place in np.linspace(-1, 1, _FRACTIONS):
        point = np.array([place, *point[1:]])
        fraction = conditions.values(point)["fraction"]
        # Active samples scatter more, so each fraction is tested against the scatter that it would have.
        held = conditions.closest(sample, fraction, point, hold_fraction=True)
        free = conditions.closest(sample, fraction, best)
        point, best = held.point, free.point
        points.append(point)
        fractions.append(fraction)
        excess.append(max(0.0, held.chi2 - free.chi2))
    above = np.array(excess) - min(excess)
    inside = np.flatnonzero(above < _INTERVAL)
    # Out to the first fractions that are ruled out. None beyond the references can be.
    bounds = [0.0, *fractions, 1.0]
    mean = np.clip(np.average(points, axis=0, weights=np.exp(-above / 2)), -1, 1)
    return ConditionsFit(mean, conditions.values(mean), (bounds[inside[0]], bounds[inside[-1] + 2]))


def _at_most(sample: Summary, cells: float) -> Summary:
    return replace(sample, cells=1 / (1 / sample.cells + 1 / cells))
