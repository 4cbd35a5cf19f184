"""The empirical criteria: observables that are one number for each run."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hpcsim.errors import DataError, InputError
from hpcsim.observables import registry
from hpcsim.observables.definition import Observable, spread_frames
from hpcsim.observables.options import Options
from hpcsim.study.melting import MeltingSettings
from hpcsim.trajectory import Run

_SAMPLED_FRAMES = 24  # for what is computed from single frames, evenly spaced through a run
_LINDEMANN_ORIGINS = 4  # Each costs a tessellation, and lags of up to half a run leave few independent ones.


@dataclass(frozen=True)
class Measure:
    name: str
    label: str
    log: bool  # whether thresholds are spaced by their ratio
    observable: Observable
    options: Options

    @classmethod
    def of(cls, observable: Observable, settings: MeltingSettings, device: str) -> Measure:
        origins = _LINDEMANN_ORIGINS if observable.name == "lindemann" else None
        options = Options(
            device=device, frames=_SAMPLED_FRAMES, origins=origins, cluster_cutoff=settings.cluster_cutoff
        )
        return cls(observable.name, observable.title, observable.log, observable, options)

    def value(self, run: Run) -> float:
        return float(self.observable.of(run, self.options))

    def attempt(self, run: Run) -> tuple[float, str]:
        """The value; or NaN and the reason, as for diffusion in a file that cannot be unwrapped."""
        try:
            return self.value(run), ""
        except (DataError, InputError) as error:
            return np.nan, str(error)


def built_in(settings: MeltingSettings, dim: int, separates: bool, device: str) -> list[Measure]:
    """The criteria that the settings ask for; by default those that suit the dimension and the transition."""
    melting = ["diffusion", "psi6", "lindemann", "defects"] if dim == 2 else ["diffusion", "q6", "lindemann"]
    default = ["largest_cluster"] if separates else melting
    wanted = default if settings.compare is None else settings.compare
    return [Measure.of(registry.find(name), settings, device) for name in dict.fromkeys(wanted)]


def sampled(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """The positions and the boxes of a few frames."""
    frames = spread_frames(run, _SAMPLED_FRAMES)
    return run.positions[frames], run.boxes[frames]
