"""A pair potential in the form that the engine takes."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hpcsim.errors import InputError
from hpcsim.models.diameters import Floats as Floats
from hpcsim.models.diameters import Sizes

MAX_EDGE = 100_000  # in cutoffs: positions have 30 to 32 bits an edge
PAIR_SIZES = ("sigma", "d1", "d2")  # the members of `PairSizes` in kernels/potentials/pair.cuh


@dataclass(frozen=True)
class PairCurve:
    """The potential between two kinds of particle."""

    energy: Callable[[Floats], Floats]
    cutoff: float
    scale: float  # their distance in a crystal, over that of typical particles


@dataclass(frozen=True)
class Strength:
    """The largest magnitudes of u and of its force between close neighbours."""

    energy: float
    force: float


@dataclass(frozen=True, eq=False)
class Interaction:
    """`text(names)` is the kernels' potential, and `energy(r, *parameters)` is that u(r) in NumPy.

    With `sizes`, a pair has the diameter sigma = (d1 + d2) / 2 (1 - non_additivity |d1 - d2|), and its cutoff
    counts in sigma. A potential takes those of `PAIR_SIZES` that are in `size_slots` in place of parameters.
    One that takes none is stretched to u(r / sigma).
    """

    text: Callable[[tuple[str, ...]], str]
    energy: Callable[..., Any]
    parameters: Floats  # (species, species, count)
    cutoffs: Floats  # (species, species); 0 where a pair does not interact
    shifted: bool  # whether u(cutoff) is subtracted from energies
    size_slots: Mapping[str, int] = field(default_factory=dict)
    sizes: Sizes | None = None
    non_additivity: float = 0.0

    @property
    def species(self) -> int:
        return len(self.cutoffs)

    @property
    def range(self) -> float:
        """Of the largest pair."""
        return float(self.cutoffs.max()) * (self.sizes.largest if self.sizes else 1)

    @property
    def usual_range(self) -> float:
        return float(self.cutoffs.max()) * (self.sizes.typical if self.sizes else 1)

    def source(self) -> str:
        """Kernel text that defines `potential`, or with sizes `sized_potential`."""
        if self.sizes and not self.size_slots:
            return self.text(()) + '\n#include "potentials/stretched.cuh"'
        return self.text(tuple(self.size_slots) if self.sizes else ())

    def sigma(self, d1: Any, d2: Any) -> Any:
        return (d1 + d2) / 2 * (1 - self.non_additivity * abs(d1 - d2))

    def curves(self) -> Iterator[PairCurve]:
        """For each pair of species that interacts, between the extremes of size."""
        extremes = (self.sizes.smallest, self.sizes.largest) if self.sizes else (1.0,)
        for pair in itertools.combinations_with_replacement(range(self.species), 2):
            if self.cutoffs[pair]:
                for d1, d2 in itertools.combinations_with_replacement(extremes, 2):
                    yield self.curve(pair, d1, d2)

    def curve(self, pair: tuple[int, ...], d1: float, d2: float) -> PairCurve:
        sigma, parameters = self.sigma(d1, d2), self.parameters[pair].copy()
        for name, slot in self.size_slots.items():
            parameters[slot] = {"sigma": sigma, "d1": d1, "d2": d2}[name]
        stretch = 1.0 if self.size_slots else sigma

        def energy(r: Floats) -> Floats:
            with np.errstate(all="ignore"):
                return np.asarray(self.energy(r / stretch, *parameters) + 0 * r)  # an array if u is constant

        return PairCurve(
            energy, self.cutoffs[pair] * sigma, sigma / (self.sizes.typical if self.sizes else 1)
        )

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
        for curve in self.curves():
            r = np.geomspace(0.85 * min(spacing * curve.scale, curve.cutoff), curve.cutoff, 64)
            u = curve.energy(r)
            with np.errstate(all="ignore"):
                slope = np.diff(u) / np.diff(r)
            energy = np.abs(u).max(initial=energy, where=np.isfinite(u))
            force = np.abs(slope).max(initial=force, where=np.isfinite(slope))
        return Strength(float(energy), float(force))

    def check_sizes(self) -> None:
        if self.sizes is None:
            return
        small, large = self.sizes.smallest, self.sizes.largest
        if self.sigma(small, large) < small / 2:
            raise InputError(
                f"non_additivity = {self.non_additivity:g} would let diameters of {small:.3g} and "
                f"{large:.3g} pass through each other; lower it"
            )
        for pair in zip(*np.nonzero(self.cutoffs), strict=True):
            one, other = self.curve(pair, small, large), self.curve(pair, large, small)
            r = one.cutoff * np.array([0.7, 0.8, 0.9])
            if not np.allclose(one.energy(r), other.energy(r), rtol=1e-6, atol=0, equal_nan=True):
                raise InputError("the potential must stay the same when d1 and d2 are swapped")

    def check_box(self, box: Floats, walls: tuple[int, ...], if_small: str, if_large: str) -> None:
        """Refuse, with the given fix, a box too small for the cutoff or too large to resolve it."""
        if (shortest := np.delete(box, list(walls)).min(initial=np.inf)) < 2 * self.range:
            raise InputError(
                f"the box's shortest edge, {shortest:.4g}, is under twice the cutoff, {self.range:.4g}, "
                f"so a particle would feel two images of another; {if_small}"
            )
        if box.min() < self.range:  # Across walls, images are two edges apart.
            raise InputError(
                f"the walls are {box.min():.4g} apart, under the cutoff, {self.range:.4g}; {if_small}"
            )
        if self.range and box.max() > MAX_EDGE * self.range:
            raise InputError(f"the box is more than {MAX_EDGE:,} cutoffs long; {if_large}")


def yukawa(gamma: float, screening: float, cutoff: float) -> Interaction:
    return Interaction(
        lambda _: '#include "potentials/yukawa.cuh"',
        lambda r, *_: gamma * np.exp(-screening * r) / r,
        np.array([[[np.log2(gamma or 1), screening, -screening / np.log(2)]]]),
        np.array([[cutoff if gamma else 0.0]]),
        shifted=False,
    )


def lennard_jones(epsilon: Floats, sigma: Floats, cutoff: float) -> Interaction:
    """Cut at `cutoff` times each pair's sigma, and shifted."""
    return Interaction(
        lambda _: '#include "potentials/lennard_jones.cuh"',
        lambda r, repulsion, attraction: repulsion / (12 * r**12) - attraction / (6 * r**6),
        np.stack([48 * epsilon * sigma**12, 24 * epsilon * sigma**6], axis=-1),
        np.where(epsilon, cutoff * sigma, 0.0),
        shifted=True,
    )
