"""What the report shows of single frames: snapshots, AlexNet's feature maps, and static structure."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hpcsim import structure
from hpcsim.measuring.cache import Arrays
from hpcsim.measuring.grouping import label
from hpcsim.trajectory import Run
from mlrun.data.sharing import for_each
from mlrun.phases.change import Survey, naming_change
from mlrun.phases.empirical import sampled
from mlrun.phases.sweeps import Sweep
from mlrun.representations import invariants
from mlrun.results.melting import FeatureMap, Snapshot, StaticStructure
from mlrun.results.values import Where

_MOST_SWEEPS = 3
_MOST_PARTICLES = 5000  # Of a larger system, a corner is shown.
_DENSITY_BINS = 40


def snapshots(surveys: Sequence[Survey], phases: Sequence[str], device: str) -> list[Snapshot]:
    """Last frames at both ends of the grid and beside the strongest transition, for a few sweeps."""
    shown, naming = [], naming_change(surveys)
    for number in np.unique(np.linspace(0, len(surveys) - 1, _MOST_SWEEPS).round().astype(int)):
        survey = surveys[number]
        points = survey.sweep.points
        alike = [each for each in survey.changes if naming and each.resembles(naming)]
        change = max(alike, key=lambda each: each.strength, default=survey.strongest)
        above = len(points) // 2 if change is None else int(np.searchsorted(points, change.place.value))
        for index in (0, above - 1, above, len(points) - 1):
            named = change and alike and survey.beside(change.place.value)[index]
            phase = phases[index >= above] if named else None
            shown.append(
                snapshot(survey.sweep.at(index)[0], survey.sweep.where, points[index], phase, device)
            )
    return shown


def snapshot(run: Run, where: Where, value: float, phase: str | None, device: str) -> Snapshot:
    """The last frame of the run at `value` in the sweep `where`."""
    box, positions, order = _last_frame(run, device)
    x, y = positions.astype(float).round(4 - int(np.ceil(np.log10(box.max())))).T
    return Snapshot(
        label=label(where),
        where=where,
        value=value,
        phase=phase,
        box=box.tolist(),
        x=x,
        y=y,
        psi6=order.astype(float).round(2).tolist(),
    )


def _last_frame(run: Run, device: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A rectangle, the particles in it, and their sixfold order. In 3D it is a slab one spacing thick."""
    ((table,),) = invariants.tables(run, np.array([run.frames - 1]), device)
    positions, box = run.positions[-1], run.boxes[-1]
    shown = np.isfinite(positions).all(axis=1)
    if run.dim == 3:
        shown &= np.abs(positions[:, 2] - box[2] / 2) < (box.prod() / run.n) ** (1 / 3) / 2
    corner = box[:2] * min(1, np.sqrt(_MOST_PARTICLES / max(shown.sum(), 1)))
    shown &= (positions[:, :2] <= corner).all(axis=1)
    return corner, positions[shown, :2], invariants.sixfold(table[shown], run.dim, "short")


def feature_maps(sweep: Sweep, excitations: Arrays) -> list[FeatureMap]:
    """Each layer's excitation by a frame from each end of the grid, scaled to 0 ... 255."""
    maps = []
    for end in (0, -1):
        for layer, both in excitations.items():
            levels = (255 * (both[end] - both[end].min()) / (np.ptp(both[end]) or 1)).round().astype(int)
            maps.append(FeatureMap(**sweep.heading, value=sweep.points[end], layer=int(layer), image=levels))
    return maps


def density_histogram(density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pdf and its edges. Densities are counts over one area, so a bin takes a whole number of counts."""
    levels = np.unique(density).astype(float)
    if len(levels) < 2:
        return np.histogram(density, 1, density=True)
    step, span = np.diff(levels).min(), np.ptp(levels)
    width = step * np.ceil((span / step + 0.5) / _DENSITY_BINS)
    edges = levels[0] - step / 2 + width * np.arange(np.ceil((span + step / 2) / width) + 1)
    return np.histogram(density, edges, density=True)


def static_structure(sweep: Sweep, device: str) -> list[StaticStructure]:
    """g(r), S(k) and the distribution of local density at every point, from its first run."""

    def at(index: int) -> StaticStructure:
        run = sweep.at(index)[0]
        frames = sampled(run)
        r, g = structure.radial_distribution(*frames, periodic=run.periodic, walls=run.walls, device=device)
        k, s = structure.structure_factor(*frames, periodic=run.periodic, walls=run.walls, device=device)
        local = structure.local_density(*frames, periodic=run.periodic, walls=run.walls, device=device)
        pdf, edges = density_histogram(local[np.isfinite(local)])
        curves = {"r": r, "g": g, "k": k, "s": s, "density": (edges[1:] + edges[:-1]) / 2, "density_pdf": pdf}
        return StaticStructure(**sweep.heading, value=sweep.points[index], **curves)

    return for_each(at, range(len(sweep.points)), device)
