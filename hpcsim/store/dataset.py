"""`Dataset`: the committed frames in a folder, as runs."""

from __future__ import annotations

import copy
import functools
import math
import numbers
import os
from collections.abc import Iterator, Sequence
from types import MappingProxyType
from typing import Any, overload

import numpy as np

from hpcsim import study as studies
from hpcsim.errors import InputError
from hpcsim.schema import suggest
from hpcsim.store.folder import STUDY_FILE, Chain, Folder
from hpcsim.store.part import Segment
from hpcsim.store.records import Commit, raw
from hpcsim.trajectory import Frames, Run


class StoredRun(Run):
    """The frames of a run that were committed when its data set was opened. Every read is checked."""

    def __init__(self, chain: Chain, commit: Commit) -> None:
        entry = chain.entry
        self._chain, self._commit = chain, commit
        self._shape = (commit.frames, entry.n, len(entry.box))
        self.name, self.params, self.replica = chain.name, dict(entry.all_params), entry.replica
        self.box, self.tracked, self.observables = (
            np.array(entry.box),
            entry.tracked,
            tuple(entry.observables),
        )
        self.periodic = entry.periodic if isinstance(entry.periodic, bool) else tuple(entry.periodic)
        self.key = entry.key
        self.spec = entry.spec  # seed, dt, integrator, start and step counts; None if imported
        self.retries = commit.retries
        self.devices = commit.devices  # (first step, device) for every change of device
        for name in entry.arrays:
            dtype = np.result_type(*(segment.entry.dtype(name) for segment in chain.segments))
            setattr(self, name, Frames(self._shape, dtype, functools.partial(self._read, name, dtype)))

    @property
    def types(self) -> np.ndarray:  # type: ignore[override]
        return self._particles[0]

    @property
    def active(self) -> np.ndarray | None:  # type: ignore[override]
        return self._particles[1] if self._chain.entry.knows_active else None

    @property
    def ids(self) -> np.ndarray | None:  # type: ignore[override]
        return self._particles[2] if self._chain.entry.has_ids else None

    @functools.cached_property
    def steps(self) -> np.ndarray | None:  # type: ignore[override]
        return self._observable("step").astype(np.int64) if self._chain.entry.has_steps else None

    @property
    def times(self) -> np.ndarray:  # type: ignore[override]
        return self._observable("time")

    @functools.cached_property
    def boxes(self) -> np.ndarray:  # type: ignore[override]
        return self._observable("box") if self._chain.entry.box_changes else super().boxes

    @functools.cached_property
    def _particles(self) -> tuple[np.ndarray, ...]:
        table = self._chain.segments[0].particles(self._commit.particles_checksum)
        if table is None:
            raise self._chain.damaged("its particle table")
        ids = [table["id"].copy()] if self._chain.entry.has_ids else []
        return table["type"].copy(), table["active"].astype(bool), *ids

    def _observable(self, name: str) -> np.ndarray:
        values = np.empty(self.frames, self._chain.entry.datasets["records"][1][name])
        for segment, first, count in self._pieces(0, self.frames):
            records = segment.records(first, count)
            if len(records) < count:
                raise self._chain.damaged(f"the record of frame {first + len(records)}")
            values[first : first + count] = records[name]
        return values

    def _read(self, name: str, dtype: np.dtype, frames: np.ndarray) -> np.ndarray:
        result = np.empty((len(frames), *self._shape[1:]), dtype)
        row = 0
        for start, stop in _stretches(frames.tolist()):
            for segment, first, count in self._pieces(start, stop):
                rows = result[row : row + count]
                stored = rows.astype(segment.entry.dtype(name), copy=False)
                if (sound := segment.read(name, first, count, raw(stored))) < count:
                    raise self._chain.damaged(f"{name} of frame {first + sound}")
                if stored is not rows:
                    rows[:] = stored
                row += count
        return result

    def _pieces(self, start: int, stop: int) -> Iterator[tuple[Segment, int, int]]:
        for segment in self._chain.segments:
            first, end = max(start, segment.entry.first_frame), min(stop, segment.entry.end)
            if first < end:
                yield segment, first, end - first


