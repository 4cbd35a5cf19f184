"""The sweeps along two parameters, as a grid whose nodes are where they cross."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlrun.phases.change import Survey
from mlrun.phases.steps import scales

Node = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Track:
    """A sweep as a line across the map."""

    survey: Survey
    axis: int  # of the parameter that it varies
    at: float  # the other parameter

    def point(self, value: float) -> tuple[float, float]:
        return (value, self.at) if self.axis == 0 else (self.at, value)

    def measure(self, name: str, value: float) -> float:
        return float(np.interp(value, self.survey.sweep.points, self.survey.curves[name].mean))

    def reaches(self, value: float) -> bool:
        return bool(self.survey.sweep.points[0] <= value <= self.survey.sweep.points[-1])


@dataclass(frozen=True)
class Mesh:
    along: tuple[str, str]
    where: dict[str, Any]  # the other parameters
    tracks: tuple[list[Track], list[Track]]  # along each axis, in the order of the other parameter

    @functools.cached_property
    def values(self) -> list[np.ndarray]:
        """The nodes' coordinates on each axis."""
        return [np.array([track.at for track in self.tracks[1 - axis]]) for axis in (0, 1)]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values[0]), len(self.values[1])

    @functools.cached_property
    def logarithmic(self) -> list[bool]:
        return [scales(values)[0] is not values for values in self.values]

    def every_track(self) -> Iterator[Track]:
        return (track for tracks in self.tracks for track in tracks)

    def point(self, node: Node) -> tuple[float, float]:
        return float(self.values[0][node[0]]), float(self.values[1][node[1]])

    def through(self, node: Node, axis: int) -> Track:
        return self.tracks[axis][node[1 - axis]]

    def on_square(self, points: ArrayLike) -> np.ndarray:
        """(..., 2) points as they lie in a drawing of the map on the unit square."""
        scaled = np.array(points, float)
        for axis, values in enumerate(self.values):
            scale = np.log(values) if self.logarithmic[axis] else values
            scaled[..., axis] = (np.interp(scaled[..., axis], values, scale) - scale[0]) / np.ptp(scale)
        return scaled


def meshes(surveys: Sequence[Survey], along: Sequence[str]) -> list[Mesh]:
    """One for each combination of the other parameters that has two or more sweeps in both directions."""
    found: dict[str, Mesh] = {}
    for survey in surveys:
        axis, where = along.index(survey.sweep.along), dict(survey.sweep.where)
        track = Track(survey, axis, float(where.pop(along[1 - axis])))
        mesh = found.setdefault(repr(sorted(where.items())), Mesh((along[0], along[1]), where, ([], [])))
        mesh.tracks[axis].append(track)
    for mesh in found.values():
        for tracks in mesh.tracks:
            tracks.sort(key=lambda track: track.at)
    return [mesh for mesh in found.values() if min(mesh.shape) > 1]
