"""How large to draw a run's particles."""

import numpy as np

from hpcsim.formats.sizes import known_diameters
from hpcsim.trajectory import Run

_SAMPLE = 2000
_FEWEST_CONTACTS = 20  # between two species, for their distance to count
_SHARP = 1.2  # Where particles touch, the upper quartile of their distances is under this times the lower.


def diameters_of(run: Run, frame: int = -1) -> np.ndarray:
    """(N,) the sizes that the run's model or file gives, or else estimates from this frame."""
    if (known := known_diameters(run)) is not None:
        return known
    distances, pairs = _nearest_pairs(run.positions[frame])
    common = _contact(distances, run.boxes[frame].min())
    species, types = np.unique(run.types, return_inverse=True)
    return _by_species(distances, np.sort(types[pairs], axis=1), len(species), common)[types]


def contact_distance(positions: np.ndarray, edge: float) -> float:
    """The distance within which a quarter of the particles have a neighbour: near the diameter, if dense."""
    return _contact(_nearest_pairs(positions)[0], edge)


def _contact(distances: np.ndarray, edge: float) -> float:
    return float(np.quantile(distances, 0.25)) if len(distances) else edge / 20


def _nearest_pairs(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a sample of the particles, the distance to the nearest neighbour, and the rows of both."""
    from scipy.spatial import KDTree  # slow to load

    seen = np.flatnonzero(np.isfinite(positions).all(axis=1))
    sample = seen[:: len(seen) // _SAMPLE + 1]
    tree = KDTree(positions[seen], balanced_tree=False, compact_nodes=False)
    distances, nearest = (column[:, 0] for column in tree.query(positions[sample], k=[2]))
    apart = np.isfinite(distances) & (distances > 0)
    return distances[apart], np.column_stack([sample[apart], seen[nearest[apart]]])


def _by_species(distances: np.ndarray, kinds: np.ndarray, count: int, common: float) -> np.ndarray:
    """Sizes such that two species touch at the mean of their diameters, as near as least squares allows.

    `kinds` has the species of each pair. What the contacts leave open stays at the `common` size.
    """
    equations, excess = [], []
    for kind, contacts in zip(*np.unique(kinds, axis=0, return_counts=True), strict=True):
        if contacts < _FEWEST_CONTACTS:
            continue
        low, high = np.quantile(distances[(kinds == kind).all(axis=1)], [0.25, 0.75])
        if high < _SHARP * low:
            equations.append(np.sqrt(contacts) * np.bincount(kind, minlength=count) / 2)
            excess.append(np.sqrt(contacts) * (low - common))
    if not equations:
        return np.full(count, common)
    return np.maximum(common + np.linalg.lstsq(equations, excess, rcond=None)[0], common / 10)
