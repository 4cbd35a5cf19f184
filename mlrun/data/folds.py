"""Which rows train a learner, which stop its training, and which test it.

A row is whatever the learner takes: a frame, or a particle of one. Rows of one run are alike, so a method
sorts its rows into units that are as independent as its data allows, and a unit is never divided.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

TIME_BLOCKS = 3
TIME_GAP = 0.1  # the share of a run that is left out on each side of a test block
_VALIDATION_SHARE = 8  # At most one unit in this many validates.


@dataclass(frozen=True)
class Fold:
    """Row numbers. No row is tested in two folds."""

    train: np.ndarray
    validate: np.ndarray
    test: np.ndarray


def by_units(unit: np.ndarray, shares: int, validate: bool = False) -> list[Fold]:
    """Deal the units, which count from 0, into `shares`, and test on each share in turn.

    With `validate`, a few units of the next share are kept from training too.
    """
    validating = max(1, (unit.max() + 1) // _VALIDATION_SHARE) if validate else 0  # units, at most
    place_in_share, share = np.divmod(unit, shares)
    folds = []
    for turn in range(shares):
        test = share == turn
        stop = (share == (turn + 1) % shares) & (place_in_share < validating)
        folds.append(Fold(*map(np.flatnonzero, (~test & ~stop, stop, test))))
    return folds


def by_time(frame: np.ndarray, length: np.ndarray) -> list[Fold]:
    """Test on each block of time in turn, given each row's frame and the frames that its run has."""
    gap, folds = np.ceil(TIME_GAP * length), []
    for block in range(TIME_BLOCKS):
        start, stop = length * block // TIME_BLOCKS, length * (block + 1) // TIME_BLOCKS
        train, test = (frame < start - gap) | (frame >= stop + gap), (frame >= start) & (frame < stop)
        folds.append(Fold(np.flatnonzero(train), np.empty(0, int), np.flatnonzero(test)))
    return folds
