"""Several runs, or several moments of one, side by side under one key to their colours."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from hpcsim.trajectory import Run
from hpcsim.views.colours import Colouring
from hpcsim.views.frames import Scene
from hpcsim.views.names import state
from hpcsim.views.plots import Plot

MOST_COLUMNS = 8
_HIGHEST = 9.0  # inches: all rows together
_ELONGATED = 2.0  # A box this much wider than high gets two columns of a page.


@dataclass(frozen=True, eq=False)
class Tile:
    """One panel, and the frames that it shows in turn."""

    scene: Scene
    frames: np.ndarray
    title: str

    def frame(self, step: int) -> int:
        """A run that is shorter than the others stays at its end."""
        return int(self.frames[min(step, len(self.frames) - 1)])

    def moment(self, step: int) -> str:
        """The time, with as many places at every step, and the parameters that change with it."""
        frame, times, is_still = self.frame(step), self.scene.times, len(self.frames) == 1
        gaps = np.diff(times if is_still else times[self.frames])
        places = 1 - math.floor(math.log10(gaps.min())) if len(gaps) and gaps.min() > 0 else 5
        time = f"{round(times[frame], places + 1):.9g}" if is_still else f"{times[frame]:.{max(places, 0)}f}"
        varying = {name: float(f"{values[frame]:.4g}") for name, values in self.scene.run.varying.items()}
        return state({"time": time, **varying}, math=is_still)


class Gallery:
    """A figure that is laid out once, and into which any step can then be drawn."""

    def __init__(self, tiles: Sequence[Tile], columns: int, colouring: Colouring, clipped: bool) -> None:
        self.tiles, self.colouring = tiles, colouring
        boxes = [_largest_box(tile.scene, tiles) for tile in tiles]
        width, height = tiles[0].scene.extent(boxes[0]).size
        rows = math.ceil(len(tiles) / columns)
        tallest = min(_HIGHEST / rows, 4.5)
        plot = Plot(
            "", "", "", len(tiles), columns, height=tallest, pictures=True, wide=width > _ELONGATED * height
        )
        panels = [plot.panel(tile.title, "x", "y") for tile in tiles]
        self.axes: list[Axes] = [panel.axes for panel in panels]
        for tile, axes, box in zip(tiles, self.axes, boxes, strict=True):
            tile.scene.prepare(axes, box)

        # A clock that all panels share is shown once, under the last row.
        shared = len({(tile.moment(0), tile.moment(-1)) for tile in tiles}) == 1
        self._clocked = [(rows - 1) * columns] if shared else list(range(len(tiles)))
        for k in self._clocked:
            self.axes[k].set_xlabel(tiles[k].moment(0), loc="left", labelpad=2)
        if len(colouring.classes) > 1:
            plot.handles, plot.legend_title = colouring.handles, colouring.label or None
        elif not colouring.classes:
            bar = plot.colour_bar(colouring.scale, colouring.label, extend="both" if clipped else "neither")
            if colouring.ticks:
                bar.set_ticks(list(colouring.ticks), labels=list(colouring.ticks.values()))
        self.figure = plot.arrange()

    @property
    def steps(self) -> int:
        return max(len(tile.frames) for tile in self.tiles)

    def draw(
        self, step: int, values: Sequence[np.ndarray] | None = None, painted: bool = False
    ) -> list[Artist]:
        """Add the particles and boxes of one step, and return their artists from back to front."""
        artists = []
        for k, (tile, axes) in enumerate(zip(self.tiles, self.axes, strict=True)):
            frame = tile.frame(step)
            own = self.colouring.of(tile.scene.run, frame) if values is None else values[k]
            artists += tile.scene.draw(axes, frame, self.colouring.rgba(own), painted)
        return artists

    def clocks(self, step: int) -> list[Artist]:
        """The labels of time, set to one step."""
        for k in self._clocked:
            self.axes[k].xaxis.label.set_text(self.tiles[k].moment(step))
        return [self.axes[k].xaxis.label for k in self._clocked]


def _largest_box(scene: Scene, tiles: Sequence[Tile]) -> np.ndarray:
    """All frames of a run are drawn to one scale, also if its box changes."""
    frames = np.concatenate([tile.frames for tile in tiles if tile.scene is scene])
    return scene.run.boxes[frames].max(axis=0)


def point_of(run: Run) -> dict[str, object]:
    """The parameters by which a run's name tells it from the others of its study."""
    labels = {"start": (getattr(run, "spec", None) or {}).get("start"), **run.params}
    named = [word.partition("=")[0] for word in run.name.split() if "=" in word]
    return {name: labels[name] for name in named if name in labels}


def titles_of(runs: Sequence[Run]) -> list[str]:
    """Each run's state point, or its name where that does not tell them apart."""
    differing = [key for key in runs[0].params if len({repr(run.params.get(key)) for run in runs}) > 1]
    points = [point_of(run) or {key: run.params.get(key) for key in differing} for run in runs]
    titles = [state(point, math=True) for point in points]
    return titles if len(set(titles)) == len(runs) else [run.name[-60:] for run in runs]


def in_rows(tiles: list[Tile]) -> tuple[list[Tile], int]:
    """The tiles in reading order, and the length of a row.

    In a full grid of two parameters, the one with more values runs along the rows.
    """
    points = [tuple(point_of(tile.scene.run).values()) for tile in tiles]
    if all(len(point) == 2 for point in points):
        first, second = (list(dict.fromkeys(values)) for values in zip(*points, strict=True))
        is_full = points == list(itertools.product(first, second))
        rows, columns = sorted((len(first), len(second)))
        if is_full and rows > 1 and columns <= MOST_COLUMNS:
            turned = [tile for k in range(rows) for tile in tiles[k::rows]]
            return turned if len(first) > len(second) else tiles, columns
    return tiles, balanced_columns(len(tiles))


def balanced_columns(count: int) -> int:
    most = 4 if count <= 16 else 6
    return math.ceil(count / math.ceil(count / most))
