"""What a data file holds. The manifest is fixed when the file is laid out."""

from __future__ import annotations

import functools
import json
import math
import platform
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

import numpy as np

from hpcsim import __version__, models
from hpcsim.store.records import COMMIT, PARTICLE, PARTICLE_WITH_ID, Checkpoint, checksum, whole_pages

FORMAT = 2
FRAME_DTYPES: dict[str, np.dtype] = {
    "positions": np.dtype("<f4"),
    "images": np.dtype("<i2"),
    "headings": np.dtype("<f4"),
}
DATASETS = ("commit", "particles", "records", "checkpoints", *FRAME_DTYPES)  # in the order on disk
_OVERHEAD = 6000  # bytes of HDF5 structure and manifest for each entry, roughly


@dataclass(frozen=True)
class Entry:
    """Room in one file for `frames` frames of one run, from `first_frame` on."""

    key: str  # the run's identity: the same in every file that holds frames of it
    name: str
    params: Mapping[str, Any]
    replica: int
    n: int
    box: list[float]
    frames: int
    arrays: list[str]  # positions, and images and headings if the run has them
    observables: list[str]
    first_frame: int = 0
    periodic: bool | list[bool] = True  # by axis only where the axes differ
    tracked: bool = True
    box_changes: bool = False  # if so, each frame's record has its own edges
    knows_active: bool = True
    has_ids: bool = False  # an imported file's own, in the particle table
    has_steps: bool = False  # an imported file's own, in each frame's record
    spec: Mapping[str, Any] | None = None  # seed, time step and step counts; None for an imported run
    state_bytes: int = 0
    wide_images: bool = False  # 32 bits, for a run that may cross the box over 32,767 times

    @property
    def end(self) -> int:
        return self.first_frame + self.frames

    @functools.cached_property
    def all_params(self) -> Mapping[str, Any]:
        """With the parameters that models have gained since the run was stored."""
        return models.restore(self.params).params if self.spec else self.params

    @functools.cached_property
    def salt(self) -> int:
        return checksum(self.key.encode()) >> 1  # leaves room to add frame numbers

    @functools.cached_property
    def datasets(self) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
        """Shape and type of each HDF5 data set in the run's group."""
        datasets: dict[str, tuple[tuple[int, ...], np.dtype]] = {
            "commit": ((1,), COMMIT),
            "particles": ((self.n,), PARTICLE_WITH_ID if self.has_ids else PARTICLE),
            "records": ((self.frames,), self._record_dtype),
        }
        if self.state_bytes:
            datasets["checkpoints"] = ((2, Checkpoint.slot_size(self.state_bytes)), np.dtype("u1"))
        for name in self.arrays:
            datasets[name] = ((self.frames, self.n, len(self.box)), self.dtype(name))
        return datasets

    def dtype(self, array: str) -> np.dtype:
        return np.dtype("<i4") if array == "images" and self.wide_images else FRAME_DTYPES[array]

    @property
    def _record_dtype(self) -> np.dtype:
        edges = len(self.box) if self.box_changes else 0
        values = (*self.observables, "step") if self.has_steps else tuple(self.observables)
        return _record_dtype(values, edges, tuple(self.arrays))

    @functools.cached_property
    def row_bytes(self) -> dict[str, int]:
        return {name: math.prod(shape[1:]) * dtype.itemsize for name, (shape, dtype) in self.datasets.items()}

    @property
    def disk_bytes(self) -> int:
        sizes = (shape[0] * self.row_bytes[name] for name, (shape, _) in self.datasets.items())
        return _OVERHEAD + sum(map(whole_pages, sizes))


def _versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("numpy", "h5py")}
    return {"hpcsim": __version__, "python": platform.python_version(), **libraries}


@dataclass(frozen=True)
class Manifest:
    entries: list[Entry]
    study: str = ""  # the text of the study that asked for these runs; empty for imported ones
    settings: Mapping[str, Any] | None = None  # what all runs of the folder share; None for imported ones
    swept: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    device: str = ""
    versions: Mapping[str, str] = field(default_factory=_versions)
    created: str = field(default_factory=lambda: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))

    def encode(self) -> bytes:
        entries = [{name: getattr(e, name) for name in Entry.__dataclass_fields__} for e in self.entries]
        return json.dumps({**vars(self), "entries": entries}).encode()

    @staticmethod
    def decode(data: bytes) -> Manifest:
        fields = json.loads(data)
        return Manifest(**{**fields, "entries": [Entry(**entry) for entry in fields["entries"]]})


def group_name(index: int) -> str:
    return f"runs/{index:05d}"


@functools.cache
def _record_dtype(observables: tuple[str, ...], edges: int, arrays: tuple[str, ...]) -> np.dtype:
    values: list[Any] = [(name, "<f8") for name in ("time", *observables)]
    if edges:
        values.append(("box", "<f8", (edges,)))
    return np.dtype([*values, *((f"{name}_checksum", "<u8") for name in arrays), ("checksum", "<u8")])
