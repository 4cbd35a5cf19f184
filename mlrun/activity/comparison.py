"""The classifiers side by side: by feature set, by window, across settings, and against a network."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from mlrun.activity.metrics import HeldOutAnswers
from mlrun.activity.training import Fitted, Learned
from mlrun.data.sharing import for_each
from mlrun.results.mixture import Accuracy, Baseline, Gain, NamedSetting, Transfer


def accuracies(learned: Learned) -> list[Accuracy]:
    """A row for each feature set. A longer pseudo-static window takes the place of a shorter one."""
    longest = {fitted.features.name: fitted for fitted in learned.fits}
    return [_accuracy(learned, fitted) for fitted in longest.values()]


def by_window(learned: Learned) -> list[Accuracy]:
    """The pseudo-static windows, after the single snapshot; nothing if there are none."""
    windows = [fitted for fitted in learned.fits if fitted.features.frames > 1]
    return [_accuracy(learned, fitted) for fitted in (learned.voronoi, *windows)] if windows else []


def gains(learned: Learned) -> list[Gain]:
    found = []
    for fitted in learned.fits:
        if fitted.features.frames == 1 and fitted.features.kind != "voronoi":
            gain, error = fitted.answers.gain_over(learned.voronoi.answers)
            place, name = dict(learned.setting.place), fitted.features.name
            found.append(Gain(**place, features=name, gain=gain, error=error, wins=gain > error))
    return found


def baseline(learned: Learned) -> Baseline:
    """Collective. A network on the rows and folds of the Voronoi trees."""
    from mlrun.learners import perceptron  # scikit-learn is slow to load.

    rows, voronoi, setting = learned.voronoi_rows(), learned.voronoi, learned.setting
    folds, probability = voronoi.split.folds, np.full(len(rows), np.nan)
    with threadpool_limits(1):  # The matrices are too small to share.
        tested = for_each(functools.partial(perceptron.tested, rows.x, rows.active), folds)
    probability[np.concatenate([fold.test for fold in folds])] = np.concatenate(tested)
    scores = HeldOutAnswers(rows, voronoi.split.unit, probability).scores(setting.base_rate)
    return Baseline(**dict(setting.place), **dict(scores), trees=voronoi.scores.accuracy)


def transfer(sources: Sequence[Learned], target: Learned) -> list[Transfer]:
    """Each source's Voronoi model on all rows of the target; at its own, on the held-out ones."""
    rows, setting = target.voronoi_rows(), target.setting
    found = []
    for source in sources:
        if source.setting.dim != setting.dim:
            continue
        scores = source.voronoi.scores
        if source.setting.index != setting.index:  # A worker process holds copies.
            probability = source.voronoi.trees[0].probability(rows.x)
            scores = HeldOutAnswers(rows, target.voronoi.split.unit, probability).scores(setting.base_rate)
        origin = NamedSetting(**dict(source.setting.place), label=source.setting.label)
        found.append(Transfer(**dict(setting.place), **dict(scores), trained_on=origin))
    return found


def _accuracy(learned: Learned, fitted: Fitted) -> Accuracy:
    return Accuracy(
        **dict(learned.setting.place),
        **dict(fitted.scores),
        features=fitted.features.name,
        frames=fitted.features.frames,
        split=fitted.split.kind,
        model=learned.model_name(fitted),
    )
