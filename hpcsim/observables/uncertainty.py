"""A value and its standard error, from the tallies of a state point's replicas.

Each part of a tally has an influence on the value, and the variance is the sum of the products of all pairs
of influences that may be correlated. Three choices of such pairs give three estimates: each group of
particles with itself, blocks that are near in time, and all blocks of one replica. Each covers something
that the others miss, but rests on few samples. So a later one adds only what chance does not explain.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from hpcsim.observables.definition import Average, Observable, PerFrame, Variance
from hpcsim.observables.lags import nearest_index
from hpcsim.observables.options import Options
from hpcsim.observables.tally import Floats, Tally, influences, mean_of
from hpcsim.trajectory import Run

_ENOUGH = 8  # independent samples for an estimate to be trusted. So many replicas alone give the error.
_BY_CHANCE = 0.15  # how often a coarser estimate adds something although there is nothing to add
_HIDDEN_BIAS = 2  # A run that has missed slow fluctuations understates both its bias and its scatter.
_HIDDEN_TAIL = 1.5  # A run that has missed rare, large values understates its skewness too.
_ONE_SIGMA = 0.841345  # the normal distribution at 1
_SAME_BIN, _SAME_LAG = 0.5, 0.05  # of the gap between a curve's points, by which two replicas' may differ


@dataclass(frozen=True)
class Estimate:
    """`error` is half a 68% interval, and rests on `freedom` + 1 independent samples."""

    value: Floats
    error: Floats
    freedom: Floats
    x: Any


@dataclass(frozen=True)
class _Spread:
    """The variance of an estimate. `widened` has the square of Student's factor for its `freedom`."""

    value: Floats
    widened: Floats
    freedom: Floats

    @classmethod
    def of(cls, products: Floats, share: Floats) -> _Spread:
        """From a sum over a `share` of all pairs. Deviations from the samples' own mean lack that share."""
        from scipy import special

        share = np.where((share > 0) & (share < 1 - 1e-9), share, np.nan)
        value, freedom = products / (1 - share), np.maximum(1 / share - 1, 1)
        return cls(value, value * special.stdtrit(freedom, _ONE_SIGMA) ** 2, freedom)

    @property
    def is_trusted(self) -> np.ndarray:
        return np.rint(self.freedom + 1) >= _ENOUGH

    def with_excess_of(self, coarser: _Spread) -> _Spread:
        """Adds what a coarser estimate has beyond this one; if it is not trusted, beyond chance too."""
        from scipy import special

        rare = special.fdtri(coarser.freedom, self.freedom, 1 - _BY_CHANCE)
        by_chance = self.value * np.where(coarser.is_trusted, 1, rare)
        share = np.fmax(1 - by_chance / coarser.value, 0)
        excess, widened = np.nan_to_num(share * coarser.value), np.nan_to_num(share * coarser.widened)
        freedom = np.where(excess > self.value, coarser.freedom, self.freedom)
        both = _Spread(self.value + excess, self.widened + widened, freedom)
        return both.replaced(np.isnan(self.value), coarser)

    def replaced(self, where: np.ndarray, other: _Spread) -> _Spread:
        return _Spread(*np.where(where, astuple(other), astuple(self)))


def estimate(observable: Observable, tallies: Sequence[Tally], run: Run, options: Options) -> Estimate:
    """The observable of all replicas' samples together. `run` is one of them."""
    tallies = _aligned(tallies, _SAME_BIN if isinstance(observable.sampler, PerFrame) else _SAME_LAG)
    total, x = np.sum([tally.in_time.sum(axis=0) for tally in tallies], axis=0), tallies[0].x

    def average(mean: Floats) -> Average:
        return Average(mean, total[1], x, run, options)

    value, reduce = observable.value(average(mean_of(total))), observable.reduce
    if not np.isfinite(value).any():
        return Estimate(value, value, value, x)
    with np.errstate(invalid="ignore", divide="ignore"):
        function = None if reduce is None else lambda mean: observable.value(average(mean))
        spread = _Influences.on(function, value.size, tallies, total).spread
        error = np.sqrt(spread.widened)
        if isinstance(reduce, Variance):
            on_mean = _Influences.on(lambda m: reduce.moments(average(m))[0], value.size, tallies, total)
            error = _error_of_variance(value.ravel(), error, on_mean)
            if reduce.widen:
                error = reduce.widen(average(mean_of(total)), value, error)
    return Estimate(value, error.reshape(value.shape), spread.freedom.reshape(value.shape), x)


