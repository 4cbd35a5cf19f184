"""Where a camera's field of view ends, judged from the detections alone, so that it may have any shape.

Lengths are in diameters, which is to say at the number density that all data is scaled to.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree

VOID = 1.6
"""An empty ball of this radius lies outside the field. Wakes and missed detections leave smaller ones."""
_ISOLATED = 3.0  # times the median distance to the third neighbour, which is about one diameter


def third_neighbor(positions: np.ndarray) -> np.ndarray:
    """Each detection's distance to its third neighbour: infinite if it has none, or repeats another."""
    distance, index = KDTree(positions).query(positions, 4)
    repeats = ((distance == 0) & (index < np.arange(len(positions))[:, None])).any(axis=1)
    return np.where(repeats, np.inf, distance[:, 3])


def without_strays(positions: np.ndarray) -> np.ndarray:
    """A copy in which detections far from all others, and repeats of another, are absent (NaN)."""
    present = np.flatnonzero(np.isfinite(positions).all(axis=1))
    distance = third_neighbor(positions[present])
    kept = np.full_like(positions, np.nan)
    if np.isfinite(distance).any():
        near = present[distance < _ISOLATED * np.median(distance[np.isfinite(distance)])]
        kept[near] = positions[near]
    return kept


def window(positions: np.ndarray, box: np.ndarray, periodic: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions and box with each open axis fitted around them, wide enough to touch no inner cell."""
    present = positions[np.isfinite(positions).all(axis=1)]
    if len(present) == 0:
        return positions, box
    low, high = present.min(axis=0) - 2 * VOID, present.max(axis=0) + 2 * VOID
    return positions - np.where(periodic, 0, low).astype(positions.dtype), np.where(periodic, box, high - low)


def without_edge(cells: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """One frame's cells with their neighbour lists, masked where the field's edge shapes them.

    The rim is the cells that reach into a void. Unseen particles would lie beyond it, so they could also
    cut the rim's neighbours, and seldom any further cell.
    """
    rim = cells["edge"] | (cells["vertex_max"] > VOID)
    neighbors = cells["neighbor_ids"]
    edge = rim | (rim[neighbors] & (neighbors >= 0)).any(axis=1)
    masked = {name: np.array(values) for name, values in cells.items()}
    for values in masked.values():
        if values.dtype.kind == "f":
            values[edge] = np.nan
    masked["neighbor_ids"][edge] = -1
    return masked | {"edge": edge}


def within(reach: float, positions: np.ndarray, edge: np.ndarray) -> np.ndarray:
    """Which particles are absent, or lie within `reach` of one at the edge."""
    present = np.isfinite(positions).all(axis=1)
    near = ~present
    near[present] = KDTree(positions[present & edge]).query(positions[present])[0] < reach
    return near
