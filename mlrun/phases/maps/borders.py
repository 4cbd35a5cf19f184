"""The lines of a map. Each parts the points where a measure of order is high from those where it is low.

The transitions of the sweeps say what counts as high, and place the line where it crosses them. Where a sweep
has no step, as near the edge of its range or beyond a critical point, the line follows the same level.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mlrun.phases.change import ORDERED, PhaseChange
from mlrun.phases.maps.mesh import Mesh, Node, Track
from mlrun.results.maps import Point

_CRYSTAL = "orientational order"


@dataclass(frozen=True, eq=False)
class Passage:
    """Where a line crosses a sweep."""

    track: Track
    value: float
    low: float
    high: float
    rising: bool  # whether the measure is high above `value`
    change: (
        PhaseChange | None
    )  # None where the sweep has no step. The interval is then a gap between its points.

    @property
    def point(self) -> Point:
        return self.track.point(self.value)

    @property
    def band(self) -> list[Point]:
        """The ends of its interval: on the side where the measure is low, and where it is high."""
        return [self.track.point(end) for end in (self.low, self.high)][:: 1 if self.rising else -1]


@dataclass(frozen=True)
class Border:
    measure: str
    level: float  # a typical one
    paths: list[list[Passage]]  # A closed path ends with its first passage.
    area: list[list[Point]]  # polygons that together cover where the measure is high
    high: np.ndarray  # for each node
    passages: Mapping[tuple[Node, Node], Passage]  # by the edge of the mesh that each lies on

    def is_high(self, below: Node, above: Node, value: float) -> bool:
        """At a value between the nodes of an edge, or at one of them."""
        if passage := self.passages.get((below, above)):
            return passage.rising == (value >= passage.high)
        return bool(self.high[below])


def borders(mesh: Mesh) -> list[Border]:
    """For each measure that places a transition; several if it takes steps at several heights.

    A crystal gets its line even without one, as when it only begins near the edge of the map.
    """
    found = []
    for measure in mesh.least:
        heights = [steps for steps in _by_height(mesh, measure) if _placed(measure, steps)]
        if measure == _CRYSTAL:
            # One sweep that grows patches of order, as a dense drop does, makes no line.
            heights = [steps for steps in heights if _crystallises(steps[0]) or _placed(measure, steps) > 1]
            if not any(_crystallises(steps[0]) for steps in heights):
                heights.append([])
        found += [_trace(mesh, measure, steps) for steps in heights]
    return [border for border in found if border.paths]


def _placed(measure: str, steps: Sequence[Passage]) -> int:
    """How many of these steps place their transition."""
    return sum(step.change is not None and step.change.measures[0] == measure for step in steps)


def _crystallises(step: Passage) -> bool:
    """Whether a step in orientational order has a crystal on its high side, and not only patches of one."""
    assert step.change is not None
    own, order = step.change.steps[_CRYSTAL], step.track.survey.curves[_CRYSTAL].mean
    return bool(order[own.first - 1 : own.last + 2].max() > ORDERED)


def _steps(track: Track, measure: str) -> list[Passage]:
    return [
        Passage(track, change.place.value, change.place.low, change.place.high, sign > 0, change)
        for change in track.survey.changes
        if (sign := change.direction(measure))
    ]


def _by_height(mesh: Mesh, measure: str) -> list[list[Passage]]:
    """The steps of a measure, sorted by the plateaus between which they lead."""
    steps = [_steps(track, measure) for track in mesh.every_track()]
    plateaus = sorted(
        one.track.measure(measure, (one.value + other.value) / 2)
        for own in steps
        for one, other in itertools.pairwise(own)
        if one.rising == other.rising
    )
    apart = np.flatnonzero(np.diff(plateaus) > mesh.least[measure]) + 1
    dividers = [np.median(alike) for alike in np.split(plateaus, apart)] if plateaus else []
    heights: dict[tuple[int, bool], list[Passage]] = {}
    for step in itertools.chain(*steps):
        height = int(np.searchsorted(dividers, step.track.measure(measure, step.value)))
        heights.setdefault((height, measure == _CRYSTAL and _crystallises(step)), []).append(step)
    return [heights[height] for height in sorted(heights)]


def _trace(mesh: Mesh, measure: str, steps: Sequence[Passage]) -> Border:
    """Marching squares, with the sweeps' own transitions on the edges."""
    levels, excess = _against_nearest_step(mesh, measure, steps)
    high = _without_faint_islands(mesh, measure, steps, excess)
    passages = {
        (below, above): _passage(mesh, measure, steps, below, above, levels, bool(high[above]))
        for below, above in mesh.edges()
        if high[below] != high[above]
    }
    area, following = [], {}
    for corners in mesh.cells():
        polygon, crossed = [], []
        for corner, ahead in itertools.pairwise([*corners, corners[0]]):
            if high[corner]:
                polygon.append(mesh.point(corner))
            if passage := passages.get((min(corner, ahead), max(corner, ahead))):
                polygon.append(passage.point)
                crossed.append((passage, high[corner]))
        for (passage, leaves), (successor, _) in itertools.pairwise([*crossed, *crossed[:1]]):
            if leaves:
                following[passage] = successor
        if polygon:
            area.append(polygon)
    return Border(measure, float(np.median(levels)), list(_paths(following)), area, high, passages)


