"""What acts on each particle by itself: flat walls, and a typed external potential."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcsim.models.expression import COORDINATES, EDGES, Expression
from hpcsim.models.interaction import Floats

DIAMETER = "d"  # the name of a particle's own in an external potential


def periods(dim: int, walls: tuple[int, ...]) -> tuple[int, ...]:
    """In box edges. Across walls positions wrap after two, so that no pair meets through a wall."""
    return tuple(2 if axis in walls else 1 for axis in range(dim))


@dataclass(frozen=True, eq=False)
class Landscape:
    walls: tuple[int, ...]  # the axes that have one at each end
    wall_stiffness: float
    external: Expression | None
    parameters: Floats  # (species, count)
    takes_diameter: bool  # whether the parameter `DIAMETER` stands for the particle's

    def source(self) -> str:
        """Kernel text that defines `external`, if there is one."""
        if self.external is None:
            return ""
        from hpcsim.models.codegen import external_text  # SymPy is slow to import

        return external_text(self.external, self.takes_diameter)

    def wall_energy(self, distance: Floats, radius: float) -> Floats:
        """As in kernels/potentials/wall.cuh, for a particle that touches the wall."""
        return np.asarray(
            self.wall_stiffness * radius * (radius * np.log(radius / distance) + distance - radius)
        )

    def external_energy(self, positions: Floats, box: Floats, types: Any, diameters: Any) -> Floats:
        """U at (N, dim) positions, for one species and diameter or for N of each."""
        assert self.external
        values = dict(zip(self.external.parameters, self.parameters[types].T, strict=False))
        values |= dict(zip(COORDINATES, positions.T, strict=False)) | dict(zip(EDGES, box, strict=False))
        if self.takes_diameter:
            values[DIAMETER] = diameters
        with np.errstate(all="ignore"):
            return np.asarray(self.external.numbers(values))
