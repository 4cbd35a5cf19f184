"""Clusters of particles that touch."""

from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpcsim.backends import Array
from hpcsim.errors import InputError
from hpcsim.structure.batch import Batch, Periodic, Walls


class Clusters(NamedTuple):
    """One row a particle. A cluster goes by the number of its last particle."""

    labels: Array  # each particle's cluster; -1 for one that is absent
    sizes: Array  # the particles in the cluster of this number; 0 where there is none


def clusters(
    positions: Array,
    box: ArrayLike,
    cutoff: float,
    diameters: Array | None = None,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> Clusters:
    """Joins pairs closer than `cutoff`; with `diameters`, than `cutoff` times their mean diameter."""
    batch = Batch(positions, box, counts, periodic, device, walls)
    given = None if diameters is None else batch.diameters(diameters)
    largest = 1.0 if given is None or not batch.n else float(given.max())
    if not isinstance(cutoff, Real):
        raise InputError(f"cutoff must be a number, not {cutoff!r}.")
    batch.radius("cutoff" if given is None else "cutoff times the largest diameter", float(cutoff) * largest)
    labels, sizes = batch.full(-1, np.int32), batch.full(0, np.int32)
    for grid in batch.grids(batch.pair_row_width):
        parents = batch.xp.tile(batch.xp.arange(batch.n, dtype=np.int32), grid.frames)
        by_slot = None if given is None else grid.by_slot(given[None, None])
        grid.search("clusters.cu", "join", np.float32(cutoff), by_slot, np.float32(largest), parents)
        grid.search("clusters.cu", "label", parents, labels[grid.part], sizes[grid.part])
    return Clusters(batch.deliver(labels), batch.deliver(sizes))


def largest_cluster(
    positions: Array,
    box: ArrayLike,
    cutoff: float,
    diameters: Array | None = None,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> Array:
    """The fraction of each frame's particles in the largest of its `clusters`."""
    found = clusters(
        positions, box, cutoff, diameters, counts=counts, periodic=periodic, walls=walls, device=device
    )
    present = found.sizes.sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return (found.sizes.max(axis=-1) if found.sizes.size else present) / present
