"""What a user asks for, as observables: registered names, stored values and functions of their own."""

from __future__ import annotations

import atexit
import gc
import runpy
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hpcsim.errors import InputError
from hpcsim.files import user_path
from hpcsim.observables import registry, statics
from hpcsim.observables.definition import Observable, PerRun
from hpcsim.observables.options import Options
from hpcsim.observables.tally import Tally
from hpcsim.trajectory import Run

Function = Callable[[Run], Any]
Wanted = str | Function | Observable
_ONE_AT_A_TIME = threading.Lock()  # A user's function need not be safe on threads.


def listed(wanted: Wanted | Iterable[Wanted] | None) -> list[Wanted]:
    """One or several, as a list without repeats."""
    if isinstance(wanted, str | Observable) or callable(wanted):
        return [wanted]
    return list(dict.fromkeys([] if wanted is None else wanted))


def choose(wanted: Sequence[Wanted], runs: Sequence[Run]) -> list[Observable]:
    """Each must suit some run. With nothing wanted, the default observables that do."""
    if not wanted:
        usual = [observable for observable in registry.OBSERVABLES.values() if observable.default]
        if not (found := [each for each in usual if not all(map(each.sampler.needs, runs))]):
            raise InputError(
                "No default observable suits this data. Name one: `hpcsim measure --list` shows all."
            )
        return found
    chosen: list[Observable] = []
    for observable in (resolve(each, runs) for each in wanted):
        namesake = any(other.name == observable.name for other in chosen)
        chosen.append(
            replace(observable, name=f"{observable.name}_{len(chosen) + 1}") if namesake else observable
        )
        if all(map(observable.sampler.needs, runs)):
            why = observable.sampler.needs(runs[0])
            raise InputError(f"{observable.name} cannot be measured in {runs[0].name}: {why}.")
    return chosen


def resolve(wanted: Wanted, runs: Sequence[Run] = ()) -> Observable:
    """Text is a registered name, a value that `runs` store, or "file.py:function", which runs that file."""
    if isinstance(wanted, Observable):
        return wanted
    if callable(wanted):
        name = getattr(wanted, "__name__", "")
        return _own(name if name.isidentifier() else "function", wanted)
    if not isinstance(wanted, str):
        raise InputError(f"An observable is a name or a function of a run, not {wanted!r:.60}.")
    if wanted not in registry.OBSERVABLES and any(wanted in run.observables for run in runs):
        return Observable(wanted, wanted, "", "", statics.stored(wanted), statics.first_moment)
    if ":" in wanted or wanted.endswith(".py"):
        return _from_file(wanted)
    return registry.find(wanted)


def _from_file(text: str) -> Observable:
    path, _, name = text.rpartition(":")
    if not path or not name:
        raise InputError(f"Your own function is given as file.py:function, not as {text!r}.")
    if not user_path(path).is_file():
        raise InputError(f"There is no file {path}.")
    atexit.unregister(gc.freeze)  # Only Python's last collection flushes the files that a script leaves open.
    try:
        found = runpy.run_path(str(user_path(path))).get(name)
    except Exception as error:
        raise InputError(f"{path} does not run: {type(error).__name__}: {error}") from error
    if isinstance(found, Observable):
        return found
    if not callable(found):
        raise InputError(f"{path} defines no function {name!r}.")
    return _own(name, found)


class OwnFunctionError(InputError):
    """A fault in a user's function, which ends the call instead of leaving a gap in the table."""


def _own(name: str, function: Function) -> Observable:
    def tally(run: Run, options: Options) -> Tally:
        rule = f"{name} must return one number for a run, or one for each frame. On {run.name}"
        try:
            with _ONE_AT_A_TIME:
                answer = function(run)
            values = np.asarray(float(answer) if np.ndim(answer) == 0 else answer, np.float64)
        except Exception as error:
            raise OwnFunctionError(f"{rule}: {type(error).__name__}: {error}") from error
        if values.shape not in ((), (run.frames,)):
            raise OwnFunctionError(f"{rule}, of {run.frames} frames, it returned the shape {values.shape}.")
        return Tally.of_series(values) if values.ndim else Tally.of_series([values]).weighted(run.frames)

    other_columns = {"replicas", "frames", *registry.OBSERVABLES, *registry.ABSCISSAE}
    column = f"own_{name}" if name.removesuffix("_error") in other_columns else name
    return Observable(column, name, "", "", PerRun(name, tally))
