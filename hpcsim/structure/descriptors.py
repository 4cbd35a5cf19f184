"""Shell descriptors: radial densities and bond orders around each particle, and their local averages."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim.backends import Array
from hpcsim.errors import InputError
from hpcsim.geometry import ball_volume
from hpcsim.structure.batch import Batch, Periodic
from hpcsim.structure.grid import SPARE

SHELL_FEATURES = tuple(
    f"{name}_r{tenths / 10:.1f}_n{order}"
    for order in range(3)
    for name, radii in [("GA", range(1, 51)), ("GB", range(1, 51))]
    + [(f"q{degree}", range(10, 26)) for degree in range(1, 13)]
    for tenths in radii
)

_STRIDE, _RANGE = 304, 5.5  # as in kernels/structure/shells.cuh and shells_terms.cuh
_MOST_NEIGHBORS = 20_000


def shells(
    positions: Array,
    box: ArrayLike,
    types: Array | None = None,
    rows: Array | None = None,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    device: str = "auto",
) -> Array:
    """The 876 `SHELL_FEATURES` of each particle, float32. Lengths are in particle diameters.

    A neighbour at distance s has the weight w = exp(-(s - r)^2 / 0.02) in the shell of radius r. GA and GB
    are the sums of w over types 0 and 1. q_l^2 = sum_jk w_j w_k P_l(cos angle_jk) / max(sum w, 1e-6)^2, so an
    empty shell gives 0. Order n is the mean of order n - 1 over the particles within 2.3, the particle itself
    included, weighted by exp(-s / 2.3). Columns that depend on anything beyond an open edge are NaN.

    `rows` gives `result[rows]` for a mask of the shape (frames, N), and the same particles of every frame for
    indices or a mask of length N, without ever holding the other rows.
    """
    batch = Batch(positions, box, counts, periodic, device)
    backend, xp = batch.backend, batch.xp
    species = batch.species(types)
    if not np.all((species == 0) | (species == 1)):
        raise InputError("Shell descriptors are defined for two species: types must be 0 or 1.")
    crowd = ball_volume(_RANGE, batch.dim) / batch.spacing().min(initial=np.inf) ** batch.dim
    if crowd > _MOST_NEIGHBORS:
        raise InputError(
            f"Shells reach to r = {_RANGE}, which holds about {crowd:.2g} particles here; the limit is "
            f"{_MOST_NEIGHBORS}. Divide positions and box by the particle diameter."
        )
    wanted, arrange = _selection(batch, rows)
    out_rows = np.where(wanted, wanted.cumsum().reshape(wanted.shape) - 1, -1)
    shape = (int(wanted.sum()), len(SHELL_FEATURES))
    all_present = counts is None and batch.periodic.all()
    out = backend.empty(shape, np.float32) if all_present else xp.full(shape, np.nan, np.float32)

    first = second = None
    for grid in batch.grids(row_width=2.3, bytes_each=8 * _STRIDE):
        if first is None:  # the first part is the largest
            first, second = backend.empty((2, grid.frames * batch.n * _STRIDE + 16), np.float32)
        by_slot = backend.zeros(grid.frames * batch.n + SPARE, np.int32)
        by_slot[:-SPARE] = xp.take_along_axis(
            backend.to_device(species[grid.part], np.int32), grid.ids, 1
        ).ravel()
        result = (backend.to_device(out_rows[grid.part], np.int64), out)
        grid.search("shells.cu", "shell_densities", by_slot, first)
        grid.search("shells.cu", "shell_orders", first, *result)
        grid.search("average.cu", "average", first, second, np.int32(1), *result)
        grid.search("average.cu", "average", second, None, np.int32(2), *result)

    if arrange is None:
        return batch.deliver(out, by_frame=False)
    out = out.reshape(batch.frames, len(np.unique(arrange)), shape[1])
    in_order = np.array_equal(arrange, np.arange(len(arrange)))
    return batch.deliver(out if in_order else out[:, backend.to_device(arrange)])


def _selection(batch: Batch, rows: Array | None) -> tuple[NDArray[np.bool_], NDArray[np.intp] | None]:
    """The wanted particles, (frames, n); and their order, if all frames want the same ones."""
    chosen = np.ones(batch.n, bool) if rows is None else batch.host("rows", rows)
    if chosen.dtype == bool and chosen.shape == (batch.frames, batch.n):
        return chosen, None
    try:
        indices = np.arange(batch.n)[chosen if chosen.size else []]
        if chosen.ndim != 1:
            raise IndexError
    except IndexError:
        raise InputError(
            f"rows must be indices below {batch.n}, or a mask of the shape ({batch.n},) or "
            f"({batch.frames}, {batch.n})."
        ) from None
    wanted = np.zeros((batch.frames, batch.n), bool)
    wanted[:, indices] = True
    return wanted, np.unique(indices, return_inverse=True)[1]
