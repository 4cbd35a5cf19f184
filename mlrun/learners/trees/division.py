"""Which models are trained by all ranks together, and which by one core each.

A tree needs dozens of collectives however few its rows, and a core that has a whole model needs none.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlrun.learners.trees.training import COLUMNS_PER_TREE

FEWEST_ROWS = 100_000  # a rank, for a model to be shared
_LONGEST_WAIT = 1.5  # A model stays whole up to this many times a core's even share of all the work.


def divide(shapes: Sequence[tuple[int, int]], ranks: int, cores: int) -> tuple[list[int], list[int]]:
    """Given each model's rows and columns: the models to share, and the others, the costliest first."""
    costs = [rows * min(columns, COLUMNS_PER_TREE) for rows, columns in shapes]
    longest = _LONGEST_WAIT * sum(costs) / cores
    shared = [k for k, (rows, _) in enumerate(shapes) if rows >= FEWEST_ROWS * ranks and costs[k] > longest]
    return shared, sorted(set(range(len(shapes))) - set(shared), key=lambda k: (-costs[k], k))
