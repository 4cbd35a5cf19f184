"""The part of a model that propels its particles: the kinds of swimmer, and the rates at which they turn."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from hpcsim.models.interaction import Floats
from hpcsim.models.limits import NotNegative
from hpcsim.models.named import LETTERS
from hpcsim.models.population import Population

Propulsion = Literal["constant", "ornstein-uhlenbeck"]


@dataclass(frozen=True)
class StepNeeds:
    burst: float  # the largest force that a swimmer exerts now and then, in units of f
    on_sphere: bool  # whether a step in 3D projects the heading back onto a sphere, which is not exact


STEP_NEEDS: dict[Propulsion, StepNeeds] = {
    "constant": StepNeeds(burst=1.0, on_sphere=True),
    "ornstein-uhlenbeck": StepNeeds(burst=2.5, on_sphere=False),
}

# The parameters that reach a kernel's `Heading`, under these names. Each has its weight in `turning_rate`.
RATES = {"rotational_diffusion": 1.0, "tumble_rate": 1.0, "chirality": 0.25}


class Propelled(Population):
    propulsion: Propulsion = "constant"
    tumble_rate: NotNegative = 0.0
    chirality: Annotated[float, Field(ge=-1e12, le=1e12)] = 0.0  # the heading's angular velocity, in 2D

    if TYPE_CHECKING:  # Each model has its own default, or derives the value.

        @property
        def f(self) -> float: ...
        @property
        def rotational_diffusion(self) -> float: ...

    @property
    def rates(self) -> dict[str, float]:
        """The parameters that turn headings, by name."""
        return {name: getattr(self, name) for name in RATES}

    @property
    def turning_rate(self) -> float:
        """How fast headings turn, as far as the time step is concerned."""
        return max(RATES[name] * abs(rate) for name, rate in self.rates.items())

    @property
    def reorientation_rate(self) -> float:
        """1 / tau, where the propulsion's correlation decays as exp(-t / tau)."""
        return (self.dim - 1) * self.rotational_diffusion + self.tumble_rate

    @property
    def own_propulsions(self) -> tuple[float | None, ...]:
        """For each species but the first, its propulsion if one is given."""
        letters = LETTERS[1 : len(self.minorities) + 1]
        return tuple(vars(self).get(f"f_{letter}") for letter in letters)

    @property
    def propulsion_by_species(self) -> Floats:
        return np.array([self.f, *(self.f if own is None else own for own in self.own_propulsions)])

    @property
    def unpropelled_species(self) -> list[int]:
        """Those without propulsion while another has some. Their particles count as passive."""
        propulsions = self.propulsion_by_species
        return np.flatnonzero(propulsions == 0).tolist() if propulsions.any() else []

    @property
    def strongest_propulsion(self) -> float:
        """0 if no particle is active."""
        return float(self.propulsion_by_species.max()) if self.active_fraction else 0.0

    @property
    def active(self) -> NDArray[np.bool_]:
        """Which particles are propelled."""
        return self.active_among(self.types)

    def active_among(self, types: NDArray[np.int32]) -> NDArray[np.bool_]:
        """The first particles of each species, in the same proportion; none of `unpropelled_species`."""
        chosen = np.diff(np.rint(np.cumsum([0, *np.bincount(types)]) * self.active_fraction)).astype(int)
        active = np.zeros(len(types), bool)
        for species, count in enumerate(chosen):
            active[np.flatnonzero(types == species)[:count]] = True
        return active & ~np.isin(types, self.unpropelled_species)

    @model_validator(mode="after")
    def _rates_suit_the_swimmer(self) -> Self:
        if self.chirality and self.dim == 3:
            raise ValueError("chirality needs dim = 2")
        return self
