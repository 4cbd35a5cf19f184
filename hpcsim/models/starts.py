"""Starting positions, as fractions of the box."""

import numpy as np
from numpy.typing import NDArray

from hpcsim.models.base import Model
from hpcsim.models.interaction import Floats

_MOST_PUSHES = 500


def on_lattice(model: Model, rng: np.random.Generator) -> Floats:
    """Particles on randomly chosen sites, which mixes the species and scatters any vacancies."""
    sites = model.crystal.sites
    return np.asarray(sites[rng.choice(len(sites), model.n, replace=False)])


def at_random(model: Model, rng: np.random.Generator) -> Floats:
    """Uniform positions, pushed apart until no pair is much closer than in a liquid."""
    return _pushed_apart(model, rng.random((model.n, model.dim)), np.ones(model.n, bool))


def half_melted(model: Model, rng: np.random.Generator) -> Floats:
    """The crystal in the lower half of the first axis, and a liquid of the same density in the upper half."""
    x = on_lattice(model, rng)
    liquid = x[:, 0] > 0.5
    if liquid.any():
        # Between the outermost layers that melt, so that no particle is caught inside the crystal.
        first, last = x[liquid, 0].min(), x[liquid, 0].max()
        x[liquid] = rng.random((liquid.sum(), model.dim))
        x[liquid, 0] = first + (last - first) * x[liquid, 0]
    return _pushed_apart(model, x, liquid)


def _pushed_apart(model: Model, x: Floats, movable: NDArray[np.bool_]) -> Floats:
    from scipy.spatial import KDTree

    box, gap = model.box, 0.85 * min(model.spacing, model.interaction.range)
    for _ in range(_MOST_PUSHES if gap else 0):
        pairs = KDTree(x * box % box, boxsize=box).query_pairs(0.97 * gap, output_type="ndarray")
        i, j = pairs[movable[pairs].any(axis=1)].T
        if not len(i):
            break
        between = ((x[i] - x[j] + 0.5) % 1 - 0.5) * box
        push = between * 0.6 * (gap / np.linalg.norm(between, axis=1, keepdims=True) - 1) / box
        np.add.at(x, i, push * movable[i, None])
        np.subtract.at(x, j, push * movable[j, None])
    return x % 1


STARTS = {"lattice": on_lattice, "random": at_random, "half": half_melted}
