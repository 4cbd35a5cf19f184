"""The space that a file's particles are in: its dimension, its periodic axes, and a box for each frame."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hpcsim.formats.frame import FormatProblem, Frame
from hpcsim.formats.options import ReadOptions

_ROUND_OFF = 1e-6  # of the system's size: single precision, or six printed digits


@dataclass(frozen=True)
class Geometry:
    origin: np.ndarray
    """(dim,), the same for all frames."""
    boxes: np.ndarray
    """(frames, dim). An open axis never changes: it is a window around all frames."""
    periodic: np.ndarray
    walls: tuple[int, ...] = ()


def window_around(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Edge lengths from ``low`` that hold ``high`` strictly inside, also in float32."""
    return np.where(high > low, (high - low) * (1 + _ROUND_OFF), 1.0)


def is_flat(positions: np.ndarray, within: Frame | None = None) -> bool:
    """Whether z is absent, or constant but for round-off. In a box, that may carry z to its far side."""
    if positions.shape[1] == 2:
        return True
    z = positions[:, 2] - positions[0, 2]
    if not z.any():
        return True
    if within is None or within.box is None:
        return bool(np.ptp(z) <= _ROUND_OFF * np.ptp(positions[:, :2], axis=0).max())
    if within.periodic[2] and within.box[2] > 0 and within.images is None:
        z = z - within.box[2] * np.rint(z / within.box[2])
    return bool(np.ptp(z) <= _ROUND_OFF * within.box[:2].max())


def find_geometry(
    index: np.ndarray, ends: tuple[Frame, Frame], frames: Iterable[Frame], dim: int, options: ReadOptions
) -> Geometry:
    """From the boxes, and the particles of the two `ends`. All `frames` are read only to find a window."""
    first = ends[0]
    periodic = np.array(first.periodic if options.periodic is None else options.periodic, bool)
    if periodic.ndim and len(periodic) < dim:
        raise FormatProblem(f"it is {dim}D, so periodic needs {dim} values")
    periodic = np.resize(periodic, 3)[:dim]
    walls = np.array([axis in (options.walls or first.walls) for axis in "xyz"])
    if walls[dim:].any():
        raise FormatProblem("it is 2D, so it has no walls across z")
    periodic &= ~walls[:dim]
    if first.box is None and options.box is None:
        if walls.any():
            raise FormatProblem("it has no box to say where its walls are; give its edge lengths with box")
        if options.periodic is not None and periodic.any():
            raise FormatProblem("it has no box to be periodic in; give its edge lengths with box")
        low, high = _extent(frames, dim)
        return Geometry(
            low, np.broadcast_to(window_around(low, high), (len(index), dim)), np.zeros(dim, bool)
        )

    origins, boxes = _stated_boxes(index, first, dim, options)
    origin, box = origins[0], boxes[0]
    low, high = origins.min(axis=0), (origins + boxes).max(axis=0)
    # Images count boxes of the file's own size, so an axis that has them keeps it.
    free = ~periodic & (~np.array(first.periodic[:dim]) | (first.images is None)) & (options.box is None)
    free &= ~walls[:dim]
    if free.any() and (first.origin is None or _sticks_out(_extent(ends, dim), low, high)[free].any()):
        seen = _extent(frames, dim)
        if first.origin is None:  # Then the box may as well be centred on 0.
            shift = box / 2 * (_sticks_out(seen, low, high) & (seen[0] < 0))
            low, high = low - shift, high - shift
        outside = _sticks_out(seen, low, high)
        low, high = np.where(outside, [np.minimum(low, seen[0]), np.maximum(high, seen[1])], [low, high])
    window = np.where(np.isclose(high - low, box, rtol=1e-12, atol=0), box, window_around(low, high))
    boxes = np.where(free, window, boxes[:1] if (boxes == box).all() else boxes)
    return Geometry(
        np.where(free, low, origin),
        np.broadcast_to(boxes, (len(index), dim)),
        periodic,
        tuple(np.flatnonzero(walls).tolist()),
    )


def _stated_boxes(
    index: np.ndarray, first: Frame, dim: int, options: ReadOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's lower corner and edges. A frame that lacks them is refused when it is read."""
    box = np.asarray(options.box if first.box is None else first.box, np.float64)[:dim]
    origin = np.zeros(dim) if first.origin is None else first.origin[:dim]
    if len(box) < dim or not (np.isfinite(box + origin) & (box > 0)).all():
        raise FormatProblem(f"its {dim}D particles need {dim} positive box edges, not {box.tolist()}")
    given = box if options.box is None else options.box[:dim]
    if len(given) < dim or not np.allclose(given, box, rtol=1e-5):
        raise FormatProblem(f"it states its own box, {box.tolist()}; leave out box")
    boxes, origins = index["box"][:, :dim], index["origin"][:, :dim]
    boxes, origins = np.where(boxes > 0, boxes, box), np.where(np.isfinite(origins), origins, origin)
    if options.origin is not None:
        origins[:] = options.origin[:dim]
    return origins, boxes


def _extent(frames: Iterable[Frame], dim: int) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.full(dim, np.inf), np.full(dim, -np.inf)
    for frame in frames:
        low = np.minimum(low, frame.positions[:, :dim].min(axis=0))
        high = np.maximum(high, frame.positions[:, :dim].max(axis=0))
    return low, high


def _sticks_out(extent: tuple[np.ndarray, np.ndarray], low: np.ndarray, high: np.ndarray) -> np.ndarray:
    slack = _ROUND_OFF / 2 * (high - low)
    return (extent[0] < low - slack) | (extent[1] > high + slack)
