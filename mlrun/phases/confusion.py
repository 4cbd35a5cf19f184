"""Learning by confusion: label the data by a trial split of the grid, and see how well that can be learnt.

Accuracy against the split is a W, whose middle peak is the transition. By default one network has a head for
every split (Arnold, Schäfer and Lörch, arXiv:2311.09128).
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlrun.phases import peaks, validation
from mlrun.phases.change import Survey, drifts_together
from mlrun.phases.sweeps import Sweep
from mlrun.phases.validation import Setup, Tested
from mlrun.phases.verdict import between
from mlrun.phases.wording import digits
from mlrun.representations.examples import Examples
from mlrun.results.melting import Confusion, HeldOut, Verdict


@dataclass(frozen=True)
class _Reading:
    """The transition that a W gives, or why it gives none."""

    value: float | None
    error: float | None
    summary: str
    suggest: list[float]
    weaker: list[float]
    by_fold: list[float | None]


def split_targets(points: int) -> np.ndarray:
    """(points, splits): 1 where the point lies above the split."""
    return (np.arange(points)[:, None] > np.arange(points - 1)).astype(float)


def train(setup: Setup, sweep: Sweep, examples: Examples) -> list[Tested]:
    targets = split_targets(len(sweep.points))
    if setup.settings.training == "shared":
        return validation.cross_validate(setup, "confusion", sweep, examples, targets)
    each = [
        validation.cross_validate(setup, f"split {1 + split}", sweep, examples, targets[:, [split]])
        for split in range(targets.shape[1])
    ]
    return [
        dataclasses.replace(fold[len(fold) // 2], votes=np.hstack([split.votes for split in fold]))
        for fold in zip(*each, strict=True)
    ]


def describe(setup: Setup, survey: Survey, verdict: Verdict, tested: Sequence[Tested]) -> Confusion:
    """The W and its transition."""
    sweep = survey.sweep
    by_fold = [_accuracy(sweep, [fold]) for fold in tested]
    if setup.settings.reads_images:
        found = _from_images(survey, tested)
    else:
        found = _from_order(survey, verdict, by_fold)
    converged = not drifts_together(sweep, survey.drift).any()
    if found.value is not None:
        converged = survey.nearest(found.value).converged
    remarks = [found.summary]
    if found.weaker:
        remarks.append(f"also at {', '.join(f'{other:.4g}' for other in found.weaker)}")
    if not converged:
        remarks.append("NOT CONVERGED: runs were still changing while sampled")
    if sweep.replicas == 1:
        remarks.append("tested on blocks of time, not on independent runs")

    by_name = {**sweep.where, sweep.along: found.value}
    return Confusion(
        **{name: value for name, value in by_name.items() if name not in Confusion.model_fields},
        **sweep.heading,
        value=found.value,
        error=found.error,
        converged=converged,
        summary="; ".join(remarks),
        weaker=found.weaker,
        points=sweep.points.tolist(),
        splits=peaks.midpoints(sweep.points).tolist(),
        accuracy=_accuracy(sweep, tested).tolist(),
        baseline=peaks.majority_baseline(len(sweep.points)).tolist(),
        folds=[
            HeldOut(name=fold.name, accuracy=accuracy.tolist(), value=value)
            for fold, accuracy, value in zip(tested, by_fold, found.by_fold, strict=True)
        ],
        held_out=sweep.held_out,
        test_frames=sweep.frames.sum(),
        drifting=list(survey.drift),
        drift=dict(survey.drift),
        suggest=[float(f"{point:.12g}") for point in found.suggest],
        paper=sweep.published,
        seen=not sweep.is_among(setup.settings.unseen),
        network=dataclasses.asdict(tested[0].design),
    )


def _accuracy(sweep: Sweep, tested: Sequence[Tested]) -> np.ndarray:
    return validation.accuracy(sweep, tested, split_targets(len(sweep.points)))


def _from_order(survey: Survey, verdict: Verdict, by_fold: Sequence[np.ndarray]) -> _Reading:
    """The strongest transition. A W alone cannot tell a real peak, as its rows are not independent."""
    if (change := survey.strongest) is None:
        return _Reading(None, None, verdict.summary, verdict.suggest, [], [None] * len(by_fold))
    place, inside = change.place, slice(change.step.first, change.step.last)
    splits = peaks.midpoints(survey.sweep.points)[inside]
    error = max(place.high - place.value, place.value - place.low)
    return _Reading(
        place.value,
        error,
        f"{survey.sweep.along} = {place.value:{digits(place.value, 2 * error)}} +- {error:.2g}",
        verdict.suggest,
        [other.place.value for other in survey.changes if other is not change],
        [float(splits[accuracy[inside].argmax()]) for accuracy in by_fold],
    )


def _from_images(survey: Survey, tested: Sequence[Tested]) -> _Reading:
    """The highest peak of the W at which order changes too. At any other, images differ but phases do not."""
    sweep = survey.sweep
    points, splits = sweep.points, peaks.midpoints(sweep.points)

    def peaks_of(folds: Sequence[Tested]) -> peaks.Peaks:
        frames = int(sum(fold.rows.sum() for fold in folds))
        return peaks.confusion_peaks(points, _accuracy(sweep, folds), frames)

    pooled = peaks_of(tested)
    real = [split for split in pooled.found if survey.changes_across(split)]
    by_fold = [next((float(splits[split]) for split in peaks_of([fold]).found), None) for fold in tested]
    values = np.array([value for value in by_fold if value is not None])
    if real and 2 * len(values) > len(tested):
        value, half_step = float(splits[real[0]]), np.diff(points)[real[0]] / 2
        error = float(max(np.sqrt(np.mean((values - value) ** 2)), half_step))
        summary = f"{sweep.along} = {value:g} +- {error:.3g}"
        suggest = between(points, value - error, value + error)
        return _Reading(value, error, summary, suggest, splits[real[1:]].tolist(), by_fold)

    reason, suggest = "the curve has no middle peak", []
    if real:
        reason = f"a peak at {splits[real[0]]:g} is missing from half the folds or more; add frames"
    elif pooled.found:
        reason = (
            f"order does not change at the peak at {splits[pooled.found[0]]:g}, so the network reads "
            "something else there, such as a crystal's angle or its defects"
        )
    elif pooled.gaps:
        suggest = splits[list(pooled.gaps)].tolist()
        reason = f"the peak at {suggest[0]:g} is no more than the wide step of the grid there explains"
    return _Reading(None, None, f"no transition found: {reason}", suggest, [], by_fold)
