"""Frames whose particles are sorted into cells on the device, and the kernels that search them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcsim import backends
from hpcsim.backends import Array

_TILE, SPARE = 128, 16  # as in kernels/structure/grid.cuh


@dataclass(frozen=True)
class Grid:
    """The frames `part` of a batch, sorted into cells on the device."""

    backend: backends.Backend
    part: slice
    frames: int
    shapes: Array  # cells along each axis, then the count
    ids: Array  # (frames, n): the particle in each slot
    coordinates: Array  # (frames, dim, slots), wrapped
    arguments: tuple[Any, ...]  # the GRID_ARGUMENTS of kernels/structure/grid.cuh
    defines: dict[str, Any]

    def counts(self) -> NDArray[np.int64]:
        """The particles present in each frame."""
        return self.backend.to_host(self.shapes)[:, 3].astype(np.int64)

    def by_slot(self, values: Array) -> Array:
        """Values of the shape (frames or 1, components, n), laid out like `coordinates`, in float32."""
        xp, (_, components, n) = self.backend.xp, values.shape
        spread = xp.broadcast_to(self.backend.to_device(values, np.float32), (self.frames, components, n))
        ordered = self.backend.zeros((self.frames, components, n + SPARE), np.float32)
        ordered[:, :, :n] = xp.take_along_axis(spread, self.ids[:, None], 2)
        return ordered

    def on_host(self) -> Iterator[tuple[int, NDArray[np.int32], NDArray[Any]]]:
        """For each frame with particles: its place in the batch, their ids and (dim, N) coordinates."""
        ids, coordinates = self.backend.to_host(self.ids), self.backend.to_host(self.coordinates)
        for frame, count in enumerate(self.counts()):
            if count:
                yield self.part.start + frame, ids[frame, :count], coordinates[frame, :, :count]

    def kernel(self, file: str, name: str, **defines: Any) -> backends.Kernel:
        return self.backend.kernel(f"structure/{file}", name, **self.defines, **defines)

    def search(self, file: str, name: str, *arguments: Any, shared: int = 0, **defines: int) -> None:
        """Run a kernel that takes a tile of particles a block."""
        blocks = self.frames * math.ceil(int(self.arguments[0]) / _TILE)
        self.kernel(file, name, **defines)(blocks, *self.arguments, *arguments, threads=_TILE, shared=shared)
