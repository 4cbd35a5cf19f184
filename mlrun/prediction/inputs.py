"""The data that `predict` is asked about."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

import hpcsim
from hpcsim import formats
from hpcsim.errors import InputError
from hpcsim.files import user_path
from hpcsim.formats.options import select_frames
from hpcsim.formats.reading import names_files, paths_of, read_options, read_runs
from hpcsim.formats.track_run import TrackRun
from hpcsim.trajectory import Run

Input = Any  # paths, an array, a Run, a Dataset or a list of runs


@dataclass(frozen=True)
class Request:
    source: Input
    frames: slice | str | None
    where: dict[str, Any]
    options: dict[str, Any]  # of `hpcsim.read`
    join: bool | None = None

    @property
    def is_dataset(self) -> bool:
        return user_path(self.source).is_dir() if self._is_path else isinstance(self.source, hpcsim.Dataset)

    def table(self) -> TrackRun | None:
        """The input, if it is one table of detections. Its answers are then added to its own rows."""
        first, *others = self.runs()
        if others or not names_files(self.source):
            return None
        return first if isinstance(first, TrackRun) and len(first.files) == 1 else None

    def runs(self) -> list[Run]:
        return self._runs

    @functools.cached_property
    def _runs(self) -> list[Run]:
        source = self.source
        if not self.is_dataset:
            self._refuse_where()
            if names_files(source):
                return [*read_runs(paths_of(source), read_options(self.options), self.join)]
            if isinstance(source, np.ndarray | dict):
                return [formats.read(source, **self.options)]
        if self.options:
            raise InputError(
                f"{', '.join(self.options)}: these options are for files, not for runs or data sets."
            )
        if self.is_dataset:
            source = (hpcsim.Dataset(source) if self._is_path else source).select(**self.where)
        runs = [source] if isinstance(source, Run) else list(source)
        if not runs:
            raise InputError(f"There is no run with frames{f' at {self.where}' * bool(self.where)}.")
        return runs

    def chosen(self, count: int, default: str = ":") -> np.ndarray:
        """Which of `count` frames to use."""
        return select_frames(count, default if self.frames is None else self.frames)

    @property
    def _is_path(self) -> bool:
        return isinstance(self.source, str | os.PathLike)

    def _refuse_where(self) -> None:
        if self.where:
            raise InputError("where selects among the runs of a data set, and this input is not one.")
