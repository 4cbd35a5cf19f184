"""Statistics of a tracked particle's Voronoi cell over several frames, in any order."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

PERCENTILES = (5, 25, 50, 75, 95)


def columns(cell_columns: Sequence[str]) -> tuple[str, ...]:
    *shape, species = cell_columns
    kinds = ("mean", "deviation", *(f"p{percent}" for percent in PERCENTILES))
    return (*(f"{name}_{kind}" for kind in kinds for name in shape), species)


def statistics(series: np.ndarray) -> np.ndarray:
    """(rows, frames, cell columns) to (rows, columns). The last cell column, the species, is kept as it is.

    Percentiles interpolate linearly. A row with a NaN has a NaN mean.
    """
    ordered = np.array(series[:, :, :-1].transpose(0, 2, 1), order="C")
    ordered.sort()  # Several times faster than np.percentile, and the sums no longer depend on frame order.
    place = np.array(PERCENTILES) / 100 * (series.shape[1] - 1)
    low, high = ordered[..., np.floor(place).astype(int)], ordered[..., np.ceil(place).astype(int)]
    percentiles = np.moveaxis(low + (high - low) * (place % 1), -1, 0)
    blocks = [ordered.mean(axis=-1), ordered.std(axis=-1), *percentiles, series[:, 0, -1:]]
    return np.concatenate(blocks, axis=1, dtype=np.float32)
