"""A line is one sweep as it is being refined: which runs it has, and how to ask for more."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hpcsim.study import Study
from hpcsim.study.runs import RunSettings, StoredStart

Start = str | StoredStart
HALF = "half"
_OTHER_START = "random"  # checks the lattice, where a study names no start
_LONGEST = 256  # times the frames of the first runs
_FEWEST_FRAMES = 40  # Half of a run is judged against the whole, and half of that may be spent on settling.


@dataclass(frozen=True)
class Effort:
    replicas: int
    frames: int

    def __or__(self, other: Effort) -> Effort:
        return Effort(max(self.replicas, other.replicas), max(self.frames, other.frames))


@dataclass(frozen=True)
class Line:
    along: str
    params: Mapping[str, Any]  # the others, as the study writes them
    run: RunSettings
    starts: tuple[Start, ...]  # The first places the transitions, and the others check them.
    efforts: Mapping[tuple[str, float], Effort]  # by the name of a start, and a point
    searches: int = 0  # rounds that have been spent on looking for a transition
    overruled: tuple[float, ...] = ()  # the transitions that the first start gave, before HALF took over

    @classmethod
    def empty(cls, along: str, params: Mapping[str, Any], run: RunSettings) -> Line:
        others = {name: value for name, value in params.items() if name != along}
        return cls(along, others, run, run.start if run.names_starts else (*run.start, _OTHER_START), {})

    @property
    def key(self) -> str:
        return repr((self.along, sorted(self.params.items())))

    @property
    def base(self) -> Effort:
        return _first_effort(self.run)

    def longer(self, effort: Effort) -> Effort:
        """Twice the time, up to the most that a run gets."""
        return replace(effort, frames=min(2 * effort.frames, _LONGEST * self.base.frames))

    def moved_to(self, changes: Mapping[str, Any], points: Iterable[float]) -> Line:
        """A new line like this one, at other values of the other parameters."""
        return Line.empty(self.along, {**self.params, **changes}, self.run).with_effort(points, self.base)

    def points(self, start: Start | None = None) -> dict[float, Effort]:
        """In order, for one start: by default the first."""
        name = str(start or self.starts[0])
        return {x: self.efforts[key, x] for key, x in sorted(self.efforts) if key == name}

    def with_effort(self, points: Iterable[float], effort: Effort, start: Start | None = None) -> Line:
        """The line with at least this effort at these points."""
        keys = [(str(start or self.starts[0]), float(x)) for x in points]
        return replace(
            self, efforts={**self.efforts, **{key: self.efforts.get(key, effort) | effort for key in keys}}
        )

    def asked(self) -> list[tuple[dict[str, Any], RunSettings]]:
        """Its points, as a study takes them."""
        starts = {str(start): start for start in (*self.run.start, *self.starts, _OTHER_START)}
        return [
            ({**self.params, self.along: x}, self.run.for_block({**vars(effort), "start": starts[name]}))
            for (name, x), effort in self.efforts.items()
        ]


def _first_effort(run: RunSettings) -> Effort:
    return Effort(run.replicas, max(run.frames, _FEWEST_FRAMES))


def first_lines(study: Study, along: Sequence[str]) -> list[Line]:
    """The study's own points, from the first of their starts, in sweeps along each of these parameters."""
    lines: dict[str, Line] = {}
    for name in along:
        for params, run in study.asked:
            line = Line.empty(name, params, run)
            lines[line.key] = lines.get(line.key, line).with_effort([params[name]], _first_effort(run))
    return list(lines.values())


def halfway(low: float, high: float) -> float:
    """A round number near the middle; on a wide, positive stretch, near the geometric middle."""
    middle = math.sqrt(low * high) if 0 < low < high / 1.2 else (low + high) / 2
    return round(middle, 1 - math.floor(math.log10((high - low) / 1.5)))
