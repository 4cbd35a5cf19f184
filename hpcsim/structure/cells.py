"""Voronoi cells and their features."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim.backends import Array
from hpcsim.errors import InputError
from hpcsim.structure.batch import Batch, Periodic, Walls

VORONOI_FEATURES = (
    "neighbors",  # faces
    "volume",  # area in 2D
    "surface",  # perimeter in 2D
    "centroid_offset",  # from the particle to the centroid of the volume
    "neighbor_max",  # from the particle to its neighbours
    "neighbor_min",
    "vertex_pair_max",  # between any two vertices
    "vertex_pair_min",
    "vertex_max",  # from the particle to the vertices
    "vertex_min",
    "type",
)

# The vertices and faces that a cell has room for, by dimension. The larger size is too much for a GPU thread.
_CAPACITY = {2: 48, 3: 128}
_MOST = 4096
_FEW_GAPS = 16  # so many narrow ones are no accident


@dataclass(frozen=True, eq=False)
class Cells(Mapping[str, Array]):
    """Named arrays with one row a particle. `table` holds the `VORONOI_FEATURES` side by side, in float32."""

    table: Array = field(repr=False)
    _columns: Mapping[str, Array]

    def __getitem__(self, name: str) -> Array:
        if name not in self._columns:
            raise KeyError(f"{name!r} is not among {', '.join(self)}")
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        return f"<Cells of shape {self.table.shape[:-1]}: {', '.join(self)}>"


def voronoi(
    positions: Array,
    box: ArrayLike,
    types: Array | None = None,
    *,
    neighbor_lists: bool = False,
    vertices: bool = False,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> Cells:
    """The `VORONOI_FEATURES` of every particle, and "centroid", the vector from the particle to its centroid.

    "edge" marks the cells that particles outside an open window could change, and absent particles. They have
    0 neighbours and NaN for all lengths. A wall cuts cells off, and its face is no neighbour. "wall" marks
    the cells that particles beyond the wall would change.

    `neighbor_lists` adds "neighbor_ids" (padded with -1), "neighbor_vectors" and "face_areas" (with 0). A
    wall's face has the id -1.
    `vertices` adds, in 2D, the polygon around the particle, anticlockwise (padded with NaN); the side from
    vertex k to the next is face k.
    """
    batch = Batch(positions, box, counts, periodic, device, walls)
    if vertices:
        batch.need_plane("vertices=True")
    species = batch.backend.to_device(batch.species(types), np.int32)
    arrays = _tessellate(batch, neighbor_lists, vertices, _CAPACITY[batch.dim])
    if arrays is None:
        host_counts = None if counts is None else batch.host("counts", counts)
        on_host = Batch(
            batch.host("positions", batch.positions),
            batch.host("box", box),
            host_counts,
            periodic,
            "cpu",
            walls,
        )
        arrays = _tessellate(on_host, neighbor_lists, vertices, _MOST)
        if arrays is None:
            raise InputError(f"A Voronoi cell has more than {_MOST} vertices or faces, which is the limit.")
        arrays = {name: batch.backend.to_device(array) for name, array in arrays.items()}

    table, xp = arrays.pop("table"), batch.xp
    table[..., -1] = species
    edge = xp.isnan(table[..., 0])
    arrays |= {"neighbors": xp.where(edge, 0, table[..., 0]).astype(np.int32), "type": species, "edge": edge}
    table = batch.deliver(table)
    columns = {name: table[..., k] for k, name in enumerate(VORONOI_FEATURES)}
    return Cells(table, columns | {name: batch.deliver(array) for name, array in arrays.items()})


def _tessellate(
    batch: Batch,
    neighbor_lists: bool,
    vertices: bool,
    capacity: int,
    width: int = 0,
    lattices: NDArray[np.bool_] | None = None,
) -> dict[str, Array] | None:
    """The kernel's arrays, with lists as long as the longest; None if a cell needs more than `capacity`.

    `lattices` marks the frames that an earlier pass found to be rounded lattices.
    """
    dim = batch.dim
    if neighbor_lists or vertices:
        width = width or {2: 12, 3: 28}[dim]
    whole = {
        "table": batch.full(np.nan, np.float32, len(VORONOI_FEATURES)),
        "centroid": batch.full(np.nan, np.float32, dim),
        "wall": batch.full(False, bool),
    }
    lists = {
        "neighbor_ids": batch.full(-1, np.int32, width) if neighbor_lists else None,
        "neighbor_vectors": batch.full(0, np.float32, width, dim) if neighbor_lists else None,
        "face_areas": batch.full(0, np.float32, width) if neighbor_lists else None,
        "vertices": batch.full(np.nan, np.float32, width, dim) if vertices else None,
    }
    # Rounding the positions of a lattice opens false faces up to this wide, as a fraction of the box.
    precision = np.float64(1e-10 if batch.wide else 5e-7 * (dim - 1))
    marks = batch.backend.to_device(np.zeros(batch.frames) if lattices is None else lattices, np.uint8)
    needs, census = batch.backend.zeros(2, np.int32), batch.backend.zeros((batch.frames, 3), np.int32)
    for grid in batch.grids(row_width=2.0, real="double"):
        grid.search(
            "voronoi.cu",
            "voronoi",
            precision,
            marks[grid.part],
            census[grid.part],
            *(array[grid.part] for array in whole.values()),
            np.int32(width),
            *(None if array is None else array[grid.part] for array in lists.values()),
            needs,
            CAPACITY=capacity,
        )
    longest, full = batch.backend.to_host(needs).tolist()
    if full:
        return None
    if lattices is None and (found := _rounded_lattices(batch.backend.to_host(census), batch.n)).any():
        return _tessellate(batch, neighbor_lists, vertices, capacity, max(width, longest), found)
    if longest > width:
        return _tessellate(batch, neighbor_lists, vertices, capacity, longest, lattices)
    return whole | {name: array[:, :, :longest] for name, array in lists.items() if array is not None}


def _rounded_lattices(census: NDArray[np.int32], n: int) -> NDArray[np.bool_]:
    """The frames whose vertices were split by more rounding than their number format has, as in a text file.

    Real gaps between vertices have all widths: for each narrow one, about nine are up to ten times as wide.
    """
    narrow, narrow_and_real, nearly_narrow = census.T
    return (narrow_and_real > 0) & (narrow >= min(_FEW_GAPS, n)) & (narrow > nearly_narrow)
