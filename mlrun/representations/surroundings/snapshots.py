"""Features of single snapshots, in lengths that do not depend on the data's units."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from hpcsim import structure
from hpcsim.errors import InputError
from hpcsim.structure.batch import FrameError
from hpcsim.trajectory import Frames
from mlrun.representations.surroundings import field
from mlrun.representations.surroundings.sets import DESCRIPTORS

DENSITY = 1.2  # All data is scaled to the paper's number density, at which its shell radii are defined.
_DENSITY_FRAMES = 32  # that an open window's density is measured on


@dataclass(frozen=True)
class Describer:
    """Turns the positions of one run or movie into features. In an open window, NaN is an absent particle."""

    periodic: np.ndarray  # by axis
    device: str
    scale: float  # takes the data's lengths to DENSITY

    @classmethod
    def on(
        cls,
        frames: Frames | list[np.ndarray],
        boxes: np.ndarray,
        periodic: bool | tuple[bool, ...],
        device: str,
    ) -> Describer:
        """A box's density is N / V. An open window may be part empty, so its inner cells give it.

        One scale serves all frames: what passes through a window says nothing of the magnification.
        """
        dim = boxes.shape[1]
        axes = np.broadcast_to(np.asarray(periodic, bool), dim)
        numbers = np.linspace(0, len(frames) - 1, min(len(frames), _DENSITY_FRAMES)).astype(int)
        if axes.all():
            density = np.mean([len(frames[k]) / boxes[k].prod() for k in numbers])
            return cls(axes, device, float((density / DENSITY) ** (1 / dim)))
        chosen = [frames[k] for k in numbers]
        distances = np.concatenate([field.third_neighbor(x[np.isfinite(x).all(axis=1)]) for x in chosen])
        if not np.isfinite(distances).any():
            return cls(axes, device, 1 / float(boxes.max()))
        rough, volumes = cls(axes, device, 1 / float(np.median(distances[np.isfinite(distances)]))), []
        for positions, box in zip(chosen, boxes[numbers], strict=True):
            with suppress(InputError):  # A faulty frame is reported, by its number, when it is used.
                cells = rough.cells(positions, box)
                volumes += cells["volume"][~cells["edge"]].tolist()
        if not volumes:
            return rough
        return replace(rough, scale=rough.scale * float(np.mean(volumes) * DENSITY) ** (-1 / dim))

    def cells(
        self, positions: np.ndarray, box: np.ndarray, types: np.ndarray | None = None
    ) -> Mapping[str, np.ndarray]:
        """Voronoi cells with their neighbour lists, of one frame, or of several in a periodic box."""
        positions, box = self.scaled(positions, box)
        axes = self.periodic.tolist()
        cells = structure.voronoi(
            positions, box, types, neighbor_lists=True, periodic=axes, device=self.device
        )
        return cells if self.periodic.all() else field.without_edge(cells)

    def describe(
        self, part: str, positions: np.ndarray, boxes: np.ndarray, types: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """(selected, columns) for the (frames, N) mask `rows`. What depends on an open edge is NaN."""
        descriptor = DESCRIPTORS[part]
        if self.periodic.all() and descriptor.of_periodic_frames:
            return descriptor.of_periodic_frames(self, positions, boxes, types, rows)
        found = []
        for number, (frame, box, chosen) in enumerate(zip(positions, boxes, rows, strict=True)):
            try:
                found.append(descriptor.of_frame(self, frame, box, types, chosen))
            except FrameError as error:
                raise FrameError(number, error.fault) from None
        return np.concatenate(found)

    def scaled(self, positions: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At `DENSITY`, and in an open window with a box that fits the particles."""
        if abs(self.scale - 1) > 1e-6:
            # float32 stays float32, which tells the tessellation how coarsely the positions were rounded.
            positions, box = positions * self.scale, box * self.scale
        if self.periodic.all():
            return positions, box
        return field.window(field.without_strays(positions), box, self.periodic)
