"""Numbers that sum up the Voronoi cells of a frame or a movie, and how many independent cells it holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlrun.activity.movie import Footage
from mlrun.representations.surroundings.sets import columns_of
from mlrun.representations.surroundings.snapshots import DENSITY

# The count of faces and the shortest edge jump when coordinates are rounded to pixels, so they are not used.
_LENGTHS = ("centroid_offset", "neighbor_max", "neighbor_min", "vertex_pair_max", "vertex_max", "vertex_min")
_COLUMNS = [columns_of("voronoi").index(name) for name in ("volume", "surface", *_LENGTHS)]
_LEVELS = (0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99)
_TILES = 4  # along each of the first two axes


@dataclass(frozen=True)
class Summary:
    terms: np.ndarray  # their means over the inner cells
    cells: float  # what these are worth, in cells of a single frame
    edge: float  # the share of the detections that lie at the edge


def knots_of(movies: Sequence[Footage]) -> np.ndarray:
    """(levels, features) quantiles of the movies' first frames, which fix the terms."""
    return np.quantile(np.concatenate([_shapes(movie, 0)[::20] for movie in movies]), _LEVELS, axis=0)


def terms(movie: Footage, index: int, knots: np.ndarray) -> np.ndarray:
    """(inner cells, terms) of a frame. Their means give each feature's distribution and each pair's link.

    A ramp rises from 0 to 1 between two knots. All terms are bounded, so no freak cell moves a mean.
    """
    knots = knots.astype(np.float32)
    widths = np.maximum(np.diff(knots, axis=0), 1e-6)
    ramps = np.clip((_shapes(movie, index)[:, None] - knots[:-1]) / widths, 0, 1)
    ranks = ramps.sum(axis=1) - len(widths) / 2
    first, second = np.triu_indices(len(_COLUMNS), 1)
    return np.concatenate([ramps.reshape(len(ramps), -1), ranks[:, first] * ranks[:, second]], axis=1)


def summarise(movie: Footage, index: int, terms: np.ndarray) -> Summary:
    return Summary(terms.mean(axis=0, dtype=float), len(terms), 1 - movie.inner[movie.rows[index]].mean())


def pooled(frames: Sequence[Summary], independent: float) -> Summary:
    """Large eddies outlast the small ones that `independent` was measured on, so only its root counts."""
    cells = np.array([frame.cells for frame in frames])
    mean = np.average([frame.terms for frame in frames], axis=0, weights=cells)
    edge = np.average([frame.edge for frame in frames], weights=cells)
    return Summary(mean, float(cells.mean() * np.sqrt(independent)), float(edge))


def independent_frames(tiled: Sequence[np.ndarray]) -> float:
    """How many frames are independent, given the `tile_sums` of each.

    Averaging over independent frames shrinks the differences between the tiles of the field. Over frames of
    a glass, or of a fast camera, it does not. The column that shrinks least decides.
    """
    sums = np.array(tiled)
    alone, together = (sums**2).sum(axis=(0, 1)), (sums.sum(axis=0) ** 2).sum(axis=0)
    repeats = np.max(together / np.maximum(alone, 1e-30))
    return len(sums) / float(np.clip(repeats, 1, len(sums)))


def tile_sums(movie: Footage, index: int, values: np.ndarray) -> np.ndarray:
    """(tiles, columns): the inner cells' `values` less their mean, summed over equally filled tiles."""
    positions = movie.frames[index].positions[movie.inner[movie.rows[index]]]
    strip = np.argsort(np.argsort(positions[:, 0])) * _TILES // len(positions)
    order = np.lexsort((positions[:, 1], strip))
    return np.array([tile.sum(axis=0) for tile in np.array_split(values[order] - values.mean(0), _TILES**2)])


def _shapes(movie: Footage, index: int) -> np.ndarray:
    """A frame's inner cells at its own density, so that it gives the same alone as in a movie."""
    rows, dim = movie.rows[index], len(movie.frames[index].box)
    shapes = movie.cells[rows][movie.inner[rows]][:, _COLUMNS]
    dimensions = np.array([dim, dim - 1, *(1 for _ in _LENGTHS)], np.float32)
    return shapes * (shapes[:, 0].mean() * DENSITY) ** (-dimensions / dim)
