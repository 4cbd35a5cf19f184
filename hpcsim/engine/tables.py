"""A system as the kernels see it, and NumPy mirrors of the structures in kernels/run.cuh."""

import enum
import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcsim.geometry import ball_volume
from hpcsim.models.interaction import Floats, Interaction

TOTAL_SCALE = 2.0**22
WORK_ARRAYS = 8


class Status(enum.IntEnum):
    FINE = 0
    BLOWN_UP = 1
    LIST_FULL = 2
    OUT_OF_IMAGES = 3


def _fields(kind: str, names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


STOP = np.dtype([("step", "u8"), ("frame", "i8")])
TOTALS = np.dtype(_fields("i8", "energy virial halvings"))
PROGRESS = np.dtype(
    [
        ("step", "u8"),
        *_fields("i4", "stop stops min_halvings max_halvings retries deepest status longest_list rebuilds"),
        ("signals", "u4", 5),  # between the threads of a team; zero at each launch
    ]
)
LAUNCH = np.dtype(
    [
        *_fields("u8", "runs progress stops states scratch positions images headings totals forces"),
        ("scratch_bytes", "i8"),
        ("offset", "i8", WORK_ARRAYS),
        *_fields("i4", "n padded capacity max_stops team_blocks unused"),
    ]
)


@dataclass(frozen=True, eq=False)
class System:
    """Particles in a box, and the equation that moves them."""

    interaction: Interaction
    n: int
    box: Floats
    key: tuple[int, int] = (0, 0)
    dt: float = 0.0
    temperature: float = 0.0
    propulsion: float = 0.0
    rotational_diffusion: float = 0.0
    memory: float = 0.0
    force_limit: float = 1.0

    @property
    def dim(self) -> int:
        return len(self.box)

    @functools.cached_property
    def shape(self) -> tuple[Any, ...]:
        """Systems of one shape can share a launch."""
        return self.n, self.dim, self.interaction.parameters.shape, self.interaction.source()

    def neighbors(self, radius: float) -> float:
        """The mean number of particles within `radius` of one, in a uniform system."""
        return min(self.n * ball_volume(radius, self.dim) / math.prod(self.box), self.n - 1)

    @functools.cached_property
    def step_cost(self) -> float:
        return self.n * (12 + self.neighbors(self.interaction.range)) / 24

    def row(self, skin: float, cells: tuple[int, ...]) -> bytes:
        """The kernels' `Run`."""
        pair = self.interaction
        motion = [
            self.dt,
            self.temperature,
            self.propulsion,
            self.rotational_diffusion,
            self.memory,
            self.force_limit,
        ]
        reach2 = np.where(pair.cutoffs, pair.cutoffs + skin, 0) ** 2
        parts = [
            np.array(self.key, "u4"),
            np.array([*self.box, *motion, pair.range + skin, skin], "f4"),
            np.array(cells, "i4"),
            np.dstack([pair.cutoffs**2, reach2, pair.shifts, pair.parameters]).astype("f4"),
        ]
        return b"".join(part.tobytes() for part in parts)
