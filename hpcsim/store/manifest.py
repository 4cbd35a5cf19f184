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
from xxhash import xxh3_128_hexdigest

from hpcsim import __version__, models
from hpcsim.engine import RunSpec
from hpcsim.store.records import COMMIT, Checkpoint, checksum, particle_dtype, whole_pages
from hpcsim.study import run_identity

FORMAT = 3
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

    key: str  # salts its checksums, and is the same in every file that holds frames of the run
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
    settings: Mapping[str, Any] = field(default_factory=dict)  # the seed and [run], as the study gave them
    spec: Mapping[str, Any] | None = None  # the time step and step counts that followed; None if imported
    state_bytes: int = 0
    particles_checksum: int = 0  # of an imported run, whose particle table cannot be made again
    wide_images: bool = False  # 32 bits, for a run that may cross the box over 32,767 times
    walls: list[int] = field(default_factory=list)  # the axes that have them
    has_diameters: bool = False  # in the particle table
    species_diameters: list[float] = field(default_factory=list)  # where an imported file gave them
    has_stages: bool = False  # if so, each frame's record has the number of its stage
    varying: list[str] = field(default_factory=list)  # the parameters that each frame's record has

    @property
    def end(self) -> int:
        return self.first_frame + self.frames

    @functools.cached_property
    def all_params(self) -> Mapping[str, Any]:
        """With the parameters that models have gained since the run was stored."""
        return models.with_later_parameters(self.params) if self.spec else self.params

    @property
    def model_identity(self) -> str:
        return self.key.partition("-")[0]

    @functools.cached_property
    def identity(self) -> str:
        """The same as the key, except for runs of format 1, whose key had only the model and the replica."""
        return run_identity(self.model_identity, self.replica, self.settings) if self.spec else self.key

    @property
    def start(self) -> str | None:
        return self.settings.get("start")

    @property
    def variables(self) -> Mapping[str, float]:
        """The swept values that its stages name, and that are not parameters of the model."""
        return self.settings.get("variables", {})

    def run_spec(self) -> RunSpec:
        """A run carries on with the time step that it was laid out with."""
        return RunSpec.from_record(models.restore(self.params), self.replica, self.spec or {})

    @functools.cached_property
    def salt(self) -> int:
        return salt_of(self.key)

    @functools.cached_property
    def datasets(self) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
        """Shape and type of each HDF5 data set in the run's group."""
        datasets: dict[str, tuple[tuple[int, ...], np.dtype]] = {
            "commit": ((1,), COMMIT),
            "particles": ((self.n,), particle_dtype(self.has_ids, self.has_diameters)),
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
        return _record_dtype(values, edges, self.has_stages, tuple(self.varying), tuple(self.arrays))

    @functools.cached_property
    def row_bytes(self) -> dict[str, int]:
        return {name: math.prod(shape[1:]) * dtype.itemsize for name, (shape, dtype) in self.datasets.items()}

    @property
    def disk_bytes(self) -> int:
        sizes = (shape[0] * self.row_bytes[name] for name, (shape, _) in self.datasets.items())
        return _OVERHEAD + sum(map(whole_pages, sizes))


def salt_of(key: str) -> int:
    return checksum(key.encode()) >> 1  # leaves room to add frame numbers


def imported_key(name: str, params: Mapping[str, Any], replica: int) -> str:
    return xxh3_128_hexdigest(json.dumps([name, params, replica], sort_keys=True).encode())


@functools.cache
def _versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("numpy", "h5py")}
    return {"hpcsim": __version__, "python": platform.python_version(), **libraries}


@dataclass(frozen=True)
class Manifest:
    entries: list[Entry]
    study: str = ""  # the text of the study that asked for these runs; empty for imported ones
    settings: Mapping[str, Any] | None = None  # the seed and [run] of that study; None for imported ones
    swept: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    device: str = ""
    versions: Mapping[str, str] = field(default_factory=_versions)
    created: str = field(default_factory=lambda: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
    first_release: bool = False  # whether that release began the folder, so that its defaults hold
    format: int = FORMAT

    @property
    def shared_settings(self) -> dict[str, Any] | None:
        """What all files of a folder agree on. In format 1 that included the start."""
        return (
            {key: value for key, value in self.settings.items() if key != "start"} if self.settings else None
        )

    def encode(self) -> bytes:
        entries = [{name: getattr(e, name) for name in Entry.__dataclass_fields__} for e in self.entries]
        return json.dumps({**vars(self), "entries": entries}).encode()

    @staticmethod
    def decode(data: bytes) -> Manifest:
        fields = json.loads(data)
        if "format" not in fields:
            settings = fields["settings"] or {}
            entries = [{"settings": settings, **entry} for entry in fields["entries"]]
            fields |= {"format": 1, "first_release": bool(settings), "entries": entries}
        return Manifest(**{**fields, "entries": [Entry(**entry) for entry in fields["entries"]]})


def group_name(index: int) -> str:
    return f"runs/{index:05d}"


@functools.cache
def _record_dtype(
    observables: tuple[str, ...], edges: int, staged: bool, varying: tuple[str, ...], arrays: tuple[str, ...]
) -> np.dtype:
    values: list[Any] = [(name, "<f8") for name in ("time", *observables)]
    if edges:
        values.append(("box", "<f8", (edges,)))
    if staged:
        values.append(("stage", "<i8"))
    if varying:  # nested, because a typed potential's parameter may have the name of an observable
        values.append(("varying", [(name, "<f8") for name in varying]))
    return np.dtype([*values, *((f"{name}_checksum", "<u8") for name in arrays), ("checksum", "<u8")])
