"""A small scikit-learn network on a table of features, to compare the trees with."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from hpcsim.parallel import World
from mlrun.data.folds import Fold

HIDDEN = (64, 64)
EPOCHS, PATIENCE = 200, 8


def cross_validate(x: np.ndarray, y: np.ndarray, folds: Sequence[Fold], world: World) -> np.ndarray:
    """Collective: the ranks share the folds. Each row's probability from the fold that tests it, or NaN."""
    with threadpool_limits(1):  # The matrices are too small to share.
        mine = [(fold.test, _tested(x, y, fold)) for fold in folds[world.rank :: world.size]]
    probability = np.full(len(y), np.nan)
    for share in world.allgather(mine):
        for test, values in share:
            probability[test] = values
    return probability


def _tested(x: np.ndarray, y: np.ndarray, fold: Fold) -> np.ndarray:
    """scikit-learn would stop on random rows, which share runs with the training rows, so we stop it."""
    x = StandardScaler().fit(x[fold.train]).transform(x)
    network = best = MLPClassifier(HIDDEN, random_state=np.random.RandomState(0))
    lowest, improved = math.inf, 0
    for epoch in range(EPOCHS):
        network.partial_fit(x[fold.train], y[fold.train], classes=[False, True])
        loss = log_loss(y[fold.validate], network.predict_proba(x[fold.validate]), labels=[False, True])
        if loss < lowest:
            lowest, improved, best = loss, epoch, copy.deepcopy(network)
        if epoch - improved >= PATIENCE:
            break
    return best.predict_proba(x[fold.test])[:, 1]
