"""How the values of two particles agree, by their distance: bond order, positional order or any other."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim.backends import Array
from hpcsim.errors import InputError
from hpcsim.structure.batch import Batch, Periodic, Walls, whole_number
from hpcsim.structure.density import cell_numbers
from hpcsim.structure.order import psi6
from hpcsim.structure.pairs import pair_sums
from hpcsim.structure.spectrum import bragg_peak, plane_wave

Curves = tuple[NDArray[np.float64], NDArray[np.float64]]

_MOST_BINS = 4000  # what fits a GPU block's shared memory
# In mean spacings: the reach of exact distances (about 110 particles), a bin, and a cell of the mesh.
_EXACT_REACH = {2: 6.0, 3: 3.0}
_BIN_WIDTH = _CELL_WIDTH = 0.5


def correlation(
    positions: Array,
    box: ArrayLike,
    values: Array,
    r_max: float | None = None,
    bins: int | None = None,
    *,
    exact: bool = False,
    counts: Array | None = None,
    periodic: Periodic = True,
    walls: Walls = (),
    device: str = "auto",
) -> Curves:
    """The bins' centres, and for each frame the mean of Re(a_i* . a_j) over a bin's pairs, on the host.

    `values` holds a real or complex number, or a vector, for each row of `positions`. A NaN takes a particle
    out, and a bin with no pairs is NaN. By default `r_max` is half the box and a bin is half a mean spacing
    wide.

    Beyond 6 mean spacings (3 in 3D), particles count as lying at the centres of cells half a spacing wide, so
    that a Fourier transform can sum all pairs in a time of N log N. `exact` takes true distances throughout.
    """
    batch = Batch(positions, box, counts, periodic, device, walls)
    r_max = batch.radius("r_max", r_max, spacings=math.inf)
    spacing = float(batch.spacing().min(initial=np.inf))
    if bins is None:
        bins = min(max(round(r_max / (_BIN_WIDTH * spacing)), 1), _MOST_BINS)
    bins = whole_number("bins", bins, _MOST_BINS)
    width = r_max / bins
    near = bins if exact else int(min(bins, _EXACT_REACH[batch.dim] * spacing / width + 0.5))
    fields, scales = _unit_fields(batch, values)
    mesh_of = functools.lru_cache(1)(
        lambda edges: _Mesh(np.array(edges), batch.periodic, _CELL_WIDTH * spacing, width, bins)
    )

    pairs, sums = np.zeros((2, batch.frames, bins))
    for grid in batch.grids(batch.pair_row_width):
        if near < bins:
            for frame, ids, coordinates in grid.on_host():
                mesh = mesh_of(tuple(batch.boxes[frame]))
                pairs[frame], sums[frame] = mesh.pair_sums(coordinates, fields[frame].take(ids, axis=1))
        if near:
            pairs[grid.part, :near], sums[grid.part, :near] = pair_sums(
                grid, near * width, near, fields[grid.part]
            )
    means = np.divide(sums * scales[:, None] ** 2, pairs, out=np.full_like(sums, np.nan), where=pairs > 1e-3)
    return (np.arange(bins) + 0.5) * width, means[0] if batch.single else means


def orientational_correlation(
    positions: Array,
    box: ArrayLike,
    r_max: float | None = None,
    bins: int | None = None,
    *,
    exact: bool = False,
    **keywords: Any,
) -> Curves:
    """g6(r) in 2D: the `correlation` of each particle's `psi6`. It takes the same keywords."""
    return correlation(positions, box, psi6(positions, box, **keywords), r_max, bins, exact=exact, **keywords)


def positional_correlation(
    positions: Array,
    box: ArrayLike,
    r_max: float | None = None,
    bins: int | None = None,
    *,
    wave_vector: ArrayLike | None = None,
    exact: bool = False,
    **keywords: Any,
) -> Curves:
    """The `correlation` of exp(i G.r), where G is each frame's `bragg_peak` unless given.

    `wave_vector` is for all frames or for each. Along a periodic axis it must be one of the box's wave
    vectors. It takes the same keywords as `correlation`.
    """
    batch = Batch(positions, box, None, True, keywords.get("device", "auto"))
    if wave_vector is None:
        wave_vector = bragg_peak(positions, box, **keywords).wave_vector
    vectors = batch.host("wave_vector", wave_vector).astype(float)
    if vectors.shape not in ((batch.dim,), (batch.frames, batch.dim)):
        raise InputError(f"wave_vector must have {batch.dim} components, not the shape {vectors.shape}.")
    with np.errstate(invalid="ignore"):  # Padding may hold anything.
        waves = plane_wave((batch.host("positions", batch.positions) @ vectors[..., None])[..., 0])
    return correlation(
        positions, box, waves[0] if batch.single else waves, r_max, bins, exact=exact, **keywords
    )


