"""The cache of what was slow to learn or to describe."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from hpcsim.measuring import cache
from hpcsim.measuring.cache import Arrays
from hpcsim.parallel import World
from mlrun.data import stopping

VERSION = 4  # Raise this when a feature, the sampling or the training changes.


def melting_cache(out: Path | None) -> Path | None:
    return out / "cache" / "melting" if out else None


class LearningEntry(cache.CacheEntry):
    """One that VERSION outdates, and whose saving counts as progress before a stop."""

    def save(self, arrays: Arrays) -> None:
        super().save(arrays)
        if self.folder is not None:
            stopping.turn.saved = True

    def load_or_make(self, make: Callable[[], Arrays], world: World) -> Arrays:
        """Collective, and so is `make`. Only the first rank reads and writes, so all ranks agree."""
        arrays = world.bcast(self.load() if world.is_root else None)
        if arrays is None:
            stopping.check(world)
            arrays = make()
            if world.is_root:
                self.save(arrays)
        return arrays

    @property
    def _stamp(self) -> str:
        return f"{VERSION} {self.key}"
