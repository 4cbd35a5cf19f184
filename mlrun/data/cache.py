"""Arrays that were slow to compute, kept in a folder that may be deleted at any time."""

from __future__ import annotations

import hashlib
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hpcsim.files import replacing

VERSION = 3  # Raise this when a feature, the sampling or the training changes.
Arrays = dict[str, np.ndarray]


def digest(*items: Any) -> str:
    """A key for arrays, by their content, and for anything else by its repr."""
    state = hashlib.sha256()
    for item in items:
        if isinstance(item, np.ndarray):
            state.update(f"{item.dtype}{item.shape}".encode())
            state.update(np.ascontiguousarray(item).reshape(-1).view(np.uint8).data)
        else:
            state.update(repr(item).encode())
    return state.hexdigest()


@dataclass(frozen=True)
class Entry:
    """One file for each `name`, so that new settings replace old entries instead of piling up."""

    folder: Path
    name: tuple[Any, ...]
    key: str  # everything that the content depends on

    def load(self) -> Arrays | None:
        """None if the entry is absent, damaged, or made from something else."""
        try:
            with np.load(self._path, allow_pickle=False) as file:
                if file["key"] == self._stamp:
                    return {name: file[name] for name in file.files if name != "key"}
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            pass
        return None

    def save(self, arrays: Arrays) -> None:
        content: dict[str, Any] = {"key": self._stamp, **arrays}
        with replacing(self._path) as draft, draft.open("wb") as file:
            np.savez(file, **content)

    @property
    def _stamp(self) -> str:
        return f"{VERSION} {self.key}"

    @property
    def _path(self) -> Path:
        return self.folder / f"{digest(*self.name)[:24]}.npz"
