"""Arrays that were slow to compute, kept in a folder that may be deleted at any time."""

from __future__ import annotations

import hashlib
import threading
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hpcsim.files import replacing

Arrays = dict[str, np.ndarray]
_READING = threading.Lock()  # NumPy parses headers with `ast`, which Python 3.11 cannot do on two threads.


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
class CacheEntry:
    """One file for each `name`, so that new settings replace old entries instead of piling up."""

    folder: Path | None  # None keeps nothing
    name: tuple[Any, ...]
    key: str  # everything that the content depends on

    def load(self) -> Arrays | None:
        """None if the entry is absent, damaged, or made from something else."""
        if self.folder is None:
            return None
        try:
            with _READING, np.load(self.folder / self._file, allow_pickle=False) as file:
                if file["key"] == self._stamp:
                    return {name: file[name] for name in file.files if name != "key"}
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            pass
        return None

    def save(self, arrays: Arrays) -> None:
        if self.folder is not None:
            content: dict[str, Any] = {"key": self._stamp, **arrays}
            with replacing(self.folder / self._file) as draft, draft.open("wb") as file:
                np.savez(file, **content)

    def discard(self) -> None:
        if self.folder is not None:
            (self.folder / self._file).unlink(missing_ok=True)

    @property
    def _stamp(self) -> str:
        return self.key

    @property
    def _file(self) -> str:
        return f"{digest(*self.name)[:24]}.npz"
