"""Which frames train a network and which test it. Frames of one run are alike, so runs are kept whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MOST_FOLDS = 5
TIME_BLOCKS = 3
GAP = 0.1  # the share of a run that is left out on each side of a test block


@dataclass(frozen=True)
class Selection:
    """For each run, the frames in [start, stop), or with `outside` all the others."""

    start: np.ndarray
    stop: np.ndarray
    outside: bool = False

    @classmethod
    def everything(cls, frames: Sequence[int] | np.ndarray) -> Selection:
        return cls(np.zeros(len(frames), dtype=int), np.asarray(frames))

    def contains(self, run: np.ndarray, frame: np.ndarray) -> np.ndarray:
        return ((frame >= self.start[run]) & (frame < self.stop[run])) != self.outside

    def counts(self, frames: np.ndarray) -> np.ndarray:
        """How many frames of each run are selected, given how many it has."""
        inside = self.stop - self.start
        return frames - inside if self.outside else inside


@dataclass(frozen=True)
class Fold:
    name: str
    kind: str  # "replicas" or "time blocks"
    train: Selection
    test: Selection


def folds(point: np.ndarray, frames: np.ndarray) -> list[Fold]:
    """Folds that test every frame once, given each run's state point (from 0) and number of frames.

    Each replica is held out in turn. If a point has only one run, blocks of time are, with a gap.
    """
    count = min(int(np.bincount(point).min()), MOST_FOLDS)
    if count < 2:
        return [_time_block(frames, block) for block in range(TIME_BLOCKS)]
    replica = np.zeros_like(point)
    for index in range(point.max() + 1):
        replica[point == index] = np.arange(np.count_nonzero(point == index))
    return [_replicas(frames, replica % count == turn, turn) for turn in range(count)]


def _replicas(frames: np.ndarray, held_out: np.ndarray, turn: int) -> Fold:
    start, stop = np.zeros_like(frames), frames * held_out
    return Fold(f"replica {turn}", "replicas", Selection(start, stop, outside=True), Selection(start, stop))


def _time_block(frames: np.ndarray, block: int) -> Fold:
    start, stop = frames * block // TIME_BLOCKS, frames * (block + 1) // TIME_BLOCKS
    gap = np.ceil(GAP * frames).astype(int)
    train = Selection(np.maximum(start - gap, 0), np.minimum(stop + gap, frames), outside=True)
    return Fold(f"time block {block}", "time blocks", train, Selection(start, stop))
