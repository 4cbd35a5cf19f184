"""The empirical criteria: one number for each run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hpcsim import observables, structure
from hpcsim.errors import DataError, InputError
from hpcsim.study.melting import MeltingSettings
from hpcsim.trajectory import Run

_SAMPLED_FRAMES = 24  # for what is computed from single frames, evenly spaced through a run
_LINDEMANN_ORIGINS = 4  # Each costs a tessellation, and lags of up to half a run leave few independent ones.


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


def built_in(settings: MeltingSettings, dim: int, separates: bool, device: str) -> list[Measure]:
    """The criteria that the settings ask for; by default those that suit the dimension and the transition."""

    def psi6(run: Run) -> float:
        stored = "psi6" in run.observables
        return np.mean(run.observable("psi6")) if stored else _mean(structure.psi6_order, run, device)

    def q6(run: Run) -> float:
        table = structure.invariants(*sampled(run), periodic=run.periodic, device=device)
        return float(np.nanmean(table[..., structure.INVARIANTS.index("q6_short")]))

    def lindemann(run: Run) -> float:
        return observables.lindemann_slope(run, origins=_LINDEMANN_ORIGINS, device=device)

    def defects(run: Run) -> float:
        return _mean(structure.defect_density, run, device)

    def cluster(run: Run) -> float:
        return _mean(structure.largest_cluster, run, device, settings.cluster_cutoff)

    known = [
        Measure("diffusion", "long-time diffusion coefficient D", observables.diffusion, log=True),
        Measure("psi6", "orientational order |mean q6|^2", psi6),
        Measure("q6", "mean q6, averaged over neighbours", q6),
        Measure("lindemann", "late slope of the Lindemann parameter", lindemann),
        Measure("defects", "share of particles without six neighbours", defects),
        Measure("largest_cluster", "share of particles in the largest cluster", cluster),
    ]
    melting = ["diffusion", "psi6", "lindemann", "defects"] if dim == 2 else ["diffusion", "q6", "lindemann"]
    default = ["largest_cluster"] if separates else melting
    wanted = default if settings.compare is None else settings.compare
    return [measure for measure in known if measure.name in wanted]


def sampled(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """The positions and the boxes of a few frames."""
    frames = np.unique(np.linspace(0, run.frames - 1, _SAMPLED_FRAMES).round().astype(int))
    return run.positions[frames], run.boxes[frames]


def _mean(function: Callable[..., np.ndarray], run: Run, device: str, *arguments: float) -> float:
    return float(np.mean(function(*sampled(run), *arguments, periodic=run.periodic, device=device)))
