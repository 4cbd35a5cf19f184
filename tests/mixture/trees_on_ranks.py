"""Run under mpiexec by test_trees.py: trains on several ways of sharing the rows, and prints JSON."""

import json
import sys

import numpy as np

from hpcsim import parallel
from mlrun.learners.trees import Recipe, fit


def problem(rows, seed):
    """Two unit Gaussians, 2 apart: the best possible accuracy is Phi(1) = 0.8413."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2 == 0
    x = rng.normal(size=(rows, 4))
    x[y] += 1.0
    return x.astype(np.float32), y


def owners(layout, y, ranks):
    index = np.arange(len(y))
    return {
        "even": index // 2 % ranks,
        "uneven": np.minimum(index // 5, ranks - 1),  # five rows on each rank but the last
        "empty": np.full(len(y), ranks - 1),
        "by class": np.where(y, 0, ranks - 1),
    }[layout]


def accuracies(world):
    (x, y), validation, (test_x, test_y) = problem(3000, 1), problem(1000, 2), problem(20_000, 3)
    found = {}
    for layout in ("even", "uneven", "empty", "by class"):
        mine = owners(layout, y, world.size) == world.rank
        trees = fit(x[mine], y[mine], validation, Recipe(trees=30, leaves=6, learning_rate=0.3), world)
        probability = trees.probability(test_x)
        assert all(np.array_equal(probability, other) for other in world.allgather(probability))
        found[layout] = float(np.mean((probability > 0.5) == test_y))
    return found


class BrokenLink:
    """A communicator that fails inside LightGBM's callback."""

    def __init__(self, comm):
        self.comm = comm

    def __getattr__(self, name):
        if name == "Ialltoallv":
            raise RuntimeError("the link is down")
        return getattr(self.comm, name)


if __name__ == "__main__":
    world = parallel.world()
    if sys.argv[1:] == ["fail"] and world.rank == 1:
        world = parallel.World(world.rank, world.size, comm=BrokenLink(world.comm))
    with parallel.abort_on_error():
        result = accuracies(world)
    if world.is_root:
        print(json.dumps(result))
