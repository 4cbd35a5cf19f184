"""Cross-validation of a sweep: train on each fold, and count the answers on the rows held out."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from hpcsim.measuring.cache import Arrays
from hpcsim.study.melting import MeltingSettings
from hpcsim.trajectory import Run
from mlrun.data.cache import melting_cache
from mlrun.learners import networks, ranks, training
from mlrun.learners.networks import Design
from mlrun.phases.sweeps import MOST_FOLDS, Sweep
from mlrun.representations import coordinates, images, invariants
from mlrun.representations.examples import Examples, ExampleTable


@dataclass(frozen=True)
class Setup:
    """What all trainings of one analysis share."""

    settings: MeltingSettings
    device: torch.device
    seed: int = 0
    out: Path | None = None
    preloaded: coordinates.Preloaded | None = None

    @property
    def cache(self) -> Path | None:
        return melting_cache(self.out)

    def images(self, runs: Sequence[Run], pixels: int | None = None) -> images.Images:
        pixels = pixels or networks.image_side(self.settings, max(run.n for run in runs))
        return images.Images(runs, pixels, self.device, ranks.free_memory(self.device), self.preloaded)

    def preloading(self, sweeps: Sequence[Sweep]) -> Setup:
        """The same, with these sweeps' frames on their way to the GPU if images are drawn from them."""
        runs = [run for sweep in sweeps for run in sweep.runs] if self.settings.reads_images else []
        return replace(self, preloaded=coordinates.preload(runs, self.device, ranks.free_memory(self.device)))

    def examples(self, sweep: Sweep, described: Sequence[invariants.Description]) -> Examples:
        """What the chosen network reads of a sweep: its frames' images, or single particles.

        From a whole frame's invariants a network could read the parameter itself, and the W would go flat.
        """
        if self.settings.reads_images:
            return self.images(sweep.runs)
        values, run, frame = invariants.sampled_rows(described)
        centre, spread = invariants.standard_scale(values)
        return ExampleTable((values - centre) / spread, run, frame, self.device)


@dataclass(frozen=True)
class Tested:
    """The outcome of one fold."""

    name: str
    design: Design
    rows: np.ndarray  # (runs,) tested
    votes: np.ndarray  # (runs, heads): how many of them each head put on the high side
    excitations: Arrays  # of AlexNet's first layers, by a frame from each end of the sweep


def cross_validate(
    setup: Setup, name: str, sweep: Sweep, examples: Examples, targets: np.ndarray
) -> list[Tested]:
    """Train and test on every fold. `targets` is (points, heads); every point has the same weight."""
    folds, tested = sweep.folds(examples.run, examples.frame), []
    design = Design.choose(setup.settings, max(run.n for run in sweep.runs), len(folds[0].train))
    for number, fold in enumerate(folds):
        counts = np.bincount(sweep.point[examples.run[fold.train]], minlength=len(sweep.points))
        held_out = f"{sweep.held_out.removesuffix('s')} {number}"
        lesson = training.Lesson(
            name=f"{name}, {sweep.label}, {held_out}",
            design=design,
            examples=examples,
            rows=fold.train,
            targets=targets[sweep.point],
            weights=(counts.mean() / np.maximum(counts, 1))[sweep.point],
            seed=setup.seed * MOST_FOLDS + number,
            cache=setup.cache,
        )
        outcome = training.remembered(lesson, functools.partial(_test, sweep, lesson, fold.test))
        tested.append(Tested(held_out, design, outcome.pop("rows"), outcome.pop("votes"), outcome))
    return tested


def _test(sweep: Sweep, lesson: training.Lesson, rows: np.ndarray, network: nn.Sequential) -> Arrays:
    design = lesson.design
    tally = training.tally(network, lesson.examples, rows, design.batch, lesson.seed)
    outcome = {"rows": tally.rows, "votes": tally.votes}
    if design.name == "alexnet" and design.pixels:
        ends = [
            images.still(sweep.runs[end], np.array([0]), design.pixels, lesson.examples.device)
            for end in (0, -1)
        ]
        for layer, maps in enumerate(networks.feature_maps(network, torch.cat(ends)), start=1):
            outcome[str(layer)] = maps.cpu().numpy()
    return outcome


def accuracy(sweep: Sweep, tested: Sequence[Tested], targets: np.ndarray) -> np.ndarray:
    """Each head's accuracy over these folds (equation 2), averaged over the points that it is to label."""
    rows = np.sum([fold.rows for fold in tested], axis=0)
    votes = np.sum([fold.votes for fold in tested], axis=0)
    with np.errstate(invalid="ignore"):
        high = sweep.total(votes) / sweep.total(rows)[:, None]
    return np.nanmean(1 - np.abs(targets - high), axis=0)
