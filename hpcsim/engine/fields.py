"""What a particle has. States, work arrays and the kernels' rows all follow from this one declaration."""

import functools
from dataclasses import dataclass
from typing import Self

from hpcsim.engine.swimmers import SWIMMERS, Swimmer
from hpcsim.models import Model, landscape


@dataclass(frozen=True)
class Fields:
    """Each field is some rows of 32-bit words, with a column for each particle."""

    dim: int
    walls: tuple[int, ...]
    swimmer: Swimmer
    sized: bool

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(model.dim, model.wall_axes, SWIMMERS[model.propulsion](model.dim), model.sizes is not None)

    @property
    def carried(self) -> dict[str, int]:
        """The fields that are stored in a state, and also follow a particle when it is sorted."""
        return {"heading": self.swimmer.heading_words, "diameter": int(self.sized)}

    @functools.cached_property
    def stored(self) -> dict[str, slice]:
        """The rows of a state, whose columns are in the order of ids. Checkpoints hold them as they are."""
        return _rows({"position": self.dim, "image": self.dim, **self.carried, "active": 1})

    @functools.cached_property
    def working(self) -> dict[str, slice]:
        """The rows that are in cell order during a launch."""
        return _rows({"label": 1, **self.carried, "last_noise": self.dim})

    @property
    def stored_rows(self) -> int:
        return max(rows.stop for rows in self.stored.values())

    @property
    def working_rows(self) -> int:
        return max(rows.stop for rows in self.working.values())

    @property
    def periods(self) -> tuple[int, ...]:
        return landscape.periods(self.dim, self.walls)

    def source(self) -> str:
        """The same, for kernels/engine/run.cuh."""
        first = next(iter(self.carried))
        constants = {
            **{f"STORED_{name.upper()}": rows.start for name, rows in self.stored.items()},
            **{name.upper(): rows.start for name, rows in self.working.items()},
            "STORED_CARRIED": self.stored[first].start,
            "CARRIED": self.working[first].start,
            "HEADING_WORDS": self.carried["heading"],
            "CARRIED_ROWS": sum(self.carried.values()),
            "STATE_ROWS": self.stored_rows,
            "FIELD_ROWS": self.working_rows,
        }
        macros = {"WALLS": sum(1 << axis for axis in self.walls), "SIZED": self.sized}
        lines = [f"#define {name} {int(value)}" for name, value in macros.items()]
        return "\n".join([*lines, *(f"constexpr int {name} = {row};" for name, row in constants.items())])


def _rows(counts: dict[str, int]) -> dict[str, slice]:
    rows, start = {}, 0
    for name, count in counts.items():
        rows[name], start = slice(start, start + count), start + count
    return rows
