"""Mean squared displacement, diffusion and the Lindemann parameter, from unwrapped positions.

Each averages over a fixed number of time origins, so its cost does not grow with the length of the run.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim import structure
from hpcsim.errors import InputError
from hpcsim.geometry import close_packed_spacing
from hpcsim.observables.collecting import Collector, Groups, of_species
from hpcsim.observables.definition import Observable, PerRun, Snapshots, with_paths
from hpcsim.observables.drift import SquaredDisplacements, clear_missing, squares
from hpcsim.observables.lags import Clock
from hpcsim.observables.options import Options
from hpcsim.observables.statics import density
from hpcsim.observables.tally import Floats, Tally
from hpcsim.trajectory import Run

_MSD_ORIGINS, _DIFFUSION_ORIGINS, _LINDEMANN_ORIGINS = 64, 32, 16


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
    origins: int | None = _MSD_ORIGINS,
    remove_drift: bool = True,
) -> Curve:
    """<|r(t0 + t) - r(t0)|^2> over `particles` (indices or a mask) and over `origins` times t0 (None: all).

    `times` are rounded to lags that the run can have. Missing frames and NaN positions are left out.
    `remove_drift` takes out the motion that all particles share, chosen or not, and none of their own.
    """
    clock = Clock(run)
    found = _squared(clock, clock.lags(times), Groups.together(run, _indices(run, particles)), origins)
    return _curve(found.without_drift() if remove_drift else found.with_drift())


def diffusion(
    run: Run, particles: ArrayLike | None = None, *, origins: int | None = _DIFFUSION_ORIGINS
) -> float:
    """D: the slope of the MSD over 2 dim, without drift, at lags from a tenth to half of the run, or of its
    longest track if all are short. NaN for under 4 frames. In a solid, noise can make it negative.

    Between walls, only the motion along them counts.
    """
    return float(_diffusion(Clock(run), Groups.together(run, _indices(run, particles)), origins).mean)


def lindemann(
    run: Run,
    times: ArrayLike | None = None,
    *,
    origins: int | None = _LINDEMANN_ORIGINS,
    device: str = "auto",
) -> Curve:
    """gamma_L(t) = <|dr_i - dr_j|^2> / (2 a^2) over the pairs that are Voronoi neighbours at the origin.

    a is the spacing of the triangular (3D: face-centred cubic) lattice of the same density.
    """
    clock = Clock(run)
    return _curve(_lindemann(clock, clock.lags(times), origins, device))


def lindemann_slope(run: Run, *, origins: int | None = _LINDEMANN_ORIGINS, device: str = "auto") -> float:
    """d ln gamma_L / d ln t at lags from a tenth to half of the run: 0 in a solid, 1 in a liquid.

    NaN for a run of under 4 frames.
    """
    return float(_lindemann_slope(Clock(run), origins, device).mean)


def free_axes(run: Run) -> list[int]:
    """The axes without walls; or all, in a box that is closed."""
    return [axis for axis in range(run.dim) if axis not in run.walls] or list(range(run.dim))


def lattice_spacing(run: Run, frame: int = 0) -> float:
    """a: the distance between neighbours in a close-packed crystal as dense as the particles in view."""
    return close_packed_spacing(density(run, frame), run.dim)


def voronoi_cells(run: Run, frame: int, device: str) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Each particle's neighbours, padded with -1, and whether its cell is unknown."""
    cells = Snapshots(run, np.array([frame]), Options(device=device)).apply(
        structure.voronoi, neighbor_lists=True
    )
    return cells["neighbor_ids"][0], cells["edge"][0]


def _indices(run: Run, particles: ArrayLike | None) -> NDArray[np.intp] | None:
    try:
        return None if particles is None else np.arange(run.n)[np.asarray(particles)].ravel()
    except IndexError:
        raise InputError(f"particles must be indices below {run.n}, or a mask of that length.") from None


def _squared(
    clock: Clock, lags: NDArray[np.int64], groups: Groups, origins: int | None, axes: list[int] | None = None
) -> SquaredDisplacements:
    found = SquaredDisplacements(clock, lags, groups, axes or range(clock.run.dim))
    for origin, which, moved in clock.displacements(lags, origins):
        found.add(origin, which, moved)
    return found


