"""Cross-validation of the trees."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hpcsim.measuring.cache import Arrays
from hpcsim.parallel import World
from mlrun.data.cache import LearningEntry
from mlrun.data.folds import Fold
from mlrun.learners.trees.training import Recipe, Trees, fit


@dataclass(frozen=True)
class Validated:
    trees: tuple[Trees, ...]  # of each fold
    probability: np.ndarray  # for each row, from the fold that tested it; NaN if none did


def cross_validate(
    x: np.ndarray, y: np.ndarray, folds: Sequence[Fold], recipe: Recipe, world: World, cache: LearningEntry
) -> Validated:
    """Collective: all ranks hold all rows, and train each fold's model together unless `cache` has it."""
    probability, models = np.full(len(y), np.nan), []
    for number, fold in enumerate(folds):
        entry = replace(cache, name=(*cache.name, number))
        found = entry.load_or_make(functools.partial(_train, x, y, fold, recipe, world), world)
        probability[fold.test] = found["probability"]
        models.append(Trees(bytes(found["trees"]).decode()))
    return Validated(tuple(models), probability)


def _train(x: np.ndarray, y: np.ndarray, fold: Fold, recipe: Recipe, world: World) -> Arrays:
    train, test = fold.train[world.rank :: world.size], np.array_split(fold.test, world.size)[world.rank]
    trees = fit(x[train], y[train], (x[fold.validate], y[fold.validate]), recipe, world)
    probability = np.concatenate(world.allgather(trees.probability(x[test], world.threads)))
    return {"probability": probability, "trees": np.frombuffer(trees.text.encode(), np.uint8)}
