"""A model whose pair potential the user types."""

import itertools
from typing import Any, Literal

import numpy as np
from pydantic import ConfigDict, model_validator

from hpcsim.models import expression
from hpcsim.models.base import FIRST_PARAMETERS, Count, Fraction, Model, NotNegative, Positive
from hpcsim.models.interaction import Floats, Interaction
from hpcsim.models.lattices import TRIANGULAR_BOX
from hpcsim.schema import suggest

_LETTERS = "abcd"
# A stored potential may use a name that has since become a setting. Its value is held under this prefix.
_OWN = "potential."
# Pairs stop interacting just inside the cutoff, or rounding could make (1 - r / cutoff)^2.5 not a number.
_INSIDE = 1 - 2e-6


def _kernel_power(base: Floats, exponent: Floats) -> Floats:
    """Kernels take such a power through a logarithm, even if the exponent happens to be whole."""
    return np.where(base > 0, base, np.nan) ** exponent


class Custom(Model):
    """u(r) = `potential`, such as "gamma / r**3", up to `cutoff`. Each name in it is a further parameter.

    Up to four species, A to D, are mixed by `fraction_b`, `fraction_c` and `fraction_d`. A suffix such as
    `_ab` sets a parameter, or the cutoff, for one pair of them. With `triangular`, the default 2D box fits a
    triangular crystal; without, it is square.
    """

    model_config = ConfigDict(extra="allow")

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

    @model_validator(mode="before")
    @classmethod
    def _named_parameters(cls, values: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(values.get("potential"), str):
            return values
        names = (*expression.parse(values["potential"]).parameters, "cutoff")
        if taken := sorted(set(names) & set(cls.model_fields) & FIRST_PARAMETERS - {"cutoff", "temperature"}):
            raise ValueError(f"the potential uses '{taken[0]}', which is a setting of the model; rename it")
        pairs = [a + b for a, b in itertools.combinations_with_replacement(_LETTERS, 2)]
        known = [*names, *(f"{name}_{pair}" for name in names for pair in pairs)]
        own = set(names) & cls.model_fields.keys() - FIRST_PARAMETERS
        settings = {key: value for key, value in values.items() if key in cls.model_fields.keys() - own}
        extra = {key: value for key, value in values.items() if key not in settings}
        for key, value in extra.items():
            if key not in known:
                hint = suggest(key, [*cls.model_fields, *known])
                raise ValueError(f"unknown key '{key}', which the potential does not use: {hint}")
            if (
                type(value) not in (int, float)
                or not abs(value) < 1e30
                or (key.startswith("cutoff_") and value < 0)
            ):
                raise ValueError(
                    f"{key} = {value!r:.60}: should be a finite number, and a cutoff not negative"
                )
        return settings | {_OWN + key if key in own else key: float(value) for key, value in extra.items()}

    def _as_params(self, values: dict[str, Any]) -> dict[str, Any]:
        return {key.removeprefix(_OWN): value for key, value in values.items()}

    @property
    def minorities(self) -> tuple[float, ...]:
        fractions = (self.fraction_b, self.fraction_c, self.fraction_d)
        return fractions[: max((k + 1 for k, fraction in enumerate(fractions) if fraction), default=0)]

    def dependent_defaults(self) -> dict[str, Any]:
        fitted = self.dim == 2 and self.lattice == "triangular" and self.triangular
        return super().dependent_defaults() | {"aspect": TRIANGULAR_BOX if fitted else 1.0}

    @property
    def interaction(self) -> Interaction:
        formula = expression.parse(self.potential)

        def source() -> str:
            from hpcsim.models.codegen import kernel_text  # SymPy is slow to import

            return kernel_text(formula)

        def energy(r: Floats, *parameters: Any) -> Any:
            values = dict(zip(formula.parameters, parameters, strict=False))
            return formula.evaluate(np, np.float64, {"r": r, **values}, _kernel_power)

        names = formula.parameters or ("cutoff",)  # a kernel takes at least one
        table = np.stack([self._by_pair(name) for name in names], axis=-1)
        return Interaction(source, energy, table, self._by_pair("cutoff") * _INSIDE, self.shifted)

    def _by_pair(self, name: str) -> Floats:
        settings = self.model_dump(include={"cutoff", "temperature"})
        params = settings | self._as_params(self.model_extra or {})
        letters = _LETTERS[: len(self.minorities) + 1]
        table = [
            [params.get(f"{name}_{min(a, b)}{max(a, b)}", params.get(name)) for b in letters] for a in letters
        ]
        if any(type(value) not in (int, float) for row in table for value in row):
            raise ValueError(f"the potential uses '{name}', which has no numerical value; add {name} = ...")
        return np.array(table, dtype=float)
