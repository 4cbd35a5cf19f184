"""One frame of a run on a pair of axes: its particles to scale, its box and its walls."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.transforms import Bbox, TransformedBbox

from hpcsim.errors import InputError
from hpcsim.trajectory import Run
from hpcsim.views.colours import Colour, colouring_of
from hpcsim.views.discs import draw_discs
from hpcsim.views.sizes import diameters_of
from hpcsim.views.style import GREY, INK, PALE

_TURN, _TILT = math.radians(28), math.radians(20)
# A box in 3D is seen from the side, with z upwards. The rows point right, up and away from the viewer.
_CAMERA = np.array(
    [
        [math.cos(_TURN), math.sin(_TURN), 0],
        [-math.sin(_TURN) * math.sin(_TILT), math.cos(_TURN) * math.sin(_TILT), math.cos(_TILT)],
        [-math.sin(_TURN) * math.cos(_TILT), math.cos(_TURN) * math.cos(_TILT), -math.sin(_TILT)],
    ],
    np.float32,
)
_PALE_BYTES = np.rint(255 * np.array(to_rgba(PALE))).astype(np.uint8)
_BOX, _WALL = {"color": GREY, "lw": 0.6}, {"color": INK, "lw": 2.0, "capstyle": "projecting"}


@dataclass(frozen=True, eq=False)
class Scene:
    """A run, and how it is drawn. With `slab`, a layer across the middle of a 3D box is seen from above."""

    run: Run
    diameters: np.ndarray
    slab: bool = False
    window: Bbox | None = None

    @classmethod
    def of(
        cls, run: Run, frame: int, diameter: float | None, slab: bool, window: Sequence[float] | None
    ) -> "Scene":
        if not -run.frames <= frame < run.frames:
            raise InputError(f"{run.name} has no frame {frame}: it has {run.frames:,}, counted from 0.")
        if diameter is not None and not 0 < diameter <= run.box.max():
            raise InputError(f"diameter must be above 0 and at most the box's edge, not {diameter:g}.")
        if slab and run.dim != 3:
            raise InputError(f"A slab is a layer of a 3D box, and {run.name} is in 2D.")
        if window is not None and run.dim == 3 and not slab:
            raise InputError("A window is a part of a plane. In 3D, ask for a slab too.")
        part = None if window is None else _window(window, run.boxes[frame])
        diameters = diameters_of(run, frame) if diameter is None else np.full(run.n, diameter)
        return cls(run, diameters, slab, part)

    @functools.cached_property
    def times(self) -> np.ndarray:
        return self.run.times

    @property
    def is_flat(self) -> bool:
        return self.run.dim == 2 or self.slab

    def extent(self, box: np.ndarray) -> Bbox:
        """What a picture of this box must take in."""
        if self.is_flat:
            return self._field(box).padded(0.01 * self._field(box).size.max())
        corners = _corners(box) @ _CAMERA[:2].T
        return Bbox([corners.min(axis=0), corners.max(axis=0)]).padded(0.55 * self.diameters.max())

    def _field(self, box: np.ndarray) -> Bbox:
        return self.window or Bbox([(0, 0), box[:2]])

    def prepare(self, axes: Axes, box: np.ndarray) -> None:
        extent = self.extent(box)
        axes.set(xlim=extent.intervalx, ylim=extent.intervaly, aspect="equal", xticks=[], yticks=[])
        axes.set_frame_on(False)

    def draw(self, axes: Axes, frame: int, colours: np.ndarray, painted: bool = False) -> list[Artist]:
        """Add a frame's artists, and return them from back to front."""
        positions, box = self.run.positions[frame], self.run.boxes[frame]
        seen = np.flatnonzero(np.isfinite(positions).all(axis=1))
        if not self.is_flat:
            return self._draw_in_depth(axes, positions[seen], box, seen, colours)
        if self.slab:
            spacing = (box.prod() / max(len(seen), 1)) ** (1 / 3)
            seen = seen[np.abs(positions[seen, 2] - box[2] / 2) < spacing / 2]
            seen = seen[np.argsort(-positions[seen, 2])]  # The highest hide the others.
        else:  # Where they overlap, the pale lie below.
            seen = seen[np.argsort(_is_pale(colours)[seen], kind="stable")]
        centres, rows = self._with_images(positions[seen, :2], seen, box)
        field = self._field(box)
        if self.window:
            near = field.padded(self.diameters.max() / 2)
            inside = ((centres >= near.min) & (centres <= near.max)).all(axis=1)
            centres, rows = centres[inside], rows[inside]
        discs = draw_discs(axes, centres, self.diameters[rows], colours[rows], painted=painted)
        discs.set_clip_path(None)
        discs.set_clip_box(TransformedBbox(field, axes.transData))
        edges = _edges(field.size) + field.min
        walls = _lines(axes, edges[self._on_walls(edges, box)], zorder=3, **_WALL)
        return [discs, _lines(axes, edges, zorder=2, **_BOX), walls]

    def _with_images(self, centres: np.ndarray, rows: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, ...]:
        """A particle that reaches over a periodic edge comes in again at the opposite one."""
        for axis in np.flatnonzero(self.run.periodic_axes[:2]):
            from_middle = centres[:, axis] - box[axis] / 2
            over = np.abs(from_middle) + self.diameters[rows] / 2 > box[axis] / 2
            images = centres[over]
            images[:, axis] -= np.sign(from_middle[over]) * box[axis]
            centres, rows = np.concatenate([centres, images]), np.concatenate([rows, rows[over]])
        return centres, rows

    def _draw_in_depth(
        self, axes: Axes, positions: np.ndarray, box: np.ndarray, rows: np.ndarray, colours: np.ndarray
    ) -> list[Artist]:
        viewed = positions @ _CAMERA.T
        order = np.argsort(viewed[:, 2])
        rows = rows[order]
        colours = colours[rows]
        # The pale ones would hide the others. All their layers together dim by a half.
        colours[_is_pale(colours), 3] = 1 + 0.6 * 255 / np.cbrt(len(rows) + 1)
        spheres = draw_discs(axes, viewed[order, :2], self.diameters[rows], colours, spheres=True)
        edges, corners = _edges(box), _corners(box)
        behind = (edges == corners[np.argmax(corners @ _CAMERA[2])]).all(axis=2).any(axis=1)
        flat, wall = edges @ _CAMERA[:2].T, self._on_walls(edges, box)
        return [
            _lines(axes, flat[behind], zorder=0, **_BOX),
            _lines(axes, flat[behind & wall], zorder=0, **_WALL),
            spheres,
            _lines(axes, flat[~behind], zorder=2, **_BOX),
            _lines(axes, flat[~behind & wall], zorder=3, **_WALL),
        ]

    def _on_walls(self, edges: np.ndarray, box: np.ndarray) -> np.ndarray:
        """Whether each edge has both its ends in one wall."""
        axes = [axis for axis in self.run.walls if axis < edges.shape[2]]
        low, high = (np.isclose(edges[..., axes], end).all(axis=1) for end in (0, box[axes]))
        return np.any(np.logical_or(low, high), axis=1)


