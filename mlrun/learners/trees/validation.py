"""Cross-validation of the trees."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hpcsim.parallel import World
from mlrun.data.cache import Arrays, Entry
from mlrun.data.folds import Fold
from mlrun.learners.trees.training import Recipe, Trees, fit


@dataclass(frozen=True)
class Validated:
    trees: tuple[Trees, ...]  # of each fold
    probability: np.ndarray  # for each row, from the fold that tested it; NaN if none did


def cross_validate(
    x: np.ndarray,
    y: np.ndarray,
    folds: Sequence[Fold],
    recipe: Recipe,
    world: World,
    cache: Entry,
    cancelled: threading.Event | None = None,
) -> Validated:
    """Collective: all ranks hold all rows, and train each fold's model together unless `cache` has them."""
    found = world.bcast(cache.load() if world.is_root else None)
    if found is None:
        found = _train(x, y, folds, recipe, world, cancelled)
        if world.is_root:
            cache.save(found)
    return Validated(tuple(map(Trees, bytes(found["trees"]).decode().split("\0"))), found["probability"])


def _train(
    x: np.ndarray,
    y: np.ndarray,
    folds: Sequence[Fold],
    recipe: Recipe,
    world: World,
    cancelled: threading.Event | None,
) -> Arrays:
    probability, models = np.full(len(y), np.nan), []
    for fold in folds:
        train, test = (part[world.rank :: world.size] for part in (fold.train, fold.test))
        trees = fit(x[train], y[train], (x[fold.validate], y[fold.validate]), recipe, world, cancelled)
        for share, values in world.allgather((test, trees.probability(x[test], world.threads))):
            probability[share] = values
        models.append(trees)
    texts = "\0".join(trees.text for trees in models)
    return {"probability": probability, "trees": np.frombuffer(texts.encode(), np.uint8)}
