"""Features of single snapshots, in lengths that do not depend on the data's units."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpcsim import structure
from hpcsim.errors import InputError
from hpcsim.structure.batch import FrameError
from hpcsim.trajectory import Frames
from mlrun.representations.surroundings import neighborhood

DENSITY = 1.2  # All data is scaled to the paper's number density, at which its shell radii are defined.
_DENSITY_FRAMES = 32  # that an open window's density is measured on
_VOID = 4.0  # A cell of this many median volumes borders on empty space, and says nothing of the density.


@dataclass(frozen=True)
class Describer:
    """Turns the positions of one run or movie into features. In an open window, NaN is an absent particle."""

    box: np.ndarray  # in the data's units
    periodic: bool | tuple[bool, ...]
    device: str
    scale: float  # takes those units to DENSITY

    @classmethod
    def on(
        cls,
        frames: Frames | list[np.ndarray],
        box: np.ndarray,
        periodic: bool | tuple[bool, ...],
        device: str,
    ) -> Describer:
        """A box's density is N / V. An open window may be part empty, so its interior cells give it.

        One scale serves all frames: what passes through a window says nothing of the magnification.
        """
        box = np.asarray(box, float)
        if np.all(periodic):
            return cls(box, True, device, float((len(frames[0]) / box.prod() / DENSITY) ** (1 / len(box))))
        describer, volumes = cls(box, periodic, device, 1 / box.max()), [np.empty(0)]
        for index in np.linspace(0, len(frames) - 1, min(len(frames), _DENSITY_FRAMES)).astype(int):
            with suppress(InputError):  # A faulty frame is reported, by its number, when it is used.
                cells = describer.cells(frames[index])
                volumes.append(cells["volume"][~cells["edge"]])
        if not (volume := np.concatenate(volumes)).size:
            return describer
        mean = volume[volume < _VOID * np.median(volume)].mean()
        return replace(describer, scale=float(describer.scale * (mean * DENSITY) ** (-1 / len(box))))

    def cells(self, positions: np.ndarray, types: np.ndarray | None = None, lists: bool = False) -> Any:
        return self._apply(structure.voronoi, positions, types, neighbor_lists=lists)

    def describe(self, part: str, positions: np.ndarray, types: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(selected, columns) for the (frames, N) mask `rows`. What depends on an open edge is NaN."""
        if part == "voronoi":
            return self.cells(positions, types).table[rows]
        if part == "shells":
            return self._apply(structure.shells, positions, types, rows=rows)
        cells = self.cells(positions, types, lists=True)
        frames = ({key: cells[key][frame] for key in cells} for frame in range(len(rows)))
        return np.concatenate(
            [neighborhood.describe(f, types)[mask] for f, mask in zip(frames, rows, strict=True)]
        )

    def _apply(self, function: Any, positions: np.ndarray, types: np.ndarray | None, **keywords: Any) -> Any:
        box = self.box
        if abs(self.scale - 1) > 1e-6:
            # float32 stays float32, which tells the tessellation how coarsely the positions were rounded.
            positions, box = positions * self.scale, box * self.scale
        return function(positions, box, types, periodic=self.periodic, device=self.device, **keywords)


@contextmanager
def numbered(frames: Iterable[int], source: str = "") -> Iterator[None]:
    """Give a faulty frame its own number, in place of its position among `frames`."""
    try:
        yield
    except InputError as error:
        text = str(error)
        if isinstance(error, FrameError):
            text = f"In frame {list(frames)[error.frame]} (particles count from 0), {error.fault}"
        raise InputError(f"{source}: {text}" if source else text) from None