def _unit_fields(batch: Batch, values: Array) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """The values as real vectors, (frames, components, n), over their frame's longest; and that length."""
    given = (
        batch.backend.to_host(values) if hasattr(values, "__cuda_array_interface__") else np.asarray(values)
    )
    rows = (batch.n,) if batch.single else (batch.frames, batch.n)
    if given.dtype.kind not in "biufc" or rows not in (given.shape, given.shape[:-1]):
        raise InputError(
            f"values must hold a number or a vector for each of the {rows} positions, "
            f"not {given.dtype} of the shape {given.shape}."
        )
    vectors = given.reshape(batch.frames, batch.n, math.prod(given.shape[len(rows) :])).transpose(0, 2, 1)
    fields = np.concatenate(
        [vectors.real, vectors.imag] if given.dtype.kind == "c" else [vectors], 1, dtype=float
    )
    if batch.counts is not None:
        padding = np.arange(batch.n) >= batch.backend.to_host(batch.counts)[:, None]
        fields = np.where(padding[:, None], np.nan, fields)
    if np.isinf(fields).any():
        raise InputError("values must be finite, or NaN for a particle that has none.")
    longest = np.sqrt(np.fmax.reduce(np.einsum("fcn,fcn->fn", fields, fields), axis=1, initial=1e-300))
    return (fields / longest[:, None, None]).astype(np.float32), longest


class _Mesh:
    """Cells over one box, padded with empty ones where it is not periodic, and the bin of each offset."""

    def __init__(
        self, box: NDArray[Any], periodic: NDArray[Any], cell: float, width: float, bins: int
    ) -> None:
        from scipy import fft

        inside = np.array([fft.next_fast_len(math.ceil(edge / cell), real=True) for edge in box])
        self._widths, self._bins = box / inside, bins
        padded = inside + ~periodic * (np.ceil(bins * width / self._widths).astype(int) + 1)
        self._shape = tuple(fft.next_fast_len(int(size), real=True) for size in padded)
        offsets = [
            np.fft.fftfreq(size, 1 / size) * step
            for size, step in zip(self._shape, self._widths, strict=True)
        ]
        distances = np.sqrt(sum(offset**2 for offset in np.ix_(*offsets)))
        # An offset near a bin's end is shared with the next bin, or a thin ring would favour some directions.
        extent = min(cell, width)
        nearest = np.maximum(distances.ravel() - extent / 2, 0)
        self._bin = np.minimum((nearest / width).astype(np.intp), bins)
        self._beyond = np.clip((nearest - (self._bin + 1) * width) / extent + 1, 0, 1)

    def pair_sums(self, coordinates: NDArray[Any], fields: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The ordered pairs in each bin, and the sum of their dot products."""
        known = ~np.isnan(fields).any(axis=0)
        cells, fields = cell_numbers(coordinates, self._widths, self._shape)[known], fields[:, known]
        pairs, sums = self._overlaps(cells, np.ones((1, len(cells)))), self._overlaps(cells, fields)
        return self._binned(np.rint(pairs)), self._binned(sums)

    def _overlaps(self, cells: NDArray[np.intp], fields: NDArray[Any]) -> NDArray[Any]:
        """At each offset, the sum of the dot products of two different particles."""
        from scipy import fft

        def power(field: NDArray[Any]) -> NDArray[Any]:
            amplitude = fft.rfftn(np.bincount(cells, field, len(self._bin)).reshape(self._shape))
            return amplitude.real**2 + amplitude.imag**2

        overlaps = fft.irfftn(sum(map(power, fields)), self._shape).ravel()
        overlaps[0] -= np.square(fields, dtype=float).sum()
        return overlaps

    def _binned(self, overlaps: NDArray[Any]) -> NDArray[Any]:
        whole, beyond = (
            np.bincount(self._bin, w, self._bins + 1) for w in (overlaps, overlaps * self._beyond)
        )
        return (whole - np.diff(beyond, prepend=0))[:-1]
