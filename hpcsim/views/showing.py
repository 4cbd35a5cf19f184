"""`show`: snapshots and movies of runs."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hpcsim.engine import Simulation
from hpcsim.errors import InputError, require_installed
from hpcsim.files import replacing, user_path
from hpcsim.formats.choosing import AnyRuns, is_dataset, runs_of
from hpcsim.formats.options import select_frames
from hpcsim.trajectory import ArrayRun, Run
from hpcsim.views import movies
from hpcsim.views.colours import Colour, Colouring, colouring_of
from hpcsim.views.frames import Scene
from hpcsim.views.gallery import MOST_COLUMNS, Gallery, Tile, balanced_columns, in_rows, point_of, titles_of
from hpcsim.views.names import spelled
from hpcsim.views.style import COLUMN, styled

STILLS = (".png", ".pdf", ".svg")
MOST_PANELS = 48
MOST_FRAMES = 300  # of a movie, unless they are asked for
_DPI, _FPS = (30, 1200), (1, 50)  # A GIF cannot go faster.
_MANY = 50_000  # particles, which need more pixels


@styled()
def show(
    source: AnyRuns,
    output: str | os.PathLike[str] | None = None,
    *,
    where: Mapping[str, Any] | None = None,
    frames: int | slice | str | None = None,
    color: Colour | None = None,
    diameter: float | None = None,
    slab: bool = False,
    window: Sequence[float] | None = None,
    fps: float = 20,
    dpi: float | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Figure | movies.Movie:
    """Draw particles to scale: a snapshot, which is returned as a Matplotlib figure, or a movie.

    `source` is a run, a list of runs or a `Simulation`; a data set, of which each state point that matches
    `where` gets a panel; or what `hpcsim.read` takes, with its `options`. `output` ends in .png, .pdf or .svg
    for a snapshot and in .gif or .mp4 for a movie. `frames` defaults to the last for a snapshot, and for a
    movie to all, or to 300 or fewer at an even stride.

    `color` is species, activity, heading, order, orientation, defects or density; a number for each particle;
    a function of a run and a frame that gives those; or `mlrun.colouring(model)`. By default it is activity
    where only some particles are active, and species elsewhere. `diameter` replaces the particles' own.
    `slab` shows a layer across the middle of a 3D box. `window`, (x0, x1, y0, y1), shows a part of the plane.
    """
    path = None if output is None else _checked(user_path(output), overwrite)
    write = movies.WRITERS.get(path.suffix.lower()) if path else None
    for name, value, (low, high) in (("fps", fps, _FPS), ("dpi", dpi, _DPI)):
        if value is not None and not low <= value <= high:
            raise InputError(f"{name} must lie between {low} and {high}, not {value:g}.")
    source = _present(source) if isinstance(source, Simulation) else source
    runs = runs_of(source, where or {}, options)
    runs = _first_replicas(runs) if is_dataset(source) and "replica" not in (where or {}) else runs
    chosen = [_frames(run, frames, movie=bool(write)) for run in runs]
    _check_panels(runs, len(runs) if write else sum(map(len, chosen)))
    colouring = _colouring(runs, color)
    scenes = [
        Scene.of(run, int(at[-1]), diameter, slab, window) for run, at in zip(runs, chosen, strict=True)
    ]
    tiles = [Tile(*each) for each in zip(scenes, chosen, titles_of(runs), strict=True)]

    if path and write:
        gallery = _movie(tiles, colouring)
        with replacing(path) as draft:
            write(draft, movies.pictures(gallery, dpi or _movie_dpi(gallery)), fps)
        return movies.Movie(path, gallery.steps)
    figure = _snapshots(tiles, colouring)
    if path:
        with replacing(path) as draft:
            figure.savefig(draft, format=path.suffix[1:], dpi=dpi or (600 if runs[0].n > _MANY else 300))
    return figure


def _checked(path: Path, overwrite: bool) -> Path:
    suffix = path.suffix.lower()
    if suffix not in (*STILLS, *movies.WRITERS) or path.is_dir():
        raise InputError(
            f"{path} should be a file that ends in {', '.join(STILLS)} for a snapshot, or in "
            f"{' or '.join(movies.WRITERS)} for a movie."
        )
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or pass overwrite (--overwrite).")
    if suffix == ".mp4":
        require_installed("imageio_ffmpeg", extra="movies")
    return path


def _present(simulation: Simulation) -> Run:
    """Its present state, as a run of one frame."""
    model = simulation.model
    run = ArrayRun(
        simulation.positions[None],
        simulation.box,
        times=[simulation.time],
        types=simulation.types,
        active=simulation.active,
        headings=simulation.headings[None],
        periodic=[axis not in model.wall_axes for axis in range(model.dim)],
        name="the simulation",
    )
    run.model, run.walls, run.diameters = model, model.wall_axes, simulation.diameters
    return run


def _first_replicas(runs: list[Run]) -> list[Run]:
    first: dict[str, Run] = {}
    for run in runs:
        first.setdefault(repr((sorted(run.params.items()), point_of(run))), run)
    return list(first.values())


def _frames(run: Run, frames: int | slice | str | None, movie: bool) -> np.ndarray:
    if frames is None:
        frames = slice(None, None, math.ceil(run.frames / MOST_FRAMES)) if movie else -1
    return select_frames(run.frames, frames if isinstance(frames, slice) else str(frames))


def _check_panels(runs: Sequence[Run], count: int) -> None:
    if len({run.dim for run in runs}) > 1:
        raise InputError("These runs are in both 2D and 3D. Choose one, as with --where dim=2.")
    if count <= MOST_PANELS:
        return
    example = next(
        (f", as with --where {name}={spelled(value)}" for name, value in point_of(runs[0]).items()), ""
    )
    fewer = (
        f"Choose fewer runs{example}" if len(runs) > MOST_PANELS else "Choose fewer frames, or make a movie"
    )
    raise InputError(f"That would be {count:,} panels, and a picture has at most {MOST_PANELS}. {fewer}.")


def _colouring(runs: Sequence[Run], color: Colour | None) -> Colouring:
    """One for all runs, each of which must allow it."""
    if color is None:
        flags = [run.active for run in runs]
        mixed = [each is not None and each.any() and not each.all() for each in flags]
        color = "activity" if any(mixed) and all(each is not None for each in flags) else "species"
    return max((colouring_of(run, color) for run in runs), key=lambda each: len(each.classes) or math.inf)


def _snapshots(tiles: list[Tile], colouring: Colouring) -> Figure:
    """Several frames of a run stand in a row."""
    moments = len(tiles[0].frames)
    if moments == 1:
        tiles, columns = in_rows(tiles)
    else:
        columns = moments if len(tiles) > 1 and moments <= MOST_COLUMNS else balanced_columns(moments)
    tiles = [
        Tile(tile.scene, tile.frames[k : k + 1], "" if k else tile.title)
        for tile in tiles
        for k in range(len(tile.frames))
    ]
    values = [colouring.of(tile.scene.run, tile.frame(0)) for tile in tiles]
    gallery = Gallery(tiles, columns, colouring.fitted(values), clipped=False)
    gallery.draw(0, values)
    return gallery.figure


def _movie(tiles: list[Tile], colouring: Colouring) -> Gallery:
    """A scale without limits gets those of the first, middle and last frames."""
    samples = (
        colouring.of(tile.scene.run, tile.frame(step))
        for tile in tiles
        for step in (0, len(tile.frames) // 2, -1)
    )
    return Gallery(*in_rows(tiles), colouring.fitted(samples), clipped=colouring.limits is None)


def _movie_dpi(gallery: Gallery) -> float:
    width = gallery.figure.get_figwidth()
    return (1400 if width > COLUMN or gallery.tiles[0].scene.run.n > _MANY else 810) / width
