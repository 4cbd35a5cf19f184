"""The units that a setting's rows are held out in.

A particle stays active through its run and keeps its neighbours for long, so rows of one run are alike. Runs
are therefore kept whole. With under three runs particles are, as blocks of time would share them.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlrun.activity.extraction import Rows
from mlrun.data.folds import Fold, by_units
from mlrun.results.mixture import SplitBy

FEWEST_UNITS = 3  # one each to train, validate and test
_FEWEST_SHARES = 4  # A test takes at most a quarter of the runs, however few the folds.


@dataclass(frozen=True)
class Split:
    kind: SplitBy
    unit: np.ndarray  # for each row, its run or its group of particles, counted from 0
    folds: tuple[Fold, ...]


def split_rows(rows: Rows, most: int) -> Split | None:
    """Up to `most` folds with no test row in common; None if the rows are too few for one."""
    choices: dict[SplitBy, np.ndarray] = {
        "runs": np.unique(rows.run, return_inverse=True)[1],
        "particles": _groups(rows),
    }
    for kind, unit in choices.items():
        units = min(len(np.unique(unit[members])) for members in (rows.active, ~rows.active))
        if units >= FEWEST_UNITS:
            shares = min(units, max(most, _FEWEST_SHARES))
            folds = tuple(by_units(unit, shares, validate=True)[:most])
            if all(0 < rows.active[part].sum() < len(part) for f in folds for part in (f.train, f.test)):
                return Split(kind, unit, folds)
    return None


def _groups(rows: Rows) -> np.ndarray:
    """Deal the active particles into groups in turn, and the passive ones likewise."""
    dealt = [np.unique(rows.particle[kind], return_inverse=True) for kind in (rows.active, ~rows.active)]
    count = max(1, min(_FEWEST_SHARES, *(len(particles) for particles, _ in dealt)))
    group = np.empty(len(rows), np.int64)
    group[rows.active], group[~rows.active] = (place % count for _, place in dealt)
    return group
