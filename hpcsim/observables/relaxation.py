"""How a structure relaxes: Fs(k, t), the overlap, chi4, the non-Gaussian parameter and relaxation times.

Each also comes relative to a particle's neighbours. In 2D, long waves move whole regions together, so plain
displacements grow with the size of the system although no particle has left its cage.
"""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from hpcsim.observables.collecting import Collector, Groups, of_species
from hpcsim.observables.definition import Average, Observable, PerRun, Variance, with_paths
from hpcsim.observables.drift import clear_missing, remove_drift, squares
from hpcsim.observables.lags import Clock
from hpcsim.observables.motion import free_axes, lattice_spacing, voronoi_cells
from hpcsim.observables.options import Options
from hpcsim.observables.tally import Floats, Tally
from hpcsim.trajectory import Run

_ORIGINS = 64
_CHI4_ORIGINS = 256  # An origin is one sample of chi4, whatever the number of particles.
_OVERLAP_DISTANCE = 0.3  # lattice spacings
_AS_A_WHOLE = 1 / 6  # of Q: a box whose particles share fluctuations this large slows down as a whole
_UNSEEN_SPELLS = 2  # times the error at the peak of chi4
_SPELLS_END = 1 / 3  # of Q at the peak of chi4. Below it, the allowance for slow spells falls as Q does.
_FS, _OVERLAP, _SQUARE, _FREE_SQUARE, _FREE_FOURTH = _COLUMNS = range(5)

_Moves = Iterator[tuple[int, NDArray[np.intp], NDArray[np.float32], NDArray[np.bool_]]]


def _moves(clock: Clock, lags: NDArray[np.int64], origins: int, relative: bool, device: str) -> _Moves:
    """As `Clock.displacements`, less the drift or the neighbours' mean, and with which of them are known."""
    from scipy import sparse

    run, tessellated = clock.run, None
    for origin, which, moved in clock.displacements(lags, origins):
        if relative:
            if origin != tessellated:
                tessellated, ids = origin, voronoi_cells(run, origin, device)[0]
                rows, columns = np.nonzero(ids >= 0)
                numbers = np.bincount(rows, minlength=run.n)
                cage = sparse.csr_array((1 / numbers[rows], (rows, ids[rows, columns])), (run.n, run.n))
            for vectors in moved:
                vectors -= cage @ vectors  # NaN if a neighbour is lost
            moved[:, numbers == 0] = np.nan
        seen = clear_missing(moved)
        if not relative:
            remove_drift(moved, seen, run.walls)
        yield origin, which, moved.astype(np.float32), seen


def _overlap_distance(run: Run, options: Options) -> float:
    return options.overlap_distance or _OVERLAP_DISTANCE * lattice_spacing(run)


def _sample_particles(run: Run, options: Options, relative: bool) -> Tally:
    """Each particle's terms of the `_COLUMNS`."""
    clock, groups, axes = Clock(run), Groups.by_place(run, of_species(run, options)), free_axes(run)
    lags, reach = clock.ladder(), _overlap_distance(run, options)
    k = options.wavenumber or 2 * math.pi / lattice_spacing(run)
    collector = Collector(clock, lags, len(groups), len(_COLUMNS))
    for origin, which, moved, seen in _moves(
        clock, lags, options.origins or _ORIGINS, relative, options.device
    ):
        square = squares(moved)
        free = square if len(axes) == run.dim else squares(moved[..., axes])
        waves = np.cos(k * moved)
        fs = sum(waves[..., axis] for axis in axes) / len(axes)
        terms = (fs * seen, (square < reach**2) & seen, square, free, np.square(free, dtype=np.float64))
        collector.add(
            origin, which, np.stack([groups.sums(term) for term in terms], axis=-1), groups.sums(seen)
        )
    return collector.tally()


def _sample_origins(run: Run, options: Options, relative: bool) -> Tally:
    """n, n Q and n Q^2 of each origin, where Q is the overlap of the n particles that can be followed."""
    clock, chosen = Clock(run), of_species(run, options)
    lags, reach = clock.ladder(), _overlap_distance(run, options)
    collector = Collector(clock, lags, 1, 3)
    for origin, which, moved, seen in _moves(
        clock, lags, options.origins or _CHI4_ORIGINS, relative, options.device
    ):
        if chosen is not None:
            moved, seen = moved[:, chosen], seen[:, chosen]
        n = np.count_nonzero(seen, axis=1)
        staying = np.count_nonzero((squares(moved) < reach**2) & seen, axis=1)
        moments = np.stack([n, staying, staying**2 / np.maximum(n, 1)], axis=-1)
        collector.add(origin, which, moments[None], n[None] > 0)
    return collector.tally()


