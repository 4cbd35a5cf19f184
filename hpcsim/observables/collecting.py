"""Sums over time origins and particles, split both by time and by place.

Windows of a long lag overlap, so a run has few independent ones. Particles that are far apart still move
independently, and the scatter between groups of them gives an error where the scatter in time cannot.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcsim.errors import InputError
from hpcsim.observables.lags import Clock
from hpcsim.observables.options import Options
from hpcsim.observables.tally import MOST_BLOCKS, Floats, Tally, block_length
from hpcsim.trajectory import Run

_CUTS = 4  # along x, and of each slab along y


class Groups:
    """A label from 0 to `count` - 1 for each of some `rows`."""

    def __init__(self, rows: NDArray[np.intp], labels: NDArray[np.intp], count: int) -> None:
        order = np.argsort(labels, kind="stable")
        self._rows, self._labels, self._count = rows[order], labels[order], count
        self._filled, self._starts = np.unique(self._labels, return_index=True)

    @classmethod
    def by_place(cls, run: Run, chosen: NDArray[np.intp] | None = None) -> Groups:
        """The chosen particles, or all, in up to 16 equal groups by where they are in the first frame."""
        rows = np.arange(run.n) if chosen is None else chosen
        x, y = run.positions[0][rows, :2].T
        slabs = np.array_split(np.argsort(x, kind="stable"), _CUTS)
        tiles = [
            tile
            for slab in slabs
            for tile in np.array_split(slab[np.argsort(y[slab], kind="stable")], _CUTS)
            if len(tile)
        ]
        labels = np.zeros(len(rows), np.intp)
        for label, tile in enumerate(tiles):
            labels[tile] = label
        return cls(rows, labels, len(tiles))

    def of_bonds(self, first: NDArray[np.intp]) -> Groups:
        """Each bond in the group of its `first` particle, if every particle is in a group."""
        return Groups(np.arange(len(first)), self._labels[np.argsort(self._rows)][first], self._count)

    def __len__(self) -> int:
        return self._count

    def sums(self, values: NDArray[Any]) -> Floats:
        """From (lags, rows) to (groups, lags)."""
        sums = np.zeros((self._count, len(values)))
        ordered = np.take(values, self._rows, axis=1)
        sums[self._filled] = np.add.reduceat(ordered, self._starts, axis=1, dtype=np.float64).T
        return sums


def of_species(run: Run, options: Options) -> NDArray[np.intp] | None:
    """The particles of the species that the options ask for, if they ask for one."""
    if options.species is None:
        return None
    if not len(chosen := np.flatnonzero(run.types == options.species)):
        known = ", ".join(map(str, np.unique(run.types)))
        raise InputError(f"{run.name} has no species {options.species}. It has: {known}.")
    return chosen


class Collector:
    """Builds the `Tally` of samples of the shape (lags, *shape)."""

    def __init__(self, clock: Clock, lags: NDArray[np.int64], groups: int, *shape: int) -> None:
        self._times = lags.astype(np.float64) * clock.interval
        self._length = block_length(clock.run.frames)
        self._in_time = np.zeros((MOST_BLOCKS, 2, len(lags), *shape))
        self._in_space = np.zeros((groups, 2, len(lags), *shape))

    def add(self, origin: int, which: NDArray[np.intp], sums: Floats, counts: Floats) -> None:
        """Count `sums`, (groups, len(which), *shape), and their numbers of terms, (groups, len(which))."""
        counts = counts.reshape(counts.shape + (1,) * (sums.ndim - 2))
        both = np.stack(np.broadcast_arrays(sums, counts), axis=1)
        self._in_space[:, :, which] += both
        self._in_time[origin // self._length][:, which] += both.sum(axis=0)

    def tally(self) -> Tally:
        return Tally(self._in_time, self._in_space if len(self._in_space) > 1 else None, self._times)
