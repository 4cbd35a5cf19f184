"""Sums of squared displacements, with the motion that all particles share taken out and no more.

The mean displacement m of n particles holds the drift, but also 1/n of each one's own motion. For independent
particles, |d_i - m|^2 averages to (1 - 2/n) s_i + s/n, where s_i is particle i's own mean square and s the
mean of all s_i. Solving for s_i gives an estimate that is unbiased for any n from 3. Of two particles,
d_1 . (d_1 - d_2) averages to s_1.

Nothing can drift through a wall, so motion towards one is left as it is.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hpcsim.observables.collecting import Collector, Groups
from hpcsim.observables.lags import Clock
from hpcsim.observables.tally import Tally

_FEW = 5  # particles in view. With more, one that outlasts the others would bring their drift with it.
_PINNED = 1e-3  # of the mean square by which the centre of independent particles moves


class SquaredDisplacements:
    """The squares along some `axes`, of the particles in `groups`. The drift is that of all particles."""

    def __init__(self, clock: Clock, lags: NDArray[np.int64], groups: Groups, axes: Sequence[int]) -> None:
        run = clock.run
        self._free = [axis for axis in axes if axis not in run.walls]
        self._walled = [axis for axis in axes if axis in run.walls]
        some = np.linspace(0, run.frames - 1, 7).astype(int)[1:-1]
        in_view = int(np.median([np.isfinite(run.unwrapped[frame][:, 0]).sum() for frame in some]))
        self._groups, self._few = groups, in_view < _FEW
        self._plain = Collector(clock, lags, len(groups))
        self._corrected = Collector(clock, lags, len(groups))  # where there were others to give the drift
        self._alone = Collector(clock, lags, len(groups))  # where there were not
        self._centre = self._centre_by_chance = 0.0

    def add(self, origin: int, which: NDArray[np.intp], moved: NDArray[np.float64]) -> None:
        """Count the displacements (lags, N, dim) from one origin."""
        seen = clear_missing(moved)
        n, count = seen.sum(axis=1), self._groups.sums(seen)
        across = self._groups.sums(squares(moved[..., self._walled])) if self._walled else 0.0
        moved = along(moved, self._free)
        plain = self._groups.sums(squares(moved)) + across
        self._plain.add(origin, which, plain, count)

        mean = _subtract_mean(moved, seen)
        apart = squares(moved)
        by_chance = apart.sum(axis=1) / np.maximum(n * (n - 1), 1)  # s/n, the part of |m|^2 that is no drift
        own = (self._groups.sums(apart) - count * by_chance) * n / np.maximum(n - 2, 1)
        if (pair := n == 2).any():
            own[:, pair] = 2 * self._groups.sums(
                apart[pair] + np.einsum("lij,lj->li", moved[pair], mean[pair])
            )
        separable = n > 1
        self._corrected.add(origin, which, (own + across) * separable, count * separable)
        if self._few:
            self._alone.add(origin, which, plain * ~separable, count * ~separable)
        self._centre += (mean[separable] ** 2).sum()
        self._centre_by_chance += by_chance.sum()

    def with_drift(self) -> Tally:
        return self._plain.tally()

    def without_drift(self) -> Tally:
        """Where the centre of mass stands still, as when momentum is conserved, there is nothing to correct.

        Lone tracks, whose drift cannot be known, count at the lags where they are most of the data.
        """
        if self._centre < _PINNED * self._centre_by_chance:
            return self.with_drift()
        corrected, alone = self._corrected.tally(), self._alone.tally()
        counts = alone.samples > corrected.samples
        in_time = corrected.in_time + alone.in_time * counts
        if corrected.in_space is None or alone.in_space is None:
            return Tally(in_time, None, corrected.x)
        return Tally(in_time, corrected.in_space + alone.in_space * counts, corrected.x)


def remove_drift(moved: NDArray[np.float64], seen: NDArray[np.bool_], walls: Sequence[int]) -> None:
    """Take the mean off the displacements (lags, N, dim), for measures that are not sums of squares.

    A factor sqrt(n / (n - 1)) gives independent particles their own variance back. A few are left alone.
    """
    n, across = seen.sum(axis=1), moved[..., list(walls)]
    moved[..., list(walls)] = 0
    mean = _subtract_mean(moved, seen & (n >= _FEW)[:, None])
    by_chance = np.einsum("lij,lij->l", moved, moved) / np.maximum(n * (n - 1), 1)
    shrunk = (n >= _FEW) & ((mean**2).sum(axis=1) > _PINNED * by_chance)
    moved *= np.sqrt(np.where(shrunk, n / np.maximum(n - 1, 1), 1))[:, None, None]
    moved[..., list(walls)] = across


def _subtract_mean(moved: NDArray[np.float64], seen: NDArray[np.bool_]) -> NDArray[np.float64]:
    mean = np.ones(moved.shape[1]) @ moved / np.maximum(seen.sum(axis=1), 1)[:, None]
    for axis in range(moved.shape[2]):
        moved[..., axis] -= mean[:, axis, None] * seen
    return mean


def clear_missing(vectors: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Set the vectors that have a NaN to zero, and return which ones did not."""
    if np.isfinite(np.vdot(vectors, vectors)):
        return np.ones(vectors.shape[:2], bool)
    seen = np.isfinite(vectors.sum(axis=2))
    vectors[~seen] = 0
    return seen


def along(vectors: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """Some components. If they are all, these are the vectors themselves and no copy."""
    return vectors if len(axes) == vectors.shape[-1] else vectors[..., axes]


def squares(vectors: np.ndarray) -> np.ndarray:
    """The squared length of each vector."""
    total = np.zeros(vectors.shape[:-1], vectors.dtype)
    for axis in range(vectors.shape[-1]):
        total += vectors[..., axis] ** 2
    return total
