"""Reading transitions off curves: the W of confusion, the probe's peaks, and crossings of a threshold."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy  # It loads a submodule on first use: `signal` takes a second, and `predict` needs none.

from mlrun.phases.steps import scales

# An ideal peak stands one grid point's worth of accuracy, 1/n, above its neighbours.
LEAST_HEIGHT = 0.25  # grid points
STANDARD_ERRORS = 3.0
PROBE_ACCURACY = 0.75  # halfway from chance to certainty
PROBE_PROMINENCE = 0.15
# Where points within a phase are themselves easy to tell apart, there is no room for that prominence.
PROBE_SHARE = 0.75  # of the way from a peak's surroundings to certainty


@dataclass(frozen=True)
class Peaks:
    """Indices of splits. `found` are transitions, strongest first; `gaps` are peaks due to the grid."""

    found: tuple[int, ...]
    gaps: tuple[int, ...]


def midpoints(points: np.ndarray) -> np.ndarray:
    return (points[1:] + points[:-1]) / 2


def majority_baseline(count: int) -> np.ndarray:
    """The accuracy at each split of always naming the larger side."""
    below = np.arange(1, count) / count
    return np.maximum(below, 1 - below)


def confusion_peaks(points: np.ndarray, accuracy: np.ndarray, frames: int) -> Peaks:
    """The middle peaks of a W, measured on `frames` test frames.

    A peak counts if it stands clear of the valleys on both sides, of the majority baseline, and of what a
    network would score there that merely reads the parameter off the image, with the resolution that it shows
    in those valleys. Such a network scores near 1 at any wide gap in the grid.

    Wider steps also raise the accuracy and pull a peak towards them. So peaks are placed and ranked by the
    resolution that their accuracy implies, which does not depend on the grid. On an even grid, at the top.
    """
    points, baseline = scales(points)[0], majority_baseline(len(points))
    indices, shape = scipy.signal.find_peaks(accuracy, prominence=0)
    found, gaps = [], []
    for number, index in enumerate(indices):
        prominence = shape["prominences"][number]
        variance = sum(p * (1 - p) for p in (accuracy[index], accuracy[index] - prominence)) / frames
        needed = max(LEAST_HEIGHT / len(points), STANDARD_ERRORS * np.sqrt(variance))
        if min(prominence, accuracy[index] - baseline[index]) < needed:
            continue
        valleys = (shape["left_bases"][number], shape["right_bases"][number])
        resolution = min(_resolution(points, side, 1 - accuracy[side]) for side in valleys)
        excess = accuracy[index] - 1 + _reading_error(points, index, resolution)
        if excess < needed:
            gaps.append(int(index))
        else:
            # No errors in n frames is consistent with a rate of 3/n, which a wide gap must not gain by.
            hill = _hill(accuracy, index)
            found.append(min((_resolution(points, k, max(1 - accuracy[k], 3 / frames)), k) for k in hill))
    return Peaks(tuple(int(index) for _, index in sorted(found)), tuple(gaps))


def _hill(curve: np.ndarray, top: int) -> range:
    """The indices around a maximum, down to but without the nearest minimum on each side."""
    first = last = top
    while first > 1 and curve[first - 2] <= curve[first - 1] <= curve[first]:
        first -= 1
    while last < len(curve) - 2 and curve[last + 2] <= curve[last + 1] <= curve[last]:
        last += 1
    return range(first, last + 1)


def _reading_error(points: np.ndarray, split: int, resolution: float) -> float:
    """The error at a split s of reading x with Gaussian noise: the mean of Phi(-|x - s| / resolution)."""
    return float(scipy.special.ndtr(-np.abs(points - midpoints(points)[split]) / resolution).mean())


def _resolution(points: np.ndarray, split: int, error: float) -> float:
    """The inverse of `_reading_error`."""
    finest, coarsest = np.diff(points).min() / 100, np.ptp(points) * 100
    if error >= _reading_error(points, split, coarsest):
        return float(coarsest)
    return scipy.optimize.brentq(lambda width: _reading_error(points, split, width) - error, finest, coarsest)


def probe_peaks(centres: np.ndarray, accuracy: np.ndarray, frames: int) -> list[float]:
    """The middle, at half height, of each peak of the probe. Each accuracy comes from `frames` frames."""
    noise = STANDARD_ERRORS * 0.5 / np.sqrt(frames)
    indices, found = scipy.signal.find_peaks(accuracy, height=PROBE_ACCURACY, prominence=noise)
    room = 1 - accuracy[indices] + found["prominences"]
    indices = indices[found["prominences"] >= np.minimum(PROBE_PROMINENCE, PROBE_SHARE * room)]
    _, _, left, right = scipy.signal.peak_widths(accuracy, indices, rel_height=0.5)
    position = np.arange(len(centres))
    middles = (np.interp(left, position, centres) + np.interp(right, position, centres)) / 2
    return sorted(set(middles.tolist()))  # Equal maxima on one plateau share their middle.


def crossings(points: np.ndarray, values: np.ndarray, threshold: float) -> list[float]:
    """Where a curve passes a threshold, by linear interpolation between its finite values."""
    known = np.isfinite(values)
    x, y = points[known], values[known] - threshold
    before = np.flatnonzero((y[:-1] > 0) != (y[1:] > 0))
    return (x[before] + (x[before + 1] - x[before]) * y[before] / (y[before] - y[before + 1])).tolist()
