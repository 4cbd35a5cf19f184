"""Observables of particles that gather or move together: clusters, coexisting phases and velocities."""

import numpy as np
from numpy.typing import NDArray

from hpcsim import structure
from hpcsim.geometry import ball_volume
from hpcsim.observables.definition import Average, Observable, PerFrame, Snapshots, entry, with_paths
from hpcsim.observables.options import Options
from hpcsim.observables.order import long_bins, long_distances, over_particles
from hpcsim.observables.statics import density, local_radius
from hpcsim.observables.tally import Floats
from hpcsim.trajectory import Run

_MOST_PACKING, _PACKING_BINS = 1.5, 75  # Soft particles overlap, so a packing fraction can pass 1.


def _diameters(run: Run) -> Floats | float | None:
    """The particles' own, or else the one that gives the run its packing fraction, or else its species'."""
    if run.diameters is not None:
        return run.diameters
    packing = (
        run.varying["packing_fraction"][0]
        if "packing_fraction" in run.varying
        else run.params.get("packing_fraction")
    )
    if not (isinstance(packing, float | int) and packing > 0):
        return np.take(run.species_diameters, run.types) if run.species_diameters else None
    return 2 * (packing / density(run) / ball_volume(1, run.dim)) ** (1 / run.dim)


def _with_sizes(run: Run) -> str | None:
    return "it has neither diameters nor a packing_fraction" if _diameters(run) is None else None


def _densities(frames: Snapshots) -> Floats:
    return np.column_stack(frames.apply(structure.coexisting_densities))


def _packings(frames: Snapshots) -> Floats:
    return np.column_stack(frames.apply(structure.coexisting_densities, _diameters(frames.run)))


def _packing_edges(options: Options) -> Floats:
    return np.linspace(0, _MOST_PACKING, (options.bins or _PACKING_BINS) + 1)


def _packing_centres(run: Run, options: Options) -> Floats:
    edges = _packing_edges(options)
    return (edges[1:] + edges[:-1]) / 2


def _packing_distribution(frames: Snapshots) -> Floats:
    edges = _packing_edges(frames.options)
    packing = frames.apply(structure.local_packing, _diameters(frames.run), local_radius(frames.run))
    found = np.array([np.histogram(values, edges)[0] for values in packing])
    with np.errstate(invalid="ignore"):
        return found / np.isfinite(packing).sum(axis=1, keepdims=True) / np.diff(edges)


def _cluster_sizes(frames: Snapshots) -> NDArray[np.int32]:
    return frames.apply(structure.clusters, frames.options.cluster_cutoff, frames.run.diameters).sizes


def _mean_cluster_size(frames: Snapshots) -> Floats:
    sizes = _cluster_sizes(frames).astype(np.float64)
    with np.errstate(invalid="ignore"):
        return (sizes**2).sum(axis=1) / sizes.sum(axis=1)


def _size_edges(run: Run) -> Floats:
    """Whole numbers from 1 to N + 1, two to an octave."""
    return np.unique([*np.round(2 ** np.arange(0, np.log2(run.n + 1), 0.5)), run.n + 1])


def _size_centres(run: Run, options: Options) -> Floats:
    edges = _size_edges(run)
    return np.sqrt(edges[:-1] * (edges[1:] - 1))


def _size_distribution(frames: Snapshots) -> Floats:
    edges, sizes = _size_edges(frames.run), _cluster_sizes(frames)
    found = np.array([np.histogram(each[each > 0], edges)[0] for each in sizes])
    with np.errstate(invalid="ignore"):
        return found / sizes.sum(axis=1, keepdims=True) / np.diff(edges)


def _short_intervals(run: Run) -> Floats:
    """The time from each frame to the next; NaN unless about the shortest, as velocities depend on it."""
    intervals = np.append(np.diff(run.times), np.inf)
    return np.where(intervals < 1.5 * intervals.min(), intervals, np.nan)


def _velocity_products(frames: Snapshots) -> Floats:
    """(frames, bins, 2): the mean of v_i . v_j in each bin, beside that of v^2.

    Velocities are relative to the box, which may grow, and to the mean of all particles.
    """
    run, now = frames.run, frames.numbers
    if "short intervals" not in frames.series:
        frames.series["short intervals"] = _short_intervals(run)
    later = np.minimum(now + 1, run.frames - 1)
    boxes = frames.boxes[:, None]
    moved = run.unwrapped[later] * (boxes / run.boxes[later, None]) - run.unwrapped[now]
    velocities = moved / frames.series["short intervals"][now, None, None]
    velocities -= over_particles(velocities)[:, None]
    products = frames.apply(structure.correlation, velocities, *long_bins(run, frames.options))[1]
    squares = over_particles((velocities**2).sum(axis=2))
    return np.stack(np.broadcast_arrays(products, squares[:, None]), axis=2)


def _ratio(average: Average) -> Floats:
    return average.mean[:, 0] / average.mean[:, 1]


_DENSITIES = PerFrame("coexisting densities", _densities)
_PACKINGS = PerFrame("coexisting packing fractions", _packings, _with_sizes)

OBSERVABLES = (
    Observable(
        "dilute_density",
        "density of the dilute phase",
        r"\rho_\mathrm{dilute}",
        "1 / volume",
        _DENSITIES,
        entry(0),
    ),
    Observable(
        "dense_density",
        "density of the dense phase",
        r"\rho_\mathrm{dense}",
        "1 / volume",
        _DENSITIES,
        entry(1),
    ),
    Observable(
        "dilute_packing",
        "packing fraction of the dilute phase",
        r"\phi_\mathrm{dilute}",
        "",
        _PACKINGS,
        entry(0),
    ),
    Observable(
        "dense_packing",
        "packing fraction of the dense phase",
        r"\phi_\mathrm{dense}",
        "",
        _PACKINGS,
        entry(1),
    ),
    Observable(
        "packing_distribution",
        "distribution of the local packing fraction",
        r"P(\phi)",
        "",
        PerFrame("packing distribution", _packing_distribution, _with_sizes, _packing_centres),
        abscissa="packing",
    ),
    Observable(
        "mean_cluster_size",
        "mean size of a particle's cluster",
        r"\langle s\rangle",
        "",
        PerFrame("mean cluster size", _mean_cluster_size),
        log=True,
    ),
    Observable(
        "cluster_sizes",
        "clusters of each size, per particle",
        "n(s)",
        "",
        PerFrame("cluster sizes", _size_distribution, x=_size_centres),
        abscissa="size",
        log=True,
    ),
    Observable(
        "velocity_correlation",
        "spatial velocity correlation",
        "C_v(r)",
        "",
        PerFrame("velocity products", _velocity_products, with_paths, long_distances),
        _ratio,
        abscissa="r",
    ),
)
