"""Bond order: sixfold in the plane, and Steinhardt's in three dimensions."""

from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpcsim.backends import Array
from hpcsim.errors import InputError
from hpcsim.structure.batch import Batch, Periodic, Walls, whole_number

_ROW_WIDTH = 2.0
_ROW, _COLUMNS, _MOST_NEIGHBORS = 24, 5, 24  # as in kernels/structure/steinhardt.cu and bonds.cuh


def psi6(
    positions: Array,
    box: ArrayLike,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> Array:
    """q6 of each particle, complex64: the mean of exp(6 i theta) over its six nearest neighbours.

    theta is the bond's angle, anticlockwise from the x axis. NaN for a particle that is absent, or that has
    fewer than six others in an open window. At a wall, those of the six are left out that are more than
    sqrt(2) times as far as the second nearest.
    """
    batch = Batch(positions, box, counts, periodic, device, walls)
    batch.need_plane("psi6")
    q6 = batch.full(np.nan, np.complex64)
    for grid in batch.grids(_ROW_WIDTH):
        grid.search("psi6.cu", "psi6", q6[grid.part])
    return batch.deliver(q6)


def psi6_order(
    positions: Array,
    box: ArrayLike,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
    check: bool = True,
) -> Array:
    """The order parameter |mean of q6|^2 of each frame: 1 in a perfect crystal, about 1 / N in a liquid.

    A frame's bits do not depend on the frames that come with it. With `check=False` nothing waits for the
    device, and a frame with duplicate or non-finite positions gives NaN instead of an error.
    """
    batch = Batch(positions, box, counts, periodic, device, walls)
    batch.need_plane("psi6")
    order = batch.xp.full(batch.frames, np.nan, np.float64)
    for grid in batch.grids(_ROW_WIDTH, check=check):
        q6 = batch.xp.full((grid.frames, batch.n, 2), np.nan, np.float32)
        grid.search("psi6.cu", "psi6", q6)
        average = grid.kernel("psi6.cu", "psi6_order")
        average(grid.frames, *grid.arguments, q6, order[grid.part], threads=64, shared=1024)
    return batch.deliver(order)


class BondOrder(NamedTuple):
    """One value a particle, float32. NaN for one that is absent, or near an open edge or a wall."""

    q4: Array
    q6: Array
    q4_averaged: Array
    q6_averaged: Array
    solid: Array  # 1 or 0


def steinhardt(
    positions: Array,
    box: ArrayLike,
    neighbors: int = 12,
    threshold: float = 0.7,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> BondOrder:
    """q_l = sqrt(4 pi / (2 l + 1) sum_m |q_lm|^2), with q_lm the mean of Y_lm over the nearest `neighbors`.

    The averaged forms first take the mean of q_lm over the particle and those neighbours. A particle is solid
    if its q_6m, as a unit vector, has a dot product above `threshold` with those of more than half of them.
    """
    batch = Batch(positions, box, counts, periodic, device, walls)
    if batch.dim != 3:
        raise InputError("Steinhardt's q4 and q6 need 3D positions. In 2D, use psi6.")
    neighbors = whole_number("neighbors", neighbors, _MOST_NEIGHBORS)
    if not (isinstance(threshold, Real) and -1 <= threshold <= 1):
        raise InputError(f"threshold must be a number from -1 to 1, not {threshold!r}.")
    table = batch.full(np.nan, np.float32, _COLUMNS)
    for grid in batch.grids(row_width=1.8, bytes_each=64 + 4 * (_ROW + neighbors)):
        links = batch.backend.empty((grid.frames, batch.n, neighbors), np.int32)
        bonds = (np.int32(neighbors), links, batch.backend.zeros((grid.frames, batch.n, _ROW), np.float32))
        grid.search("steinhardt.cu", "bond_harmonics", *bonds)
        grid.search("steinhardt.cu", "steinhardt", *bonds, np.float32(threshold), table[grid.part])
    aligned = table[..., -1]
    table[..., -1] = batch.xp.where(batch.xp.isnan(aligned), np.nan, aligned > 0.5)
    table = batch.deliver(table)
    return BondOrder(*(table[..., column] for column in range(_COLUMNS)))
