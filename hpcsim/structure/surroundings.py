"""Order around each particle, in numbers that do not depend on orientation, units, N or the box."""

import numpy as np
from numpy.typing import ArrayLike

from hpcsim.backends import Array
from hpcsim.structure.batch import Batch, Periodic, Walls

_SCALES = ("own", "short", "medium", "long")  # averaged over 0, 1, 4 and 20 rings of bonds

INVARIANTS = (
    *(f"{name}_{scale}" for name in ("q4", "q6", "density") for scale in _SCALES),
    "filling",
    "layers_near",
    "layers_far",
    "defect",
    "spread",
    "unlike",
)

# By dimension, as in kernels/structure/invariants.cu: the 4-byte words of a row of fields, and of the links.
_ROW_WORDS = {2: 16, 3: 32}
_LINK_WORDS = {2: 23, 3: 47}
_ROW_WIDTH = {2: 3.4, 3: 2.0}  # of the cells, in mean spacings


def invariants(
    positions: Array,
    box: ArrayLike,
    types: Array | None = None,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> Array:
    """The `INVARIANTS` of each particle, float32: bond order, density, positional order, defects and mixing.

    Lengths are measured in the particle's own spacing, the mean distance to its 6 nearest neighbours, or 12
    in 3D. A row is NaN for a particle that is absent, at a wall, or at the rim of an open field of any shape.
    """
    batch = Batch(positions, box, counts, periodic, device, walls)
    backend, species = batch.backend, batch.species(types)
    row, links = _ROW_WORDS[batch.dim], _LINK_WORDS[batch.dim]
    table = batch.full(np.nan, np.float32, len(INVARIANTS))
    scratch: tuple[Array, ...] = ()
    for grid in batch.grids(_ROW_WIDTH[batch.dim], bytes_each=64 + 4 * (2 * row + links)):
        particles = grid.frames * batch.n  # The first part is the largest.
        scratch = scratch or (
            backend.empty(particles * links, np.int32),
            backend.empty(2 * particles * row + 16, np.float32),
        )
        grid.kernel("invariants.cu", "invariants")(
            grid.frames,
            *grid.arguments,
            backend.to_device(species[grid.part], np.int32),
            *scratch,
            table[grid.part],
            threads=256,
            shared=1024,
        )
    return batch.deliver(table)
