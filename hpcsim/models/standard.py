"""The built-in models. Defaults are those of the papers that use them."""

import math
from typing import Any, Literal

import numpy as np

from hpcsim.models import interaction
from hpcsim.models.base import Model
from hpcsim.models.interaction import Interaction
from hpcsim.models.lattices import TRIANGULAR_BOX
from hpcsim.models.limits import Count, Fraction, NotNegative, Positive
from hpcsim.models.reach import PAPER_CUTOFF, PAPER_SCREENING, default_cutoff


class Yukawa(Model):
    """u = gamma exp(-screening r) / r, truncated at `cutoff`. The 2D box fits a triangular crystal.

    `cutoff` defaults to 2, or more where the screening is weaker or the density lower than the defaults.
    """

    kind: Literal["yukawa"] = "yukawa"
    n: Count = 1936
    gamma: NotNegative = 350.0
    f: NotNegative = 0.0
    screening: NotNegative = PAPER_SCREENING
    cutoff: Positive = PAPER_CUTOFF
    density: Positive = 1.0
    temperature: NotNegative = 1.0
    rotational_diffusion: NotNegative = 3.5

    @property
    def pair_potential(self) -> Interaction:
        return interaction.yukawa(self.gamma, self.screening, self.cutoff)

    @property
    def notes(self) -> list[str]:
        default = self.dependent_defaults()["cutoff"]
        short = f"cutoff = {self.cutoff:g} cuts this potential short. The default is {default:g}."
        return [*super().notes, short] if self.gamma and self.cutoff < default else super().notes

    def dependent_defaults(self) -> dict[str, Any]:
        aspect = TRIANGULAR_BOX if self.dim == 2 and self.lattice == "triangular" else 1.0
        box = self._box_of(self.aspect if "aspect" in self.model_fields_set else aspect)
        cutoff = default_cutoff(self.screening, self.density ** (-1 / self.dim), box.min() / 2)
        return super().dependent_defaults() | {"aspect": aspect, "cutoff": cutoff}


class KobAndersen(Model):
    """A binary Lennard-Jones glass former, cut at `cutoff` sigma and shifted.

    For AA, AB and BB, epsilon is 1, 1.5 and 0.5 times `epsilon`, and sigma is 1, 0.8 and 0.88.
    `fraction_b` defaults to 0.35 in 2D and 0.2 in 3D. The 3D lattice is bcc, which n = 1000 nearly fills.
    """

    kind: Literal["kob-andersen"] = "kob-andersen"
    n: Count = 1000
    f: NotNegative = 100.0
    active_fraction: Fraction = 0.008
    temperature: NotNegative = 0.5
    density: Positive = 1.2
    fraction_b: Fraction = 0.35
    f_b: NotNegative | None = None  # the propulsion of B, if it is not f
    epsilon: NotNegative = 1.0
    cutoff: Positive = 2.5
    rotational_diffusion: NotNegative = 1.0

    def dependent_defaults(self) -> dict[str, Any]:
        return (
            {"lattice": "bcc", "fraction_b": 0.2}
            if self.dim == 3
            else {"lattice": "triangular", "fraction_b": 0.35}
        )

    @property
    def minorities(self) -> tuple[float, ...]:
        return (self.fraction_b,)

    @property
    def pair_potential(self) -> Interaction:
        epsilon = self.epsilon * np.array([[1.0, 1.5], [1.5, 0.5]])
        return interaction.lennard_jones(epsilon, np.array([[1.0, 0.8], [0.8, 0.88]]), self.cutoff)


class WCA(Model):
    """Repulsive active Brownian particles: Lennard-Jones with epsilon = sigma = 1, cut at its minimum.

    peclet = 3 f / D_r with D_r = 3 T. It is set through T = f / peclet at a fixed f, so that particles
    overlap equally at every Peclet number. The packing fraction counts discs or spheres of diameter sigma,
    or of the particles' own diameters.
    """

    kind: Literal["wca"] = "wca"
    n: Count = 2000
    peclet: Positive = 100.0
    packing_fraction: Positive = 0.6
    f: Positive = 24.0

    @property
    def temperature(self) -> float:
        return self.f / self.peclet

    @property
    def rotational_diffusion(self) -> float:
        return 3 * self.temperature

    @property
    def density(self) -> float:
        diameter = self.sizes.typical if self.sizes else 1.0
        return self.packing_fraction * 2 * self.dim / math.pi / diameter**self.dim

    @property
    def pair_potential(self) -> Interaction:
        return interaction.lennard_jones(np.ones((1, 1)), np.ones((1, 1)), 2 ** (1 / 6))
