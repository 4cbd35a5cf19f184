"""Balanced accuracy, its standard error, and what it is worth at the true share of active particles."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mlrun.activity.extraction import Rows
from mlrun.results.mixture import Scores


@dataclass(frozen=True)
class HeldOutAnswers:
    """A classifier's verdicts on rows that it never saw."""

    rows: Rows
    unit: np.ndarray  # the run, or group of particles, that each row was held out with
    probability: np.ndarray  # NaN for a row that no fold tested

    @property
    def correct(self) -> np.ndarray:
        """1, 0, or NaN if untested."""
        return np.where(np.isnan(self.probability), np.nan, (self.probability > 0.5) == self.rows.active)

    def scores(self, base_rate: float) -> Scores:
        correct = self.correct
        tested = ~np.isnan(correct)
        accuracy, error = self._mean(correct)
        sensitivity, specificity = (float(correct[tested & c].mean()) for c in self._classes())
        # A few particles that are all told right have no spread, and yet leave room for doubt.
        floor, fewest_alarms = (
            1 / (len(np.unique(self._particles()[chosen])) + 2)
            for chosen in (tested, tested & ~self.rows.active)
        )
        return Scores(
            accuracy=accuracy,
            error=max(error, floor),
            sensitivity=sensitivity,
            specificity=specificity,
            precision=precision(sensitivity, min(specificity, 1 - fewest_alarms), base_rate),
            rows=int(tested.sum()),
        )

    def gain_over(self, other: HeldOutAnswers) -> tuple[float, float]:
        """The difference in accuracy and its error, paired on the rows that both answered."""
        difference = np.full(len(self.rows), np.nan)
        places = (np.stack([r.run, r.frame, r.particle], axis=1) for r in (self.rows, other.rows))
        keys = [np.ascontiguousarray(place, np.int64).view("V24").ravel() for place in places]
        _, mine, theirs = np.intersect1d(keys[0], keys[1], return_indices=True)
        difference[mine] = self.correct[mine] - other.correct[theirs]
        return self._mean(difference)

    def _mean(self, values: np.ndarray) -> tuple[float, float]:
        """The mean of the two classes' means, and its standard error.

        Rows are not independent, so residuals are summed within clusters first. The error is the larger of
        those with units and with particles as clusters.
        """
        known = ~np.isnan(values)
        mean, residual = 0.0, np.zeros(len(values))
        for members in (known & kind for kind in self._classes()):
            mean += values[members].mean() / 2
            residual[members] = (values[members] - values[members].mean()) / (2 * members.sum())
        variance = 0.0
        for cluster in (self.unit, self._particles()):
            sums = np.bincount(np.unique(cluster[known], return_inverse=True)[1], residual[known])
            variance = max(variance, float(sums @ sums) * len(sums) / max(1, len(sums) - 1))
        return float(mean), float(np.sqrt(variance))

    def _classes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.rows.active, ~self.rows.active

    def _particles(self) -> np.ndarray:
        return self.rows.run * (self.rows.particle.max() + 1) + self.rows.particle


def precision(sensitivity: float, specificity: float, base_rate: float) -> float:
    """The share of the particles called active that are, when `base_rate` of all are. 0 if none is called."""
    hits, false_alarms = base_rate * sensitivity, (1 - base_rate) * (1 - specificity)
    return hits / (hits + false_alarms) if hits else 0.0
