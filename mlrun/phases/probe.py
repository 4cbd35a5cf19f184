"""The probe for intermediate phases (appendix F): tell the two ends of a narrow interval apart.

Accuracy is near 1/2 within a phase and near 1 across a transition, so any number of transitions can show.
One network has a head for every interval, and each head learns from its own two points only.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from hpcsim.errors import InputError
from mlrun.phases import peaks, validation
from mlrun.phases.groups import Group
from mlrun.phases.validation import Setup
from mlrun.representations.images import Frames

_WIDTH_TOLERANCE = 0.25  # Wider intervals are easier, so only those of nearly equal width are compared.


def intervals(group: Group, resolution: float | None) -> tuple[float, np.ndarray]:
    """The resolution, and the (intervals, 2) indices of the points that lie twice that far apart."""
    points = group.points
    steps = np.sort(np.diff(points))
    resolution = resolution or float(steps[(len(steps) - 1) // 2]) / 2
    misfit = np.abs((points - points[:, None]) / (2 * resolution) - 1)
    low = np.flatnonzero(misfit.min(axis=1) <= _WIDTH_TOLERANCE)
    # Near the top of the grid several points can choose one partner: keep the best fit.
    high = misfit.argmin(axis=1)[low]
    pairs = np.column_stack([low, high])[misfit.argmin(axis=0)[high] == low]
    if len(pairs) < 3:
        raise InputError(
            f"{group.label}: the probe needs 3 or more pairs of points {2 * resolution:g} apart, and the "
            f"grid has {len(pairs)}. Set melting.probe_resolution to half a distance that it repeats."
        )
    return resolution, pairs


def probe(setup: Setup, group: Group, frames: Frames) -> dict[str, Any]:
    resolution, pairs = intervals(group, setup.settings.probe_resolution)
    targets = np.full((len(group.points), len(pairs)), np.nan)
    for side in (0, 1):
        targets[pairs[:, side], np.arange(len(pairs))] = side
    tested = validation.cross_validate(setup, "probe", group, frames, targets)

    centres, accuracy = group.points[pairs].mean(axis=1), validation.accuracy(group, tested, targets)
    found = peaks.probe_peaks(centres, accuracy, int(group.total(group.frames)[pairs].sum(axis=1).min()))
    places = ", ".join(f"{value:.4g}" for value in found)
    count = f"{len(found)} transition{'s' * (len(found) > 1)}"
    folds = {t.fold.name: validation.accuracy(group, [t], targets) for t in tested}
    summary = (
        f"{count}, at {group.along} = {places} +- {resolution:g}" if found else "no transition found"
    ) + doubts(centres, list(folds.values()), found, resolution)
    if tested[0].fold.kind == "time blocks":
        summary += " (tested on blocks of time, where any two runs may be told apart)"
    return {
        **group.heading(),
        "resolution": resolution,
        "centres": centres,
        "accuracy": accuracy,
        "folds": [{"name": name, "accuracy": curve} for name, curve in folds.items()],
        "transitions": [{"value": value, "error": resolution} for value in found],
        "summary": summary,
    }


def doubts(centres: np.ndarray, folds: list[np.ndarray], found: list[float], resolution: float) -> str:
    """Words on the peaks that half the folds or more lack: one odd run can lift the pooled accuracy."""
    text = ""
    for value in found:
        distance = np.abs(centres - value)
        near = distance <= max(resolution, distance.min())
        count = sum(accuracy[near].max() >= peaks.PROBE_ACCURACY for accuracy in folds)
        if 2 * count <= len(folds):
            text += f"; DOUBTFUL: only {count} of {len(folds)} held-out sets show {value:.4g}"
    return text
