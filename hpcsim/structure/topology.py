"""Topological defects of a triangular crystal: particles that do not have six Voronoi neighbours."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim.backends import Array
from hpcsim.structure.batch import Batch, Periodic, Walls
from hpcsim.structure.cells import voronoi

DEFECT_KINDS = ("regular", "disclination", "dislocation", "bound", "cluster")
_REGULAR, _DISCLINATION, _DISLOCATION, _BOUND, _CLUSTER = range(len(DEFECT_KINDS))


class Defects(NamedTuple):
    """One value a particle."""

    charge: Array  # neighbours less six; 0 for a particle that is not judged
    kind: Array  # its place in `DEFECT_KINDS`; -1 for a particle that is absent, or at an open edge or a wall


def defects(
    positions: Array,
    box: ArrayLike,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> Defects:
    """Defects that are Voronoi neighbours form a group, and the group decides the kind of each.

    One alone is a disclination, and a five with a seven is a dislocation. Two fives that each touch the same
    two sevens are a bound pair of dislocations, whose Burgers vectors cancel. Any other group is a cluster.
    """
    batch = Batch(positions, box, counts, periodic, device, walls)
    batch.need_plane("defects")
    cells = voronoi(
        positions, box, neighbor_lists=True, counts=counts, periodic=periodic, walls=walls, device=device
    )
    rows = (batch.frames, batch.n)
    judged = ~batch.host("cells", cells["edge"] | cells["wall"]).reshape(rows)
    charge = np.where(judged, batch.host("cells", cells["neighbors"]).reshape(rows) - 6, 0)
    neighbors = batch.host("cells", cells["neighbor_ids"])
    kind = np.where(judged, _REGULAR, -1)
    if charge.any():
        kind[charge != 0] = _kinds(charge, neighbors.reshape(*rows, -1))
    return Defects(*(batch.deliver(batch.backend.to_device(array, np.int32)) for array in (charge, kind)))


def _kinds(charge: NDArray[Any], neighbors: NDArray[Any]) -> NDArray[Any]:
    """The kind of each defect, in the order of frames and particles."""
    from scipy.sparse import coo_array, csgraph

    frames, particles = np.nonzero(charge)
    own, count = charge[frames, particles], len(frames)
    numbers = np.full(charge.shape, -1)
    numbers[frames, particles] = np.arange(count)
    around = neighbors[frames, particles]
    around = np.where(around >= 0, numbers[frames[:, None], around], -1)
    one, faces = np.nonzero(around >= 0)
    other = around[one, faces]
    graph = coo_array((np.ones(len(one)), (one, other)), shape=(count, count))
    groups, group = csgraph.connected_components(graph, directed=False)

    size, fives, sevens = (
        np.bincount(group[chosen], minlength=groups) for chosen in (own != 0, own == -1, own == 1)
    )
    five_to_seven = np.bincount(group[one[(own[one] == -1) & (own[other] == 1)]], minlength=groups)
    paired = (fives == sevens) & (fives + sevens == size)
    rules = {
        _DISCLINATION: size == 1,
        _DISLOCATION: paired & (size == 2),
        _BOUND: paired & (size == 4) & (five_to_seven == 4),
    }
    return np.select(list(rules.values()), list(rules), _CLUSTER)[group]


def defect_density(
    positions: Array,
    box: ArrayLike,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> Array:
    """The fraction of each frame's 2D cells without six neighbours, those at edges and walls aside."""
    Batch(positions, box, counts, periodic, device, walls).need_plane("defect_density")
    cells = voronoi(positions, box, counts=counts, periodic=periodic, walls=walls, device=device)
    judged = ~(cells["edge"] | cells["wall"])
    with np.errstate(invalid="ignore"):
        return (judged & (cells["neighbors"] != 6)).sum(axis=-1) / judged.sum(axis=-1)
