"""Density waves: |sum of exp(i k.r)|^2 at a box's wave vectors, by a non-uniform fast Fourier transform."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcsim.errors import InputError
from hpcsim.structure.batch import Batch
from hpcsim.structure.grid import Grid

_TAPS, _UNIT = 6, 1 << 30  # as in kernels/structure/spread.cu
_MOST_POINTS = 1 << 28
_POINTS_AT_ONCE = {"cpu": 1 << 16, "cuda": 1 << 24}


@functools.cache
def _quadrature() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Gauss-Legendre nodes and weights. Finding them takes longer than the S(k) of a small frame."""
    return np.polynomial.legendre.leggauss(48)


class Waves:
    """The wave vectors 2 pi n / period up to `k_max` along each axis, whose last number is not negative.

    The mesh is `fineness` times as fine as they need. Amplitudes are good to 1e-5 at 2, and to 1e-3 at 1.25.
    """

    def __init__(self, period: NDArray[np.float64], k_max: float, fineness: float) -> None:
        from scipy import fft

        if not k_max > 0 or np.prod(fineness * k_max / np.pi * period + 2) > _MOST_POINTS:
            raise InputError(
                f"k_max must be above 0 and need a mesh of at most {_MOST_POINTS} points, "
                f"({fineness:g} k_max L / pi)^dim. Choose less than {k_max:g}."
            )
        highest = (k_max * period / (2 * np.pi)).astype(int)
        self.period = period
        self._shape = tuple(
            fft.next_fast_len(max(math.ceil(fineness * (2 * n + 1)), 2 * _TAPS), real=True) for n in highest
        )
        self._numbers = [np.arange(-n, n + 1) for n in highest[:-1]] + [np.arange(highest[-1] + 1)]
        self.axes = [2 * np.pi * n / edge for n, edge in zip(self._numbers, period, strict=True)]
        self.lengths = np.sqrt(sum(k**2 for k in np.ix_(*self.axes)))

        # A particle is spread by the exponential of a semicircle, whose transform is divided out again.
        self._sharpness = 0.976 * np.pi * _TAPS * (1 - 0.5 / fineness)
        nodes, weights = _quadrature()
        window = _UNIT * _TAPS / 2 * weights * np.exp(self._sharpness * (np.sqrt(1 - nodes**2) - 1))
        transforms = [
            np.cos(np.pi * _TAPS / size * n[..., None] * nodes) @ window / _UNIT
            for n, size in zip(np.ix_(*self._numbers), self._shape, strict=True)
        ]
        self._correction = (1 / (_UNIT * functools.reduce(np.multiply, transforms))).astype(np.float32)

    def powers(self, grid: Grid, first: int, end: int) -> Iterator[NDArray[np.float32]]:
        """For each of the grid's frames from `first` up to `end`, an array of the shape of `lengths`."""
        from scipy import fft

        backend = grid.backend
        sizes, scales = backend.to_device(self._shape, np.int32), backend.to_device(self._shape / self.period)
        step = max(1, _POINTS_AT_ONCE[backend.kind] // math.prod(self._shape))
        for start in range(first, end, step):
            meshes = backend.zeros((min(step, end - start), *self._shape), np.int64)
            arguments = (np.int32(start), sizes, scales, np.float32(self._sharpness), meshes)
            grid.kernel("spread.cu", "spread")(len(meshes), *grid.arguments, *arguments, threads=256)
            for mesh in backend.to_host(meshes.astype(np.float32)):
                # Each axis is cut down to its wave vectors before the next is transformed.
                amplitude = fft.rfft(mesh)[..., : len(self._numbers[-1])]
                for axis, numbers in enumerate(self._numbers[:-1]):
                    amplitude = fft.fft(amplitude, axis=axis).take(numbers, axis)
                yield (np.abs(amplitude) * self._correction) ** 2


def spectra(
    batch: Batch, grid: Grid, waves_of: Callable[[tuple[float, ...]], Any]
) -> Iterator[tuple[Any, NDArray[np.float32]]]:
    """The waves and their powers in each frame of a grid. `waves_of` makes the `Waves` of a box."""
    first = 0
    for box, alike in itertools.groupby(map(tuple, batch.boxes[grid.part])):
        waves, end = waves_of(box), first + len(list(alike))
        for power in waves.powers(grid, first, end):
            yield waves, power
        first = end
