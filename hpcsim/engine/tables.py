"""A system as the kernels see it, and NumPy mirrors of the structures in kernels/engine/run.cuh."""

import enum
import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hpcsim.engine.fields import Fields
from hpcsim.engine.swimmers import SWIMMERS, Constant, Swimmer, rates_source
from hpcsim.geometry import ball_volume, close_packed_spacing
from hpcsim.models import Model
from hpcsim.models.interaction import Floats, Interaction
from hpcsim.models.landscape import Landscape
from hpcsim.models.propulsion import RATES

WORK_ARRAYS = 11


class LaunchStatus(enum.IntEnum):
    FINE = 0
    BLOWN_UP = 1
    LIST_FULL = 2
    OUT_OF_IMAGES = 3


def _fields(kind: str, names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


STOP = np.dtype([("step", "u8"), ("frame", "i8"), *_fields("i4", "row stale")])
TOTAL = np.dtype(_fields("i8", "high low"))
TOTALS = np.dtype([("energy", TOTAL), ("virial", TOTAL), ("wall_force", TOTAL), ("halvings", "i8")])
PROGRESS = np.dtype(
    [
        ("step", "u8"),
        *_fields("i4", "stop stops min_halvings max_halvings retries deepest status longest_list rebuilds"),
        ("signals", "u4", 5),  # between the threads of a team; zero at each launch
        *_fields("i4", "kept side"),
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
    landscape: Landscape
    key: tuple[int, int] = (0, 0)
    dt: float = 0.0
    temperature: float = 0.0
    propulsions: tuple[float, ...] = (0.0,)  # one for all species, or one for each
    rates: Mapping[str, float] = field(default_factory=lambda: dict.fromkeys(RATES, 0.0))
    swimmer_kind: type[Swimmer] = Constant
    memory: float = 0.0
    force_limit: float = 1.0
    given_energy_unit: float | None = None  # one for all moments of a ramp

    @classmethod
    def of(cls, model: Model, *, key: tuple[int, int], dt: float, memory: float, force_limit: float) -> Self:
        propulsions = model.propulsion_by_species
        if not model.active_fraction:
            propulsions = np.zeros_like(propulsions)
        by_species = any(own is not None for own in model.own_propulsions)
        return cls(
            model.interaction,
            model.n,
            model.box,
            model.landscape,
            key=key,
            dt=dt,
            temperature=model.temperature,
            propulsions=tuple((propulsions if by_species else propulsions[:1]).tolist()),
            rates=model.rates,
            swimmer_kind=SWIMMERS[model.propulsion],
            memory=memory,
            force_limit=force_limit,
        )

    @property
    def dim(self) -> int:
        return len(self.box)

    @property
    def propulsion(self) -> float:
        """The strongest."""
        return max(self.propulsions)

    @functools.cached_property
    def fields(self) -> Fields:
        swimmer = self.swimmer_kind(self.dim)
        return Fields(self.dim, self.landscape.walls, swimmer, self.interaction.sizes is not None)

    @property
    def period(self) -> Floats:
        """The box of the kernels, which their cells cover."""
        return self.box * self.fields.periods

    @functools.cached_property
    def source(self) -> str:
        """The kernel text that comes before a driver's. What a system does not use is not compiled."""
        macros = {
            "BY_SPECIES": len(self.propulsions) > 1,
            "EXTERNAL": self.landscape.external is not None,
            "EXTERNAL_PARAMETERS": self.landscape.parameters.shape[1],
        }
        parts = [
            *(f"#define {name} {int(value)}" for name, value in macros.items()),
            rates_source(self.rates),
            self.fields.source(),
            self.interaction.source(),
            self.landscape.source(),
            f'#include "{self.swimmer_kind.kernel_file}"',
        ]
        return "\n".join(parts)

    @functools.cached_property
    def shape(self) -> tuple[Any, ...]:
        """Systems of one shape can share a launch."""
        return self.n, self.dim, self.interaction.parameters.shape, self.source

    def neighbors(self, radius: float) -> float:
        """The mean number of particles within `radius` of one, in a uniform system."""
        return min(self.n * ball_volume(radius, self.dim) / math.prod(self.box), self.n - 1)

    @functools.cached_property
    def step_cost(self) -> float:
        return self.n * (12 + self.neighbors(self.interaction.usual_range)) / 24

    @functools.cached_property
    def energy_unit(self) -> float:
        """The power of two in which energies, virials and measured forces are summed on their fixed grids.

        It is 1 unless the potential is far weaker or stronger than that.
        """
        if self.given_energy_unit:
            return self.given_energy_unit
        spacing = close_packed_spacing(self.n / math.prod(self.box), self.dim)
        length, strength = min(spacing, self.interaction.usual_range), self.interaction.strength(spacing)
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
            *self.rates.values(),
            self.landscape.wall_stiffness,
            pair.non_additivity,
            self.memory,
            self.force_limit,
        ]
        reach2 = np.where(pair.cutoffs, pair.cutoffs + skin, 0) ** 2
        shifts = np.full_like(pair.cutoffs, pair.shifted) if pair.sizes else pair.shifts
        parts = [
            np.array(self.key, "u4"),
            np.array([*self.period, *motion, 1 / self.energy_unit, pair.range + skin, skin], "f4"),
            np.broadcast_to(self.propulsions, pair.species).astype("f4"),
            self.landscape.parameters.T.astype("f4"),
            np.array(cells, "i4"),
            np.dstack([pair.cutoffs**2, reach2, shifts, pair.parameters]).astype("f4"),
        ]
        return b"".join(part.tobytes() for part in parts)
