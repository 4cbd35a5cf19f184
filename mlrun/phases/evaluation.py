"""The evaluation function (equation 3): score a criterion by confusion's accuracy at the points it predicts.

A predicted transition splits the grid, and its score is the stored accuracy of that split, averaged over
sweeps. Nothing is trained. Three rules keep a poor criterion from winning:

- Away from the middle peak the accuracy is not allowed to rise again, so the trivial ends of a W score as
  its valleys do.
- A curve that crosses the threshold several times gets the worst of its crossings, but for those that lie
  nearer to another transition.
- A curve that never crosses it gets the lowest accuracy of its sweep.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mlrun.phases import peaks
from mlrun.results.melting import Confusion, Crossing, Evaluation, MeasureCurve, Threshold

_THRESHOLDS = 161
_LOG_RANGE = 1e-4  # the lowest logarithmic threshold, over the highest


def envelope(entry: Confusion) -> np.ndarray:
    """A W's accuracy at each split, capped by its lowest on the way there from the transition's peak."""
    accuracy, peak = np.array(entry.accuracy), int(np.searchsorted(entry.points[1:-1], entry.value or 0))
    # The peak may lie one split away. A split that is merely higher up an arm of the W is not it.
    nearby = range(max(peak - 1, 1), min(peak + 2, len(accuracy) - 1))
    tops = [split for split in nearby if accuracy[split] >= accuracy[split - 1 : split + 2].max()]
    peak = max(tops, key=lambda split: accuracy[split], default=peak)
    left, right = np.minimum.accumulate(accuracy[peak::-1]), np.minimum.accumulate(accuracy[peak:])
    return np.concatenate([left[:0:-1], right])


def is_scored(entry: Confusion) -> bool:
    return entry.value is not None and entry.seen


def ceiling(confusion: Sequence[Confusion]) -> float | None:
    """The score of confusion's own transitions, which no criterion can exceed."""
    best = [envelope(entry).max() for entry in confusion if is_scored(entry)]
    return float(np.mean(best)) if best else None


def at_threshold(
    confusion: Sequence[Confusion], curves: Sequence[MeasureCurve], threshold: float
) -> Threshold:
    """A criterion's transitions and score at one threshold. `curves` are in the order of `confusion`."""
    transitions, scores = [], []
    for entry, curve in zip(confusion, curves, strict=True):
        points = np.array(entry.points)
        found = peaks.crossings(points, np.array(curve.values, dtype=float), threshold)
        transitions.append(
            Crossing(
                label=entry.label,
                where=entry.where,
                seen=entry.seen,
                value=found[0] if len(found) == 1 else None,
                crossings=found,
                status="repeated" if len(found) > 1 else "ok" if found else "missing",
            )
        )
        if is_scored(entry):
            accuracy = envelope(entry)
            own = _of_this_transition(entry, found)
            scores.append((accuracy[np.searchsorted(points[1:-1], own)] if own else accuracy).min())
    return Threshold(threshold=threshold, score=np.mean(scores) if scores else None, transitions=transitions)


def _of_this_transition(entry: Confusion, crossings: list[float]) -> list[float]:
    """Leaves out the crossings that lie nearer to another transition of the sweep."""
    places = np.array([entry.value, *entry.weaker])
    return [crossing for crossing in crossings if np.abs(places - crossing).argmin() == 0]


def evaluate(
    name: str, label: str, confusion: Sequence[Confusion], curves: Sequence[MeasureCurve], log: bool = False
) -> Evaluation:
    """Score against threshold, and the best one: the middle of the widest range of thresholds that tie."""
    scored = [curve.values for entry, curve in zip(confusion, curves, strict=True) if is_scored(entry)]
    thresholds = _thresholds(np.array([value for values in scored for value in values], dtype=float), log)
    scores = np.array([at_threshold(confusion, curves, threshold).score for threshold in thresholds])
    best = None
    if len(scores):
        top = np.flatnonzero(scores >= scores.max() - 1e-12)
        # On a linear scale, like the crossings: a logarithmic middle hangs on the lowest threshold tried.
        tie = max(np.split(thresholds[top], np.flatnonzero(np.diff(top) > 1) + 1), key=np.ptp)
        best = at_threshold(confusion, curves, float(tie[np.abs(tie - (tie[0] + tie[-1]) / 2).argmin()]))
        best = best.model_copy(update={"range": tie[[0, -1]].tolist()})
    return Evaluation(
        name=name,
        label=label,
        log=log,
        thresholds=thresholds.tolist(),
        scores=scores.tolist(),
        best=best,
        curves=list(curves),
    )


def _thresholds(values: np.ndarray, log: bool) -> np.ndarray:
    values = np.unique(values[np.isfinite(values)])
    if len(values) < 2:
        return np.empty(0)
    if log and values[-1] > 0:
        return np.geomspace(max(values[0], _LOG_RANGE * values[-1]), values[-1], _THRESHOLDS + 2)[1:-1]
    # Even steps alone would miss the transition of a criterion that spans many decades.
    levels = np.linspace(0, 1, _THRESHOLDS // 2 + 2)[1:-1]
    return np.union1d(values[0] + levels * np.ptp(values), np.quantile(values, levels))


def ranked(evaluations: Sequence[Evaluation]) -> list[Evaluation]:
    """Best first; criteria that could not be scored last."""
    return sorted(evaluations, key=lambda entry: -(entry.best and entry.best.score or 0))
