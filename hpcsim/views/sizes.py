"""How large to draw a run's particles."""

import numpy as np

from hpcsim import models
from hpcsim.trajectory import Run

_KOB_ANDERSEN = (1.0, 0.88)
_CONTACT = 1.3  # spacings: a potential that ends within so many acts only where particles touch
_POINT = 0.8  # spacings: the diameter of a particle that has none
_SAMPLE = 2000


def diameters_of(run: Run, frame: int = -1) -> np.ndarray:
    """(N,) each species' size in the model, times the particle's own diameter where it has one.

    Imported particles have their own diameters, or else one that is estimated from this frame.
    """
    own = run.diameters
    if run.model is not None:
        point = _POINT * run.model.spacing if own is None else 1.0
        sizes = np.array(_by_species(run.model, point), np.float32).take(run.types, mode="clip")
        return sizes if own is None else sizes * own
    if own is not None:
        return own
    return np.full(run.n, contact_distance(run.positions[frame], run.boxes[frame].min()), np.float32)


def _by_species(model: models.Model, point: float) -> list[float]:
    """`point` is the size of a particle whose potential sets none."""
    if isinstance(model, models.KobAndersen):
        return list(_KOB_ANDERSEN)
    if isinstance(model, models.WCA):
        return [1.0]
    params, sizes = model.params, []
    for letter, cutoff in zip("abcd", np.diag(model.interaction.cutoffs), strict=False):
        otherwise = cutoff if 0 < cutoff <= _CONTACT * model.spacing else point
        sizes.append(params.get(f"sigma_{letter}{letter}", params.get("sigma", otherwise)))
    return sizes


def contact_distance(positions: np.ndarray, edge: float) -> float:
    """The distance within which a quarter of the particles have a neighbour: near the diameter, if dense."""
    from scipy.spatial import KDTree  # slow to load

    seen = positions[np.isfinite(positions).all(axis=1)]
    sample = seen[:: len(seen) // _SAMPLE + 1]
    nearest = KDTree(seen, balanced_tree=False, compact_nodes=False).query(sample, k=[2])[0]
    apart = nearest[np.isfinite(nearest) & (nearest > 0)]
    return float(np.quantile(apart, 0.25)) if len(apart) else edge / 20
