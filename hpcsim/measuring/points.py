"""The rows of a table: which frames of which runs are samples of one state."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcsim import models
from hpcsim.measuring.grouping import group_by, not_in_all
from hpcsim.observables import settling
from hpcsim.observables.settling import Excerpt
from hpcsim.schema import is_number
from hpcsim.trajectory import Run

_ROWS_OF_A_RAMP = 50


@dataclass(frozen=True)
class StatePoint:
    """The replicas at the parameters in `where`: whole runs, or the same stretch of each."""

    where: dict[str, Any]
    runs: tuple[Run, ...]
    ramps: bool = False  # whether the parameters change within that stretch


def state_points(runs: Sequence[Run], settle: bool) -> list[StatePoint]:
    """In the order of their parameters, and of time. With `settle`, runs lose their unsettled frames."""
    names = list(dict.fromkeys(name for run in runs for name in run.params))
    points: list[StatePoint] = []
    for group in group_by(runs, names):
        for shape, replicas in _by_shape(group.runs).items():
            where = {name: _as_cell(value) for name, value in group.where.items()}
            where |= {name: value for name, value in shape if where.get(name) is None}
            if replicas[0].stages is not None:
                points += _stages(where, replicas)
            else:
                points.append(StatePoint(where, tuple(map(_settled, replicas) if settle else replicas)))
    return points


def varied(points: Sequence[StatePoint]) -> list[str]:
    """The parameters that differ between rows, but for those that only follow others."""
    names = dict.fromkeys(name for point in points for name in point.where)
    differing = [name for name in names if len({point.where.get(name) for point in points}) > 1]
    return not_in_all(differing, (_followers(point.runs[0]) for point in points))


def _followers(run: Run) -> set[str]:
    return models.followers(run.model.params) - run.varying.keys() if run.model else set()


def _by_shape(runs: Sequence[Run]) -> Mapping[tuple[tuple[str, int], ...], list[Run]]:
    """Boxes with different numbers of particles are no replicas, whatever their labels. Camera fields are."""
    shapes: dict[tuple[tuple[str, int], ...], list[Run]] = {}
    for run in runs:
        closed = run.periodic_axes.sum() + len(run.walls) == run.dim
        shapes.setdefault((("dim", run.dim), ("n", run.n)) if closed else (("dim", run.dim),), []).append(run)
    return dict(sorted(shapes.items()))


def _as_cell(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return " ".join(map(str, value))
    return value if value is None or isinstance(value, str | bool) or is_number(value) else str(value)


def _settled(run: Run) -> Run:
    return Excerpt(run, settling.settling_frames(run.observable("energy")), run.frames)


def _stages(where: dict[str, Any], replicas: Sequence[Run]) -> Iterator[StatePoint]:
    """A row for each stage that holds its parameters, and rows along each ramp at their mean parameters."""
    longest = max(replicas, key=lambda run: run.frames)
    assert longest.stages is not None
    borders = [0, *np.flatnonzero(np.diff(longest.stages)) + 1, longest.frames]
    for begin, end in itertools.pairwise(map(int, borders)):
        ramps = any(np.ptp(values[begin:end]) for values in longest.varying.values())
        rows = min(end - begin, _ROWS_OF_A_RAMP) if ramps else 1
        for first, stop in itertools.pairwise(begin + row * (end - begin) // rows for row in range(rows + 1)):
            now = {
                name: float(f"{values[first:stop].mean():.12g}") for name, values in longest.varying.items()
            }
            reached = [run for run in replicas if run.frames >= (stop if ramps else first + 1)]
            parts = tuple(Excerpt(run, first, min(stop, run.frames)) for run in reached)
            yield StatePoint({**where, "stage": int(longest.stages[first]), **now}, parts, ramps)
