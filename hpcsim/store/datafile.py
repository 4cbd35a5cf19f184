"""Reading one data file, and the piece of a run that it holds."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hpcsim.store import disk, salvage
from hpcsim.store.contents import Contents, Header, stated_format, structure_checksum
from hpcsim.store.index import too_new
from hpcsim.store.manifest import DATASETS, FORMAT, Entry, Manifest
from hpcsim.store.reader import Reader
from hpcsim.store.records import COMMIT, PAGE, Checkpoint, Commit, checksum, checksums, raw


@dataclass(frozen=True, eq=False)
class DataFile:
    path: Path
    reader: Reader
    contents: Contents

    @staticmethod
    def open(path: Path, copy: Contents | None = None) -> DataFile | None:
        """With its own table of contents, or else the index's copy, or else what can be salvaged."""
        reader = Reader(path)
        page = reader.read(0, PAGE)
        if copy is None and stated_format(page) > FORMAT:
            raise too_new(path, stated_format(page))
        header = Header.decode(page)
        contents = copy
        if header and (copy is None or copy.header != header):
            contents = Contents.read(reader, header) or copy
        if contents is None:
            contents = (
                salvage.without_manifest(path, reader, header) if header else salvage.without_header(reader)
            )
        return DataFile(path, reader, contents) if contents else None

    @property
    def manifest(self) -> Manifest:
        return self.contents.manifest

    def segments(self) -> list[Segment]:
        return [Segment(self, index) for index in range(len(self.manifest.entries))]

    @property
    def missing_bytes(self) -> int:
        return max(0, self.contents.header.size - self.reader.size)

    @property
    def contents_are_sound(self) -> bool:
        return all(self.reader.read(at, len(data)) == data for at, data in self.contents.pieces.items())

    @property
    def structure_is_sound(self) -> bool:
        header = self.contents.header
        return structure_checksum(self.reader, header.manifest_at) == header.structure_checksum

    def faults(self) -> tuple[str, ...]:
        """What is wrong with the file, apart from its runs."""
        if not self.path.exists():
            return ("missing",)
        found = {
            f"cut short by {disk.in_units(self.missing_bytes)}": self.missing_bytes > 0,
            "table of contents": not self.contents_are_sound,
            "HDF5 structure": not self.structure_is_sound,
        }
        return tuple(fault for fault, present in found.items() if present)


class Segment:
    """The frames of one run in one file. Frame numbers count from the start of the run."""

    def __init__(self, file: DataFile, index: int) -> None:
        self.file, self.index = file, index
        self.entry: Entry = file.manifest.entries[index]
        self.offsets = dict(zip(DATASETS, file.contents.offsets[index], strict=True))

    def commit(self) -> Commit | None:
        """The commit record as it is now; None if it is damaged."""
        for _ in range(3):  # A read can meet a writer halfway through the record.
            data = self.file.reader.read(self.offsets["commit"], COMMIT.itemsize)
            if (commit := Commit.decode(data, self.entry.salt)) or not any(data):
                break
            time.sleep(0.002)
        return commit

    def claimed_particles_checksum(self) -> int:
        """From a damaged commit record. The particle table will match it only if that field was spared."""
        data = self.file.reader.read(self.offsets["commit"], COMMIT.itemsize)
        return int(np.frombuffer(data, COMMIT)["particles_checksum"][0])

    def checkpoint(self, slot: int) -> Checkpoint | None:
        if not self.entry.state_bytes:
            return None
        size = self.entry.row_bytes["checkpoints"]
        data = self.file.reader.read(self.offsets["checkpoints"] + slot * size, size)
        return Checkpoint.decode(data, self.entry.salt)

    def particles(self, expected_checksum: int) -> np.ndarray | None:
        dtype = self.entry.datasets["particles"][1]
        data = self.file.reader.read(self.offsets["particles"], self.entry.n * dtype.itemsize)
        return np.frombuffer(data, dtype) if checksum(data) == expected_checksum else None

    def records(self, first: int, count: int) -> np.ndarray:
        """The records of `count` frames, or as many as come before the first damaged one."""
        records = self._unchecked_records(first, count)
        found = checksums(raw(records), count, self.entry.salt + first, skip=8)
        return records[: _agreeing(found, records["checksum"].tolist())]

    def read(self, name: str, first: int, count: int, into: memoryview) -> int:
        """Read consecutive frames of one array. Returns how many come before the first damaged one."""
        self.file.reader.read_into(into, self._position(name, first))
        stored = self._unchecked_records(first, count)[f"{name}_checksum"]
        return _agreeing(checksums(into, count, self.entry.salt + first), stored.tolist())

    def _unchecked_records(self, first: int, count: int) -> np.ndarray:
        data = self.file.reader.read(
            self._position("records", first), count * self.entry.row_bytes["records"]
        )
        return np.frombuffer(data, self.entry.datasets["records"][1])

    def _position(self, name: str, frame: int) -> int:
        return self.offsets[name] + (frame - self.entry.first_frame) * self.entry.row_bytes[name]


def _agreeing(found: list[int], stored: list[int]) -> int:
    if found == stored:
        return len(found)
    return next(row for row, pair in enumerate(zip(found, stored, strict=True)) if pair[0] != pair[1])
