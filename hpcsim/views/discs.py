"""Particles on axes, at their true size: as shapes where they are few, and painted where they are many."""

import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from numpy.typing import ArrayLike

from hpcsim import backends

_MOST_SHAPES = 10_000  # A shape takes some tens of microseconds, and a painted disc well under one.


def paint(
    discs: np.ndarray, colours: np.ndarray, size: tuple[int, int], spheres: bool = False, device: str = "cpu"
) -> np.ndarray:
    """An RGBA picture of this width and height, bottom row first, of discs (x, y, radius) in pixels.

    `colours` are RGBA bytes. Earlier discs hide later ones.
    """
    backend, (width, height) = backends.get(device), size
    picture = backend.empty((height, width, 4), np.uint8)
    backend.kernel("views/discs.cu", "paint")(
        1,
        np.int32(len(discs)),
        backend.to_device(discs, np.float32),
        backend.to_device(colours, np.uint8),
        *map(np.int32, (spheres, width, height)),
        backend.zeros(picture.shape, np.float32),
        picture,
    )
    return backend.to_host(picture)


class _Painted(Artist):
    """Painted when the figure is drawn, so that it has the pixels of whatever file it goes to."""

    zorder = 1

    def __init__(
        self, centres: np.ndarray, diameters: np.ndarray, colours: np.ndarray, spheres: bool
    ) -> None:
        super().__init__()
        self._centres, self._diameters, self._colours, self._spheres = centres, diameters, colours, spheres
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        if not self.get_visible():
            return
        area, zoom = self.axes.bbox, renderer.get_image_magnification()
        corner = np.floor(area.min * zoom)
        width, height = (math.ceil(extent) for extent in area.max * zoom - corner)
        origin, across = self.axes.transData.transform([(0, 0), (1, 1)]) * zoom
        discs = np.empty((len(self._centres), 3), np.float32)
        discs[:, :2] = self._centres * (across - origin) + (origin - corner)
        discs[:, 2] = self._diameters * abs(across[0] - origin[0]) / 2
        context = renderer.new_gc()
        context.set_clip_rectangle(self.get_clip_box() or area)
        picture = paint(discs, self._colours, (width, height), self._spheres)
        renderer.draw_image(context, *(corner / zoom), picture)
        context.restore()


def draw_discs(
    axes: Axes,
    centres: np.ndarray,
    diameters: ArrayLike,
    colours: np.ndarray,
    *,
    spheres: bool = False,
    painted: bool = False,
) -> Artist:
    """Add discs to axes of equal aspect. `colours` are RGBA bytes, and earlier discs hide later ones."""
    diameters = np.broadcast_to(diameters, len(centres))
    if painted or spheres or len(centres) > _MOST_SHAPES:
        return axes.add_artist(_Painted(centres, diameters, colours, spheres))
    faces, sizes = colours[::-1] / 255, diameters[::-1]
    shapes = EllipseCollection(sizes, sizes, 0, units="xy", offsets=centres[::-1])
    rim = min(0.4, 8 / math.sqrt(len(centres) + 1))  # points: thinner where there are more, and so smaller
    shapes.set(offset_transform=axes.transData, fc=faces, ec=faces * (0.6, 0.6, 0.6, 1), lw=rim)
    return axes.add_collection(shapes, autolim=False)
