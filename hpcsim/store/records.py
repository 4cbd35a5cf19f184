"""The checksummed pieces of a run: frame records, the commit record and checkpoints.

Checksums are XXH3, 64 bits, seeded with the run's salt (plus the frame number), so that the right bytes in
the wrong place are damage too.
"""

from __future__ import annotations

import functools
import json
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest as checksum

PAGE = 4096
COMMIT = np.dtype(
    [
        ("frames", "<i8"),
        ("step", "<i8"),
        ("retries", "<i8"),
        ("written", "<f8"),
        ("particles_checksum", "<u8"),
        ("failure", "S592"),
        ("devices", "S1408"),
        ("checksum", "<u8"),
    ]
)
_SLOT_HEAD = struct.Struct("<qqq")  # frames, step, length of the state; 8 bytes of checksum come first


def raw(array: np.ndarray) -> memoryview:
    """The bytes of a C-contiguous array, without a copy."""
    return array.reshape(-1).view(np.uint8).data


def whole_pages(size: int) -> int:
    return (size + PAGE - 1) // PAGE * PAGE


def checksums(data: memoryview, rows: int, seed: int, skip: int = 0) -> list[int]:
    """One checksum for each of `rows` equal pieces, leaving out the last `skip` bytes of each."""
    size = len(data) // rows
    return [checksum(data[row * size : (row + 1) * size - skip], seed + row) for row in range(rows)]


def frame_records(
    dtype: np.dtype, seed: int, arrays: Mapping[str, np.ndarray], values: Mapping[str, np.ndarray]
) -> np.ndarray:
    """For each frame: its time and observables, a checksum for each array, and one for the row itself."""
    records = np.zeros(len(values["time"]), dtype)
    for name, column in values.items():
        records[name] = column
    for name, array in arrays.items():
        records[f"{name}_checksum"] = checksums(raw(array), len(records), seed)
    records["checksum"] = checksums(raw(records), len(records), seed, skip=8)
    return records


def varying_column(varying: Mapping[str, np.ndarray]) -> np.ndarray:
    """The parameters of each frame, as the records' column of that name."""
    return np.rec.fromarrays(list(varying.values()), dtype=[(name, "<f8") for name in varying])


@functools.cache
def particle_dtype(has_ids: bool, has_diameters: bool) -> np.dtype:
    columns = [("type", "<i4"), ("active", "u1")]
    if has_ids:
        columns.append(("id", "<i8"))
    if has_diameters:
        columns.append(("diameter", "<f8"))
    return np.dtype(columns)


def particle_table(
    types: np.ndarray,
    active: np.ndarray | None,
    ids: np.ndarray | None = None,
    diameters: np.ndarray | None = None,
) -> np.ndarray:
    table = np.zeros(len(types), particle_dtype(ids is not None, diameters is not None))
    for name, column in {"type": types, "active": active, "id": ids, "diameter": diameters}.items():
        if column is not None:
            table[name] = column
    return table


@dataclass(frozen=True)
class Commit:
    """How much of a segment is safely on disk. It is written after the data that it counts."""

    frames: int = 0
    step: int = 0  # of the segment's newest checkpoint
    retries: int = 0  # how often the run has been repeated with a shorter step
    written: float = 0.0  # Unix time
    particles_checksum: int = 0
    failure: str = ""
    devices: tuple[tuple[int, str], ...] = ()  # (first step, device), whenever the device changed

    def encode(self, salt: int) -> np.ndarray:
        devices = list(self.devices)
        while len(text := json.dumps(devices).encode()) > COMMIT["devices"].itemsize:
            del devices[len(devices) // 2]
        numbers = (self.frames, self.step, self.retries, self.written, self.particles_checksum)
        record = np.array([(*numbers, self.failure.encode(), text, 0)], COMMIT)
        record["checksum"] = checksum(raw(record)[:-8], salt)
        return record

    @staticmethod
    def decode(data: bytes, salt: int) -> Commit | None:
        """None if the record is damaged."""
        record: Any = np.frombuffer(data, COMMIT).item()
        frames, step, retries, written, particles, failure, devices, stored = record
        if stored != checksum(data[:-8], salt):
            return None
        history = tuple((first, name) for first, name in json.loads(devices))
        return Commit(frames, step, retries, written, particles, failure.decode(errors="ignore"), history)


@dataclass(frozen=True)
class Checkpoint:
    """The engine's state at `step`, by which the run had made `frames` frames."""

    frames: int
    step: int
    state: bytes

    @staticmethod
    def slot_size(state_bytes: int) -> int:
        return whole_pages(8 + _SLOT_HEAD.size + state_bytes)

    @staticmethod
    def room_in(slot_size: int) -> int:
        """The bytes of the largest state that fits."""
        return slot_size - 8 - _SLOT_HEAD.size

    def encode(self, size: int, salt: int) -> np.ndarray:
        body = _SLOT_HEAD.pack(self.frames, self.step, len(self.state)) + self.state
        slot = (checksum(body, salt).to_bytes(8, "little") + body).ljust(size, b"\0")
        return np.frombuffer(slot, np.uint8).reshape(1, size)

    @staticmethod
    def decode(data: bytes, salt: int) -> Checkpoint | None:
        """None if the slot is empty, half written or damaged."""
        frames, step, length = _SLOT_HEAD.unpack_from(data, 8)
        body = data[8 : 8 + _SLOT_HEAD.size + length]
        if int.from_bytes(data[:8], "little") != checksum(body, salt):
            return None
        return Checkpoint(frames, step, body[_SLOT_HEAD.size :])
