"""What is kept of a run's samples: their sums over a few dozen stretches of time, whatever its length."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
_MOST_BLOCKS = 64


@dataclass(frozen=True)
class Tally:
    """`in_time` is (blocks, 2, ...): for each stretch of the run in turn, the samples' sum and their number.

    `in_space` splits the same totals by groups of particles that began near each other. `x` is the abscissa
    of samples that are curves, which runs along their first axis.
    """

    in_time: Floats
    in_space: Floats | None = None
    x: Any = None

    @classmethod
    def of_series(cls, values: ArrayLike) -> Tally:
        """From one sample for each frame, (frames, ...)."""
        samples = np.asarray(values, np.float64)
        starts = np.arange(0, len(samples), block_length(len(samples)))
        return cls(np.add.reduceat(counted(samples), starts))

    @property
    def mean(self) -> Floats:
        return mean_of(self.in_time.sum(axis=0))

    @property
    def samples(self) -> Floats:
        return self.in_time[:, 1].sum(axis=0)

    def reduced(self, function: Callable[[Floats], float]) -> Tally:
        """The tally of one number that follows from the mean, with the same error.

        It has a weight of 1, and can be pooled with those of runs whose abscissae differ.
        """
        total = self.in_time.sum(axis=0)
        value = function(self.mean)

        def parts_of(parts: Floats) -> Floats:
            weights = parts[:, 1].reshape(len(parts), -1).sum(axis=1)
            weights /= max(weights.sum(), 1)
            pulls = np.nan_to_num(influences(function, parts, total))
            pulls -= weights * pulls.sum()
            both = np.stack([value * weights + pulls, weights], axis=1)
            return both if np.isfinite(value) else np.zeros_like(both)

        return Tally(parts_of(self.in_time), None if self.in_space is None else parts_of(self.in_space))

    def weighted(self, factor: float) -> Tally:
        return Tally(self.in_time * factor, None if self.in_space is None else self.in_space * factor, self.x)


def influences(function: Callable[[Floats], Any] | None, parts: Floats, total: Floats) -> Floats:
    """How much of a function of the mean is owed to each part's deviation from that mean, as in a jackknife.

    None stands for the mean itself.
    """
    mean = mean_of(total)
    deviations = (parts[:, 0] - parts[:, 1] * mean) / np.where(total[1] > 0, total[1], 1)
    if function is None:
        return deviations
    return function(mean) - np.array([function(mean - deviation) for deviation in deviations])


def block_length(samples: int) -> int:
    """A power of two, so that the blocks of a longer run are made of whole blocks of its beginning."""
    length = 1
    while length * _MOST_BLOCKS < samples:
        length *= 2
    return length


def counted(samples: NDArray[Any]) -> Floats:
    """(samples, 2, ...): each value beside a 1, or two zeros where it is NaN."""
    known = ~np.isnan(samples)
    return np.stack([np.where(known, samples, 0), known], axis=1, dtype=np.float64)


def mean_of(total: Floats) -> Floats:
    """A sum over its number of samples; NaN where there were none."""
    sums, counts = total
    return np.divide(sums, counts, out=np.full(np.shape(sums), np.nan), where=counts > 0)
