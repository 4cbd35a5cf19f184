"""Mean squared displacement, diffusion and the Lindemann parameter, from unwrapped positions.

Each averages over a fixed number of time origins, so its cost does not grow with the length of the run.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim import structure
from hpcsim.errors import InputError
from hpcsim.geometry import close_packed_spacing
from hpcsim.observables.drift import SquaredDisplacements, clear_missing, sum_of_squares
from hpcsim.observables.lags import Clock
from hpcsim.trajectory import Run


@dataclass(frozen=True)
class Curve:
    """A mean against the lag in `times`. It is NaN where there were no `samples` to take it from."""

    times: NDArray[np.float64]
    values: NDArray[np.float64]
    samples: NDArray[np.int64]


def msd(
    run: Run,
    particles: ArrayLike | None = None,
    times: ArrayLike | None = None,
    *,
    origins: int | None = 64,
    remove_drift: bool = True,
) -> Curve:
    """<|r(t0 + t) - r(t0)|^2> over `particles` (indices or a mask) and over `origins` times t0 (None: all).

    `times` are rounded to lags that the run can have. Missing frames and NaN positions are left out.
    `remove_drift` takes out the motion that all particles share, chosen or not, and none of their own.
    """
    clock = Clock(run)
    try:
        chosen = slice(None) if particles is None else np.arange(run.n)[np.asarray(particles)].ravel()
    except IndexError:
        raise InputError(f"particles must be indices below {run.n}, or a mask of that length.") from None
    lags = clock.lags(times)
    some = np.linspace(0, run.frames - 1, 7).astype(int)[1:-1]
    in_view = int(np.median([np.isfinite(run.unwrapped[frame][:, 0]).sum() for frame in some]))
    squares = SquaredDisplacements(len(lags), chosen, in_view)
    for _, which, moved in clock.displacements(lags, origins):
        squares.add(which, moved)
    return _curve(clock, lags, *(squares.without_drift() if remove_drift else squares.plain))


def diffusion(run: Run, particles: ArrayLike | None = None, *, origins: int | None = 32) -> float:
    """D: the slope of the MSD over 2 dim, without drift, at lags from a tenth to half of the run, or of its
    longest track if all are short. NaN for under 4 frames. In a solid, noise can make it negative."""
    clock = Clock(run)
    curve = msd(run, particles, clock.late_lags() * clock.interval, origins=origins)
    if not curve.samples.all():
        whole = msd(run, particles, origins=origins)
        longest = whole.times[whole.samples > 0].max(initial=0)
        curve = msd(run, particles, clock.late_lags(longest) * clock.interval, origins=origins)
    return _slope(curve.times, curve.values) / (2 * run.dim)


def lindemann(
    run: Run, times: ArrayLike | None = None, *, origins: int | None = 16, device: str = "auto"
) -> Curve:
    """gamma_L(t) = <|dr_i - dr_j|^2> / (2 a^2) over the pairs that are Voronoi neighbours at the origin.

    a is the spacing of the triangular (3D: face-centred cubic) lattice of the same density.
    """
    clock = Clock(run)
    lags = clock.lags(times)
    sums, samples = np.zeros(len(lags)), np.zeros(len(lags), np.int64)
    origin = None
    for start, which, moved in clock.displacements(lags, origins):
        if start != origin:
            origin, (first, second, spacing) = start, _bonds(run, start, device)
        apart = np.take(moved, first, axis=1) - np.take(moved, second, axis=1)
        samples[which] += clear_missing(apart).sum(axis=1)
        sums[which] += sum_of_squares(apart) / (2 * spacing**2)
    return _curve(clock, lags, sums, samples)


def lindemann_slope(run: Run, *, origins: int | None = 16, device: str = "auto") -> float:
    """d ln gamma_L / d ln t at lags from a tenth to half of the run: 0 in a solid, 1 in a liquid.

    NaN for a run of under 4 frames.
    """
    clock = Clock(run)
    curve = lindemann(run, clock.late_lags() * clock.interval, origins=origins, device=device)
    return _slope(np.log(curve.times), np.log(np.maximum(curve.values, 1e-20)))


def _bonds(run: Run, frame: int, device: str) -> tuple[NDArray[np.intp], NDArray[np.intp], float]:
    """Each pair of neighbours once, and the lattice spacing a."""
    positions, box = run.positions[frame], run.boxes[frame]
    cells = structure.voronoi(positions, box, neighbor_lists=True, periodic=run.periodic, device=device)
    ids = cells["neighbor_ids"]
    first, column = np.nonzero((ids > np.arange(run.n)[:, None]) | (ids >= 0) & cells["edge"][ids])
    density = max(np.isfinite(positions).all(axis=1).sum(), 1) / np.prod(box)
    return first, ids[first, column], close_packed_spacing(density, run.dim)


def _curve(clock: Clock, lags: NDArray[np.int64], sums: np.ndarray, samples: np.ndarray) -> Curve:
    means = np.where(samples > 0, sums / np.maximum(samples, 1), np.nan)
    return Curve(lags.astype(np.float64) * clock.interval, means, samples.astype(np.int64))


def _slope(x: NDArray[np.float64], y: NDArray[np.float64]) -> float:
    known = np.isfinite(y)
    return float(np.polyfit(x[known], y[known], 1)[0]) if known.sum() > 1 else np.nan
