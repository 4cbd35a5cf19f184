"""The error rates to expect in a sample whose truth is unknown."""

from __future__ import annotations

import numpy as np
from scipy import optimize, special

from mlrun.results.mixture import Rates


def expected_rates(log_odds: np.ndarray, called: np.ndarray) -> Rates:
    """From each particle's log-odds of being active, and whether it was called so."""
    active = special.expit(np.clip(log_odds.astype(float), -30, 30))
    return Rates(
        false_positive_rate=(1 - active[called]).sum() / (1 - active).sum(),
        sensitivity=active[called].sum() / active.sum(),
        precision=active[called].mean() if called.any() else None,
    )


def adding_up_to(fraction: float, log_odds: np.ndarray) -> np.ndarray:
    """The log-odds, shifted until the mean probability is `fraction`.

    If something that a model does not know raises all its scores, the surplus then counts as false alarms.
    """
    odds = np.clip(log_odds.astype(float), -30, 30)
    return odds + optimize.brentq(lambda by: special.expit(odds + by).mean() - fraction, -60, 60, xtol=1e-3)
