"""The sweeps along two parameters, as a grid whose nodes are where they cross."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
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

    @property
    def least(self) -> Mapping[str, float]:
        """The smallest step of each measure that makes a transition."""
        return self.tracks[0][0].survey.least

    @functools.cached_property
    def logarithmic(self) -> list[bool]:
        """For each axis, whether its nodes are more evenly spaced on a logarithmic scale."""
        return [not np.array_equal(scales(values)[0], values) for values in self.values]

    @functools.cached_property
    def sampled(self) -> np.ndarray:
        """For each node, whether a sweep reaches it. A grid may leave out a corner of its plane."""
        sampled = np.zeros(self.shape, bool)
        for i, j in np.ndindex(self.shape):
            x, y = self.point((i, j))
            sampled[i, j] = self.through((i, j), 0).reaches(x) or self.through((i, j), 1).reaches(y)
        return sampled

    def every_track(self) -> Iterator[Track]:
        return (track for tracks in self.tracks for track in tracks)

    def point(self, node: Node) -> tuple[float, float]:
        return float(self.values[0][node[0]]), float(self.values[1][node[1]])

    def through(self, node: Node, axis: int) -> Track:
        return self.tracks[axis][node[1 - axis]]

    def measure(self, name: str, node: Node, axis: int) -> float:
        """At a node, from its sweep along this axis; or from the other, if that one ends before the node."""
        point = self.point(node)
        if not self.through(node, axis).reaches(point[axis]):
            axis = 1 - axis
        return self.through(node, axis).measure(name, point[axis])

    def edges(self) -> Iterator[tuple[Node, Node]]:
        """Each pair of neighbouring nodes that are sampled, the lower first."""
        for i, j in np.ndindex(self.shape):
            for above in ((i + 1, j), (i, j + 1)):
                inside = above[0] < self.shape[0] and above[1] < self.shape[1]
                if inside and self.sampled[i, j] and self.sampled[above]:
                    yield (i, j), above

    def cells(self) -> Iterator[list[Node]]:
        """The corners of each rectangle that is sampled at all four, anticlockwise."""
        for i, j in np.ndindex(self.shape[0] - 1, self.shape[1] - 1):
            if self.sampled[i : i + 2, j : j + 2].all():
                yield [(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1)]

    def stretch(self, below: Node, above: Node) -> tuple[Track, float, float]:
        """An edge as a part of its sweep."""
        axis = 0 if below[1] == above[1] else 1
        return self.through(below, axis), self.point(below)[axis], self.point(above)[axis]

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
