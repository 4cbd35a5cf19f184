"""The frames of one sample, from a camera or a simulation, and trees' answers for their particles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hpcsim.trajectory import Run
from mlrun.activity import sampling
from mlrun.data.faults import numbered
from mlrun.learners.trees import Trees
from mlrun.representations.surroundings import pseudo_static
from mlrun.representations.surroundings.sets import FeatureSet, columns_of
from mlrun.representations.surroundings.snapshots import Describer

_WINDOWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Detections:
    """The particles that were seen in one frame."""

    number: int
    positions: np.ndarray  # (particles, dim), from the corner of the box
    box: np.ndarray
    types: np.ndarray | None  # None if the data has no species
    track: np.ndarray  # (particles,) ids; -1 for a detection that was not linked


def detections_in(run: Run, number: int) -> Detections:
    """The particles that are present. A run of a single species counts as having none."""
    present = np.flatnonzero(sampling.present(run, number))
    types = run.types[present] if run.types.any() else None
    return Detections(number, run.positions[number][present], run.boxes[number], types, present)


class Footage:
    """Arrays have a row for each detection of each frame, in their order."""

    def __init__(
        self, frames: Sequence[Detections], periodic: bool | tuple[bool, ...], device: str, threads: int = 1
    ) -> None:
        self.frames, self.threads = frames, threads
        boxes = np.array([frame.box for frame in frames], float)
        self.describer = Describer.on([frame.positions for frame in frames], boxes, periodic, device)
        ends = np.cumsum([0, *(len(frame.track) for frame in frames)])
        self.rows = [slice(start, stop) for start, stop in zip(ends[:-1], ends[1:], strict=True)]
        self.cells = np.concatenate([self._describe("voronoi", frame, True) for frame in frames])
        self.inner = ~np.isnan(self.cells).any(axis=1)  # clear of an open edge
        self.track = np.concatenate([frame.track for frame in frames])

    def log_odds(self, models: Sequence[Trees], features: FeatureSet, usable: np.ndarray) -> np.ndarray:
        """(models, rows) for trees that read `features`. NaN unless `usable` and fully described."""
        found = np.full((len(models), len(usable)), np.nan, np.float32)
        if features.frames > 1:
            members, window = self._windows(features.frames, usable)
            odds = np.empty((len(models), len(members)), np.float32)
            for start in range(0, len(members), _WINDOWS_AT_ONCE):
                batch = slice(start, start + _WINDOWS_AT_ONCE)
                x = features.join([pseudo_static.statistics(self.cells[members[batch]])])
                odds[:, batch] = [trees.log_odds(x, self.threads) for trees in models]
            found[:, window >= 0] = odds[:, window[window >= 0]]
            return found
        for frame, rows in zip(self.frames, self.rows, strict=True):
            if usable[rows].any():
                parts = [
                    self.cells[rows] if part == "voronoi" else self._describe(part, frame, features.species)
                    for part in features.parts
                ]
                x = features.join(parts)
                whole = np.flatnonzero(usable[rows] & ~np.isnan(x).any(axis=1))
                found[:, rows.start + whole] = [trees.log_odds(x[whole], self.threads) for trees in models]
        return found

    def window_means(self, values: np.ndarray, length: int, usable: np.ndarray) -> np.ndarray:
        """Each row's mean of `values` over its window of `length` frames; NaN if it has none."""
        if length == 1:
            return values
        members, window = self._windows(length, usable)
        return np.append(values[members].mean(axis=1), np.nan)[window]

    def _windows(self, length: int, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cut each track's usable rows into windows; a last, short one reaches back into the one before.

        Gives the (windows, length) rows of each window, and each row's window or -1.
        """
        linked = np.flatnonzero(usable & (self.track >= 0))
        order = linked[np.argsort(self.track[linked], kind="stable")]
        _, first, which, count = np.unique(
            self.track[order], return_index=True, return_inverse=True, return_counts=True
        )
        long = count[which] >= length
        within = np.arange(len(order)) - first[which]
        start = first[which] + np.minimum(within // length * length, count[which] - length)
        window = np.full(len(usable), -1)
        starts, window[order[long]] = np.unique(start[long], return_inverse=True)
        return order[starts[:, None] + np.arange(length)], window

    def _describe(self, part: str, frame: Detections, species: bool) -> np.ndarray:
        count = len(frame.positions)
        if count == 0:
            return np.empty((0, len(columns_of(part))), np.float32)
        types = frame.types if species and frame.types is not None else np.zeros(count, np.int32)
        everyone = np.ones((1, count), bool)
        with numbered([frame.number]):
            return self.describer.describe(part, frame.positions[None], frame.box[None], types, everyone)
