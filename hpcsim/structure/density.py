"""How crowded it is: around each particle, and in the two phases of a frame that has separated."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim.backends import Array
from hpcsim.geometry import ball_volume
from hpcsim.structure.batch import Batch, Periodic, Walls

_BLUR = {2: 1.5, 3: 0.9}  # of the density field, in mean spacings: it averages over about 30 particles
_CORE = 0.975  # A place with this share of its own phase around it is two blurs from a flat interface.
_LEAST_GAP = 5  # between two phases, in standard deviations of an ideal gas's field


def local_density(
    positions: Array,
    box: ArrayLike,
    radius: float | None = None,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> Array:
    """The other particles within `radius` of each, over the ball's volume; NaN if it crosses an open edge.

    At a wall the volume is that of the ball's part on this side. `radius` is 3 mean spacings unless given,
    and at most half the box.
    """
    batch = Batch(positions, box, counts, periodic, device, walls)
    radius = batch.radius("radius", radius, spacings=3)
    return _in_balls(batch, radius, radius, None)


def local_packing(
    positions: Array,
    box: ArrayLike,
    diameters: Array,
    radius: float | None = None,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> Array:
    """The share of the ball around each particle that particles fill, itself included.

    A particle on the ball's surface counts by the share of its diameter that lies inside. `diameters` is one
    number, or one a particle. Edges, walls and `radius` are as for `local_density`.
    """
    batch = Batch(positions, box, counts, periodic, device, walls)
    sizes = batch.diameters(diameters)
    overhang = float(sizes.max(initial=0)) / 2
    if radius is None:
        radius = min(batch.radius("radius", None, spacings=3), float(batch.box.min()) / 2 - 1.001 * overhang)
    radius = batch.radius("radius", radius)
    return _in_balls(
        batch, radius, batch.radius("radius plus half the largest diameter", radius + overhang), sizes
    )


def _in_balls(batch: Batch, radius: float, reach: float, diameters: NDArray[np.float32] | None) -> Array:
    density = batch.full(np.nan, np.float32)
    for grid in batch.grids(batch.pair_row_width):
        sizes = None if diameters is None else grid.by_slot(diameters[None, None])
        grid.search(
            "density.cu", "local_density", np.float32(radius), np.float32(reach), sizes, density[grid.part]
        )
    return batch.deliver(density)


class Coexistence(NamedTuple):
    """One value a frame, on the host. Both are the frame's mean density where it has one phase."""

    dilute: NDArray[np.float64]
    dense: NDArray[np.float64]


def coexisting_densities(
    positions: Array,
    box: ArrayLike,
    diameters: Array | None = None,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> Coexistence:
    """The densities of the dilute and the dense phase, interfaces aside; with `diameters`, packing fractions.

    The box is divided where the blurred density crosses the middle between the two parts' means. A phase's
    density is what lies in its core over the core's volume.
    """
    batch = Batch(positions, box, counts, periodic, device, walls)
    sizes = None if diameters is None else batch.diameters(diameters).astype(float)
    weights = np.ones(batch.n) if sizes is None else ball_volume(sizes / 2, batch.dim)
    found = np.full((2, batch.frames), np.nan)
    for grid in batch.grids(row_width=2.0):
        for frame, ids, coordinates in grid.on_host():
            found[:, frame] = _two_phases(coordinates, weights[ids], batch.boxes[frame], batch.periodic)
    return Coexistence(*(found[:, 0] if batch.single else found))


def cell_numbers(coordinates: NDArray[Any], widths: NDArray[Any], shape: tuple[int, ...]) -> NDArray[np.intp]:
    """The flat index of the mesh cell in which each of the (dim, N) coordinates lies."""
    return np.ravel_multi_index(tuple((coordinates / widths[:, None]).astype(np.intp)), shape, mode="clip")


def _two_phases(
    coordinates: NDArray[Any], weights: NDArray[Any], box: NDArray[Any], periodic: NDArray[Any]
) -> tuple[float, float]:
    from scipy import ndimage

    dim, volume = len(box), box.prod()
    spacing = (volume / len(weights)) ** (1 / dim)
    shape = tuple(math.ceil(edge / spacing) for edge in box)
    widths, mean = box / shape, weights.sum() / volume
    cells = cell_numbers(coordinates, widths, shape)
    density = np.bincount(cells, weights, math.prod(shape)).reshape(shape) / widths.prod()

    def blurred(field: NDArray[Any]) -> NDArray[np.float64]:
        modes = ["wrap" if wraps else "reflect" for wraps in periodic]
        return ndimage.gaussian_filter(field, _BLUR[dim] * spacing / widths, mode=modes, output=float)

    field = blurred(density)
    share = blurred(field > _parting_value(field))
    dilute, dense = share < 1 - _CORE, share > _CORE
    blur_volume = (2 * math.sqrt(math.pi) * _BLUR[dim] * spacing) ** dim
    if min(dilute.sum(), dense.sum()) * widths.prod() < blur_volume / 2:
        return mean, mean
    noise = math.sqrt(weights @ weights / volume / blur_volume)
    if field[dense].mean() - field[dilute].mean() < _LEAST_GAP * noise:
        return mean, mean
    return density[dilute].mean(), density[dense].mean()


def _parting_value(field: NDArray[Any]) -> float:
    """The value that splits a field into the two parts with the least variance within them (Otsu's rule)."""
    values = np.sort(field, axis=None)
    below = np.arange(1, len(values))
    between = np.cumsum(values - values.mean())[:-1] ** 2 / (below * (len(values) - below))
    return float(values[between.argmax() if len(between) else 0])
