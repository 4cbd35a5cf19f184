"""`StoredRun`: one run of a data set, read when asked and checked at every read."""

import functools
from collections.abc import Iterator, Mapping

import numpy as np

from hpcsim import models
from hpcsim.store.records import Commit, raw
from hpcsim.store.storage import RunStorage
from hpcsim.trajectory import Frames, Run

_BLOCK_RECORDS = 1 << 14


class StoredRun(Run):
    """The frames of a run that were committed when its data set was opened."""

    def __init__(self, storage: RunStorage, commit: Commit) -> None:
        entry = storage.entry
        self._storage, self._commit = storage, commit
        self._shape = (commit.frames, entry.n, len(entry.box))
        self.name, self.params, self.replica = storage.name, dict(storage.params), entry.replica
        self.box, self.tracked = np.array(entry.box), entry.tracked
        self.observables = tuple(entry.observables)
        self.periodic = entry.periodic if isinstance(entry.periodic, bool) else tuple(entry.periodic)
        self.walls, self.species_diameters = tuple(entry.walls), tuple(entry.species_diameters)
        self.key = entry.identity
        self.spec = entry.spec  # seed, dt, integrator, start and step counts; None if imported
        self.failure = commit.failure or None  # why it could not be carried on after these frames
        self.retries = commit.retries
        self.devices = commit.devices  # (first step, device) for every change of device
        for name in entry.arrays:
            dtype = max(segment.entry.dtype(name) for segment in storage.segments)
            read = functools.partial(_read_frames, storage, name, dtype)
            setattr(self, name, Frames(self._shape, dtype, read))

    @property
    def types(self) -> np.ndarray:  # type: ignore[override]
        return self._particles["type"]

    @property
    def active(self) -> np.ndarray | None:  # type: ignore[override]
        return self._particles["active"] if self._storage.entry.knows_active else None

    @property
    def ids(self) -> np.ndarray | None:  # type: ignore[override]
        return self._particles["id"] if self._storage.entry.has_ids else None

    @property
    def diameters(self) -> np.ndarray | None:  # type: ignore[override]
        return self._particles["diameter"] if self._storage.entry.has_diameters else None

    @functools.cached_property
    def model(self) -> models.Model | None:  # type: ignore[override]
        """With the parameters that it had before any stage; None if the run was imported."""
        return models.restore(self._storage.entry.params) if self.spec else None

    @functools.cached_property
    def stages(self) -> np.ndarray | None:  # type: ignore[override]
        return self._observable("stage") if self._storage.entry.has_stages else None

    @functools.cached_property
    def varying(self) -> Mapping[str, np.ndarray]:  # type: ignore[override]
        if not (names := self._storage.entry.varying):
            return {}
        column = self._observable("varying")
        return {name: column[name].copy() for name in names}

    @functools.cached_property
    def steps(self) -> np.ndarray | None:  # type: ignore[override]
        return self._observable("step").astype(np.int64) if self._storage.entry.has_steps else None

    @property
    def times(self) -> np.ndarray:  # type: ignore[override]
        return self._observable("time")

    @functools.cached_property
    def boxes(self) -> np.ndarray:  # type: ignore[override]
        return self._observable("box") if self._storage.entry.box_changes else super().boxes

    def records(self) -> Iterator[tuple[int, np.ndarray]]:
        """Times and observables a block at a time, each with the number of its first frame."""
        for start in range(0, self.frames, _BLOCK_RECORDS):
            for segment, first, count in self._storage.pieces(
                start, min(start + _BLOCK_RECORDS, self.frames)
            ):
                if len(records := segment.records(first, count)) < count:
                    raise self._storage.damaged(f"the record of frame {first + len(records)}")
                yield first, records

    @functools.cached_property
    def _particles(self) -> dict[str, np.ndarray]:
        table = self._storage.segments[0].particles(self._commit.particles_checksum)
        if table is None:
            raise self._storage.damaged("its particle table")
        columns = {name: table[name].copy() for name in table.dtype.names or ()}
        return {**columns, "active": columns["active"].astype(bool)}

    def _observable(self, name: str) -> np.ndarray:
        values = np.empty(self.frames, self._storage.entry.datasets["records"][1][name])
        for first, records in self.records():
            values[first : first + len(records)] = records[name]
        return values


def _read_frames(storage: RunStorage, name: str, dtype: np.dtype, frames: np.ndarray) -> np.ndarray:
    result, row = np.empty((len(frames), storage.entry.n, len(storage.entry.box)), dtype), 0
    for start, stop in _stretches(frames.tolist()):
        for segment, first, count in storage.pieces(start, stop):
            rows = result[row : row + count]
            # Image counts may have widened since this segment was written.
            stored = rows.astype(segment.entry.dtype(name), copy=False)
            if (sound := segment.read(name, first, count, raw(stored))) < count:
                raise storage.damaged(f"{name} of frame {first + sound}")
            if stored is not rows:
                rows[:] = stored
            row += count
    return result


def _stretches(frames: list[int]) -> Iterator[tuple[int, int]]:
    """Consecutive frames are read with one call."""
    start = stop = frames[0]
    for frame in frames:
        if frame != stop:
            yield start, stop
            start = frame
        stop = frame + 1
    yield start, stop
