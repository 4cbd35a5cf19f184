"""A small scikit-learn network on a table of features, to compare the trees with."""

from __future__ import annotations

import copy
import math

import numpy as np
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from mlrun.data.folds import Fold

HIDDEN = (64, 64)
EPOCHS, PATIENCE = 200, 8


def tested(x: np.ndarray, y: np.ndarray, fold: Fold) -> np.ndarray:
    """The probability of each test row, from a network that is trained on the fold.

    scikit-learn would stop on random rows, which share runs with the training rows, so we stop it.
    """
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
