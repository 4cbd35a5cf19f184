"""Learning by confusion: label the frames by a trial split of the grid, and see how well that can be learnt.

Accuracy against the split is a W, whose middle peak is the transition. By default one network has a head for
every split (Arnold, Schäfer and Lörch, arXiv:2311.09128).
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlrun.papers import melting as paper
from mlrun.phases import peaks, validation
from mlrun.phases.groups import Group
from mlrun.phases.validation import Setup, Tested
from mlrun.representations.images import Frames

_NEARBY = 2  # points on each side of a transition whose runs could move it
_UNDECIDED = 0.25  # the share of a run's frames on the wrong side at which it is changing phase


def split_targets(points: int) -> np.ndarray:
    """(points, splits): 1 where the point lies above the split."""
    return (np.arange(points)[:, None] > np.arange(points - 1)).astype(float)


def train(setup: Setup, group: Group, frames: Frames) -> list[Tested]:
    targets = split_targets(len(group.points))
    if setup.settings.training == "shared":
        return validation.cross_validate(setup, "confusion", group, frames, targets)
    each = [
        validation.cross_validate(setup, f"split {1 + split}", group, frames, targets[:, [split]])
        for split in range(targets.shape[1])
    ]
    return [
        dataclasses.replace(fold[len(fold) // 2], votes=np.hstack([split.votes for split in fold]))
        for fold in zip(*each, strict=True)
    ]


def describe(group: Group, tested: list[Tested], drift: Mapping[str, str]) -> dict[str, Any]:
    """The W and its transition, as an entry of results. `drift` names the runs that were not stationary."""
    drifting = [run.name in drift for run in group.runs]
    points, splits = group.points, peaks.midpoints(group.points)
    accuracy, pooled = _curve(group, tested)
    folds, values = [], []
    for fold in tested:
        curve, own = _curve(group, [fold])
        folds.append({"name": fold.fold.name, "accuracy": curve, "value": _strongest(splits, own)})
        values += [splits[index] for index in own.found[:1]]

    value = error = None
    weaker = []
    converged = not _drifts_together(group, drifting).any()
    if pooled.found and 2 * len(values) > len(folds):
        split = pooled.found[0]
        value = float(splits[split])
        spread = np.sqrt(np.mean((np.array(values) - value) ** 2))
        error = float(max(spread, (points[split + 1] - points[split]) / 2))
        converged = _is_converged(group, tested, drifting, split)
        suggest = _between(points, value - error, value + error)
        summary = f"{group.along} = {value:g} +- {error:.3g}"
        if weaker := [float(splits[index]) for index in pooled.found[1:]]:
            summary += f" (weaker peaks at {', '.join(f'{other:g}' for other in weaker)}: try the probe)"
    else:
        reason, suggest = _explain(points, pooled)
        summary = f"no transition found: {reason}"
    if not converged:
        summary += (
            "; NOT CONVERGED: runs were still changing while sampled; equilibrate and sample for longer"
        )
    if tested[0].fold.kind == "time blocks":
        summary += " (tested on blocks of time, not on independent runs)"

    return {
        **group.heading(),
        **group.transition(value, error),
        "converged": bool(converged),
        "summary": summary,
        "weaker": weaker,
        "points": points,
        "splits": splits,
        "accuracy": accuracy,
        "baseline": peaks.majority_baseline(len(points)),
        "folds": folds,
        "held_out": tested[0].fold.kind,
        "test_frames": int(group.frames.sum()),
        "drifting": list(drift),
        "drift": drift,
        "suggest": [float(f"{point:.6g}") for point in suggest],
        "paper": paper.published(group),
    }


def _drifts_together(group: Group, drifting: Sequence[bool]) -> np.ndarray:
    """For each run, whether most runs at its point drift."""
    return (2 * group.total(np.array(drifting)) > np.bincount(group.point))[group.point]


def _is_converged(group: Group, tested: list[Tested], drifting: Sequence[bool], split: int) -> bool:
    """Whether no drift could move the peak.

    Steady runs wander slowly near a transition, so a lone drifting run counts only if it also changes phase.
    """
    frames, votes = validation.pooled(tested)
    undecided = np.abs(votes[:, split] / frames - (group.point > split)) >= _UNDECIDED
    unsettled = _drifts_together(group, drifting) | (np.array(drifting) & undecided)
    return not unsettled[np.abs(group.point - split - 0.5) < _NEARBY].any()


def _curve(group: Group, tested: list[Tested]) -> tuple[np.ndarray, peaks.Peaks]:
    accuracy = validation.accuracy(group, tested, split_targets(len(group.points)))
    frames = int(sum(fold.frames.sum() for fold in tested))
    return accuracy, peaks.confusion_peaks(group.points, accuracy, frames)


def _strongest(splits: np.ndarray, found: peaks.Peaks) -> float | None:
    return float(splits[found.found[0]]) if found.found else None


def _between(points: np.ndarray, low: float, high: float) -> list[float]:
    """The points that halve every step of the grid that reaches into (low, high)."""
    slack = 1e-9 * np.ptp(points)
    return peaks.midpoints(points)[(points[1:] > low + slack) & (points[:-1] < high - slack)].tolist()


def _explain(points: np.ndarray, pooled: peaks.Peaks) -> tuple[str, list[float]]:
    """Why there is no transition, and the points that could settle it."""
    splits = peaks.midpoints(points)
    if pooled.found:
        return f"a peak at {splits[pooled.found[0]]:g} is missing from half the folds or more; add frames", []
    if pooled.gaps:
        where = splits[list(pooled.gaps)].tolist()
        return f"the peak at {where[0]:g} is no more than the wide step of the grid there explains", where
    reach = np.ptp(points) / 2
    below = max(points[0] - reach, points[0] / 2) if points[0] >= 0 else points[0] - reach
    wider = [point for point in (below, points[-1] + reach) if point not in points]
    return "the curve has no middle peak. A transition needs two points on each side", wider
