"""Sums of squared displacements, with the motion that all particles share taken out and no more.

The mean displacement m of n particles holds the drift, but also 1/n of each one's own motion. For independent
particles, |d_i - m|^2 averages to (1 - 2/n) s_i + s/n, where s_i is particle i's own mean square and s the
mean of all s_i. Solving for s_i gives an estimate that is unbiased for any n from 3. Of two particles,
d_1 . (d_1 - d_2) averages to s_1.
"""

import numpy as np
from numpy.typing import NDArray

_FEW = 5  # particles in view. With more, one that outlasts the others would bring their drift with it.
_PINNED = 1e-3  # of the mean square by which the centre of independent particles moves


class SquaredDisplacements:
    """Each total is (2, lags): the sum of the chosen particles' squares, and their number."""

    def __init__(self, lags: int, chosen: slice | NDArray[np.intp], in_view: int) -> None:
        self._chosen, self._few = chosen, in_view < _FEW
        self.plain = np.zeros((2, lags))
        self._corrected = np.zeros((2, lags))  # where there were others to measure the drift by
        self._alone = np.zeros((2, lags))  # where there were not
        self._centre = self._centre_by_chance = 0.0

    def add(self, which: NDArray[np.intp], moved: NDArray[np.float64]) -> None:
        """Count the displacements (lags, N, dim) from one origin."""
        seen = clear_missing(moved)
        n, count = seen.sum(axis=1), seen[:, self._chosen].sum(axis=1)
        plain = np.array([sum_of_squares(moved[:, self._chosen]), count])
        self.plain[:, which] += plain

        mean = np.ones(moved.shape[1]) @ moved / np.maximum(n, 1)[:, None]
        for axis in range(moved.shape[2]):
            moved[..., axis] -= mean[:, axis, None] * seen
        scatter = sum_of_squares(moved)
        by_chance = scatter / np.maximum(n * (n - 1), 1)  # s/n, the part of |m|^2 that is no drift
        apart = sum_of_squares(moved[:, self._chosen])
        own = (apart - count * by_chance) * n / np.maximum(n - 2, 1)
        if (pair := n == 2).any():
            own[pair] = 2 * (apart[pair] + np.einsum("lij,lj->l", moved[pair][:, self._chosen], mean[pair]))
        separable = n > 1
        self._corrected[:, which] += np.array([own, count]) * separable
        self._alone[:, which] += plain * (~separable & self._few)
        self._centre += (mean[n > 1] ** 2).sum()
        self._centre_by_chance += by_chance.sum()

    def without_drift(self) -> NDArray[np.float64]:
        """Where the centre of mass stands still, as when momentum is conserved, there is nothing to correct.

        Lone tracks, whose drift cannot be known, count at the lags where they are most of the data.
        """
        if self._centre < _PINNED * self._centre_by_chance:
            return self.plain
        return self._corrected + self._alone * (self._alone[1] > self._corrected[1])


def clear_missing(vectors: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Set the vectors that have a NaN to zero, and return which ones did not."""
    if np.isfinite(sum_of_squares(vectors)).all():
        return np.ones(vectors.shape[:2], bool)
    seen = np.isfinite(vectors.sum(axis=2))
    vectors[~seen] = 0
    return seen


def sum_of_squares(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.einsum("lij,lij->l", vectors, vectors)
