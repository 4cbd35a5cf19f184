"""How a setting's particles move, and whether its runs are steady."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from hpcsim import observables
from hpcsim.errors import DataError
from mlrun.activity.settings import Setting
from mlrun.results.mixture import Displacements

MSD_RUNS = 4
_FALSE_ALARMS = 0.01  # the share of steady settings whose runs change alike by chance
_NEGLIGIBLE = 2e-4  # of the energy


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


@dataclass(frozen=True)
class Steadiness:
    """These are fields of `SettingData`."""

    drifting: int
    energy_change: float | None = None
    energy_change_error: float | None = None
    steady: bool | None = None


def steadiness(setting: Setting, device: str) -> Steadiness:
    """At low force the mixture is a glass, and ages. Only runs that stored their energy are judged.

    Ageing may be too slow to show in one run, so the runs' changes of energy are also tested together.
    """
    judged = [run for run in setting.runs if "energy" in run.observables]
    verdicts = [observables.stationarity(run, device=device).verdict for run in judged]
    drifting = verdicts.count("drifting")
    energies = [run.observable("energy") for run, v in zip(judged, verdicts, strict=True) if v != "too short"]
    if not energies:
        return Steadiness(drifting)
    most_are_steady = 2 * drifting <= len(energies)
    if len(energies) == 1:
        return Steadiness(drifting, steady=most_are_steady)
    changes = [each[-(len(each) // 3) :].mean() - each[: len(each) // 3].mean() for each in energies]
    change, error = float(np.mean(changes)), float(np.std(changes, ddof=1) / np.sqrt(len(changes)))
    by_chance = -special.stdtrit(len(changes) - 1, _FALSE_ALARMS / 2) * error
    negligible = _NEGLIGIBLE * abs(np.concatenate(energies).mean())
    return Steadiness(
        drifting, change, error, most_are_steady and bool(abs(change) <= max(by_chance, negligible))
    )
