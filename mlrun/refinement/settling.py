"""The part of a run that comes after it has settled."""

from __future__ import annotations

import numpy as np

from hpcsim.trajectory import Frames, Run

_BLOCKS = 20
_FEWEST_DROPPED, _MOST_DROPPED = 2, 10  # blocks


def settling_frames(energy: np.ndarray) -> int:
    """How many leading frames to drop, from a tenth to half: those without which the mean is best known.

    This is the marginal standard error rule, applied to the means of blocks.
    """
    edges = np.linspace(0, len(energy), _BLOCKS + 1).astype(int)
    blocks = np.add.reduceat(energy, edges[:-1]) / np.diff(edges)
    dropped = range(_FEWEST_DROPPED, _MOST_DROPPED + 1)
    return int(edges[min(dropped, key=lambda first: blocks[first:].var() / (_BLOCKS - first))])


class Settled(Run):
    """The first `frames` frames of a simulated run, less those in which it was still settling."""

    def __init__(self, run: Run, frames: int) -> None:
        self._run, self._kept = run, slice(settling_frames(run.observable("energy")[:frames]), frames)
        self.name, self.replica, self.box, self.observables = run.name, run.replica, run.box, run.observables
        self.params = {name: value for name, value in run.params.items() if name != "start"}
        self.types, self.active, self.times = run.types, run.active, run.times[self._kept]
        self.positions = self._cut(run.positions)
        self.images = None if run.images is None else self._cut(run.images)

    def _cut(self, array: Frames) -> Frames:
        shape = (len(self.times), *array.shape[1:])
        return Frames(shape, array.dtype, lambda at: array[at + self._kept.start])

    def _observable(self, name: str) -> np.ndarray:
        return self._run.observable(name)[self._kept]
