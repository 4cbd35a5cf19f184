"""A model whose pair potential the user types."""

import itertools
from typing import Any, Literal

import numpy as np
from pydantic import model_validator

from hpcsim.models import expression
from hpcsim.models.base import FIRST_PARAMETERS, Model
from hpcsim.models.interaction import PAIR_SIZES, Floats, Interaction
from hpcsim.models.lattices import TRIANGULAR_BOX
from hpcsim.models.limits import Count, Fraction, NotNegative, Positive
from hpcsim.models.named import LETTERS, OWN, external_keys, with_named_numbers
from hpcsim.schema import is_number

# Pairs stop interacting just inside the cutoff, or rounding could make (1 - r / cutoff)^2.5 not a number.
_INSIDE = 1 - 2e-6


class Custom(Model):
    """u(r) = `potential`, such as "gamma / r**3", up to `cutoff`. Each name in it is a further parameter.

    Up to four species, A to D, are mixed by `fraction_b`, `fraction_c` and `fraction_d`. A suffix such as
    `_ab` sets a parameter, or the cutoff, for one pair of them. With `triangular`, the default 2D box fits a
    triangular crystal; without, it is square.

    With diameters, `sigma`, `d1` and `d2` are the pair's and its particles', unless they have values.
    """

    kind: Literal["custom"] = "custom"
    n: Count = 1936
    potential: str
    cutoff: Positive
    shifted: bool = False
    triangular: bool = True
    f: NotNegative = 0.0
    density: Positive = 1.0
    temperature: NotNegative = 1.0
    rotational_diffusion: NotNegative = 3.5
    fraction_b: Fraction = 0.0
    fraction_c: Fraction = 0.0
    fraction_d: Fraction = 0.0
    f_b: NotNegative | None = None  # the propulsion of each species, if it is not f
    f_c: NotNegative | None = None
    f_d: NotNegative | None = None

    @model_validator(mode="before")
    @classmethod
    def _named_parameters(cls, values: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(values.get("potential"), str):
            return values
        names = (*expression.parse(values["potential"]).parameters, "cutoff")
        if taken := sorted(set(names) & set(cls.model_fields) & FIRST_PARAMETERS - {"cutoff", "temperature"}):
            raise ValueError(f"the potential uses '{taken[0]}', which is a setting of the model; rename it")
        pairs = [a + b for a, b in itertools.combinations_with_replacement(LETTERS, 2)]
        known = [*names, *(f"{name}_{pair}" for name in names for pair in pairs)]
        own = set(names) & cls.model_fields.keys() - FIRST_PARAMETERS
        for letter in LETTERS[1:]:
            if f"f_{letter}" in values.keys() - own and f"fraction_{letter}" not in values:
                raise ValueError(f"f_{letter} is given, but no such species; add fraction_{letter} = ...")
        known += [] if "external" in own else external_keys(values)
        return with_named_numbers(values, cls.model_fields, known, own, "the potential")

    @property
    def minorities(self) -> tuple[float, ...]:
        fractions = (self.fraction_b, self.fraction_c, self.fraction_d)
        return fractions[: max((k + 1 for k, fraction in enumerate(fractions) if fraction), default=0)]

    def dependent_defaults(self) -> dict[str, Any]:
        fitted = self.dim == 2 and self.lattice == "triangular" and self.triangular
        return super().dependent_defaults() | {"aspect": TRIANGULAR_BOX if fitted else 1.0}

    @property
    def pair_potential(self) -> Interaction:
        formula = expression.parse(self.potential)

        def text(sizes: tuple[str, ...]) -> str:
            from hpcsim.models.codegen import kernel_text  # SymPy is slow to import

            return kernel_text(formula, sizes)

        def energy(r: Floats, *parameters: Any) -> Any:
            return formula.numbers({"r": r, **dict(zip(formula.parameters, parameters, strict=False))})

        names = formula.parameters or ("cutoff",)  # a kernel takes at least one
        slots = {name: k for k, name in enumerate(names) if name in PAIR_SIZES and self._is_a_size(name)}
        table = np.stack([self._by_pair(name, 1.0 if name in slots else None) for name in names], axis=-1)
        return Interaction(text, energy, table, self._by_pair("cutoff") * _INSIDE, self.shifted, slots)

    def _by_pair(self, name: str, default: float | None = None) -> Floats:
        params = {"cutoff": self.cutoff, "temperature": self.temperature}
        params |= {key.removeprefix(OWN): value for key, value in (self.model_extra or {}).items()}
        letters, common = LETTERS[: len(self.minorities) + 1], params.get(name, default)
        table = [[params.get(f"{name}_{min(a, b)}{max(a, b)}", common) for b in letters] for a in letters]
        if not all(is_number(value) for row in table for value in row):
            raise ValueError(f"the potential uses '{name}', which has no numerical value; add {name} = ...")
        return np.array(table, dtype=float)
