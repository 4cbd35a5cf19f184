"""The default time step of a model, and the longest that is safe.

Both integrators are stable while dt k < 2, where k is the largest curvature of the energy. Noise, propulsion
and turning set further bounds.
"""

import functools
import math
from dataclasses import dataclass

from hpcsim.models.base import Model
from hpcsim.models.propulsion import STEP_NEEDS
from hpcsim.models.stiffness import Stiffness, stiffness


@dataclass(frozen=True)
class StepRange:
    accurate: float  # the default for Leimkuhler-Matthews
    limit: float  # longer steps are refused
    length: float  # the distance over which forces change
    thermal_force: float  # by how much thermal motion changes a pair's force
    attraction: float  # the largest pull between two particles that fall together
    filled: float  # the share of the box that the particles need
    drive: float  # the external force that carries particles round and round the box


@functools.lru_cache(maxsize=4096)
def step_range(model: Model) -> StepRange:
    stiff = stiffness(model)
    length = min(model.spacing, model.interaction.usual_range or math.inf, float(model.box.min()) / 2)
    limit = _longest_step(model, stiff)
    return StepRange(
        accurate=min(_accurate_step(model, stiff, length), limit / 2),
        limit=limit,
        length=length,
        thermal_force=max(stiff.thermal_force, model.temperature / length),
        attraction=stiff.attraction,
        filled=stiff.filled,
        drive=stiff.external.drive,
    )


def _accurate_step(model: Model, stiff: Stiffness, length: float) -> float:
    f, temperature, external = model.strongest_propulsion, model.temperature, stiff.external
    on_sphere = model.dim == 3 and STEP_NEEDS[model.propulsion].on_sphere
    return 1 / max(
        stiff.rare / 0.8,
        external.curvature / 0.8,
        external.bottom_curvature / 0.02,
        2 * temperature / (0.04 * length) ** 2,
        max(f, external.force) / (0.02 * length),
        model.turning_rate / 0.005 if f else 0,
        # On the sphere, headings turn too slowly by the fraction 5 D_r dt.
        model.rotational_diffusion / 0.001 if f and on_sphere else 0,
        # A force that ends abruptly makes pairs chatter across the cutoff, with the energy jump^2 dt.
        stiff.jump**2 / max(0.2 * temperature, 0.002 * length * stiff.jump, 1e-300),
        100,
    )


def _longest_step(model: Model, stiff: Stiffness) -> float:
    """It is stable, and neither carries a particle across a quarter of the box nor turns it half round."""
    edge, external = float(model.box.min()), stiff.external
    return 1 / max(
        max(stiff.typical, external.bottom_curvature, external.curvature / 2) / 2,
        2 * model.temperature / (edge / 48) ** 2,
        max(model.strongest_propulsion, external.force) / (edge / 8),
        model.turning_rate / 0.1,
        1e-12,
    )
