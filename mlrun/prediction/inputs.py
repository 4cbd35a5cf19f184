"""The model and the data that `predict` is asked about."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hpcsim.errors import DataError, InputError
from hpcsim.files import user_path
from hpcsim.formats.choosing import AnyRuns, is_dataset, runs_of
from hpcsim.formats.options import select_frames
from hpcsim.formats.reading import names_files
from hpcsim.formats.track_run import TrackRun
from hpcsim.trajectory import Run
from mlrun import results


@dataclass(frozen=True)
class PredictionInput:
    source: AnyRuns
    frames: slice | str | None
    where: dict[str, Any]
    options: dict[str, Any]  # of `hpcsim.read`
    join: bool | None = None

    @property
    def is_dataset(self) -> bool:
        return is_dataset(self.source)

    def table(self) -> TrackRun | None:
        """The input, if it is one table of detections. Its answers are then added to its own rows."""
        first, *others = self.runs
        if others or not names_files(self.source):
            return None
        return first if isinstance(first, TrackRun) and len(first.files) == 1 else None

    @functools.cached_property
    def runs(self) -> list[Run]:
        return runs_of(self.source, self.where, self.options, self.join)

    def chosen(self, count: int, default: str = ":") -> np.ndarray:
        """Which of `count` frames to use."""
        return select_frames(count, default if self.frames is None else self.frames)


def find_model(model: str | os.PathLike[str]) -> tuple[Path, str]:
    """A saved model's folder, and its kind: "trees" or "criterion"."""
    folder = user_path(model)
    folder = folder.parent if folder.name == "model.json" else folder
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
    return folder, kind


def _models_in(folder: Path) -> list[str]:
    return [path.parent.name for path in folder.glob("*/model.json")]
