"""How a setting's particles move, and whether its runs are steady."""

from __future__ import annotations

import numpy as np

from hpcsim import observables
from hpcsim.errors import DataError
from mlrun.activity.settings import Setting
from mlrun.results.mixture import Displacements

MSD_RUNS = 4


def displacements(setting: Setting) -> Displacements | None:
    """Mean squared displacement of each kind, over the first runs; None if they have no paths."""
    first = setting.runs[0]
    runs = [run for run in setting.runs[:MSD_RUNS] if np.array_equal(run.times, first.times)]
    if first.frames < 2 or not all(run.tracked for run in runs):
        return None
    found = {}
    for name in ("active", "passive"):
        try:
            curves = [observables.msd(run, particles=run.active == (name == "active")) for run in runs]
        except DataError:
            return None
        later = curves[0].times > 0
        found["time"] = curves[0].times[later].tolist()
        found[name] = np.mean([curve.values[later] for curve in curves], axis=0).tolist()
    return Displacements(**dict(setting.place), label=setting.label, **found)


def drifting_runs(setting: Setting, device: str) -> int:
    """At low force the mixture is a glass, and ages. Only runs that stored their energy are judged."""
    judged = [run for run in setting.runs if "energy" in run.observables]
    return sum(observables.stationarity(run, device=device).drifting for run in judged)
