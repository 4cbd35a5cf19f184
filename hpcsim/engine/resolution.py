"""Keeps a run's motion from being lost between the points of the engine's grids, or refuses the run.

Positions are whole multiples of 2^-32 box edges, and each pair force is rounded to a grid that is finer
the longer the step (kernels/engine/forces.cuh). Both suit any step near the model's own time scale.
"""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import TYPE_CHECKING

from hpcsim.engine.state import species_mask
from hpcsim.errors import InputError
from hpcsim.models import Model
from hpcsim.models.timestep import step_range

if TYPE_CHECKING:
    from hpcsim.engine.spec import RunSpec

# The grid steps that each of these must span. Under noise the rounding averages out, so fewer will do.
_PAIR_FORCE, _PROPULSION, _THERMAL_FORCE, _NOISE = 1000, 100, 30, 10
_LIMIT_IN_GRID_STEPS = 2**22 / 2.5  # at least; see `ForceGrid`


def force_limit(model: Model, dt: float) -> float:
    """The force at which a run has blown up. It also sets the grid on which forces are summed."""
    allowed = step_range(model)
    limit = 0.25 * allowed.length / max(dt, math.sqrt(dt * allowed.accurate))  # a short step raises it slowly
    if not (model.temperature or model.strongest_propulsion) or _resolves_forces(model, limit):
        return limit  # With no heat and no propulsion, only the start says how large forces get.
    return _coarsest_force_grid(model) * _LIMIT_IN_GRID_STEPS


@functools.lru_cache(maxsize=4096)
def _pair_force(model: Model, largest_force: float) -> float:
    return max(model.interaction.strength(model.spacing).force, step_range(model).attraction, largest_force)


def _coarsest_force_grid(model: Model, largest_force: float = 0.0) -> float:
    if not (force := _pair_force(model, largest_force)):
        return math.inf
    drive = max(force, model.strongest_propulsion)
    return max(drive / _PAIR_FORCE, step_range(model).thermal_force / _THERMAL_FORCE)


def _resolves_forces(model: Model, limit: float, largest_force: float = 0.0) -> bool:
    grid = 2.0 ** math.floor(math.log2(limit / _LIMIT_IN_GRID_STEPS))
    return grid <= _coarsest_force_grid(model, largest_force)


def is_resolved(spec: RunSpec, largest_force: float = 0.0) -> bool:
    """`largest_force` is that among given particles, which may be closer than the model's usually come."""
    system = spec.system
    if not _resolves_forces(spec.model, system.force_limit, largest_force):
        return False
    first, *others = system.period
    position_grid = max(first * (species_mask(system.interaction.species) + 1), *others) / 2**32
    if math.sqrt(2 * system.temperature * system.dt) >= _NOISE * position_grid:
        return True
    if system.propulsion:
        return bool(system.propulsion * system.dt >= _PROPULSION * position_grid)
    if force := _pair_force(spec.model, largest_force):
        return bool(force * system.dt >= _PAIR_FORCE * position_grid)
    return system.temperature == 0  # nothing is meant to move


def check_resolved(spec: RunSpec, largest_force: float = 0.0) -> None:
    if is_resolved(spec, largest_force):
        return
    first, last = math.ceil(math.log10(spec.dt)), math.floor(math.log10(step_range(spec.model).limit / 5))
    longer = (replace(spec, dt=10.0**power) for power in range(first, last + 1))
    if enough := next((other for other in longer if is_resolved(other, largest_force)), None):
        fix = f"dt = {enough.dt:g} is long enough, if frames are no closer than that"
    else:
        fix = (
            "No stable step is long enough. Bring the potential, f, the temperature and rotational_diffusion "
            "nearer to one time scale, or set those that do not matter to 0"
        )
    raise InputError(
        f"dt = {spec.dt:g} is too short for this model: the motion in one step would be lost to the rounding "
        f"of positions and forces. {fix}."
    )
