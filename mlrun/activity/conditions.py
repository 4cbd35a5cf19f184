"""The conditions that a sample was seen under, from the statistics of its cells.

Active particles, heat and a camera's errors all roughen the cells, each in its own way. On reference frames
whose conditions are known, a polynomial in the conditions is fitted to the statistics. A sample's conditions
are those at which it comes closest to the sample's statistics, in units of their scatter.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, optimize

from mlrun.activity.statistics import Summary

DEGREES = {"fraction": 3, "temperature": 2, "noise": 4, "missed": 2, "strays": 1}
"""The conditions, each with its highest power in the polynomial. The first two need simulated references."""
_TOTAL_DEGREE = 4
_DIRECTIONS = 10  # the combinations of terms that are kept as statistics
_SATURATION = 0.1  # The cells change fastest with the active fraction below this.
_STEP = 1e-6


@dataclass(frozen=True)
class Fit:
    point: np.ndarray  # the conditions, as coordinates from -1 to 1
    chi2: float


@dataclass(frozen=True)
class Conditions:
    """How the statistics depend on the conditions, and on the share of a frame that lies at its edge."""

    spans: dict[str, list[float]]  # the lowest and highest value of each condition that the references vary
    directions: np.ndarray  # (terms, statistics)
    coefficients: np.ndarray  # (monomials, statistics)
    levels: np.ndarray  # the references' active fractions
    scatter: np.ndarray  # at each, the statistics' covariance times the cells that they are taken over

    @classmethod
    def fit(cls, known: Mapping[str, np.ndarray], frames: Sequence[Summary]) -> Conditions:
        """From reference frames and the conditions of each."""
        spans = {k: [float(known[k].min()), float(known[k].max())] for k in DEGREES if np.ptp(known[k]) > 0}
        terms, weight = np.array([f.terms for f in frames]), np.sqrt([[f.cells] for f in frames])
        monomials = _monomials(tuple(spans), _coordinates(spans, known), np.array([f.edge for f in frames]))
        coefficients, _, fitted, _ = np.linalg.lstsq(monomials * weight, terms * weight)
        expected = monomials @ coefficients
        residuals = (terms - expected) * weight * np.sqrt(len(frames) / (len(frames) - fitted))
        # The directions in which the conditions move the terms most, against their noise
        noise = np.cov(residuals.T) + 1e-4 * np.eye(terms.shape[1])
        directions = linalg.eigh(np.cov(expected.T), noise)[1][:, -_DIRECTIONS:]
        levels = np.unique(known["fraction"])
        scatter = np.array([np.cov((residuals[known["fraction"] == k] @ directions).T) for k in levels])
        return cls(spans, directions, coefficients @ directions, levels, scatter + 1e-3 * np.eye(_DIRECTIONS))

    def coordinates(self, values: Mapping[str, float]) -> np.ndarray:
        return _coordinates(self.spans, values)

    def values(self, point: np.ndarray) -> dict[str, float]:
        """The inverse of `coordinates`. It has the fraction even if the references do not vary it."""
        found = {
            name: float(np.interp(place, [-1, 1], _warped(name, np.array(span))))
            for (name, span), place in zip(self.spans.items(), point, strict=True)
        }
        if "fraction" not in found:
            return {"fraction": float(self.levels[0]), **found}
        return found | {"fraction": _SATURATION * found["fraction"] / (1 - found["fraction"])}

    def closest(
        self,
        sample: Summary,
        fraction: float,
        start: np.ndarray,
        high: Any = 1.0,
        hold_fraction: bool = False,
    ) -> Fit:
        """The best point up to `high`, given the scatter that the statistics have at `fraction`."""
        shares = [np.interp(fraction, self.levels, one) for one in np.eye(len(self.levels))]
        whiten = np.linalg.inv(np.linalg.cholesky(np.tensordot(shares, self.scatter, 1) / sample.cells))
        measured = sample.terms @ self.directions
        held = 1 if hold_fraction else 0  # how many coordinates stay as they are; the fraction is the first
        steps, high = _STEP * np.eye(len(start))[held:], np.broadcast_to(high, len(start))

        def residuals(free: np.ndarray, step: np.ndarray | float = 0.0) -> np.ndarray:
            point = np.concatenate([start[:held], free]) + step
            expected = _monomials(tuple(self.spans), point, sample.edge) @ self.coefficients
            return (expected - measured) @ whiten.T

        def slopes(free: np.ndarray) -> np.ndarray:
            return (residuals(free, steps) - residuals(free)).T / _STEP

        first = np.clip(start, -1, high)[held:]
        found = optimize.least_squares(residuals, first, slopes, (-1, high[held:]), "dogbox", ftol=1e-3)
        return Fit(np.concatenate([start[:held], found.x.clip(-1, 1)]), 2 * found.cost)


def _warped(name: str, value: Any) -> Any:
    return value / (value + _SATURATION) if name == "fraction" else value


def _coordinates(spans: Mapping[str, list[float]], values: Mapping[str, Any]) -> np.ndarray:
    """The conditions along the last axis, each running from -1 to 1 over its span."""
    axes = [np.interp(_warped(k, values[k]), _warped(k, np.array(spans[k])), [-1, 1]) for k in spans]
    return np.stack(axes, axis=-1)


def _monomials(names: tuple[str, ...], points: np.ndarray, edge: np.ndarray | float) -> np.ndarray:
    """Products of powers of the conditions; then the lower ones again, times the edge's share squared."""
    exponents = _exponents(names)
    powers = points[..., None] ** np.arange(_TOTAL_DEGREE + 1)
    products = powers[..., np.arange(len(names)), exponents].prod(axis=-1)
    with_edge = np.square(edge)[..., None] * products[..., exponents.sum(axis=1) <= 2]
    return np.concatenate([products, with_edge], axis=-1)


@functools.cache
def _exponents(names: tuple[str, ...]) -> np.ndarray:
    every = itertools.product(*(range(DEGREES[name] + 1) for name in names))
    return np.array([powers for powers in every if sum(powers) <= _TOTAL_DEGREE])
