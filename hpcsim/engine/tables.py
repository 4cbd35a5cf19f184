"""A system as the kernels see it, and NumPy mirrors of the structures in kernels/engine/run.cuh."""

import enum
import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcsim.geometry import ball_volume, close_packed_spacing
from hpcsim.models.interaction import Floats, Interaction

WORK_ARRAYS = 8


class Status(enum.IntEnum):
    FINE = 0
    BLOWN_UP = 1
    LIST_FULL = 2
    OUT_OF_IMAGES = 3


def _fields(kind: str, names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


STOP = np.dtype([("step", "u8"), ("frame", "i8"), *_fields("i4", "row stale")])
TOTAL = np.dtype(_fields("i8", "high low"))
TOTALS = np.dtype([("energy", TOTAL), ("virial", TOTAL), ("halvings", "i8")])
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


def total_values(totals: NDArray[Any]) -> Floats:
    """An array of the kernels' `Total` as numbers."""
    return np.asarray(totals["high"] * 2.0**16 + totals["low"] * 2.0**-22)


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
    given_energy_unit: float | None = None  # one for all moments of a ramp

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

    @functools.cached_property
    def energy_unit(self) -> float:
        """The power of two in which energies, virials and measured forces are summed on their fixed grids.

        It is 1 unless the potential is far weaker or stronger than that.
        """
        if self.given_energy_unit:
            return self.given_energy_unit
        spacing = close_packed_spacing(self.n / math.prod(self.box), self.dim)
        length, strength = min(spacing, self.interaction.range), self.interaction.strength(spacing)
        collisions = max(self.temperature, self.propulsion * length)  # far above a dilute gas's usual energy
        typical = max(strength.energy, strength.force * length, collisions / 1024)
        if typical == 0 or 2**-6 <= typical <= 2**20:
            return 1.0
        return 2.0 ** min(max(round(math.log2(typical)), -100), 100)  # within single precision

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
            np.array([*self.box, *motion, 1 / self.energy_unit, pair.range + skin, skin], "f4"),
            np.array(cells, "i4"),
            np.dstack([pair.cutoffs**2, reach2, pair.shifts, pair.parameters]).astype("f4"),
        ]
        return b"".join(part.tobytes() for part in parts)
