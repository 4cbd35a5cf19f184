"""The two integrators, and the time step that a run takes with either."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from hpcsim.engine.stages import Stage, checked_probes
from hpcsim.errors import InputError, within
from hpcsim.models import Model
from hpcsim.models.timestep import step_range
from hpcsim.schema import check_choice


@dataclass(frozen=True)
class Integrator:
    memory: float  # the weight of the last step's noise
    step: float  # its default, over `StepRange.accurate`


INTEGRATORS = {"leimkuhler-matthews": Integrator(0.5, 1.0), "euler": Integrator(0.0, 0.2)}
DEFAULT_INTEGRATOR = "leimkuhler-matthews"


def check_model(model: object) -> None:
    if not isinstance(model, Model):
        raise InputError(f"model should be one of hpcsim.models, such as Yukawa(), not {model!r:.60}")


def choose_step(model: Model, dt: float | None, integrator: str) -> float:
    """The default time step, or the given one if it is safe."""
    check_model(model)
    check_choice("integrator", integrator, INTEGRATORS)
    allowed = step_range(model)
    default = _two_digits(allowed.accurate * INTEGRATORS[integrator].step)  # the same on every machine
    if dt is None:
        return default
    if not isinstance(dt, Real):
        raise InputError(f"dt = {dt!r:.60} should be a number")
    if not 1e-12 <= dt <= allowed.limit:
        problem = (
            f"is too long: steps above {_two_digits(allowed.limit):g} are unstable in this model"
            if dt > 1e-12
            else "should be at least 1e-12"
        )
        raise InputError(
            f"dt = {dt:g} {problem}. dt = {default:g} is safe, and is what leaving dt out gives."
        )
    return float(dt)


def step_for_all(model: Model, stages: Sequence[Stage], dt: float | None, integrator: str) -> float:
    """The same for a model and all that its stages pass through."""
    check_model(model)
    places = [("", model), *checked_probes(model, stages)]
    stiffest_first = sorted(places, key=lambda pair: step_range(pair[1]).limit)
    steps = []
    for place, each in stiffest_first:
        with within(place):
            steps.append(choose_step(each, dt, integrator))
    return min(steps)


def _two_digits(value: float) -> float:
    """Rounded down."""
    digit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.floor(value / digit + 1e-6) * digit:.2g}")
