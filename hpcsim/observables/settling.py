"""Parts of a run, and the part that comes after it has settled."""

from __future__ import annotations

import numpy as np

from hpcsim.trajectory import Frames, Run

BLOCKS = 20  # The rule needs at least as many frames.
_FEWEST_DROPPED, _MOST_DROPPED = 2, 10  # blocks


def settling_frames(energy: np.ndarray) -> int:
    """How many leading frames to drop, from a tenth to half: those without which the mean is best known.

    This is the marginal standard error rule, applied to the means of blocks.
    """
    edges = np.linspace(0, len(energy), BLOCKS + 1).astype(int)
    blocks = np.add.reduceat(energy, edges[:-1]) / np.diff(edges)
    dropped = range(_FEWEST_DROPPED, _MOST_DROPPED + 1)
    return int(edges[min(dropped, key=lambda first: blocks[first:].var() / (BLOCKS - first))])


class Excerpt(Run):
    """The frames of a run from `first` up to `stop`."""

    def __init__(self, run: Run, first: int, stop: int) -> None:
        self.whole, self.kept = run, slice(first, stop)
        self.name, self.params, self.replica, self.model = run.name, run.params, run.replica, run.model
        self.periodic, self.walls, self.tracked, self.ids = run.periodic, run.walls, run.tracked, run.ids
        self.types, self.active, self.diameters = run.types, run.active, run.diameters
        self.species_diameters = run.species_diameters
        self.box, self.times, self.observables = run.boxes[first], run.times[self.kept], run.observables
        self.varying = {name: values[self.kept] for name, values in run.varying.items()}
        self.stages = None if run.stages is None else run.stages[self.kept]
        self.steps = None if run.steps is None else run.steps[self.kept]
        self.positions = self._cut(run.positions)
        self.images = None if run.images is None else self._cut(run.images)
        self.headings = None if run.headings is None else self._cut(run.headings)

    @property
    def boxes(self) -> np.ndarray:
        return self.whole.boxes[self.kept]

    @property
    def may_be_filmed(self) -> bool:
        return self.whole.may_be_filmed

    def _cut(self, array: Frames) -> Frames:
        shape = (len(self.times), *array.shape[1:])
        return Frames(shape, array.dtype, lambda at: array[at + self.kept.start])

    def _observable(self, name: str) -> np.ndarray:
        return self.whole.observable(name)[self.kept]
