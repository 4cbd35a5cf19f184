"""How large to draw a run's particles."""

import numpy as np

from hpcsim import models
from hpcsim.trajectory import Run

_KOB_ANDERSEN = (1.0, 0.88)
_CONTACT = 1.3  # spacings: a potential that ends within so many acts only where particles touch
_POINT = 0.8  # spacings: the diameter of a particle that has none
_SAMPLE = 2000


def diameters_of(run: Run, frame: int = -1) -> np.ndarray:
    """(N,) the run's own; or else its model's, by species; or else an estimate from this frame."""
    if run.diameters is not None:
        return run.diameters
    if (model := getattr(run, "model", None)) is None:
        return np.full(run.n, contact_distance(run.positions[frame], run.boxes[frame].min()))
    return np.array(_by_species(model), np.float32).take(run.types, mode="clip")


def _by_species(model: models.Model) -> list[float]:
    if isinstance(model, models.KobAndersen):
        return list(_KOB_ANDERSEN)
    if isinstance(model, models.WCA):
        return [1.0]
    params, sizes = model.params, []
    for letter, cutoff in zip("abcd", np.diag(model.interaction.cutoffs), strict=False):
        otherwise = cutoff if 0 < cutoff <= _CONTACT * model.spacing else _POINT * model.spacing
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