def _stretches(frames: list[int]) -> Iterator[tuple[int, int]]:
    """Consecutive frames are read with one call."""
    start = stop = frames[0]
    for frame in frames:
        if frame != stop:
            yield start, stop
            start = frame
        stop = frame + 1
    yield start, stop


def run_key(identity: str, replica: int) -> str:
    return f"{identity}-{replica}"


def current_study(folder: Folder) -> studies.Study | None:
    """The study that was last run in a folder, with any edits to its copy there."""
    if folder.is_imported:
        return None
    if (folder.path / STUDY_FILE).is_file():
        return studies.load(folder.path / STUDY_FILE, folder.first_release)
    return studies.parse(folder.parts[-1].manifest.study, folder.first_release)


def wanted_frames(folder: Folder, study: studies.Study | None) -> dict[str, int]:
    """How many frames each run should have, by key."""
    if study is None:
        return {key: chain.capacity for key, chain in folder.chains.items()}
    replicas = range(study.run.replicas)
    return {run_key(model.identity, r): study.run.frames for model in study.points for r in replicas}


class Dataset(Sequence[StoredRun]):
    """The runs in a folder, as far as they were committed when it was opened.

    Left out are runs with no frame yet, runs that failed (see `failed`), and runs that were begun but then
    dropped from the study.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = Folder.open(path)
        self.path = self._folder.path
        self._commits: dict[str, Commit] = {}
        self._runs: list[StoredRun] = []
        failed = {}
        for key, chain in self._folder.chains.items():
            if (commit := chain.committed()) is None:
                raise chain.damaged("its commit record")
            self._commits[key] = commit
            if commit.failure and commit.frames < self._wanted.get(key, 0):
                failed[chain.name] = commit.failure
            elif commit.frames >= chain.entry.frames or (commit.frames and key in self._wanted):
                self._runs.append(StoredRun(chain, commit))
        self._failed = failed

    @functools.cached_property
    def study(self) -> studies.Study | None:
        """The study that was last run here; None for imported data."""
        return current_study(self._folder)

    @property
    def failed(self) -> MappingProxyType[str, str]:
        """Why each failed run failed, by its name."""
        return MappingProxyType(self._failed)

    @property
    def finished(self) -> bool:
        """Whether nothing is left to simulate: each run of the study has all its frames, or has failed."""
        commits = ((self._commits.get(key, Commit()), frames) for key, frames in self._wanted.items())
        return all(commit.frames >= frames or commit.failure for commit, frames in commits)

    @property
    def complete(self) -> bool:
        """Whether each run of the study has all its frames."""
        return self.finished and not self._failed

    def select(self, **params: Any) -> Dataset:
        """The runs with these parameter values, or with one of a list of values. `replica` counts as one."""
        known = dict.fromkeys(
            name for chain in self._folder.chains.values() for name in chain.entry.all_params
        )
        chosen = copy.copy(self)
        for name, wanted in params.items():
            if name not in known and name != "replica":
                raise InputError(f"No run has a parameter {name!r}: {suggest(name, [*known, 'replica'])}")
            values = list(wanted) if isinstance(wanted, list | tuple | set | range | np.ndarray) else [wanted]
            found = (
                (run, run.replica if name == "replica" else run.params.get(name)) for run in chosen._runs
            )
            chosen._runs = [run for run, value in found if any(_same(value, other) for other in values)]
        return chosen

    @functools.cached_property
    def _wanted(self) -> dict[str, int]:
        return wanted_frames(self._folder, self.study)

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


def _same(stored: Any, given: Any) -> bool:
    if isinstance(stored, numbers.Real) and isinstance(given, numbers.Real):
        return math.isclose(stored, given, rel_tol=1e-12)
    return bool(stored == given)
