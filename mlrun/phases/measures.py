"""The empirical criteria: one number for each run, and from those a curve for each sweep."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from hpcsim import backends, observables, parallel, structure
from hpcsim.errors import DataError, InputError
from hpcsim.study.melting import MeltingSettings
from hpcsim.trajectory import Run
from mlrun.phases.groups import Group

T = TypeVar("T")
_SAMPLED_FRAMES = 24  # for what is computed from single frames, evenly spaced through a run
_LINDEMANN_ORIGINS = 4  # Each costs a tessellation, and lags of up to half a run leave few independent ones.
_DENSITY_BINS = 40
_MOST_THREADS = 4  # More only queue for the interpreter's lock.


@dataclass(frozen=True)
class Measure:
    name: str
    label: str
    function: Callable[[Run], float]
    log: bool = False  # whether thresholds are spaced by their ratio

    def attempt(self, run: Run) -> tuple[float, str]:
        """The value; or NaN and the reason, as for diffusion in a file that cannot be unwrapped."""
        try:
            return float(self.function(run)), ""
        except (DataError, InputError) as error:
            return np.nan, str(error)


def built_in(settings: MeltingSettings, kind: object, device: str) -> list[Measure]:
    """The criteria that the settings ask for; by default those that suit this kind of model."""

    def psi6(run: Run) -> float:
        stored = "psi6" in run.observables
        return np.mean(run.observable("psi6")) if stored else _mean(structure.psi6_order, run, device)

    def lindemann(run: Run) -> float:
        return observables.lindemann_slope(run, origins=_LINDEMANN_ORIGINS, device=device)

    def defects(run: Run) -> float:
        return _mean(structure.defect_density, run, device)

    def cluster(run: Run) -> float:
        return _mean(structure.largest_cluster, run, device, settings.cluster_cutoff)

    known = [
        Measure("diffusion", "long-time diffusion coefficient D", observables.diffusion, log=True),
        Measure("psi6", "orientational order |mean q6|^2", psi6),
        Measure("lindemann", "late slope of the Lindemann parameter", lindemann),
        Measure("defects", "share of particles without six neighbours", defects),
        Measure("largest_cluster", "share of particles in the largest cluster", cluster),
    ]
    default = ["largest_cluster"] if kind == "wca" else ["diffusion", "psi6", "lindemann", "defects"]
    wanted = default if settings.compare is None else settings.compare
    return [measure for measure in known if measure.name in wanted]


def _sample(run: Run) -> np.ndarray:
    return run.positions[np.unique(np.linspace(0, run.frames - 1, _SAMPLED_FRAMES).round().astype(int))]


def _mean(function: Callable[..., np.ndarray], run: Run, device: str, *arguments: float) -> float:
    return float(np.mean(function(_sample(run), run.box, *arguments, periodic=run.periodic, device=device)))


def for_each(function: Callable[[Any], T], items: Sequence[Any], device: str) -> list[T]:
    """`function` of every item, shared among ranks and their threads. Every rank gets all the answers."""
    world, backend = parallel.world(), backends.get(device)

    def work(item: Any) -> T:
        with backend.queue():  # A new thread would otherwise use the first GPU.
            return function(item)

    pool = ThreadPoolExecutor(min(world.threads, _MOST_THREADS))
    try:
        shares = world.allgather(list(pool.map(work, items[world.rank :: world.size])))
    finally:
        pool.shutdown(cancel_futures=True)
    return [shares[index % world.size][index // world.size] for index in range(len(items))]


def drifting(group: Group, device: str) -> dict[str, str]:
    """The runs that were still changing while they were sampled, by name, and how."""
    verdicts = for_each(lambda run: observables.stationarity(run, device=device), group.runs, device)
    return {run.name: found.reason for run, found in zip(group.runs, verdicts, strict=True) if found.drifting}


def curve(group: Group, values: np.ndarray) -> dict[str, Any]:
    """The mean over each point's runs, and its standard error. Values that are not finite are left out."""
    known = np.isfinite(values)
    count = group.total(known)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = group.total(np.where(known, values, 0)) / count
        squares = group.total(np.where(known, values - mean[group.point], 0) ** 2)
        errors = np.sqrt(squares / (count * (count - 1)))
    return {**group.heading(), "points": group.points, "values": mean, "errors": errors}


def density_histogram(density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pdf and its edges. Densities are counts over one area, so a bin takes a whole number of counts."""
    levels = np.unique(density).astype(float)
    if len(levels) < 2:
        return np.histogram(density, 1, density=True)
    step, span = np.diff(levels).min(), np.ptp(levels)
    width = step * np.ceil((span / step + 0.5) / _DENSITY_BINS)
    edges = levels[0] - step / 2 + width * np.arange(np.ceil((span + step / 2) / width) + 1)
    return np.histogram(density, edges, density=True)


def static_structure(group: Group, device: str) -> list[dict[str, Any]]:
    """g(r), S(k) and the distribution of local density at every point, from its first run."""

    def at(index: int) -> dict[str, Any]:
        run = group.at(index)[0]
        positions = _sample(run)
        r, g = structure.radial_distribution(positions, run.box, periodic=run.periodic, device=device)
        k, s = structure.structure_factor(positions, run.box, periodic=run.periodic, device=device)
        local = structure.local_density(positions, run.box, periodic=run.periodic, device=device)
        pdf, edges = density_histogram(local[np.isfinite(local)])
        curves = {"r": r, "g": g, "k": k, "s": s, "density": (edges[1:] + edges[:-1]) / 2, "density_pdf": pdf}
        return {**group.heading(), "value": group.points[index], **curves}

    return for_each(at, range(len(group.points)), device)
