"""How far a Yukawa potential must reach to be as well represented as the melting paper's is at r = 2."""

import functools
from typing import Any

import numpy as np

PAPER_SCREENING, PAPER_CUTOFF = 3.5, 2.0  # at density 1
_OUT_OF_REACH = 35  # screening lengths, beyond which even the largest gamma is not felt
_CRAMPED = 3  # times the paper's force at the cutoff, which a small box may leave out


@functools.lru_cache(maxsize=4096)
def default_cutoff(screening: float, distance: float, half_box: float) -> float:
    """For particles at this mean distance. It exceeds `half_box` only if no fair cutoff fits."""
    wanted, least = _reach(screening, distance, 1), _reach(screening, distance, _CRAMPED)
    if screening:  # in a dilute gas, the screening length matters and the mean distance does not
        wanted = min(wanted, _three_digits(_OUT_OF_REACH / screening))
        least = min(least, PAPER_SCREENING * PAPER_CUTOFF / screening)
    fitting = 0.99 * half_box  # also after rounding
    cutoff = wanted if wanted <= half_box else max(fitting, least)
    return max(PAPER_CUTOFF, _three_digits(cutoff))


def _reach(screening: float, distance: float, allowance: float) -> float:
    """Where r F(r) has fallen as far as the paper's at its cutoff, times `allowance`."""
    tenths = np.arange(20, 400) / 10  # from two mean distances to where an unscreened potential ends
    level = 0.999 * allowance * _fall(PAPER_SCREENING, PAPER_CUTOFF)
    return _three_digits(distance * tenths[_fall(screening * distance, tenths) >= level].max(initial=2))


def _fall(screening: float, r: Any) -> Any:
    """r F(r) over its value at r = 1."""
    return np.exp(-screening * (r - 1)) * (1 + screening * r) / ((1 + screening) * r)


def _three_digits(value: float) -> float:
    """A cutoff is part of a run's identity, which must be the same on every machine."""
    return float(f"{value:.3g}")
