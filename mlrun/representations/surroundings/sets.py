"""The feature sets: the columns of each, and how they are computed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hpcsim import structure
from mlrun.representations.surroundings import field, neighborhood, pseudo_static

if TYPE_CHECKING:
    from mlrun.representations.surroundings.snapshots import Describer

SPECIES = "type"  # the one column that holds a particle's species
_SHELLS_REACH = 9.0  # from a cell at the edge, whose own neighbours lie a diameter further out

Describe = Callable[["Describer", np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From positions, the box, the species and a mask of particles to a row for each chosen particle."""


@dataclass(frozen=True)
class Descriptor:
    """Features of single snapshots. What depends on the edge of an open window is NaN."""

    columns: tuple[str, ...]
    of_frame: Describe
    of_periodic_frames: Describe | None = None  # the same for many frames at once, if that is faster


def _voronoi(
    describer: Describer, positions: np.ndarray, box: np.ndarray, types: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    cells = describer.cells(positions, box, types)
    table = np.stack([cells[name] for name in structure.VORONOI_FEATURES], axis=1, dtype=np.float32)
    table[cells["edge"], :-1] = np.nan  # all but the species
    return table[rows]


def _periodic_voronoi(
    describer: Describer, positions: np.ndarray, boxes: np.ndarray, types: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    return structure.voronoi(*describer.scaled(positions, boxes), types, device=describer.device).table[rows]


def _neighborhood(
    describer: Describer, positions: np.ndarray, box: np.ndarray, types: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    return neighborhood.describe(describer.cells(positions, box, types), types)[rows]


def _periodic_neighborhood(
    describer: Describer, positions: np.ndarray, boxes: np.ndarray, types: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    cells = describer.cells(positions, boxes, types)
    frames = ({key: cells[key][frame] for key in cells} for frame in range(len(rows)))
    return np.concatenate(
        [neighborhood.describe(frame, types)[mask] for frame, mask in zip(frames, rows, strict=True)]
    )


def _shells(
    describer: Describer, positions: np.ndarray, box: np.ndarray, types: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    at_edge = describer.cells(positions, box, types)["edge"]
    positions, box = describer.scaled(positions, box)
    axes = describer.periodic.tolist()
    table = structure.shells(positions, box, types, rows, periodic=axes, device=describer.device)
    table[field.within(_SHELLS_REACH, positions, at_edge)[rows]] = np.nan
    return table


def _periodic_shells(
    describer: Describer, positions: np.ndarray, boxes: np.ndarray, types: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    return structure.shells(*describer.scaled(positions, boxes), types, rows, device=describer.device)


DESCRIPTORS = {
    "voronoi": Descriptor(tuple(structure.VORONOI_FEATURES), _voronoi, _periodic_voronoi),
    "neighborhood": Descriptor(neighborhood.COLUMNS, _neighborhood, _periodic_neighborhood),
    "shells": Descriptor(tuple(structure.SHELL_FEATURES), _shells, _periodic_shells),
}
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
    columns = DESCRIPTORS[source_of(part)].columns
    return pseudo_static.columns(columns) if part == "pseudo-static" else columns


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
