"""Pairs of particles by their distance, and g(r)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim.backends import Array
from hpcsim.geometry import ball_volume
from hpcsim.structure.batch import Batch, Periodic, Walls, whole_number
from hpcsim.structure.grid import Grid

_UNIT = 1 << 24  # as in kernels/structure/pairs.cu


def radial_distribution(
    positions: Array,
    box: ArrayLike,
    r_max: float | None = None,
    bins: int = 200,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The bins' centres and g(r) over all frames, as host arrays.

    g is the pairs found over those expected of N (N - 1) independent ones, so an ideal gas gives 1, also in
    an open window or between walls. `r_max` is 8 mean spacings unless given, and at most half the box.
    """
    batch = Batch(positions, box, counts, periodic, device, walls)
    r_max, bins = batch.radius("r_max", r_max, spacings=8), whole_number("bins", bins, 8192)
    edges = np.linspace(0, r_max, bins + 1)
    found, expected = np.zeros(bins), np.zeros(bins)
    for grid in batch.grids(batch.pair_row_width, bytes_each=64 + 32 * bins // max(batch.n, 1)):
        found += 2 * pair_sums(grid, r_max, bins)[0].sum(axis=0)
        present = grid.counts()
        expected += np.diff(
            present * (present - 1.0) @ _chance_within(edges, batch.boxes[grid.part], batch.periodic)
        )
    with np.errstate(invalid="ignore"):
        return (edges[1:] + edges[:-1]) / 2, found / expected


def pair_sums(
    grid: Grid, r_max: float, bins: int, values: Array | None = None
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The pairs in each bin of each frame, and the sum of the dot products of their values.

    `values` is (frames, components, n), with vectors that are at most 1 long. A NaN takes a particle out.
    """
    counts, sums = grid.backend.zeros((2, grid.frames, bins), np.int64)
    grid.search(
        "pairs.cu",
        "pair_histogram",
        np.float32(r_max),
        np.int32(bins),
        np.int32(0 if values is None else values.shape[1]),
        None if values is None else grid.by_slot(values),
        counts,
        sums,
        shared=(4 if values is None else 12) * (bins + 1),
    )
    return grid.backend.to_host(counts), grid.backend.to_host(sums) / _UNIT


def _chance_within(radii: NDArray[Any], boxes: NDArray[Any], periodic: NDArray[Any]) -> NDArray[np.float64]:
    """The chance that two uniform points are closer than each radius, (boxes, radii).

    It is the integral over the ball of the product of (1 - |d_k| / L_k) over open axes k, over the volume.
    """
    dim = boxes.shape[1]
    # The means of |u_1 ... u_j| over unit vectors u.
    means = {2: (1, 2 / np.pi, 1 / np.pi), 3: (1, 1 / 2, 2 / (3 * np.pi), 1 / (4 * np.pi))}[dim]
    terms = np.zeros((dim + 1, len(boxes)))  # the product, by power of r
    terms[0] = 1 / boxes.prod(axis=1)
    for axis in np.flatnonzero(~periodic):
        terms[1:] -= terms[:-1] / boxes[:, axis]
    return terms.T @ [means[j] * dim / (dim + j) * radii**j * ball_volume(radii, dim) for j in range(dim + 1)]
