"""One LightGBM binary classifier, from rows that are spread over the ranks in any way."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np

from hpcsim.errors import InputError
from hpcsim.parallel import World
from mlrun.data import stopping
from mlrun.learners.trees.collectives import connected

BIN_SAMPLE = 10_000  # rows, pooled over the ranks, that fix the bin edges
COLUMNS_PER_TREE = 200  # wider tables give each tree a random choice of this many columns
CHECK_EVERY = 5  # trees between two looks at the validation loss
_LEAST_GAIN = 1e-4  # in the mean validation loss; with separable classes it would fall for ever
PATIENCE = 20  # trees without a lower validation loss before training stops
_VALUES_PER_THREAD = 200_000  # With less, a thread waits for the others longer than it works.


@dataclass(frozen=True)
class Recipe:
    trees: int = 500
    leaves: int = 15
    learning_rate: float = 0.1


@dataclass(frozen=True)
class Trees:
    """A trained classifier, in LightGBM's text format."""

    text: str

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.text)

    def probability(self, x: np.ndarray, threads: int = 1) -> np.ndarray:
        """Of class 1, for each row."""
        return self._booster.predict(x, num_threads=threads) if len(x) else np.empty(0)

    def log_odds(self, x: np.ndarray, threads: int = 1) -> np.ndarray:
        return self._booster.predict(x, raw_score=True, num_threads=threads) if len(x) else np.empty(0)

    def shap(self, x: np.ndarray) -> np.ndarray:
        """(rows, columns) Shapley values of the log-odds."""
        return self._booster.predict(x, pred_contrib=True, num_threads=1)[:, :-1]


def fit(
    x: np.ndarray,
    y: np.ndarray,
    validation: tuple[np.ndarray, np.ndarray],
    recipe: Recipe,
    world: World,
) -> Trees:
    """Collective. `x` and `y` are this rank's rows, possibly none; `validation` is the same on all ranks.

    Every rank gets the same trees, cut back to where the validation loss was lowest.
    """
    rows, positive = world.allreduce_sum(np.array([len(y), np.count_nonzero(y)])).tolist()
    if positive in (0, rows):
        raise InputError(f"the {rows} training rows hold one class only, and a classifier needs both.")
    params = _parameters(recipe, rows, x.shape[1], world)

    # Left alone, LightGBM takes each column's bin edges from the rows of one rank, however few.
    pooled = np.concatenate(world.allgather(x[:: math.ceil(rows / BIN_SAMPLE)]))
    bins = lightgbm.Dataset(pooled, params=params).construct()
    weight = None
    if len(y) == 0:  # LightGBM refuses an empty shard; a row of no weight changes no sum.
        x, y, weight = pooled[:1], np.zeros(1), np.full(1, 1e-30)
    train = lightgbm.Dataset(x, y, weight=weight, reference=bins, params=params).construct()
    mine = slice(world.rank, None, world.size) if len(validation[1]) >= world.size else slice(None)
    valid_x, valid_y = (np.ascontiguousarray(part[mine]) for part in validation)
    valid = lightgbm.Dataset(valid_x, valid_y, reference=train, params=params).construct()

    with connected(world):
        booster = lightgbm.Booster(params, train).add_valid(valid, "validation")
        lowest, best = math.inf, 0
        for count in range(1, recipe.trees + 1):
            if stopping.abandoned.is_set():
                raise KeyboardInterrupt
            finished = booster.update() or count == recipe.trees
            if finished or count % CHECK_EVERY == 0:
                losses, sizes = zip(*world.allgather((booster.eval_valid()[0][2], len(valid_y))), strict=True)
                if (loss := float(np.average(losses, weights=sizes))) < lowest - _LEAST_GAIN:
                    lowest, best = loss, count
                if finished or count - best >= PATIENCE:
                    break
    return Trees(booster.model_to_string(num_iteration=best))


def _parameters(recipe: Recipe, rows: int, columns: int, world: World) -> dict[str, Any]:
    return {
        "objective": "binary",
        "metric": "binary_logloss",
        "learning_rate": recipe.learning_rate,
        "num_leaves": recipe.leaves,
        # Several ranks only estimate a leaf's rows, and one counts them. Its curvature is the same for both.
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": min(1.0, rows / 32),
        "lambda_l2": 1.0,
        "feature_fraction": min(1.0, COLUMNS_PER_TREE / columns),
        "max_bin": 63,
        "feature_pre_filter": False,
        "enable_bundle": False,
        "tree_learner": "data" if world.size > 1 else "serial",
        "num_machines": world.size,
        "pre_partition": True,
        "num_threads": max(1, min(world.threads, rows * columns // (world.size * _VALUES_PER_THREAD))),
        "force_col_wise" if columns > COLUMNS_PER_TREE else "force_row_wise": True,
        "deterministic": True,
        "seed": 0,
        "verbosity": -1,
    }
