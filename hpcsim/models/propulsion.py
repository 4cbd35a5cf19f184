"""The kinds of propulsion: their names, and what each asks of the time step."""

from dataclasses import dataclass
from typing import Literal

Propulsion = Literal["constant", "ornstein-uhlenbeck"]


@dataclass(frozen=True)
class StepNeeds:
    burst: float  # the largest force that a swimmer exerts now and then, in units of f
    on_sphere: bool  # whether a step in 3D projects the heading back onto a sphere, which is not exact


STEP_NEEDS: dict[Propulsion, StepNeeds] = {
    "constant": StepNeeds(burst=1.0, on_sphere=True),
    "ornstein-uhlenbeck": StepNeeds(burst=2.5, on_sphere=False),
}
