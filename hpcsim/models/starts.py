"""Starting positions, as fractions of the box."""

import numpy as np
from numpy.typing import NDArray

from hpcsim.models.base import Model
from hpcsim.models.interaction import Floats
from hpcsim.models.landscape import periods
from hpcsim.models.survey import relief, sample_places
from hpcsim.models.timestep import step_range

_MOST_PUSHES, _UNIFORM_TRIES, _HALVINGS = 500, 20, 60
_HOPELESS = 16  # spacings in a step: the guard's quarter of a spacing, after six halvings
Mask = NDArray[np.bool_]


def on_lattice(model: Model, rng: np.random.Generator) -> Floats:
    """Particles on randomly chosen sites, which mixes the species and scatters any vacancies."""
    x = _on_sites(model, rng)
    return _settled(model, x, np.full(model.n, model.sizes is not None), rng)


def at_random(model: Model, rng: np.random.Generator) -> Floats:
    """Uniform positions, pushed apart until no pair is much closer than in a liquid."""
    return _settled(model, _uniform(model, model.n, rng), np.ones(model.n, bool), rng)


def half_melted(model: Model, rng: np.random.Generator) -> Floats:
    """The crystal in the lower half of the first axis, and a liquid of the same density in the upper half."""
    x = _on_sites(model, rng)
    liquid = x[:, 0] > 0.5
    if liquid.any():
        # Between the outermost layers that melt, so that no particle is caught inside the crystal.
        first, last = x[liquid, 0].min(), x[liquid, 0].max()
        x[liquid] = _uniform(model, int(liquid.sum()), rng)
        x[liquid, 0] = first + (last - first) * x[liquid, 0]
    return _settled(model, x, liquid | (model.sizes is not None), rng)


def count_buried(model: Model, x: Floats, types: NDArray[np.int32], diameters: Floats | None) -> int:
    """How many given particles the external potential would push too far even in the shortest step."""
    own = model.particle_diameters if diameters is None else diameters
    allowed, here = step_range(model), relief(model, x % 1 * model.box, types, 1.0 if own is None else own)
    return int(np.sum(~(here.force * allowed.accurate <= _HOPELESS * allowed.length)))


def _on_sites(model: Model, rng: np.random.Generator) -> Floats:
    """Between walls the crystal is centred, and squeezed if its outer layers would overlap them."""
    sites = model.crystal.sites
    for axis in model.wall_axes:
        low, width = sites[:, axis].min(), np.ptp(sites[:, axis])
        squeeze = min(1.0, (1 - 2 * _clearance(model)[axis]) / width) if width else 1.0
        sites[:, axis] = 0.5 + (sites[:, axis] - low - width / 2) * squeeze
    return np.asarray(sites[rng.choice(len(sites), model.n, replace=False)])


def _clearance(model: Model) -> Floats:
    """A typical radius along each axis with walls, and 0 along the others."""
    radius = (model.sizes.typical if model.sizes else 1.0) / 2
    return np.isin(range(model.dim), model.wall_axes) * radius / model.box


def _uniform(model: Model, count: int, rng: np.random.Generator) -> Floats:
    return _clearance(model) + rng.random((count, model.dim)) * (1 - 2 * _clearance(model))


def _settled(model: Model, x: Floats, movable: Mask, rng: np.random.Generator) -> Floats:
    """Clear of walls, of obstacles and, as far as they are movable, of each other."""
    ground = _Ground(model)
    x = ground.off_walls(x)
    if model.external and (blocked := ground.blocked(x, np.ones(model.n, bool))).any():
        x, movable = ground.moved_to_open_places(x, blocked, rng), np.ones(model.n, bool)
    return _pushed_apart(model, ground, x, movable) if movable.any() else x


class _Ground:
    """Where each particle may start."""

    def __init__(self, model: Model) -> None:
        own = model.particle_diameters
        self._model, self._types = model, model.types
        self.diameters = np.ones(model.n) if own is None else own

    def off_walls(self, x: Floats) -> Floats:
        for axis in self._model.wall_axes:
            radii = self.diameters / 2 / self._model.box[axis]
            radii *= 1 + 1e-6 * np.linspace(0, 1, len(x))  # so that no two land on one point in a corner
            x[:, axis] = np.clip(x[:, axis], radii, 1 - radii)
        return x

    def blocked(self, x: Floats, among: Mask) -> Mask:
        """Which of these particles lie where the external potential is too steep for the time step."""
        blocked = np.zeros(len(x), bool)
        blocked[among] = self._too_steep(x[among] % 1, self._types[among], self.diameters[among])
        return blocked

    def moved_to_open_places(self, x: Floats, blocked: Mask, rng: np.random.Generator) -> Floats:
        """Anywhere, with equal chance. If open places are rare, the last particles close in on the lowest."""
        model = self._model
        for _ in range(_UNIFORM_TRIES):
            x[blocked] = _uniform(model, int(blocked.sum()), rng)
            blocked = self.blocked(self.off_walls(x), blocked)
        places = sample_places(model)
        count = max(1, int(step_range(model).filled * len(places)))
        targets = x.copy()
        for species in np.unique(self._types[blocked]):
            lowest = np.argsort(model.landscape.external_energy(places, model.box, species, 1.0))[:count]
            chosen = blocked & (self._types == species)
            targets[chosen] = places[rng.choice(lowest, chosen.sum())] / model.box
        for _ in range(_HALVINGS if blocked.any() else 0):
            x[blocked] = (x[blocked] + targets[blocked]) / 2
            blocked = self.blocked(self.off_walls(x), blocked)
        return x

    def _too_steep(self, x: Floats, types: NDArray[np.int32], diameters: Floats) -> Mask:
        allowed, here = step_range(self._model), relief(self._model, x * self._model.box, types, diameters)
        gentle = here.force * allowed.accurate <= 0.04 * allowed.length
        return np.asarray(~(gentle & (here.curvature * allowed.accurate <= 1)))


def _pushed_apart(model: Model, ground: _Ground, x: Floats, movable: Mask) -> Floats:
    from scipy.spatial import KDTree

    interaction, box, sizes = model.interaction, model.box, model.sizes
    gap = 0.85 * min(model.spacing, interaction.usual_range)
    widest = gap * (sizes.largest / sizes.typical if sizes else 1)
    period = np.array(periods(model.dim, model.wall_axes))
    for _ in range(_MOST_PUSHES if gap else 0):
        tree = KDTree(x * box % box, boxsize=box * period)
        pairs = tree.query_pairs(0.97 * widest, output_type="ndarray")
        i, j = pairs[movable[pairs].any(axis=1)].T
        between = ((x[i] - x[j] + period / 2) % period - period / 2) * box
        distances, gaps = np.linalg.norm(between, axis=1, keepdims=True), np.full((len(i), 1), gap)
        if sizes:
            gaps *= interaction.sigma(ground.diameters[i], ground.diameters[j])[:, None] / sizes.typical
            close = (distances < 0.97 * gaps)[:, 0]
            i, j, between, distances, gaps = (each[close] for each in (i, j, between, distances, gaps))
        if not len(i):
            break
        before, push = x.copy(), between * 0.6 * (gaps / distances - 1) / box
        np.add.at(x, i, push * movable[i, None])
        np.subtract.at(x, j, push * movable[j, None])
        x = ground.off_walls(x)
        if model.external:
            undone = ground.blocked(x, (x != before).any(axis=1))
            x[undone] = before[undone]
    return x % 1


STARTS = {"lattice": on_lattice, "random": at_random, "half": half_melted}
