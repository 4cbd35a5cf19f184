"""The basic observables of single frames: energy, pressure, order and pair structure."""

from collections.abc import Callable

import numpy as np

from hpcsim import structure
from hpcsim.observables.definition import (
    Average,
    Observable,
    PerFrame,
    PerRun,
    Snapshots,
    Variance,
    entry,
    in_plane,
)
from hpcsim.observables.options import Options
from hpcsim.observables.tally import Floats, Tally
from hpcsim.trajectory import Run

_BINS = 100


def stored(name: str) -> PerRun:
    """The first two moments of a value that is stored with each frame."""

    def tally(run: Run, options: Options) -> Tally:
        return Tally.of_series(run.observable(name).astype(np.float64)[:, None] ** [1, 2])

    def needs(run: Run) -> str | None:
        return None if name in run.observables else f"its frames store no {name}"

    return PerRun(f"stored {name}", tally, needs, stored=name)


first_moment = entry(0)


def _scaled_moments(average: Average) -> tuple[Floats, Floats]:
    n = in_view(average.run) if average.samples[0] > 1 else np.nan  # One frame has no variance.
    return np.sqrt(n) * average.mean[0], n * average.mean[1]


susceptibility = Variance(_scaled_moments)  # N times the variance, from the first two moments


def in_view(run: Run, frame: int = 0) -> int:
    """The number of particles. In an open window, some rows are those of particles that are elsewhere."""
    return run.n if run.periodic_axes.all() else int(np.isfinite(run.positions[frame]).all(axis=1).sum())


def density(run: Run, frame: int = 0) -> float:
    return max(in_view(run, frame), 1) / float(run.boxes[frame].prod())


def mean_spacing(run: Run) -> float:
    return density(run) ** (-1 / run.dim)


def local_radius(run: Run) -> float | None:
    """For local densities. Their default, None, counts rows, of which a camera table has one a track."""
    return None if in_view(run) == run.n else min(3 * mean_spacing(run), float(run.box.min()) / 4)


def of_psi6(name: str, samples: Callable[[Floats], Floats]) -> PerRun:
    """Takes its samples from each frame's psi6, which is computed only if it is not stored."""
    computed = PerFrame(name, lambda frames: samples(frames.apply(structure.psi6_order)))

    def tally(run: Run, options: Options) -> Tally:
        if "psi6" in run.observables:
            return Tally.of_series(samples(run.observable("psi6")))
        return computed.tally(run, options)

    return PerRun(name, tally, in_plane, stored="psi6")


def _q6(frames: Snapshots) -> Floats:
    q6 = frames.apply(structure.invariants)[..., structure.INVARIANTS.index("q6_short")]
    with np.errstate(invalid="ignore"):
        return np.nansum(q6, axis=1, dtype=np.float64) / np.isfinite(q6).sum(axis=1)


def _largest_cluster(frames: Snapshots) -> Floats:
    return frames.apply(structure.largest_cluster, frames.options.cluster_cutoff, frames.run.diameters)


def _r_max(run: Run, options: Options) -> float:
    return options.r_max or min(8 * mean_spacing(run), float(run.boxes.min()) / 2)


def _k_max(run: Run) -> float:
    return 15 / mean_spacing(run)


def centres(end: float, options: Options) -> Floats:
    bins = options.bins or _BINS
    return (np.arange(bins) + 0.5) * end / bins


def _radial_distribution(frames: Snapshots) -> Floats:
    r_max = _r_max(frames.run, frames.options)
    return frames.apply(structure.radial_distribution, r_max, frames.options.bins or _BINS)[1]


def _structure_factor(frames: Snapshots) -> Floats:
    return frames.apply(structure.structure_factor, _k_max(frames.run), frames.options.bins or _BINS)[1]


_ENERGY = stored("energy")

OBSERVABLES = (
    Observable(
        "energy", "potential energy per particle", "U/N", "energy", _ENERGY, first_moment, default=True
    ),
    Observable(
        "energy_fluctuation",
        "variance of the potential energy, per particle",
        r"\langle\delta U^2\rangle/N",
        "energy^2",
        _ENERGY,
        susceptibility,
    ),
    Observable(
        "pressure",
        "thermal and pair pressure",
        "P",
        "energy / volume",
        stored("pressure"),
        first_moment,
        default=True,
    ),
    Observable("psi6", "orientational order", r"|\Psi_6|^2", "", of_psi6("psi6", np.asarray), default=True),
    Observable("q6", "mean q6, averaged over neighbours", r"\bar q_6", "", PerFrame("q6", _q6)),
    Observable(
        "defects",
        "share of particles without six neighbours",
        r"n_\mathrm{d}",
        "",
        PerFrame("defects", lambda frames: frames.apply(structure.defect_density), in_plane),
    ),
    Observable(
        "largest_cluster",
        "share of particles in the largest cluster",
        r"N_\mathrm{c}/N",
        "",
        PerFrame("largest_cluster", _largest_cluster),
    ),
    Observable(
        "radial_distribution",
        "radial distribution",
        "g(r)",
        "",
        PerFrame(
            "radial_distribution",
            _radial_distribution,
            x=lambda run, options: centres(_r_max(run, options), options),
            averaged=True,
        ),
        abscissa="r",
    ),
    Observable(
        "structure_factor",
        "static structure factor",
        "S(k)",
        "",
        PerFrame(
            "structure_factor",
            _structure_factor,
            x=lambda run, options: centres(_k_max(run), options),
            averaged=True,
        ),
        abscissa="k",
    ),
)
