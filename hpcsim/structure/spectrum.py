"""The static structure factor, and its highest Bragg peak."""

import functools
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim.backends import Array
from hpcsim.errors import InputError
from hpcsim.structure.batch import Batch, Periodic, Walls, whole_number
from hpcsim.structure.waves import Waves, spectra

# Over the mean spacing. The first peak of common lattices is at 6.3 to 7.1, and higher in a dense phase.
_PEAK_RANGE = (5.0, 10.0)


def structure_factor(
    positions: Array,
    box: ArrayLike,
    k_max: float | None = None,
    bins: int = 100,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The bins' centres and S(k) = |sum of exp(i k.r)|^2 / N, as host arrays.

    S is the mean over all frames and over the box's wave vectors 2 pi n / L in the bin, k = 0 aside; NaN in a
    bin that has none. `k_max` is 15 over the mean spacing unless given.
    """
    batch = Batch(positions, box, counts, periodic, device, walls)
    bins = whole_number("bins", bins, 1 << 20)
    k_max = 15 / float(batch.spacing().min(initial=np.inf)) if k_max is None else k_max
    if not isinstance(k_max, Real):
        raise InputError(f"k_max must be a number, not {k_max!r}.")
    shells_of = functools.lru_cache(1)(lambda edges: _Shells(np.array(edges), k_max, bins))
    total, modes = np.zeros(bins), np.zeros(bins)
    for grid in batch.grids(row_width=2.0):
        for count, (shells, power) in zip(grid.counts(), spectra(batch, grid, shells_of), strict=True):
            if count:
                total += shells.sums(power) / count
                modes += shells.modes
    with np.errstate(invalid="ignore"):
        return (np.arange(bins) + 0.5) * (k_max / bins), total / modes


class _Shells(Waves):
    """A box's wave vectors, binned by their length."""

    def __init__(self, box: NDArray[np.float64], k_max: float, bins: int) -> None:
        super().__init__(box, k_max, fineness=2)
        self._bins = bins
        self._bin = np.minimum((self.lengths * (bins / k_max)).astype(np.intp), bins - 1).ravel()
        with_opposite = np.where(self.axes[-1] > 0, 2.0, 1.0)
        self._times = ((self.lengths > 0) & (self.lengths < k_max)) * with_opposite
        self.modes = self.sums(1.0)

    def sums(self, power: ArrayLike) -> NDArray[Any]:
        return np.bincount(self._bin, (self._times * power).ravel(), self._bins)


class BraggPeak(NamedTuple):
    """One row a frame, on the host. NaN for an empty frame, or a box with no wave vector in the range."""

    order: NDArray[np.float64]  # |mean of exp(i G.r)|^2, which is S(G) / N
    wave_vector: NDArray[np.float64]  # G; of G and -G, the one whose largest component is positive


def bragg_peak(
    positions: Array,
    box: ArrayLike,
    k_range: tuple[float, float] | None = None,
    *,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> BraggPeak:
    """Positional order, whatever the lattice and its angle: the highest peak of S(k) / N in each frame.

    The wave vector's length lies in `k_range`, by default from 5 to 10 over the mean spacing. Along a
    periodic axis it is one of the box's, and along any other it is free.
    """
    batch = Batch(positions, box, counts, periodic, device, walls)
    if k_range is not None:
        given = batch.host("k_range", k_range)
        if given.shape != (2,) or not 0 < given[0] < given[1]:
            raise InputError(f"k_range must be two wave numbers above 0, the lower first, not {k_range!r}.")

    @functools.lru_cache(1)
    def ring(edges: tuple[float, ...], count: int) -> _Ring:
        spacing = (np.prod(edges) / count) ** (1 / batch.dim)
        low, high = np.array(_PEAK_RANGE) / spacing if k_range is None else k_range
        return _Ring(np.array(edges), batch.periodic, low, high)

    order, vectors = np.full(batch.frames, np.nan), np.full((batch.frames, batch.dim), np.nan)
    for grid in batch.grids(row_width=2.0):
        for frame, ids, coordinates in grid.on_host():
            waves, place = ring(tuple(batch.boxes[frame]), len(ids)), frame - grid.part.start
            if not waves.empty:
                (power,) = waves.powers(grid, place, place + 1)
                order[frame], vectors[frame] = waves.summit(power, coordinates)
    return BraggPeak(order[0], vectors[0]) if batch.single else BraggPeak(order, vectors)


class _Ring(Waves):
    """The wave vectors between two lengths. Along an axis that is not periodic they are twice as dense."""

    def __init__(
        self, box: NDArray[np.float64], periodic: NDArray[np.bool_], low: float, high: float
    ) -> None:
        super().__init__(np.where(periodic, box, 2 * box), high, fineness=1.25)
        self._free = np.flatnonzero(~periodic)
        # All peaks of a perfect lattice are equally high. The slight slope picks the first.
        inside = (self.lengths >= low) & (self.lengths <= high)
        self._weight = (inside * (1 - 0.02 * self.lengths / high)).astype(np.float32)
        self.empty = not inside.any()

    def summit(self, power: NDArray[Any], coordinates: NDArray[Any]) -> tuple[float, NDArray[np.float64]]:
        """The height and the wave vector of the highest peak, from a direct sum."""
        index = np.unravel_index((power * self._weight).argmax(), power.shape)
        vector = np.array([axis[i] for axis, i in zip(self.axes, index, strict=True)])
        wave = plane_wave(vector @ coordinates)
        for axis in np.tile(self._free, 3):  # Newton's steps up the logarithm of the height
            x = coordinates[axis] - coordinates[axis].mean(dtype=float)
            first, second = np.array([x @ wave, x**2 @ wave]) / wave.sum()
            curvature, half_step = (second - first**2).real, np.pi / self.period[axis]
            if curvature > 0:
                vector[axis] -= np.clip(first.imag / curvature, -half_step, half_step)
                wave = plane_wave(vector @ coordinates)
        return float(abs(wave.mean(dtype=complex)) ** 2), vector * np.sign(vector[abs(vector).argmax()])


def plane_wave(phases: NDArray[Any]) -> NDArray[np.complex64]:
    """exp(i phases). Whole turns are taken off first, after which single precision is enough, and fast."""
    angles = (phases - 2 * np.pi * np.rint(phases / (2 * np.pi))).astype(np.float32)
    return np.cos(angles) + 1j * np.sin(angles)
