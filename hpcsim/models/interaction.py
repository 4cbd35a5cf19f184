"""A pair potential in the form that the engine takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcsim.errors import InputError

Floats = NDArray[np.float64]
MAX_EDGE = 100_000  # in cutoffs: positions have 30 to 32 bits an edge


@dataclass(frozen=True)
class Strength:
    """The largest magnitudes of u and of its force between close neighbours."""

    energy: float
    force: float


@dataclass(frozen=True, eq=False)
class Interaction:
    """`source()` is kernel text that defines `potential`; `energy(r, *parameters)` is that u(r) in NumPy."""

    source: Callable[[], str]
    energy: Callable[..., Any]
    parameters: Floats  # (species, species, count)
    cutoffs: Floats  # (species, species); 0 where a pair does not interact
    shifted: bool  # whether u(cutoff) is subtracted from energies

    @property
    def species(self) -> int:
        return len(self.cutoffs)

    @property
    def range(self) -> float:
        return float(self.cutoffs.max())

    @property
    def shifts(self) -> Floats:
        if not self.shifted:
            return np.zeros_like(self.cutoffs)
        with np.errstate(all="ignore"):  # at the cutoff 0 of a pair that is turned off
            ends = self.energy(self.cutoffs, *np.moveaxis(self.parameters, 2, 0))
        return np.where(self.cutoffs, ends, 0.0)

    def strength(self, spacing: float) -> Strength:
        """Among pairs that are at least 0.85 of this spacing apart, or of their cutoff if that is shorter."""
        energy = force = 0.0
        for pair in zip(*np.nonzero(self.cutoffs), strict=True):
            r = np.geomspace(0.85 * min(spacing, self.cutoffs[pair]), self.cutoffs[pair], 64)
            with np.errstate(all="ignore"):
                u = self.energy(r, *self.parameters[pair]) + 0 * r
                slope = np.diff(u) / np.diff(r)
            energy = np.abs(u).max(initial=energy, where=np.isfinite(u))
            force = np.abs(slope).max(initial=force, where=np.isfinite(slope))
        return Strength(float(energy), float(force))

    def check_box(self, box: Floats, if_small: str, if_large: str) -> None:
        """Refuse, with the given fix, a box too small for the cutoff or too large to resolve it."""
        if box.min() < 2 * self.range:
            raise InputError(
                f"the box's shortest edge, {box.min():.4g}, is under twice the cutoff, {self.range:.4g}, "
                f"so a particle would feel two images of another; {if_small}"
            )
        if self.range and box.max() > MAX_EDGE * self.range:
            raise InputError(f"the box is more than {MAX_EDGE:,} cutoffs long; {if_large}")


def yukawa(gamma: float, screening: float, cutoff: float) -> Interaction:
    return Interaction(
        lambda: '#include "potentials/yukawa.cuh"',
        lambda r, *_: gamma * np.exp(-screening * r) / r,
        np.array([[[np.log2(gamma or 1), screening, -screening / np.log(2)]]]),
        np.array([[cutoff if gamma else 0.0]]),
        shifted=False,
    )


def lennard_jones(epsilon: Floats, sigma: Floats, cutoff: float) -> Interaction:
    """Cut at `cutoff` times each pair's sigma, and shifted."""
    return Interaction(
        lambda: '#include "potentials/lennard_jones.cuh"',
        lambda r, repulsion, attraction: repulsion / (12 * r**12) - attraction / (6 * r**6),
        np.stack([48 * epsilon * sigma**12, 24 * epsilon * sigma**6], axis=-1),
        np.where(epsilon, cutoff * sigma, 0.0),
        shifted=True,
    )
