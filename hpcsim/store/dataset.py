"""`Dataset`: the committed frames in a folder, as runs."""

from __future__ import annotations

import copy
import functools
import math
import numbers
import os
import warnings
from collections.abc import Iterator, Sequence
from types import MappingProxyType
from typing import Any, overload

import numpy as np

from hpcsim.errors import InputError
from hpcsim.schema import suggest
from hpcsim.store.folder import Folder
from hpcsim.store.records import Commit
from hpcsim.store.run import StoredRun
from hpcsim.study import Study


class Dataset(Sequence[StoredRun]):
    """The runs in a folder, as far as they were committed when it was opened.

    A run that failed is there with the frames that it made. Left out are runs with no frame, runs that are
    lost (see `lost`), and runs that were begun but then dropped from the study.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = Folder.open(path)
        self.path = self._folder.path
        self._commits: dict[str, Commit] = {}
        self._runs: list[StoredRun] = []
        self._failed: dict[str, str] = {}
        self._lost = self._folder.unusable
        for key, storage in self._folder.runs.items():
            if (commit := storage.committed()) is None:
                self._lost[storage.name] = "its commit record is damaged, or its file is missing"
                continue
            self._commits[key] = commit
            if storage.entry.spec and commit.failure and commit.frames < self._wanted.get(key, 0):
                self._failed[storage.name] = commit.failure
            if commit.frames >= storage.entry.frames or (commit.frames and key in self._wanted):
                self._runs.append(StoredRun(storage, commit))
        if self._lost:
            name, why = next(iter(self._lost.items()))
            warnings.warn(
                f"{self.path} is damaged, and opens without {name} ({why}). "
                "`hpcsim verify` lists all damage, and `hpcsim repair` mends the folder.",
                stacklevel=2,
            )

    @functools.cached_property
    def study(self) -> Study | None:
        """The study that was last run here; None for imported data."""
        return None if self._folder.is_imported else self._folder.study()

    @property
    def failed(self) -> MappingProxyType[str, str]:
        """Why each failed run failed, by its name."""
        return MappingProxyType(self._failed)

    @property
    def lost(self) -> MappingProxyType[str, str]:
        """The runs and files that damage keeps out of the data set, each with the reason."""
        return MappingProxyType(self._lost)

    @property
    def finished(self) -> bool:
        """Whether nothing is left to simulate: each run has all its frames, or has failed."""
        if self._folder.is_imported:
            return True
        commits = ((self._commits.get(key, Commit()), frames) for key, frames in self._wanted.items())
        return not self._lost and all(commit.frames >= frames or commit.failure for commit, frames in commits)

    @property
    def complete(self) -> bool:
        """Whether each run has all its frames."""
        return self.finished and not self._failed and not self._lost

    def select(self, **params: Any) -> Dataset:
        """The runs with these parameter values, or with one of a list. `replica` and `start` count too."""
        known = dict.fromkeys(name for storage in self._folder.runs.values() for name in storage.params)
        known |= dict.fromkeys(["replica"] if self._folder.is_imported else ["replica", "start"])
        chosen = copy.copy(self)
        for name, wanted in params.items():
            if name not in known:
                raise InputError(f"No run has a parameter {name!r}: {suggest(name, known)}")
            values = list(wanted) if isinstance(wanted, list | tuple | set | range | np.ndarray) else [wanted]
            chosen._runs = [run for run in chosen._runs if any(_same(label_of(run, name), v) for v in values)]
        return chosen

    def without_failed(self) -> Dataset:
        """The same, less the runs that failed before they had all their frames."""
        chosen = copy.copy(self)
        chosen._runs = [run for run in self._runs if run.name not in self._failed]
        return chosen

    @functools.cached_property
    def _wanted(self) -> dict[str, int]:
        return self._folder.request().wanted

    def __len__(self) -> int:
        return len(self._runs)

    def __iter__(self) -> Iterator[StoredRun]:
        return iter(self._runs)

    @overload
    def __getitem__(self, index: int) -> StoredRun: ...
    @overload
    def __getitem__(self, index: slice) -> list[StoredRun]: ...
    def __getitem__(self, index: int | slice) -> StoredRun | list[StoredRun]:
        return self._runs[index]

    def __repr__(self) -> str:
        return f"<Dataset {self.path}: {len(self):,} runs, {sum(run.frames for run in self):,} frames>"

    def _repr_html_(self) -> str:
        from hpcsim.views import notebook

        return notebook.of_dataset(self)


def label_of(run: StoredRun, name: str) -> Any:
    """The value that `select` compares."""
    return {"start": run.spec and run.spec["start"], **run.params, "replica": run.replica}.get(name)


def _same(stored: Any, given: Any) -> bool:
    if isinstance(stored, numbers.Real) and isinstance(given, numbers.Real):
        return math.isclose(stored, given, rel_tol=1e-12)
    return bool(stored == given)
