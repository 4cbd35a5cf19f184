"""Measures made of the pairs within a distance: g(r), local density and clusters."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim.backends import Array
from hpcsim.errors import InputError
from hpcsim.geometry import ball_volume
from hpcsim.structure.batch import Batch, Grid, Periodic, whole_number


def radial_distribution(
    positions: Array,
    box: ArrayLike,
    r_max: float | None = None,
    bins: int = 200,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    device: str = "auto",
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The bins' centres and g(r) over all frames, as host arrays.

    g is the pairs found over those expected of N (N - 1) independent ones, so an ideal gas gives 1, also in
    an open window. `r_max` is 8 mean spacings unless given, and at most half the box.
    """
    batch = Batch(positions, box, counts, periodic, device)
    r_max, bins = _radius(batch, "r_max", r_max, spacings=8), whole_number("bins", bins, 8192)
    edges = np.linspace(0, r_max, bins + 1)
    found, expected = np.zeros(bins), np.zeros(bins)
    boxes = np.broadcast_to(batch.box, (batch.frames, batch.dim))
    for grid in batch.grids(row_width=1.5, bytes_each=64 + 32 * bins // max(batch.n, 1)):
        histograms = batch.backend.zeros((grid.frames, bins), np.uint64)
        grid.search(
            "pairs.cu", "pair_histogram", np.float32(r_max), np.int32(bins), histograms, shared=4 * bins
        )
        found += batch.backend.to_host(histograms).sum(axis=0)
        present = grid.counts()
        expected += np.diff(
            present * (present - 1.0) @ _chance_within(edges, boxes[grid.part], batch.periodic)
        )
    with np.errstate(invalid="ignore"):
        return (edges[1:] + edges[:-1]) / 2, found / expected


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


def local_density(
    positions: Array,
    box: ArrayLike,
    radius: float | None = None,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    device: str = "auto",
) -> Array:
    """The other particles within `radius` of each, over the ball's volume; NaN if it crosses an open edge.

    `radius` is 3 mean spacings unless given, and at most half the box.
    """
    batch = Batch(positions, box, counts, periodic, device)
    radius = _radius(batch, "radius", radius, spacings=3)
    density = batch.full(np.nan, np.float32)
    for grid in batch.grids(row_width=1.5):
        numbers, cut = _count(batch, grid, radius)
        density[grid.part] = batch.xp.where(cut, np.nan, numbers / ball_volume(radius, batch.dim))
    return batch.deliver(density)


def largest_cluster(
    positions: Array,
    box: ArrayLike,
    cutoff: float,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    device: str = "auto",
) -> Array:
    """The fraction of each frame's particles in its largest cluster. Pairs within `cutoff` are joined."""
    from scipy import sparse

    batch = Batch(positions, box, counts, periodic, device)
    backend, cutoff = batch.backend, _radius(batch, "cutoff", cutoff)
    fractions = np.full(batch.frames, np.nan)
    typical = ball_volume(cutoff / batch.spacing().min(initial=np.inf), batch.dim)
    for grid in batch.grids(row_width=1.5, bytes_each=64 + int(64 * typical)):
        numbers = backend.to_host(_count(batch, grid, cutoff)[0])
        firsts = np.concatenate([[0], numbers.cumsum(dtype=np.int64)])
        partners = backend.empty(int(firsts[-1]), np.int32)
        grid.search(
            "pairs.cu", "pair_list", np.float32(cutoff), None, None, backend.to_device(firsts), partners
        )
        bonds = (np.ones(len(partners)), backend.to_host(partners), firsts)
        graph = sparse.csr_array(bonds, shape=(numbers.size, numbers.size))
        labels = sparse.csgraph.connected_components(graph, directed=False)[1]
        largest = np.bincount(labels)[labels].reshape(numbers.shape).max(axis=1)
        present = grid.counts()
        np.divide(largest, present, out=fractions[grid.part], where=present > 0)
    return batch.deliver(backend.to_device(fractions))


def _count(batch: Batch, grid: Grid, radius: float) -> tuple[Array, Array]:
    """Each particle's neighbours, and whether it is absent or its ball crosses an open edge."""
    numbers = batch.backend.zeros((grid.frames, batch.n), np.int32)
    cut = batch.xp.full(numbers.shape, True, bool)
    grid.search("pairs.cu", "pair_list", np.float32(radius), numbers, cut, None, None)
    return numbers, cut


def _radius(batch: Batch, name: str, given: float | None, spacings: float = 1) -> float:
    most = float(batch.box.min(initial=np.inf)) / 2
    if given is None:
        return min(most, spacings * float(batch.spacing().min(initial=np.inf)))
    if not (isinstance(given, Real) and 0 < given <= most):
        raise InputError(
            f"{name} must be above 0 and at most half the shortest box edge, {most:g}, not {given!r}."
        )
    return float(given)