def _diffusion(clock: Clock, groups: Groups, origins: int | None) -> Tally:
    axes = free_axes(clock.run)
    late = _squared(clock, clock.late_lags(), groups, origins, axes).without_drift()
    if not late.samples.all():
        whole = _curve(_squared(clock, clock.lags(), groups, origins).without_drift())
        longest = whole.times[whole.samples > 0].max(initial=0)
        late = _squared(clock, clock.late_lags(longest), groups, origins, axes).without_drift()
    return late.reduced(lambda mean: _slope(late.x, mean) / (2 * len(axes))).weighted(_duration(clock))


def _lindemann(clock: Clock, lags: NDArray[np.int64], origins: int | None, device: str) -> Tally:
    run = clock.run
    groups = Groups.by_place(run)
    collector = Collector(clock, lags, len(groups))
    tessellated = None
    for origin, which, moved in clock.displacements(lags, origins):
        if origin != tessellated:
            tessellated, spacing = origin, lattice_spacing(run, origin)
            ids, edge = voronoi_cells(run, origin, device)
            first, column = np.nonzero((ids > np.arange(run.n)[:, None]) | (ids >= 0) & edge[ids])
            second, bonds = ids[first, column], groups.of_bonds(first)
        apart = np.take(moved, first, axis=1) - np.take(moved, second, axis=1)
        seen = clear_missing(apart)
        collector.add(origin, which, bonds.sums(squares(apart)) / (2 * spacing**2), bonds.sums(seen))
    return collector.tally()


def _lindemann_slope(clock: Clock, origins: int | None, device: str) -> Tally:
    late = _lindemann(clock, clock.late_lags(), origins, device)
    slope = late.reduced(lambda mean: _slope(np.log(late.x), np.log(np.maximum(mean, 1e-20))))
    return slope.weighted(_duration(clock))


def _duration(clock: Clock) -> float:
    """The weight of a run among replicas of other lengths."""
    return max(clock.span, 1) * clock.interval


def _curve(tally: Tally) -> Curve:
    return Curve(tally.x, tally.mean, tally.samples.astype(np.int64))


def _slope(x: Floats, y: Floats) -> float:
    known = np.isfinite(y)
    if known.sum() < 2:
        return np.nan
    centred = x[known] - x[known].mean()
    return float(centred @ y[known] / (centred @ centred))


def _sample_msd(run: Run, options: Options) -> Tally:
    clock, groups = Clock(run), Groups.by_place(run, of_species(run, options))
    return _squared(clock, clock.ladder(), groups, options.origins or _MSD_ORIGINS).without_drift()


def _sample_diffusion(run: Run, options: Options) -> Tally:
    groups = Groups.by_place(run, of_species(run, options))
    return _diffusion(Clock(run), groups, options.origins or _DIFFUSION_ORIGINS)


def _sample_lindemann(run: Run, options: Options) -> Tally:
    clock = Clock(run)
    return _lindemann(clock, clock.ladder(), options.origins or _LINDEMANN_ORIGINS, options.device)


def _sample_lindemann_slope(run: Run, options: Options) -> Tally:
    return _lindemann_slope(Clock(run), options.origins or _LINDEMANN_ORIGINS, options.device)


OBSERVABLES = (
    Observable(
        "msd",
        "mean squared displacement",
        r"\langle\Delta r^2\rangle",
        "length^2",
        PerRun("msd", _sample_msd, with_paths),
        abscissa="t",
        log=True,
    ),
    Observable(
        "diffusion",
        "long-time diffusion coefficient",
        "D",
        "length^2 / time",
        PerRun("diffusion", _sample_diffusion, with_paths),
        log=True,
        default=True,
    ),
    Observable(
        "lindemann_parameter",
        "Lindemann parameter",
        r"\gamma_L",
        "",
        PerRun("lindemann_parameter", _sample_lindemann, with_paths),
        abscissa="t",
        log=True,
    ),
    Observable(
        "lindemann",
        "late slope of the Lindemann parameter",
        r"\mathrm{d}\ln\gamma_L/\mathrm{d}\ln t",
        "",
        PerRun("lindemann", _sample_lindemann_slope, with_paths),
    ),
)
