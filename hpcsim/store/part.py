"""Reading one data file.

The file's first page, HDF5's user block, says where the manifest and the table of offsets are. Everything
is then read by position: that needs no file lock, sees a running job's commits, and still works on a file
that HDF5 refuses because it was cut short.
"""

from __future__ import annotations

import json
import os
import re
import time
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64

from hpcsim.errors import DataError
from hpcsim.store import disk
from hpcsim.store.manifest import DATASETS, FORMAT, Entry, Manifest
from hpcsim.store.records import COMMIT, PAGE, Checkpoint, Commit, checksum, checksums, raw

SIGNATURE = "hpcsim data, format "
_OPEN_FLAGS = slice(20, 24)  # the bytes of HDF5's superblock that change while the file is open for writing
_BLOCK = 1 << 24


@dataclass(frozen=True)
class Header:
    """Byte positions in the file. HDF5's own structure lies between the first page and the manifest."""

    manifest_at: int
    manifest_bytes: int
    offsets_at: int
    offsets_bytes: int
    size: int
    checksum: int  # of the manifest followed by the offsets
    structure_checksum: int

    def encode(self) -> bytes:
        fields = json.dumps(vars(self)).encode()
        return b"%s%d\n%s\n%d\n" % (SIGNATURE.encode(), FORMAT, fields, checksum(fields))


def structure_checksum(descriptor: int, end: int) -> int:
    digest = xxh3_64()
    for offset in range(PAGE, end, _BLOCK):
        block = bytearray(min(_BLOCK, end - offset))
        disk.read_into(descriptor, memoryview(block), offset)
        if offset == PAGE:
            block[_OPEN_FLAGS] = bytes(4)
        digest.update(block)
    return digest.intdigest()


class Part:
    """One file of a data set, open for reading."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.descriptor = os.open(path, os.O_RDONLY)
            weakref.finalize(self, os.close, self.descriptor)
            self.header = header = self._header()
        except OSError as error:
            raise DataError(f"Cannot read {path}: {error.strerror}.") from error
        manifest = self.read(header.manifest_at, header.manifest_bytes)
        offsets = self.read(header.offsets_at, header.offsets_bytes)
        if checksum(manifest + offsets) != header.checksum:
            raise self._unreadable("its table of contents is damaged or cut off")
        self.manifest = Manifest.decode(manifest)
        self.offsets: list[list[int]] = np.frombuffer(offsets, "<i8").reshape(-1, len(DATASETS)).tolist()

    def __reduce__(self) -> tuple[Any, ...]:
        return Part, (self.path.absolute(),)  # A worker process opens the file for itself.

    def read(self, offset: int, size: int) -> bytes:
        data = os.pread(self.descriptor, size, offset)
        if len(data) == size:
            return data
        buffer = bytearray(size)
        disk.read_into(self.descriptor, memoryview(buffer), offset)
        return bytes(buffer)

    def segments(self) -> list[Segment]:
        return [Segment(self, index) for index in range(len(self.manifest.entries))]

    @property
    def missing_bytes(self) -> int:
        return max(0, self.header.size - os.fstat(self.descriptor).st_size)

    @property
    def structure_is_sound(self) -> bool:
        return structure_checksum(self.descriptor, self.header.manifest_at) == self.header.structure_checksum

    def _header(self) -> Header:
        page = self.read(0, PAGE)
        if not (version := re.match(SIGNATURE.encode() + rb"(\d{1,9})\n", page)):
            raise self._unreadable("it was not written by hpcsim, or its first bytes are damaged")
        if int(version[1]) > FORMAT:
            raise DataError(
                f"{self.path} has format {int(version[1])}, but this hpcsim reads format {FORMAT}. "
                "Install a newer hpcsim."
            )
        fields, _, rest = page[version.end() :].partition(b"\n")
        if not rest.startswith(b"%d\n" % checksum(fields)):
            raise self._unreadable("its first bytes are damaged")
        return Header(**json.loads(fields))

    def _unreadable(self, why: str) -> DataError:
        return DataError(
            f"{self.path} cannot be read: {why}. "
            "Restore it from a copy, or move it away and make the runs again."
        )


class Segment:
    """The frames of one run in one file. Frame numbers count from the start of the run."""

    def __init__(self, part: Part, index: int) -> None:
        self.part, self.index = part, index
        self.entry: Entry = part.manifest.entries[index]
        self.offsets = dict(zip(DATASETS, part.offsets[index], strict=True))

    def commit(self) -> Commit | None:
        """The commit record as it is now; None if it is damaged."""
        for _ in range(3):  # A read can meet a writer halfway through the record.
            data = self.part.read(self.offsets["commit"], COMMIT.itemsize)
            if (commit := Commit.decode(data, self.entry.salt)) or not any(data):
                break
            time.sleep(0.002)
        return commit

    def checkpoint(self, slot: int) -> Checkpoint | None:
        if not self.entry.state_bytes:
            return None
        size = self.entry.row_bytes["checkpoints"]
        data = self.part.read(self.offsets["checkpoints"] + slot * size, size)
        return Checkpoint.decode(data, self.entry.salt)

    def particles(self, expected_checksum: int) -> np.ndarray | None:
        dtype = self.entry.datasets["particles"][1]
        data = self.part.read(self.offsets["particles"], self.entry.n * dtype.itemsize)
        return np.frombuffer(data, dtype) if checksum(data) == expected_checksum else None

    def records(self, first: int, count: int) -> np.ndarray:
        """The records of `count` frames, or as many as come before the first damaged one."""
        records = np.frombuffer(self._record_bytes(first, count), self.entry.datasets["records"][1])
        found = checksums(raw(records), count, self.entry.salt + first, skip=8)
        return records[: _agreeing(found, records["checksum"].tolist())]

    def read(self, name: str, first: int, count: int, into: memoryview) -> int:
        """Read consecutive frames of one array. Returns how many come before the first damaged one."""
        entry = self.entry
        offset = self.offsets[name] + (first - entry.first_frame) * entry.row_bytes[name]
        disk.read_into(self.part.descriptor, into, offset)
        stored = np.frombuffer(self._record_bytes(first, count), entry.datasets["records"][1])
        return _agreeing(checksums(into, count, entry.salt + first), stored[f"{name}_checksum"].tolist())

    def _record_bytes(self, first: int, count: int) -> bytes:
        size = self.entry.row_bytes["records"]
        return self.part.read(self.offsets["records"] + (first - self.entry.first_frame) * size, count * size)


def _agreeing(found: list[int], stored: list[int]) -> int:
    if found == stored:
        return len(found)
    return next(row for row, pair in enumerate(zip(found, stored, strict=True)) if pair[0] != pair[1])
