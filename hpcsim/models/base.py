"""What all models share: particles of some species in a periodic box, some of them self-propelled."""

import hashlib
import json
import math
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from hpcsim.geometry import close_packed_spacing
from hpcsim.models.interaction import Floats, Interaction
from hpcsim.models.lattices import LATTICES, Crystal, fit_crystal, roomiest_lattice
from hpcsim.schema import Strict, suggest

MAX_PARTICLES = 20_000_000
_VISIBLE_STRAIN = 0.005

# Stored runs are known by all of these, at their defaults too. This list never grows.
FIRST_PARAMETERS = frozenset({
    "kind", "n", "dim", "active_fraction", "f", "temperature", "density", "rotational_diffusion", "cutoff",
    "gamma", "screening", "epsilon", "peclet", "packing_fraction", "potential", "shifted", "triangular",
    "fraction_b", "fraction_c", "fraction_d",
})  # fmt: skip

Positive = Annotated[float, Field(ge=1e-12, le=1e12)]
NotNegative = Annotated[float, Field(ge=0, le=1e12)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=MAX_PARTICLES)]


class Model(Strict):
    """dr = (F + f e) dt + sqrt(2 T dt) R at friction 1, where the heading e diffuses at the rate D_r."""

    kind: str
    n: Count
    dim: Annotated[int, Field(ge=2, le=3)] = 2
    active_fraction: Fraction = 1.0
    lattice: str = "triangular"  # of the crystal that a run starts from; in 3D, fcc
    aspect: Positive = 1.0  # the box's first edge over the others

    if TYPE_CHECKING:  # parameters of most models; WCA derives them

        @property
        def f(self) -> float: ...
        @property
        def temperature(self) -> float: ...
        @property
        def density(self) -> float: ...
        @property
        def rotational_diffusion(self) -> float: ...

    @property
    def interaction(self) -> Interaction:
        raise NotImplementedError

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
    def active(self) -> NDArray[np.bool_]:
        """Which particles are propelled."""
        return self.active_among(self.types)

    def active_among(self, types: NDArray[np.int32]) -> NDArray[np.bool_]:
        """The first particles of each species, in the same proportion."""
        chosen = np.diff(np.rint(np.cumsum([0, *np.bincount(types)]) * self.active_fraction)).astype(int)
        active = np.zeros(len(types), bool)
        for species, count in enumerate(chosen):
            active[np.flatnonzero(types == species)[:count]] = True
        return active

    @property
    def params(self) -> dict[str, Any]:
        """Every parameter, defaults included."""
        return self._as_params(self.model_dump())

    @property
    def identity(self) -> str:
        """Keys the noise and the stored runs.

        A parameter that was added later is left out while it has the value that models had without it. That
        is its default, except that n used to choose the lattice.
        """
        later = {name: field.default for name, field in type(self).model_fields.items()}
        later |= self.dependent_defaults() | {"lattice": roomiest_lattice(self.n, self.dim)}
        implied = {name for name in later.keys() - FIRST_PARAMETERS if getattr(self, name) == later[name]}
        values = self._as_params(self.model_dump(exclude=implied))
        return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]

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

    def _as_params(self, values: dict[str, Any]) -> dict[str, Any]:
        """Stored values, under the names that the user gives them."""
        return values

    def _box_of(self, aspect: float) -> Floats:
        shape = np.array([aspect, 1.0, 1.0][: self.dim])
        return shape * math.pow(self.n / self.density / aspect, 1 / self.dim)

    def _species_counts(self) -> NDArray[np.int64]:
        ends = np.rint(self.n * np.cumsum([0, *self.minorities]))
        return np.array([self.n - ends[-1], *np.diff(ends)], dtype=np.int64)

    @model_validator(mode="after")
    def _completed_and_possible(self) -> Self:
        defaults = self.dependent_defaults()
        vars(self).update({name: defaults[name] for name in defaults.keys() - self.model_fields_set})
        lattices = [name for name, lattice in LATTICES.items() if lattice.dim == self.dim]
        if self.lattice not in lattices:
            raise ValueError(
                f"there is no lattice {self.lattice!r:.60} in {self.dim}D: {suggest(self.lattice, lattices)}"
            )
        if sum(self.minorities) > 1 + 1e-12:
            raise ValueError(
                f"the fractions of the species add up to {sum(self.minorities):.4g}, more than 1"
            )
        or_aspect = ", or bring aspect nearer to 1" if "aspect" in self.model_fields_set else ""
        self.interaction.check_box(
            self.box,
            f"raise n, or lower the density or the cutoff{or_aspect}",
            f"lower n or raise the density{or_aspect}",
        )
        return self
