"""Following the lines of a map: which sweep refines each stretch, and where more points or sweeps help."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from mlrun.phases.change import PhaseChange, Survey
from mlrun.phases.maps.borders import Passage, borders
from mlrun.phases.maps.mesh import Mesh, Track, meshes
from mlrun.refinement.lines import halfway

# Halfway between two sweeps, a chord misses a smooth line by a quarter of the bend over three of them.
_BEND_OVER_MISS = 4
_FINEST = 1 / 32  # of the map, between sweeps
_NEAR_ZERO = 0.1  # of an axis that reaches zero, where no interval can be a small part of its value


@dataclass
class Needs:
    """What the map asks of one sweep."""

    grazing: list[PhaseChange] = field(
        default_factory=list
    )  # left to the sweeps that cross their line squarely
    points: set[float] = field(default_factory=set)
    sweeps: dict[float, list[float]] = field(default_factory=dict)  # parallel ones to add, with their points
    least_size: float = 0.0  # A value that is nearer to zero is placed as well as one of this size.

    def allowed(self, value: float, tolerance: float) -> float:
        """Half the width that the interval of a transition at this value may have."""
        return tolerance * max(abs(value), self.least_size)


def needs(surveys: Sequence[Survey], along: Sequence[str], tolerance: float) -> list[Needs]:
    """For each of these sweeps. Along one parameter there is no map, so only `least_size` is set."""
    asked = {id(survey): Needs(least_size=_least_size(survey.sweep.points)) for survey in surveys}
    for mesh in meshes(surveys, along) if len(along) == 2 else ():
        for track in mesh.every_track():
            asked[id(track.survey)].least_size = _least_size(mesh.values[track.axis])
        for border in borders(mesh):
            for before, passage, after in itertools.chain(*map(_with_neighbours, border.paths)):
                track, change, own = passage.track, passage.change, asked[id(passage.track.survey)]
                allowed = own.allowed(passage.value, tolerance)
                if _grazes(mesh, before, passage, after):
                    if change and change.measures[0] == border.measure:
                        own.grazing.append(change)
                elif change is None:
                    own.points.update(_to_pin_down(mesh, passage, allowed))
                elif _bend(mesh, before, passage, after) > _BEND_OVER_MISS * allowed:
                    points = list(filter(track.reaches, mesh.values[track.axis].tolist()))
                    own.sweeps |= dict.fromkeys(_beside(mesh, track), points)
    return list(asked.values())


def _least_size(axis: np.ndarray) -> float:
    low, high = axis[[0, -1]]
    return _NEAR_ZERO * float(high - low) if low <= 0 <= high else 0.0


def _with_neighbours(path: Sequence[Passage]) -> Iterator[tuple[Passage, Passage, Passage]]:
    """At the end of an open path, a passage is its own neighbour."""
    is_closed = path[0] is path[-1]
    padded = [path[-2], *path] if is_closed else [path[0], *path, path[-1]]
    return zip(padded, padded[1:], padded[2:], strict=False)


def _grazes(mesh: Mesh, before: Passage, passage: Passage, after: Passage) -> bool:
    """Whether the line runs more along this sweep than across it, so that the sweep places it badly."""
    run = np.abs(mesh.on_square(after.point) - mesh.on_square(before.point))
    return bool(run[passage.track.axis] > run[1 - passage.track.axis])


def _to_pin_down(mesh: Mesh, passage: Passage, allowed: float) -> Iterator[float]:
    """Where a sweep passes the line's level without a step, a finer grid may show one."""
    track = passage.track
    points = track.survey.sweep.points
    inside = points[(points >= passage.low) & (points <= passage.high)].tolist()
    for low, high in itertools.pairwise(inside):
        if high - low > 2 * allowed and _span(mesh, track.axis, low, high) > _FINEST:
            yield halfway(low, high)


def _bend(mesh: Mesh, before: Passage, passage: Passage, after: Passage) -> float:
    """How far a passage's interval lies, along its sweep, from the band between its neighbours'."""
    axis = passage.track.axis
    across = mesh.on_square([before.point, passage.point, after.point])[:, 1 - axis]
    if across[0] == across[1] or across[1] == across[2] or across[0] == across[2]:
        return 0.0
    share = (across[1] - across[0]) / (across[2] - across[0])
    ends = [sorted(end[axis] for end in each.band) for each in (before, after)]
    low, high = (1 - share) * np.array(ends[0]) + share * np.array(ends[1])
    return float(max(low - passage.high, passage.low - high))


def _beside(mesh: Mesh, track: Track) -> Iterator[float]:
    """Halfway to the parallel sweeps on each side."""
    values = mesh.values[1 - track.axis].tolist()
    index = values.index(track.at)
    for low, high in itertools.pairwise(values[max(index - 1, 0) : index + 2]):
        if _span(mesh, 1 - track.axis, low, high) > 1.5 * _FINEST:
            yield halfway(low, high)


def _span(mesh: Mesh, axis: int, low: float, high: float) -> float:
    return float(np.ptp(mesh.on_square([[low, low], [high, high]])[:, axis]))
