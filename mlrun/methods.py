"""Which methods a study or a data set asks for, and whether its runs can serve them."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import hpcsim
from hpcsim.errors import DataError, InputError
from hpcsim.models import Model
from hpcsim.schema import Strict, suggest
from hpcsim.study import Study
from hpcsim.study.melting import MeltingSettings
from hpcsim.study.mixture import MixtureSettings
from hpcsim.study.runs import PlannedRun, run_name
from hpcsim.trajectory import Frames, Run

# By the name of their table in a study:
_METHODS: dict[str, type[Strict]] = {"melting": MeltingSettings, "mixture": MixtureSettings}


def choose(
    study: Study | None, runs: Sequence[Run], method: str | None, changes: Mapping[str, Any]
) -> dict[str, Strict]:
    """The methods to apply, each with its settings."""
    if method is not None and method not in _METHODS:
        raise InputError(f"unknown method {method!r}: {suggest(method, _METHODS)}")
    tables = {name: table for name in _METHODS if (table := getattr(study, name, None)) is not None}
    names = [method] if method else list(tables) or [_default_method(study.points if study else runs)]
    known = [key for name in names for key in _METHODS[name].model_fields]
    for key in changes:
        if key not in known:
            owner = next((name for name in _METHODS if key in _METHODS[name].model_fields), None)
            hint = f"it belongs to [{owner}]" if owner else suggest(key, known)
            raise InputError(f"unknown setting {key!r} for {' and '.join(names)}: {hint}")
    chosen = {}
    for name in names:
        values = tables[name].model_dump(exclude_unset=True) if name in tables else {}
        values |= {key: value for key, value in changes.items() if key in _METHODS[name].model_fields}
        chosen[name] = _METHODS[name](**values)
        if study and getattr(chosen[name], "tolerance", None):
            study.check_refinable()
    _refuse_varying([*(study.runs.values() if study else ()), *runs])
    return chosen


def _refuse_varying(runs: Sequence[PlannedRun | Run]) -> None:
    """Every method labels all frames of a run with the run's parameters."""
    if names := sorted({name for run in runs for name in run.varying}):
        raise InputError(
            f"Learning needs runs that stay at their own parameters, but stages change {', '.join(names)} in "
            "these frames. `hpcsim simulate` makes such runs, and `hpcsim measure` follows them. To learn "
            "after annealing, give the stages frames = 0 and end them at the model's own value, as in "
            f'{names[0]} = "{names[0]}".'
        )


def _default_method(systems: Sequence[Any]) -> str:
    """Mixtures of active and passive particles are told apart; anything else is searched for a transition."""
    mixed = (system.active is not None and 0 < system.active.mean() < 1 for system in systems)
    return "mixture" if any(mixed) else "melting"


def check(study: Study, output: str | os.PathLike[str] | None, changes: Mapping[str, Any]) -> None:
    """Refuse a study now if `learn` would refuse its data, together with what `output` holds already."""
    several_starts = len({run.settings["start"] for run in study.runs.values()}) > 1
    runs: list[Run] = [_Foreseen(run, study.swept, several_starts) for run in study.runs.values()]
    foreseen = {_place(run) for run in runs}
    stored = [run for run in _stored(output) if _place(run) not in foreseen]
    for name, settings in choose(study, runs + stored, None, changes).items():
        try:
            if isinstance(settings, MeltingSettings):
                from mlrun.phases.sweeps import in_every_direction

                # Rounds use only the runs that they ask for.
                in_every_direction(runs if settings.tolerance else runs + stored, settings)
            elif isinstance(settings, MixtureSettings):
                from mlrun.activity.settings import feature_sets, group

                feature_sets(group(runs + stored, settings.species)[0], settings)
        except InputError as error:
            raise InputError(
                f"[{name}] could not learn from this study. {error} "
                "`hpcsim simulate` makes its data all the same."
            ) from None


class _Foreseen(Run):
    """A run that has not been made yet: everything but its frames."""

    def __init__(self, planned: PlannedRun, swept: Sequence[str], name_start: bool) -> None:
        model, self.replica = planned.model, planned.replica
        self.params = {**planned.params, **({"start": planned.settings["start"]} if name_start else {})}
        self.name = run_name(self.params, swept, self.replica)
        self.model: Model = model
        self.positions = Frames((planned.frames, model.n, model.dim), np.float32, self._unmade)

    @functools.cached_property
    def types(self) -> np.ndarray:  # type: ignore[override]
        return self.model.types

    @functools.cached_property
    def active(self) -> np.ndarray:  # type: ignore[override]
        return self.model.active

    def _unmade(self, frames: np.ndarray) -> np.ndarray:
        raise DataError(f"{self.name} has not been simulated yet.")


def _place(run: Run) -> str:
    return repr((sorted(run.params.items()), run.replica))


def _stored(output: str | os.PathLike[str] | None) -> Sequence[Run]:
    try:
        return hpcsim.Dataset(output).without_failed() if output else ()
    except DataError:  # There is no data yet.
        return ()
