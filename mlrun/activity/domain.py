"""The range of a model's training data, and whether a frame lies in it.

Trees answer as firmly far from their data as within it. The check uses the Voronoi features whatever the
model reads: they are few, cheap, and tell a dense liquid from a gas or a crystal.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from mlrun.representations.surroundings.sets import SPECIES, columns_of

LEVELS = np.linspace(0.05, 0.95, 19)  # the quantiles at which distributions are compared
MARGIN = 0.5  # A particle may lie this share of the training range beyond either end of it.
LARGEST_GAP = 0.2  # between two cumulative distributions, beyond what chance explains
FEWEST_CELLS = 30  # for a frame's distributions to be judged
_CHANCE = 1.63  # over sqrt(n): the gap that n independent draws exceed once in a hundred (Kolmogorov)


@dataclass(frozen=True)
class Domain:
    """One entry for each Voronoi feature."""

    low: np.ndarray
    high: np.ndarray
    quantiles: np.ndarray  # (features, levels) in a frame of the training setting
    cumulative: np.ndarray  # the share at or below each, which for whole numbers is not the level

    @classmethod
    def of(cls, cells: np.ndarray, active: np.ndarray, base_rate: float) -> Domain:
        """From balanced rows, which are weighted back to the true share of active particles."""
        weight = np.where(active, base_rate / active.sum(), (1 - base_rate) / (~active).sum())
        quantiles = np.quantile(cells, LEVELS, axis=0, weights=weight, method="inverted_cdf").T
        cumulative = [weight @ (column[:, None] <= q) for column, q in zip(cells.T, quantiles, strict=True)]
        return cls(cells.min(axis=0), cells.max(axis=0), quantiles, np.array(cumulative))

    @property
    def has_species(self) -> bool:
        """Whether the training data had more than one."""
        return bool(self.high[columns_of("voronoi").index(SPECIES)] > 0)

    def outliers(self, cells: np.ndarray, species: bool) -> np.ndarray:
        """Which particles have a cell far outside the range, or a species that was never seen."""
        margin = MARGIN * (self.high - self.low)
        return ((cells < self.low - margin) | (cells > self.high + margin))[:, _judged(species)].any(axis=1)

    def objection(self, cells: np.ndarray, species: bool, shapes: bool) -> str | None:
        """Why a frame with these inner cells is unlike the training data, in its species or its shapes."""
        found = np.count_nonzero(cells.T[:, None, :] <= self.quantiles[:, :, None], axis=2) / len(cells)
        gaps = np.abs(found - self.cumulative).max(axis=1) * _judged(species, shapes)
        worst, limit = int(gaps.argmax()), LARGEST_GAP + _CHANCE / math.sqrt(len(cells))
        if gaps[worst] <= limit:
            return None
        quartiles = (
            np.interp([0.25, 0.75], LEVELS, self.quantiles[worst]),
            np.quantile(cells[:, worst], [0.25, 0.75]),
        )
        trained, here = (f"{low:.3g} to {high:.3g}" for low, high in quartiles)
        return (
            f"the middle half of '{columns_of('voronoi')[worst]}' spans {here} here and {trained} in "
            f"training (distributions {gaps[worst]:.2f} apart, limit {limit:.2f})"
        )


def too_few(cells: np.ndarray) -> str | None:
    if len(cells) >= FEWEST_CELLS:
        return None
    return f"{len(cells)} cells lie clear of the edge, and {FEWEST_CELLS} are needed to judge a frame"


def _judged(species: bool, shapes: bool = True) -> np.ndarray:
    return np.array([species if name == SPECIES else shapes for name in columns_of("voronoi")])
