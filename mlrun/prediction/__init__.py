"""`predict`: apply a saved model of either kind to a file, a data set or a run."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hpcsim.errors import InputError
from hpcsim.files import user_path
from hpcsim.formats.choosing import AnyRuns
from hpcsim.formats.reading import joining_note, names_files, paths_of
from mlrun.prediction.answer import Prediction
from mlrun.prediction.inputs import PredictionInput, find_model

__all__ = ["Prediction", "predict"]


def predict(
    model: str | os.PathLike[str],
    source: AnyRuns,
    output: str | os.PathLike[str] | None = None,
    *,
    frames: slice | str | None = None,
    where: Mapping[str, Any] | None = None,
    active_fraction: float | None = None,
    particles: bool = False,
    join: bool | None = None,
    overwrite: bool = False,
    device: str = "auto",
    **options: Any,
) -> Prediction:
    """A mixture model's answer for each particle, or a melting criterion's for each frame.

    `model` is a folder under a data set's models/. `source` is what `hpcsim.read` takes, with its `options`;
    a run; or a data set, whose runs `where` selects. `frames` defaults to all, but a mixture model gets only
    the end of each run of a data set. Its probabilities assume the active fraction that it estimates for each
    run or table, unless `active_fraction` gives one. With `particles`, a criterion answers for each particle
    too. Files are joined as `hpcsim.import_files` joins them.
    With `output`, a CSV file is written, and a picture beside it.
    """
    folder, kind = find_model(model)
    if active_fraction is not None and not (kind == "trees" and 0 < active_fraction < 1):
        raise InputError(
            f"active_fraction is for mixture models and lies between 0 and 1: not {active_fraction}."
        )
    paths = None if output is None else _outputs(user_path(output), source, overwrite)
    request = PredictionInput(source, frames, dict(where or {}), options, join)
    if kind == "trees":
        from mlrun.prediction import particles as active

        found = active.predict(folder, request, paths, active_fraction, device)
    else:
        from mlrun.prediction import phases

        found = phases.predict(folder, request, paths, particles, device)
    notes = joining_note(request.runs) if names_files(source) else []
    return replace(found, summary=(*found.summary, *notes))


def _outputs(table: Path, source: AnyRuns, overwrite: bool) -> tuple[Path, Path]:
    if table.suffix.lower() not in (".csv", ".tsv", ".txt") or table.is_dir():
        raise InputError(f"The output is a table, so name a file that ends in .csv, not {table}.")
    paths = table, table.with_suffix(".png")
    inputs = paths_of(source) if names_files(source) else []
    for path in filter(Path.exists, paths):
        if any(file.exists() and path.samefile(file) for file in inputs):
            raise InputError(f"{path} is the input. Choose another name for the output.")
        if not overwrite:
            raise InputError(f"{path} exists. Choose another name for the output, or add --overwrite.")
    return paths
