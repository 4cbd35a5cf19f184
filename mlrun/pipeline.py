"""`learn` and `run`: from a data set, or from a study, to results.json and the report."""

from __future__ import annotations

import importlib
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import hpcsim
from hpcsim import backends, parallel
from hpcsim.errors import DataError, InputError, require_installed
from hpcsim.files import user_path
from hpcsim.schema import Strict, suggest
from hpcsim.study import Study
from hpcsim.study.melting import MeltingSettings
from hpcsim.study.mixture import MixtureSettings
from hpcsim.sweep import study_for
from hpcsim.trajectory import Run
from mlrun import results
from mlrun.results.mixture import Mixture

# By the name of their table in a study:
_PACKAGES = {"melting": "mlrun.phases", "mixture": "mlrun.activity"}
_METHODS: dict[str, type[Strict]] = {"melting": MeltingSettings, "mixture": MixtureSettings}


def run(
    study: str | Path | Study,
    output: str | Path,
    device: str = "auto",
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Simulate a study into a folder, then learn from it. Calling it again resumes either part."""
    study = study_for(study, output)
    if "melting" in _choose(study, (), None, settings or {}):
        require_installed("torch", extra="networks")  # now, not after the simulation
    hpcsim.simulate(study, output, device=device)
    return learn(output, device, settings)


def learn(
    folder: str | Path,
    device: str = "auto",
    settings: Mapping[str, Any] | None = None,
    method: str | None = None,
) -> dict[str, Any]:
    """Learn from a data set, write results.json and the report beside it, and return the results.

    `method` is "melting" or "mixture"; by default the study's tables decide, or else the data. `settings`
    replace those of the study for this call. Under MPI, every rank calls this.
    """
    start, world, folder = time.monotonic(), parallel.world(), user_path(folder)
    dataset = hpcsim.Dataset(folder).without_failed()
    if not dataset.finished:
        raise DataError(
            f"The simulation in {folder} is unfinished. Running the same `hpcsim simulate` or `hpcsim run` "
            f"again completes it, and `hpcsim status {folder}` shows how far it is."
        )
    chosen = _choose(dataset.study, dataset, method, settings or {})
    found = {
        name: importlib.import_module(_PACKAGES[name]).learn(dataset, values, folder, device)
        for name, values in chosen.items()
    }
    if "mixture" in found:
        found["mixture"] = found["mixture"].model_dump()
    content: dict[str, Any] = {}
    if world.is_root:
        from mlrun import report

        data = {"runs": len(dataset), "frames": sum(r.frames for r in dataset), "failed": dataset.failed}
        content = results.plain(
            {
                "format": results.FORMAT,
                "version": hpcsim.__version__,
                "study": dataset.study.text if dataset.study else None,
                "device": found.get("melting", {}).get("device") or backends.get(device).name,
                "ranks": world.size,
                "data": data,
                "seconds": time.monotonic() - start,
                **_still_valid(folder, data),
                **found,
            }
        )
        results.write(folder, content)
        report.write(folder)
    return world.bcast(content)


def _still_valid(folder: Path, data: Mapping[str, Any]) -> dict[str, Any]:
    """What earlier calls found in the same data, so that learning by one method keeps the other's results."""
    try:
        earlier = results.read(folder)
    except DataError:
        return {}
    return {name: earlier[name] for name in _METHODS if name in earlier and earlier.get("data") == data}


def summary(found: Mapping[str, Any]) -> list[str]:
    """Results as lines for the terminal."""
    methods = [name for name in _METHODS if name in found]
    if "mixture" in found:
        found = {**found, "mixture": Mixture(**found["mixture"])}
    return [
        line for name in methods for line in importlib.import_module(_PACKAGES[name]).summary(found[name])
    ]


def _choose(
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
    return chosen


def _default_method(systems: Sequence[Any]) -> str:
    """Mixtures of active and passive particles are told apart; anything else is searched for a transition."""
    mixed = (system.active is not None and 0 < system.active.mean() < 1 for system in systems)
    return "mixture" if any(mixed) else "melting"
