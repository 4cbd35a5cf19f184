"""The feature sets, and the columns of each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hpcsim import structure
from mlrun.representations.surroundings import neighborhood, pseudo_static

SPECIES = "type"  # the one column that holds a particle's species
PARTS = {
    "voronoi": ("voronoi",),
    "neighborhood": ("voronoi", "neighborhood"),
    "shells": ("shells",),
    "voronoi+shells": ("voronoi", "shells"),
    "pseudo-static": ("pseudo-static",),
}
"""Each set is made of parts that are computed, and cached, once."""


def source_of(part: str) -> str:
    """The part that is computed in single frames for it. Windows share the Voronoi part's tessellations."""
    return "voronoi" if part == "pseudo-static" else part


def columns_of(part: str) -> tuple[str, ...]:
    if part == "shells":
        return tuple(structure.SHELL_FEATURES)
    if part == "neighborhood":
        return neighborhood.COLUMNS
    cells = tuple(structure.VORONOI_FEATURES)
    return cells if part == "voronoi" else pseudo_static.columns(cells)


@dataclass(frozen=True)
class FeatureSet:
    kind: str
    species: bool = True
    frames: int = 1  # of one particle, for one answer

    @property
    def name(self) -> str:
        return self.kind if self.species else f"{self.kind}-no-species"

    @property
    def slug(self) -> str:
        """The name, with a pseudo-static set's window."""
        return f"{self.name}-{self.frames}" if self.frames > 1 else self.name

    @property
    def parts(self) -> tuple[str, ...]:
        return PARTS[self.kind]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in self._all_columns() if self.species or name != SPECIES)

    def join(self, parts: list[np.ndarray]) -> np.ndarray:
        """This set's (rows, columns) from the same rows of each of its parts."""
        x = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        return x if self.species else x[:, [name != SPECIES for name in self._all_columns()]]

    def _all_columns(self) -> list[str]:
        return [name for part in self.parts for name in columns_of(part)]
