"""Cross-validation of a sweep: train on each fold, and count the answers on the frames held out."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hpcsim.study.melting import MeltingSettings
from mlrun.learners import training
from mlrun.learners.networks import Design
from mlrun.phases import pictures, splits
from mlrun.phases.groups import Group
from mlrun.representations.images import Frames


@dataclass(frozen=True)
class Setup:
    """What all trainings of one analysis share."""

    settings: MeltingSettings
    seed: int = 0
    out: Path | None = None

    @property
    def checkpoints(self) -> Path | None:
        return self.out / "checkpoints" if self.out else None


@dataclass(frozen=True)
class Tested:
    """The outcome of one fold."""

    fold: splits.Fold
    frames: np.ndarray  # (runs,) test frames
    votes: np.ndarray  # (runs, heads): how many of them each head put on the high side
    feature_maps: list[dict[str, Any]]


def design_for(setup: Setup, group: Group) -> Design:
    train = splits.folds(group.point, group.frames)[0].train
    return Design.choose(
        setup.settings, max(run.n for run in group.runs), int(train.counts(group.frames).sum())
    )


def cross_validate(
    setup: Setup, name: str, group: Group, frames: Frames, targets: np.ndarray
) -> list[Tested]:
    """Train and test on every fold. `targets` is (points, heads); every point has the same weight."""
    design, tested = design_for(setup, group), []
    for number, fold in enumerate(splits.folds(group.point, group.frames)):
        counts = group.total(fold.train.counts(group.frames))
        task = training.Task(
            name=f"{name}, {group.label}, {fold.name}",
            design=design,
            frames=frames,
            selection=fold.train,
            targets=targets[group.point],
            weights=(counts.mean() / np.maximum(counts, 1))[group.point],
            seed=setup.seed * splits.MOST_FOLDS + number,
        )
        work = functools.partial(_train_and_test, setup, group, task, fold)
        outcome = training.remembered(setup.checkpoints, task, work)
        tested.append(
            Tested(fold, np.array(outcome["frames"]), np.array(outcome["votes"]), outcome["feature_maps"])
        )
    return tested


def _train_and_test(setup: Setup, group: Group, task: training.Task, fold: splits.Fold) -> dict[str, Any]:
    network = training.fit(task, setup.checkpoints)
    tally = training.tally(network, task.design, task.frames, fold.test, task.seed)
    maps = pictures.feature_maps(network, task.design.pixels, group) if task.design.name == "alexnet" else []
    return {"frames": tally.frames, "votes": tally.votes, "feature_maps": maps}


def pooled(tested: list[Tested]) -> tuple[np.ndarray, np.ndarray]:
    """The frames and the votes of these folds together."""
    return np.sum([fold.frames for fold in tested], axis=0), np.sum([fold.votes for fold in tested], axis=0)


def accuracy(group: Group, tested: list[Tested], targets: np.ndarray) -> np.ndarray:
    """Each head's accuracy over these folds (equation 2), averaged over the points that it is to label."""
    frames, votes = pooled(tested)
    high = group.total(votes) / group.total(frames)[:, None]
    return np.nanmean(1 - np.abs(targets - high), axis=0)
