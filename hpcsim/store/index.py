"""`data.index`: which files a folder has, a second copy of each one's contents, and what was asked of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hpcsim.errors import DataError
from hpcsim.store import disk
from hpcsim.store.contents import Contents, Header, seal, stated_format, unseal
from hpcsim.store.manifest import FORMAT
from hpcsim.store.reader import Reader

INDEX_FILE = "data.index"


@dataclass(frozen=True)
class Request:
    """The frames that a folder should hold, by run."""

    study: str  # the text of the study that was last run; empty for imported data
    asked: Mapping[str, int]  # by that study
    kept: Mapping[str, int] = field(default_factory=dict)  # finished for earlier ones

    @property
    def wanted(self) -> dict[str, int]:
        keys = {**self.kept, **self.asked}
        return {key: max(self.asked.get(key, 0), self.kept.get(key, 0)) for key in keys}


@dataclass(frozen=True)
class Index:
    files: Mapping[str, Contents | None]  # by name; None for one that was lost before it could be listed
    request: Request | None  # None for imported data, and until a study's first file is in place

    @staticmethod
    def read(folder: Path) -> Index | None:
        """None if it is missing or damaged."""
        reader = Reader(folder / INDEX_FILE)
        data = reader.read(0, reader.size)
        if (fields := unseal(data)) and fields["format"] > FORMAT:
            raise too_new(folder / INDEX_FILE, fields["format"])
        if fields is None or stated_format(data) != fields["format"]:
            return None
        files = {name: _from_json(copy) if copy else None for name, copy in fields["files"].items()}
        return Index(files, Request(**fields["request"]) if fields["request"] else None)

    def write(self, folder: Path) -> None:
        files = {name: _as_json(copy) if copy else None for name, copy in self.files.items()}
        fields = {"format": FORMAT, "files": files, "request": vars(self.request) if self.request else None}
        with disk.published(folder / INDEX_FILE) as scratch:
            scratch.write_bytes(seal(FORMAT, fields))


def _as_json(copy: Contents) -> dict[str, Any]:
    return {"header": vars(copy.header), "manifest": copy.text.decode(), "offsets": copy.table.hex()}


def _from_json(copy: Mapping[str, Any]) -> Contents:
    return Contents(Header(**copy["header"]), copy["manifest"].encode(), bytes.fromhex(copy["offsets"]))


def too_new(path: Path, version: int) -> DataError:
    return DataError(
        f"{path} has format {version}, but this hpcsim reads format {FORMAT}. Install a newer hpcsim."
    )
