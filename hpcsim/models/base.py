"""What all models share: their interaction, walls, diameters and identity."""

import hashlib
import json
import os
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

from hpcsim.files import user_path
from hpcsim.models import diameters as sizing
from hpcsim.models import expression
from hpcsim.models.checks import DERIVABLE, check_fit, check_parameters
from hpcsim.models.interaction import Floats, Interaction
from hpcsim.models.landscape import DIAMETER, Landscape
from hpcsim.models.lattices import roomiest_lattice
from hpcsim.models.limits import NotNegative, Positive
from hpcsim.models.named import LETTERS, OWN, external_keys, with_named_numbers
from hpcsim.models.propulsion import Propelled
from hpcsim.schema import is_number

# Stored runs are known by all of these, at their defaults too. This list never grows.
FIRST_PARAMETERS = frozenset({
    "kind", "n", "dim", "active_fraction", "f", "temperature", "density", "rotational_diffusion", "cutoff",
    "gamma", "screening", "epsilon", "peclet", "packing_fraction", "potential", "shifted", "triangular",
    "fraction_b", "fraction_c", "fraction_d",
})  # fmt: skip


class Model(Propelled):
    """dr = (F + f e) dt + sqrt(2 T dt) R at friction 1, where the heading e diffuses at the rate D_r.

    Each name in the `external` potential is a further parameter.
    """

    model_config = ConfigDict(extra="allow")

    walls: str = ""  # the axes that have them, as letters
    wall_stiffness: Positive = 400.0
    external: str = ""  # U(x, y, z)
    polydispersity: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    size_distribution: str = "uniform"
    diameters: str | tuple[float, ...] = ""  # a file's path, or one for each particle
    non_additivity: NotNegative = 0.0

    if TYPE_CHECKING:  # a parameter of most models; WCA derives it

        @property
        def temperature(self) -> float: ...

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
        if not all(map(is_number, column)):
            raise ValueError(f"external uses '{name}', which has no numerical value; add {name} = ...")
        return np.array(column, dtype=float)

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
