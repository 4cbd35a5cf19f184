"""What all models share: particles of some species in a box, some of them self-propelled."""

import hashlib
import json
import math
import os
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field, field_validator, model_validator

from hpcsim.files import user_path
from hpcsim.geometry import close_packed_spacing
from hpcsim.models import diameters as sizing
from hpcsim.models import expression
from hpcsim.models.checks import DERIVABLE, check_fit, check_parameters
from hpcsim.models.interaction import Floats, Interaction
from hpcsim.models.landscape import DIAMETER, Landscape
from hpcsim.models.lattices import Crystal, fit_crystal, roomiest_lattice
from hpcsim.models.named import LETTERS, OWN, external_keys, with_named_numbers
from hpcsim.models.propulsion import Propulsion
from hpcsim.schema import Strict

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
    """dr = (F + f e) dt + sqrt(2 T dt) R at friction 1, where the heading e diffuses at the rate D_r.

    Each name in the `external` potential is a further parameter.
    """

    model_config = ConfigDict(extra="allow")

    kind: str
    n: Count
    dim: Annotated[int, Field(ge=2, le=3)] = 2
    active_fraction: Fraction = 1.0
    lattice: str = "triangular"  # of the crystal that a run starts from; in 3D, fcc
    aspect: Positive = 1.0  # the box's first edge over the others
    propulsion: Propulsion = "constant"
    tumble_rate: NotNegative = 0.0
    chirality: Annotated[float, Field(ge=-1e12, le=1e12)] = 0.0  # the heading's angular velocity, in 2D
    walls: str = ""  # the axes that have them, as letters
    wall_stiffness: Positive = 400.0
    external: str = ""  # U(x, y, z)
    polydispersity: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    size_distribution: str = "uniform"
    diameters: str | tuple[float, ...] = ""  # a file's path, or one for each particle
    non_additivity: NotNegative = 0.0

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
    def pair_potential(self) -> Interaction:
        """Between particles of diameter 1."""
        raise NotImplementedError

    @property
    def interaction(self) -> Interaction:
        return replace(self.pair_potential, sizes=self.sizes, non_additivity=self.non_additivity)

    @property
    def wall_axes(self) -> tuple[int, ...]:
        return tuple(map(expression.COORDINATES.index, self.walls))

    @property
    def landscape(self) -> Landscape:
        formula = expression.parse(self.external, self.dim) if self.external else None
        names = formula.parameters if formula else ()
        takes_diameter = DIAMETER in names and self._is_a_size(DIAMETER)
        columns = [
            self._by_species(name, 1.0 if takes_diameter and name == DIAMETER else None) for name in names
        ]
        table = np.stack(columns or [np.zeros(len(self.minorities) + 1)], axis=1)  # a kernel takes one
        return Landscape(self.wall_axes, self.wall_stiffness, formula, table, takes_diameter)

    @property
    def sizes(self) -> sizing.Sizes | None:
        """None if the particles have no diameters of their own."""
        if self.polydispersity:
            return sizing.sizes_of_distribution(self.size_distribution, self.polydispersity, self.n, self.dim)
        if not self.diameters:
            return None
        if isinstance(self.diameters, str):
            return sizing.sizes_of_file(self.diameters, self.n, self.dim)
        return sizing.Sizes.of(sizing.checked(self.diameters, self.n), self.dim)

    @property
    def particle_diameters(self) -> Floats | None:
        if self.polydispersity:
            return sizing.from_distribution(self.size_distribution, self.polydispersity, self.n)
        if not self.diameters:
            return None
        if isinstance(self.diameters, str):
            return sizing.from_file(self.diameters, self.n, self.dim)
        return sizing.checked(self.diameters, self.n)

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
        return float(self.propulsion_by_species.max()) * (self.active_fraction > 0)

    @property
    def reorientation_rate(self) -> float:
        """1 / tau, where the propulsion's correlation decays as exp(-t / tau)."""
        return (self.dim - 1) * self.rotational_diffusion + self.tumble_rate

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
        """The first particles of each species, in the same proportion; none of `unpropelled_species`."""
        chosen = np.diff(np.rint(np.cumsum([0, *np.bincount(types)]) * self.active_fraction)).astype(int)
        active = np.zeros(len(types), bool)
        for species, count in enumerate(chosen):
            active[np.flatnonzero(types == species)[:count]] = True
        return active & ~np.isin(types, self.unpropelled_species)

    @property
    def params(self) -> dict[str, Any]:
        """Every parameter, defaults included."""
        return self._as_params(self.model_dump(exclude_none=True))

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
        if self.diameters and isinstance(self.diameters, str):  # A study is also read without its files.
            values["diameters"] = sizing.path_of(self.diameters)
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
        return {key.removeprefix(OWN): value for key, value in values.items()}

    def _is_a_size(self, name: str) -> bool:
        """Whether this name in a typed potential stands for a diameter. Without any, that is 1."""
        has_value = any(key.partition("_")[0] == name for key in self.model_extra or {})
        return not has_value and bool(self.model_fields_set & {"polydispersity", "diameters"})

    def _by_species(self, name: str, default: float | None) -> Floats:
        """A parameter of the external potential, which may be one of the model's."""
        params = {**vars(self), **self._as_params(self.model_extra or {})}
        if name in DERIVABLE:
            params[name] = getattr(self, name)
        common = params.get(name, default)
        own = (params.get(f"{name}_{letter}") for letter in LETTERS[: len(self.minorities) + 1])
        column = [common if value is None else value for value in own]
        if any(type(value) not in (int, float) for value in column):
            raise ValueError(f"external uses '{name}', which has no numerical value; add {name} = ...")
        return np.array(column, dtype=float)

    def _box_of(self, aspect: float) -> Floats:
        shape = np.array([aspect, 1.0, 1.0][: self.dim])
        return shape * math.pow(self.n / self.density / aspect, 1 / self.dim)

    def _species_counts(self) -> NDArray[np.int64]:
        ends = np.rint(self.n * np.cumsum([0, *self.minorities]))
        return np.array([self.n - ends[-1], *np.diff(ends)], dtype=np.int64)

    @model_validator(mode="before")
    @classmethod
    def _named_parameters(cls, values: dict[str, Any]) -> dict[str, Any]:
        return with_named_numbers(values, cls.model_fields, external_keys(values), (), "external")

    @field_validator("walls", mode="before")
    @classmethod
    def _as_letters(cls, given: Any) -> str:
        if not isinstance(given, str | list | tuple) or any(a not in expression.COORDINATES for a in given):
            raise ValueError(f'{given!r:.60} should name axes, as ["y"] or "xy" does')
        return "".join(sorted(set(given)))

    @field_validator("diameters", mode="before")
    @classmethod
    def _as_path_or_numbers(cls, given: Any) -> Any:
        if isinstance(given, list | tuple | np.ndarray):
            return tuple(sizing.checked(given, len(given)).tolist())
        if not isinstance(given, str | os.PathLike):
            raise ValueError(f"{given!r:.60} should be a file's path, or one number for each particle")
        return os.fspath(given)

    @model_validator(mode="after")
    def _completed_and_possible(self) -> Self:
        defaults = self.dependent_defaults()
        vars(self).update({name: defaults[name] for name in defaults.keys() - self.model_fields_set})
        check_parameters(self)
        if isinstance(self.diameters, str) and self.diameters:
            if not user_path(sizing.path_of(self.diameters)).exists():
                return self  # A stored study is read without the file. Asking for the diameters fails.
            vars(self)["diameters"] = sizing.described(self.diameters, self.n, self.dim)
        check_fit(self)
        return self
