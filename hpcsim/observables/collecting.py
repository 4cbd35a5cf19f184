"""Sums over time origins and particles, split both by time and by place.

Windows of a long lag overlap, so a run has few independent ones. The scatter between groups of particles
gives an error there, once it is corrected for what the groups share, such as a shear of the whole box.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcsim.errors import InputError
from hpcsim.observables.lags import Clock
from hpcsim.observables.options import Options
from hpcsim.observables.tally import Floats, Tally, block_length, mean_of
from hpcsim.trajectory import Run

_CUTS = 4  # along x, and of each slab along y
_WINDOWS = 7  # that a run must hold of a lag, for their scatter to tell something
_MOST_SHARING = 1e6  # Groups that move exactly alike differ only by rounding.


class Groups:
    """A label from 0 to `count` - 1 for each of some `rows`."""

    def __init__(self, rows: NDArray[np.intp], labels: NDArray[np.intp], count: int) -> None:
        order = np.argsort(labels, kind="stable")
        self._rows, self._labels, self._count = rows[order], labels[order], count
        self._filled, self._starts = np.unique(self._labels, return_index=True)
        self._sizes = np.bincount(labels, minlength=count)
        self._in_order = np.array_equal(self._rows, np.arange(len(rows)))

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

    @classmethod
    def together(cls, run: Run, chosen: NDArray[np.intp] | None = None) -> Groups:
        """The chosen particles, or all, in one group. That is faster, where no error is wanted."""
        rows = np.arange(run.n) if chosen is None else chosen
        return cls(rows, np.zeros(len(rows), np.intp), 1)

    def of_bonds(self, first: NDArray[np.intp]) -> Groups:
        """Each bond in the group of its `first` particle, if every particle is in a group."""
        return Groups(np.arange(len(first)), self._labels[np.argsort(self._rows)][first], self._count)

    def __len__(self) -> int:
        return self._count

    def sums(self, values: NDArray[Any]) -> Floats:
        """From (lags, rows) to (groups, lags)."""
        if values.dtype == bool and values.all():
            return np.outer(self._sizes, np.ones(len(values)))
        sums = np.zeros((self._count, len(values)))
        ordered = values[:, : len(self._rows)] if self._in_order else np.take(values, self._rows, axis=1)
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
        self._repeated = lags * _WINDOWS <= clock.span
        self._length = block_length(clock.run.frames)
        self._cells = np.zeros((math.ceil(clock.run.frames / self._length), groups, 2, len(lags), *shape))

    def add(self, origin: int, which: NDArray[np.intp], sums: Floats, counts: Floats) -> None:
        """Count `sums`, (groups, len(which), *shape), and their numbers of terms, (groups, len(which))."""
        block = self._cells[origin // self._length]
        block[:, 0, which] += sums
        block[:, 1, which] += counts.reshape(counts.shape + (1,) * (sums.ndim - 2))

    def tally(self) -> Tally:
        """The groups' deviations from their mean are stretched to stand for the fluctuations they share."""
        in_time, in_space = self._cells.sum(axis=1), self._cells.sum(axis=0)
        if len(in_space) < 2:
            return Tally(in_time, None, self._times)
        deviations = in_space[:, 0] - in_space[:, 1] * np.nan_to_num(mean_of(in_space.sum(axis=0)))
        in_space[:, 0] += (np.sqrt(self._sharing()) - 1) * deviations
        return Tally(in_time, in_space, self._times)

    def _sharing(self) -> Floats:
        """How many times more the whole varies from origin to origin than independent groups would.

        This is the F ratio of an analysis of variance. A lag with few windows takes that of a shorter one.
        """
        sums, counts = self._cells[:, :, 0], self._cells[:, :, 1]
        with np.errstate(invalid="ignore", divide="ignore"):
            deviations = np.nan_to_num(sums - counts * sums.sum(axis=0) / counts.sum(axis=0))
            shared = np.nan_to_num(deviations.sum(axis=1) / counts.sum(axis=1))[:, None]
            residuals = np.nansum((deviations - counts * shared) ** 2 / counts, axis=(0, 1))
            blocks, groups = (counts.any(axis=other).sum(axis=0) for other in (1, 0))
            freedom = np.count_nonzero(counts, axis=(0, 1)) - blocks - groups + 1
            ratio = (counts * shared**2).sum(axis=(0, 1)) / (blocks - 1) / (residuals / freedom)
        sharing = np.ones_like(ratio)
        for lag in np.flatnonzero(self._repeated):
            known = (blocks[lag] >= _WINDOWS) & np.isfinite(ratio[lag])
            sharing[lag:] = np.where(known, np.clip(ratio[lag], 1, _MOST_SHARING), sharing[lag])
        return sharing
