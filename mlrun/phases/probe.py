"""The probe for intermediate phases (appendix F): tell the two ends of a narrow interval apart.

Accuracy is near 1/2 within a phase and near 1 across a transition, so any number of transitions can show.
One network has a head for every interval, and each head learns from its own two points only.
"""

from __future__ import annotations

import numpy as np

from mlrun.phases import peaks, validation
from mlrun.phases.change import Survey
from mlrun.phases.validation import Setup
from mlrun.representations.examples import Examples
from mlrun.results.melting import HeldOut, Probe, ProbePeak


def probe(setup: Setup, survey: Survey, examples: Examples) -> Probe:
    sweep = survey.sweep
    resolution, pairs = sweep.intervals(setup.settings.probe_resolution)
    targets = np.full((len(sweep.points), len(pairs)), np.nan)
    for side in (0, 1):
        targets[pairs[:, side], np.arange(len(pairs))] = side
    tested = validation.cross_validate(setup, "probe", sweep, examples, targets)

    centres, accuracy = sweep.points[pairs].mean(axis=1), validation.accuracy(sweep, tested, targets)
    rows = sweep.total(np.bincount(examples.run))[pairs].sum(axis=1)
    found = peaks.probe_peaks(centres, accuracy, int(rows.min()))
    places = ", ".join(f"{value:.4g}" for value in found)
    count = f"{len(found)} transition{'s' * (len(found) > 1)}"
    folds = {t.name: validation.accuracy(sweep, [t], targets) for t in tested}
    summary = (
        f"{count}, at {sweep.along} = {places} +- {resolution:g}" if found else "no transition found"
    ) + doubts(centres, list(folds.values()), found, resolution)
    for value in found:
        gaps = range(*pairs[np.abs(centres - value).argmin()])
        if not any(map(survey.changes_across, gaps)):
            summary += f"; DOUBTFUL: order does not change at {value:.4g}"
    for place in (change.place for change in survey.changes):
        if not any(place.low - 2 * resolution <= value <= place.high + 2 * resolution for value in found):
            summary += f"; no peak at the transition that order shows at {place.value:.4g}"
    if sweep.replicas == 1:
        summary += " (tested on blocks of time, where any two runs may be told apart)"
    return Probe(
        **sweep.heading,
        resolution=resolution,
        centres=centres,
        accuracy=accuracy.tolist(),
        folds=[HeldOut(name=name, accuracy=curve.tolist()) for name, curve in folds.items()],
        transitions=[ProbePeak(value=value, error=resolution) for value in found],
        summary=summary,
    )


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
