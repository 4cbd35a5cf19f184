"""A data file's table of contents.

The file's first page, HDF5's user block, says where the manifest and the table of offsets are. Everything
is then read by position: that needs no file lock, sees a running job's commits, and still works on a file
that HDF5 refuses because it was cut short.
"""

from __future__ import annotations

import functools
import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from xxhash import xxh3_64

from hpcsim.store.manifest import DATASETS, Manifest
from hpcsim.store.reader import Reader
from hpcsim.store.records import PAGE, checksum

_SIGNATURE = b"hpcsim data, format "
_OPEN_FLAGS = slice(20, 24)  # the bytes of HDF5's superblock that change while the file is open for writing
_BLOCK = 1 << 24


def seal(version: int, fields: dict[str, Any]) -> bytes:
    """Three lines: the format, the fields as JSON, and their checksum."""
    text = json.dumps(fields).encode()
    return b"%s%d\n%s\n%d\n" % (_SIGNATURE, version, text, checksum(text))


def unseal(data: bytes) -> dict[str, Any] | None:
    """The fields; None if they are damaged."""
    lines = data.split(b"\n", 3)
    sound = len(lines) == 4 and lines[2] == b"%d" % checksum(lines[1])
    return json.loads(lines[1]) if sound else None


def stated_format(data: bytes) -> int:
    """The number in the first line; 0 if there is no such line."""
    match = re.match(_SIGNATURE + rb"(\d{1,9})\n", data)
    return int(match[1]) if match else 0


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

    @staticmethod
    def decode(page: bytes) -> Header | None:
        return Header(**fields) if (fields := unseal(page)) else None


@dataclass(frozen=True)
class Contents:
    header: Header
    text: bytes  # the manifest, as stored
    table: bytes  # the offsets, as stored

    @staticmethod
    def read(reader: Reader, header: Header) -> Contents | None:
        """None if the manifest or the offsets are damaged."""
        text = reader.read(header.manifest_at, header.manifest_bytes)
        table = reader.read(header.offsets_at, header.offsets_bytes)
        return Contents(header, text, table) if checksum(text + table) == header.checksum else None

    @staticmethod
    def placed(
        text: bytes, table: bytes, *, manifest_at: int, offsets_at: int, size: int, structure: int
    ) -> Contents:
        header = Header(
            manifest_at, len(text), offsets_at, len(table), size, checksum(text + table), structure
        )
        return Contents(header, text, table)

    @functools.cached_property
    def manifest(self) -> Manifest:
        return Manifest.decode(self.text)

    @functools.cached_property
    def offsets(self) -> list[list[int]]:
        """For each entry, the byte position of each of `DATASETS`."""
        return np.frombuffer(self.table, "<i8").reshape(-1, len(DATASETS)).tolist()

    @property
    def pieces(self) -> dict[int, bytes]:
        """The bytes that belong in the file, by position."""
        page = seal(self.manifest.format, vars(self.header)).ljust(PAGE, b"\0")
        return {self.header.manifest_at: self.text, self.header.offsets_at: self.table, 0: page}


def structure_checksum(reader: Reader, end: int) -> int:
    digest = xxh3_64()
    for offset in range(PAGE, end, _BLOCK):
        block = bytearray(reader.read(offset, min(_BLOCK, end - offset)))
        if offset == PAGE:
            block[_OPEN_FLAGS] = bytes(4)
        digest.update(block)
    return digest.intdigest()
