"""Which particles of which frames become rows: as many passive as active ones, of each species."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from hpcsim.trajectory import Run

_PAIRS_PER_FRAME = 32  # taken from a frame before another is used, since each one costs a tessellation
_OVERLAP = 4  # A window starts at least this fraction of its length after the one before.


@dataclass(frozen=True)
class Picks:
    frame: np.ndarray  # (rows,) the first of the row's frames
    particle: np.ndarray  # (rows,)


def matched(active: np.ndarray, types: np.ndarray) -> np.ndarray:
    """For each species, how many pairs of an active and a passive particle it has."""
    species = int(types.max(initial=0)) + 1
    return np.minimum(*(np.bincount(types[kind], minlength=species) for kind in (active, ~active)))


def balanced(run: Run, types: np.ndarray, window: int, pairs: int, rng: np.random.Generator) -> Picks:
    """At most `pairs` active rows and as many passive ones, spread evenly over the run.

    Each row stands for `window` consecutive frames. Matching by species keeps a classifier from scoring on
    the rounding of a few active particles among the species.
    """
    active, starts = np.asarray(run.active), np.arange(0, run.frames - window + 1, max(1, window // _OVERLAP))
    frames, particles = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    if len(starts) and (each := min(int(matched(active, types).sum()), pairs)):
        each = min(each, max(_PAIRS_PER_FRAME, math.ceil(pairs / len(starts))))
        evenly = np.linspace(0, len(starts) - 1, min(len(starts), pairs // each)).round().astype(int)
        for start in starts[evenly]:
            seen = present(run, start, window)
            available = matched(active[seen], types[seen])
            counts = rng.multivariate_hypergeometric(available, min(each, available.sum()))
            for species in np.flatnonzero(counts):
                for kind in (active, ~active):
                    pool = np.flatnonzero(seen & kind & (types == species))
                    particles.append(rng.choice(pool, counts[species], replace=False))
            frames.append(np.full(2 * counts.sum(), start))
    return Picks(np.concatenate(frames), np.concatenate(particles))


def present(run: Run, start: int, window: int = 1) -> np.ndarray:
    """Which particles are in all these frames. In an open window they come and go."""
    if run.periodic_axes.all():
        return np.ones(run.n, bool)
    return np.isfinite(run.positions[start : start + window]).all(axis=(0, 2))


def base_rate(run: Run) -> float:
    """The share of active particles in a frame."""
    frames = np.linspace(0, run.frames - 1, 1 if run.periodic_axes.all() else min(run.frames, 32)).astype(int)
    seen = np.sum([present(run, frame) for frame in frames], axis=0)
    return float(seen[np.asarray(run.active)].sum() / max(1, seen.sum()))
