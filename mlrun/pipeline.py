"""`learn` and `run`: from a data set, or from a study, to results.json and the report."""

from __future__ import annotations

import importlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import hpcsim
from hpcsim import backends, parallel
from hpcsim.errors import DataError, InputError, require_installed
from hpcsim.files import user_path
from hpcsim.schema import Strict
from hpcsim.study import Study
from hpcsim.study.melting import MeltingSettings
from hpcsim.sweep import study_for
from mlrun import methods, refinement, results
from mlrun.data import stopping
from mlrun.refinement import Refined
from mlrun.results.values import Value
from mlrun.results.whole import Data, Results

# By the name of their table in a study:
_PACKAGES = {"melting": "mlrun.phases", "mixture": "mlrun.activity"}


class Found(dict[str, Any]):
    """The content of results.json. A notebook shows its summary and its main figure."""

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        from mlrun.report import notebook

        lines = summary(self)
        return {"text/plain": "\n".join(lines), "text/html": notebook.of_results(self, lines)}


@stopping.listening()
def run(
    study: str | Path | Study,
    output: str | Path,
    device: str = "auto",
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Simulate a study into a folder, then learn from it. Calling it again resumes either part."""
    study = study_for(study, output)
    melting = methods.choose(study, (), None, settings or {}).get("melting")
    if melting:
        require_installed("torch", extra="networks")  # now, not after the simulation
    methods.check(study, output, settings or {})
    refined = None
    if isinstance(melting, MeltingSettings):
        refined = refinement.simulate(study, output, device, melting)
    else:
        hpcsim.simulate(study, output, device=device)
    return _learn(user_path(output), device, settings or {}, None, refined)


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
    return _learn(user_path(folder), device, settings or {}, method, None)


@stopping.listening()
def _learn(
    folder: Path, device: str, settings: Mapping[str, Any], method: str | None, refined: Refined | None
) -> dict[str, Any]:
    start, world = time.monotonic(), parallel.world()
    dataset = hpcsim.Dataset(folder).without_failed()
    if not dataset.finished:
        raise DataError(
            f"The simulation in {folder} is unfinished. Running the same `hpcsim simulate` or `hpcsim run` "
            f"again completes it, and `hpcsim status {folder}` shows how far it is."
        )
    chosen = methods.choose(dataset.study, dataset, method, settings)
    found = {name: _apply(name, values, dataset, device, refined) for name, values in chosen.items()}
    content: dict[str, Any] = {}
    if world.is_root:
        from mlrun import report

        data = Data(runs=len(dataset), frames=sum(run.frames for run in dataset), failed=dict(dataset.failed))
        content = Results(
            version=hpcsim.__version__,
            study=dataset.study.text if dataset.study else None,
            device=found["melting"].device if "melting" in found else backends.get(device).name,
            ranks=world.size,
            data=data,
            seconds=time.monotonic() - start,
            **{**_still_valid(folder, data), **found},
        ).plain()
        results.write(folder, content)
        report.write(folder)
    return Found(world.bcast(content))


def _apply(
    method: str, settings: Strict, dataset: hpcsim.Dataset, device: str, refined: Refined | None
) -> Any:
    package, folder = importlib.import_module(_PACKAGES[method]), dataset.path
    if not isinstance(settings, MeltingSettings):
        return package.learn(dataset, settings, folder, device)
    if not settings.tolerance:
        return package.learn(dataset, settings, folder, device, checks=refinement.stored_checks(folder))
    if dataset.study is None:
        raise InputError("A tolerance is met by simulating more, and imported data cannot be. Remove it.")
    refined = refined or refinement.replay(dataset.study, folder, settings, device)
    return refined.completing(package.learn(dataset, settings, folder, device, refined.surveys))


def _still_valid(folder: Path, data: Data) -> dict[str, Value]:
    """What earlier calls found in the same data, so that learning by one method keeps the other's results."""
    try:
        earlier = Results.read(folder)
    except DataError:
        return {}
    return earlier.methods if earlier.data == data else {}


def summary(found: Mapping[str, Any]) -> list[str]:
    """What `learn` returned, as lines for the terminal."""
    whole = Results(**found)
    lines = [
        line
        for name, part in whole.methods.items()
        for line in importlib.import_module(_PACKAGES[name]).summary(part)
    ]
    return lines + [f"Left out {name}, which failed: {reason}" for name, reason in whole.data.failed.items()]