def _error_of_variance(variance: Floats, scatter: Floats, on_mean: _Influences) -> Floats:
    """Adds to the `scatter` what follows from not knowing the samples' mean.

    About their own mean, a variance is too low by the variance of that mean. And where the samples are
    skewed, their variance moves with their mean, by the skewness times their standard deviation.
    """
    of_mean = on_mean.spread.widened
    with_mean = on_mean.skewness * np.sqrt(variance * of_mean)
    return np.sqrt(scatter**2 + (_HIDDEN_BIAS * of_mean) ** 2 + (_HIDDEN_TAIL * with_mean) ** 2)


@dataclass(frozen=True)
class _Influences:
    """For each replica, (2, parts, points): the influence and the weight of each part that is not empty."""

    blocks: list[Floats]
    groups: list[Floats]

    @classmethod
    def on(
        cls, function: Callable[[Floats], Floats] | None, points: int, tallies: Sequence[Tally], total: Floats
    ) -> _Influences:
        """On a function of the tallies' mean, which has so many `points`. None stands for the mean itself."""

        def pulls_and_weights(parts: Floats) -> Floats:
            counts = parts[:, 1].reshape(len(parts), points, -1).sum(axis=2)
            filled = counts.any(axis=1)
            pulls = influences(function, parts[filled], total) if filled.any() else counts[:0]
            return np.stack([pulls.reshape(-1, points), counts[filled]])

        return cls(
            [pulls_and_weights(tally.in_time) for tally in tallies],
            [pulls_and_weights(tally.in_space) for tally in tallies if tally.in_space is not None],
        )

    @property
    def spread(self) -> _Spread:
        spread = _in_time(self.blocks)
        if self.groups:
            spread = _independent(np.concatenate(self.groups, axis=1)).with_excess_of(spread)
        replicas = _independent(np.stack([each.sum(axis=1) for each in self.blocks], axis=1))
        return spread.with_excess_of(replicas).replaced(replicas.is_trusted, replicas)

    @property
    def skewness(self) -> Floats:
        """Of the blocks' own means; 0 where they are all alike."""
        pulls, weights = np.concatenate(self.blocks, axis=1)
        deviations, shares = pulls / weights, weights / weights.sum(axis=0)
        second, third = (np.nansum(shares * deviations**power, axis=0) for power in (2, 3))
        return np.where(second > 0, third / second**1.5, 0)


def _independent(parts: Floats) -> _Spread:
    pulls, weights = parts
    return _Spread.of((pulls**2).sum(axis=0), (weights**2).sum(axis=0) / weights.sum(axis=0) ** 2)


def _in_time(replicas: Sequence[Floats]) -> _Spread:
    """Sums the products of blocks at growing distances, until their correlation turns negative.

    Half of that last term is counted: to stop at the sum's peak would overstate it, and all of it can
    leave nothing of a short series.
    """
    longest = max(blocks.shape[1] for blocks in replicas)
    by_distance = np.zeros((2, longest, replicas[0].shape[2]))  # products of influences, and of weights
    for blocks in replicas:
        filled_first = np.argsort(blocks[1] == 0, axis=0, kind="stable")
        spectrum = np.fft.rfft(np.take_along_axis(blocks, filled_first[None], axis=1), 2 * longest, axis=1)
        by_distance += np.fft.irfft(np.abs(spectrum) ** 2, axis=1)[:, :longest]
    ended = by_distance[0] <= 0
    ended[0], ended[-1] = False, True
    distance, last = np.arange(longest)[:, None], ended.argmax(axis=0)
    times_counted = np.where(distance == 0, 1, 2 * (distance < last) + (distance == last))
    products, pairs = (by_distance * times_counted).sum(axis=1)
    return _Spread.of(np.maximum(products, 0), pairs / sum(blocks[1].sum(axis=0) for blocks in replicas) ** 2)


def _aligned(tallies: Sequence[Tally], tolerance: float) -> Sequence[Tally]:
    """Curves over one abscissa, which has the points of them all."""
    if tallies[0].x is None or all(np.array_equal(tally.x, tallies[0].x) for tally in tallies):
        return tallies
    x = max((tally.x for tally in tallies), key=len)
    for tally in tallies:
        gaps = np.gradient(x) if len(x) > 1 else np.abs(x)
        nearest = nearest_index(x, tally.x)
        x = np.union1d(x, tally.x[np.abs(x[nearest] - tally.x) > tolerance * gaps[nearest]])

    def spread(parts: Floats, own: Floats) -> Floats:
        wider = np.zeros((*parts.shape[:2], len(x), *parts.shape[3:]))
        np.add.at(np.moveaxis(wider, 2, 0), nearest_index(x, own), np.moveaxis(parts, 2, 0))
        return wider

    return [
        Tally(spread(t.in_time, t.x), None if t.in_space is None else spread(t.in_space, t.x), x)
        for t in tallies
    ]
