"""Which rows of a table are the same particle."""

import re

import numpy as np

from hpcsim.formats.cells import MISSING
from hpcsim.formats.columns import how_to_assign, listed
from hpcsim.formats.frame import FormatProblem
from hpcsim.formats.table import TableLayout


def track_numbers(labels: list[str]) -> np.ndarray:
    """Whole numbers are kept, also as "7.0"; if there are names among them, all are numbered in order."""
    missing = np.array([label.lower() in MISSING for label in labels])
    try:
        values = np.where(missing, "-1", [re.sub(r",0{1,2}$", "", label) for label in labels]).astype(float)
    except ValueError:
        values = np.full(len(labels), np.nan)
    if not ((np.abs(values) < 1e15) & (values == np.rint(values))).all():
        values = np.argsort(np.argsort(labels)).astype(np.float64)
    return np.where(missing | (values < 0), -1, values).astype(np.int64)


def follow(
    frame: np.ndarray, track: np.ndarray, positions: np.ndarray, lines: np.ndarray, layout: TableLayout
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are usable, and which are linked. TrackMate gives both branches of a split one track."""
    usable = ~np.isnan(positions[:, 0])
    linked = usable & (track >= 0)
    order = np.lexsort((frame, track))
    order = order[linked[order]]
    repeats = np.flatnonzero((np.diff(frame[order]) == 0) & (np.diff(track[order]) == 0))
    first, second = order[repeats], order[repeats + 1]
    copied = (positions[first] == positions[second]).all(axis=1)
    usable[second[copied]] = False
    first, second = first[~copied], second[~copied]
    if 2 * len(np.union1d(first, second)) > len(order):
        others = [layout.header[k] for k in layout.unused]
        raise FormatProblem(
            f"lines {lines[first[0]]} and {lines[second[0]]} have the same track in one frame, as most rows "
            f"do. Keep one film in a file. Name the column of frames or tracks with {how_to_assign('frame')}"
            + (f"; the unused ones are {listed(others)}" if others else "")
        )
    if len(first):
        split, earliest = np.unique(track[first], return_index=True)
        place = np.searchsorted(split, track).clip(max=len(split) - 1)
        linked &= (split[place] != track) | (frame < frame[first[earliest]][place])
    return usable, linked & usable