def _overlap_moments(average: Average) -> tuple[Floats, Floats]:
    """Scaled so that their variance is chi4, without bias if the origins are independent."""
    n, first, second = average.mean.T
    origins = average.samples[:, 0]
    bessel = np.where(origins > 1, origins / (origins - 1), np.nan)
    return first * np.sqrt(bessel / n), second * bessel


def _for_slow_spells(average: Average, chi4: Floats, error: Floats) -> Floats:
    """Where the box slows down as a whole, the error of chi4 falls only slowly beyond its peak.

    The tail then comes from rare slow spells, which most runs lack. Spells too rare to have been seen add
    an error or two at the peak, and as much at every longer lag that they outlast.
    """
    n, staying, _ = average.mean.T
    overlap = staying / n
    shared = np.fmax(chi4 - overlap * (1 - overlap), 0)
    peak = int(shared.argmax())
    as_a_whole = np.sqrt(shared[peak] / n[peak]) > _AS_A_WHOLE * overlap[peak]
    from_peak = np.arange(len(error)) >= peak
    least = _UNSEEN_SPELLS * error[peak] * np.minimum(overlap / (_SPELLS_END * overlap[peak]), 1)
    return np.where(as_a_whole & from_peak & (error < least), least, error)


_CHI4 = Variance(_overlap_moments, _for_slow_spells)


def _non_gaussian(average: Average) -> Floats:
    dim = len(free_axes(average.run))
    return dim / (dim + 2) * average.mean[:, _FREE_FOURTH] / average.mean[:, _FREE_SQUARE] ** 2 - 1


def _decay_time(average: Average, column: int) -> float:
    """Where a curve first falls to 1/e; NaN if that is not between two of its lags.

    Between them, ln(-ln F) is linear in ln t, as in any stretched exponential.
    """
    known = np.isfinite(average.mean[:, column])
    times, values = average.x[known], average.mean[known, column]
    below = np.flatnonzero(values <= 1 / math.e)
    if not len(below) or below[0] == 0:
        return np.nan
    around = slice(below[0] - 1, below[0] + 1)
    exponents = np.log(-np.log(np.clip(values[around], 1e-6, 1 - 1e-6)))
    return math.exp(np.interp(0, exponents, np.log(times[around])))


def _family(relative: bool) -> Iterator[Observable]:
    suffix, words, mark = (
        ("_relative", ", relative to neighbours", r"^\mathrm{CR}") if relative else ("", "", "")
    )
    particles = PerRun(
        f"particles{suffix}", functools.partial(_sample_particles, relative=relative), with_paths
    )
    origins = PerRun(f"origins{suffix}", functools.partial(_sample_origins, relative=relative), with_paths)
    curves: dict[str, tuple[str, str, PerRun, Callable[[Average], Floats]]] = {
        "fs": (
            "self-intermediate scattering function",
            f"F_s{mark}(k, t)",
            particles,
            lambda a: a.mean[:, _FS],
        ),
        "overlap": ("overlap", f"Q{mark}(t)", particles, lambda a: a.mean[:, _OVERLAP]),
        "chi4": ("four-point susceptibility", rf"\chi_4{mark}(t)", origins, _CHI4),
        "non_gaussian": ("non-Gaussian parameter", rf"\alpha_2{mark}(t)", particles, _non_gaussian),
    }
    times = {
        "relaxation_time": ("relaxation time of Fs", rf"\tau_\alpha{mark}", _FS),
        "overlap_time": ("relaxation time of the overlap", rf"\tau_Q{mark}", _OVERLAP),
    }
    for name, (title, symbol, sampler, reduce) in curves.items():
        yield Observable(name + suffix, title + words, symbol, "", sampler, reduce, abscissa="t")
    for name, (title, symbol, column) in times.items():
        decay_time = functools.partial(_decay_time, column=column)
        yield Observable(name + suffix, title + words, symbol, "time", particles, decay_time, log=True)
    if relative:
        yield Observable(
            "msd_relative",
            "mean squared displacement" + words,
            rf"\langle\Delta r^2\rangle{mark}",
            "length^2",
            particles,
            lambda a: a.mean[:, _SQUARE],
            abscissa="t",
            log=True,
        )


OBSERVABLES = (*_family(relative=False), *_family(relative=True))
