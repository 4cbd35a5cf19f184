"""A phase diagram over two parameters."""

from __future__ import annotations

from typing import Literal

from mlrun.results.values import OfSweep, Value

Point = tuple[float, float]
"""Values of a map's two parameters."""
State = Literal["converged", "not converged", "grazing", "no step"]


class LinePoint(Value):
    """Where a line crosses a sweep."""

    point: Point
    band: list[Point]  # the ends of its interval, on the line's low and high side
    state: State


class BorderLine(Value):
    measure: str
    level: float
    paths: list[list[LinePoint]]
    area: list[list[Point]]  # polygons that together cover the side where the measure is high


class Region(Value):
    name: str
    high: list[bool]  # for each of the map's lines, whether the region is on its high side
    points: list[Point]  # the state points that lie in it, clear of every band
    typical: Point  # that of its snapshot


class Map(OfSweep):
    along: tuple[str, str]
    logarithmic: list[bool]
    lines: list[BorderLine]
    regions: list[Region]
