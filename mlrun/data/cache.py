"""The cache of what was slow to learn or to describe."""

from __future__ import annotations

from pathlib import Path

from hpcsim.measuring import cache
from hpcsim.measuring.cache import Arrays
from mlrun.data import stopping

VERSION = 4  # Raise this when a feature, the sampling or the training changes.


def melting_cache(out: Path | None) -> Path | None:
    return out / "cache" / "melting" if out else None


class Entry(cache.Entry):
    def save(self, arrays: Arrays) -> None:
        super().save(arrays)
        if self.folder is not None:
            stopping.turn.saved = True

    @property
    def _stamp(self) -> str:
        return f"{VERSION} {self.key}"