def _is_pale(colours: np.ndarray) -> np.ndarray:
    """The particles that are only a backdrop, such as passive ones."""
    return colours.view(np.uint32)[:, 0] == _PALE_BYTES.view(np.uint32)


def _window(ends: Sequence[float], box: np.ndarray) -> Bbox:
    """The part of the box between (x0, x1, y0, y1)."""
    if len(ends) == 4:
        low, high = np.clip(np.reshape(ends, (2, 2)).T, 0, box[:2])
        if (high - low > 1e-4 * box[:2]).all():
            return Bbox([low, high])
    raise InputError(
        f"window is x0,x1,y0,y1, each pair rising, within the box from 0,0 to {box[0]:g},{box[1]:g}; "
        f"not {','.join(f'{end:g}' for end in ends)}."
    )


def _corners(box: np.ndarray) -> np.ndarray:
    return np.array(list(itertools.product((0, 1), repeat=len(box)))) * box


def _edges(box: np.ndarray) -> np.ndarray:
    """(edges, 2, dim): the pairs of corners that differ along one axis."""
    pairs = itertools.combinations(_corners(box), 2)
    return np.array([(a, b) for a, b in pairs if np.count_nonzero(a != b) == 1])


def _lines(axes: Axes, segments: np.ndarray, **style: object) -> Artist:
    return axes.add_collection(LineCollection(segments, clip_on=False, **style), autolim=False)


def draw_frame(
    ax: Axes,
    run: Run,
    frame: int = -1,
    color: Colour = "species",
    *,
    diameter: float | None = None,
    slab: bool = False,
    window: Sequence[float] | None = None,
) -> ScalarMappable:
    """Draw a frame on Matplotlib axes, and return its scale of colours, as for `Figure.colorbar`.

    `color` is species, activity, heading, order, orientation, defects or density; a number for each particle;
    a function of a run and a frame that gives those; or a `Colouring`. `diameter` replaces the particles'
    own. Of a 3D box, `slab` shows a layer across the middle. `window` is (x0, x1, y0, y1).
    """
    scene, colouring = Scene.of(run, frame, diameter, slab, window), colouring_of(run, color)
    values = colouring.of(run, frame % run.frames)
    colouring = colouring.fitted([values])
    scene.prepare(ax, run.boxes[frame])
    scene.draw(ax, frame, colouring.rgba(values))
    scale = colouring.scale
    scale.axes = ax  # where a colour bar goes
    return scale
