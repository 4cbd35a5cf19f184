"""The part of a model that counts its particles and their species, and gives them a box and a crystal."""

import math
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from hpcsim.geometry import close_packed_spacing
from hpcsim.models.interaction import Floats
from hpcsim.models.lattices import Crystal, fit_crystal
from hpcsim.models.limits import Count, Fraction, Positive
from hpcsim.schema import Strict

_VISIBLE_STRAIN = 0.005


class Population(Strict):
    kind: str
    n: Count
    dim: Annotated[int, Field(ge=2, le=3)] = 2
    active_fraction: Fraction = 1.0
    lattice: str = "triangular"  # of the crystal that a run starts from; in 3D, fcc
    aspect: Positive = 1.0  # the box's first edge over the others

    if TYPE_CHECKING:  # a parameter of most models; WCA derives it

        @property
        def density(self) -> float: ...

    @property
    def minorities(self) -> tuple[float, ...]:
        """The fractions of all species but the first."""
        return ()

    @property
    def box(self) -> Floats:
        return self._box_of(self.aspect)

    @property
    def spacing(self) -> float:
        """The distance between neighbours in a close-packed crystal of this density."""
        return close_packed_spacing(self.density, self.dim)

    @property
    def crystal(self) -> Crystal:
        return fit_crystal(self.lattice, self.n, self.box)

    @property
    def types(self) -> NDArray[np.int32]:
        """Each particle's species, from 0. The particles of a species have consecutive ids."""
        counts = self._species_counts()
        return np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    @property
    def notes(self) -> list[str]:
        """What a user should be told before a run: its crystal, and anything doubtful."""
        crystal = self.crystal
        note = f"The lattice is {self.lattice}, with {' x '.join(map(str, crystal.cells))} unit cells"
        if (strain := crystal.strain(self.box)) > _VISIBLE_STRAIN:
            note += f" that the box strains by {strain:.0%}"
        if vacancies := crystal.size - self.n:
            note += f". n = {self.n} fits no perfect crystal: "
            note += f"{crystal.size} sites start with {vacancies} vacancies"
        return [note + "."]

    def dependent_defaults(self) -> dict[str, Any]:
        """The defaults that follow from other parameters."""
        return {"lattice": "triangular" if self.dim == 2 else "fcc"}

    def _box_of(self, aspect: float) -> Floats:
        shape = np.array([aspect, 1.0, 1.0][: self.dim])
        return shape * math.pow(self.n / self.density / aspect, 1 / self.dim)

    def _species_counts(self) -> NDArray[np.int64]:
        ends = np.rint(self.n * np.cumsum([0, *self.minorities]))
        return np.array([self.n - ends[-1], *np.diff(ends)], dtype=np.int64)