def _against_nearest_step(
    mesh: Mesh, measure: str, steps: Sequence[Passage]
) -> tuple[np.ndarray, np.ndarray]:
    """At each node, the level of the nearest step, and how far the measure lies above it."""
    levels, measured = np.full(mesh.shape, ORDERED), np.empty(mesh.shape)
    places = mesh.on_square(np.reshape([step.point for step in steps], (-1, 2)))
    for i, j in np.ndindex(mesh.shape):
        axis = 0
        if steps:
            distances = np.linalg.norm(places - mesh.on_square(mesh.point((i, j))), axis=1)
            nearest = steps[int(distances.argmin())]
            # The two sweeps through a node may have run it for different times. That of the step knows best.
            levels[i, j], axis = nearest.track.measure(measure, nearest.value), nearest.track.axis
        measured[i, j] = mesh.measure(measure, (i, j), axis)
    return levels, measured - levels


def _without_faint_islands(
    mesh: Mesh, measure: str, steps: Sequence[Passage], excess: np.ndarray
) -> np.ndarray:
    """Where the measure is high. A patch that no step bounds must pass the level by half a least step."""
    sure = np.abs(excess) >= mesh.least[measure] / 2
    high = excess > 0
    for below, above in mesh.edges():
        if high[below] != high[above] and _step_on(mesh, steps, below, above, bool(high[above])):
            sure[below] = sure[above] = True
    for side in (True, False):
        patches, _ = ndimage.label((high == side) & mesh.sampled)
        high[(patches > 0) & ~np.isin(patches, patches[sure])] = not side
    return high


def _step_on(mesh: Mesh, steps: Sequence[Passage], below: Node, above: Node, rising: bool) -> Passage | None:
    track, first, last = mesh.stretch(below, above)
    own = (step for step in steps if step.track is track and step.rising == rising)
    return next((step for step in own if step.low <= last and step.high >= first), None)


def _passage(
    mesh: Mesh,
    measure: str,
    steps: Sequence[Passage],
    below: Node,
    above: Node,
    levels: np.ndarray,
    rising: bool,
) -> Passage:
    track, first, last = mesh.stretch(below, above)
    if step := _step_on(mesh, steps, below, above, rising):
        return Passage(track, min(max(step.value, first), last), step.low, step.high, rising, step.change)
    points = [first, *(x for x in track.survey.sweep.points.tolist() if first < x < last), last]
    level = (levels[below] + levels[above]) / 2
    excess = np.array([track.measure(measure, x) - level for x in points]) * (1 if rising else -1)
    # The interval reaches over every crossing of the level, from the first to the last.
    low = max(int(np.argmax(excess > 0)) - 1, 0)
    high = min(len(points) - int(np.argmax(excess[::-1] <= 0)), len(points) - 1)
    if high <= low or not excess[low] <= 0 < excess[high]:
        return Passage(track, (first + last) / 2, first, last, rising, None)
    value = np.interp(0, excess[[low, high]], [points[low], points[high]])
    return Passage(track, float(value), points[low], points[high], rising, None)


def _paths(following: dict[Passage, Passage]) -> Iterator[list[Passage]]:
    """Those that begin at the map's edge, and then the closed ones."""
    reached = set(following.values())
    for first in sorted(following, key=lambda passage: passage in reached):
        path = [first]
        while path[-1] in following:
            path.append(following.pop(path[-1]))
        if len(path) > 1:
            yield path
