"""`predict`: apply a saved model of either kind to a file, a data set or a run."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hpcsim.errors import DataError, InputError
from hpcsim.files import user_path
from hpcsim.formats.reading import joining_note, names_files, paths_of
from mlrun import results
from mlrun.prediction.answer import Prediction
from mlrun.prediction.inputs import Input, Request

__all__ = ["Prediction", "predict"]


def predict(
    model: str | os.PathLike[str],
    source: Input,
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
    folder = user_path(model)
    folder = folder.parent if folder.name == "model.json" else folder
    kind = _kind(folder)
    if active_fraction is not None and not (kind == "trees" and 0 < active_fraction < 1):
        raise InputError(
            f"active_fraction is for mixture models and lies between 0 and 1: not {active_fraction}."
        )
    paths = None if output is None else _outputs(user_path(output), source, overwrite)
    request = Request(source, frames, dict(where or {}), options, join)
    if kind == "trees":
        from mlrun.prediction import particles as active

        found = active.predict(folder, request, paths, active_fraction, device)
    else:
        from mlrun.prediction import phases

        found = phases.predict(folder, request, paths, particles, device)
    notes = joining_note(request.runs()) if names_files(source) else []
    return replace(found, summary=(*found.summary, *notes))


def _kind(folder: Path) -> str:
    if not (folder / "model.json").is_file():
        near = next((path for path in (folder / "models", folder, folder.parent) if _models_in(path)), None)
        hint = "`hpcsim learn DIR` saves them in DIR/models."
        if near is not None:
            names = sorted(_models_in(near), key=lambda name: (len(name), name))
            hint = f"Those in {near} are {', '.join(names[:8])}{' and more' * (len(names) > 8)}."
        raise InputError(f"{folder} is not a model: a model is a folder that holds model.json. {hint}")
    kind = results.read_json(folder / "model.json").get("kind")
    if kind not in ("trees", "criterion"):
        raise DataError(f"{folder} holds a model of the unknown kind {kind!r}. Upgrade hpcsim.")
    return kind


def _models_in(folder: Path) -> list[str]:
    return [path.parent.name for path in folder.glob("*/model.json")]


def _outputs(table: Path, source: Input, overwrite: bool) -> tuple[Path, Path]:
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
