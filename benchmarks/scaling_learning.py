"""What the ranks of `benchmarks.scaling --learning` do: train one model together, on made-up data.

A model is timed from its rows in memory to its last step, with binning and DDP's set-up.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from hpcsim import parallel


def trees(quick: bool, device: str) -> dict[str, Any]:
    """40 trees on 5 million rows as wide as the Voronoi features. An eighth as many rows validate."""
    from mlrun.learners.trees import Recipe, fit

    world, rows = parallel.world(), 20_000 if quick else 5_000_000
    x, y = _table(rows // world.size, seed=1 + world.rank)
    validation = _table(rows // 8, seed=0)
    return {"rows": rows, **_timed(lambda: fit(x, y, validation, Recipe(trees=40), world))}


def network(quick: bool, device: str) -> dict[str, Any]:
    """The `small` network on images of 1936 particles, in batches of 1024."""
    from hpcsim.study.melting import MeltingSettings
    from hpcsim.trajectory import ArrayRun
    from mlrun.learners import ranks, training
    from mlrun.learners.networks import Design
    from mlrun.representations.images import Images

    frames, epochs = (64, 1) if quick else (2048, 48)
    rng, place = np.random.default_rng(0), ranks.torch_device(device)
    runs = [ArrayRun(rng.random((frames // 2, 1936, 2), np.float32), [1, 1]) for _ in range(2)]

    def train(epochs: int) -> None:
        design = Design.choose(MeltingSettings(network="small", batch=1024, epochs=epochs), 1936, frames)
        assert design.pixels
        images = Images(runs, design.pixels, place, ranks.free_memory(place))
        training.fit(training.Lesson("", design, images, np.arange(frames), np.eye(2), np.ones(2), seed=0))

    with ranks.process_group(place):
        train(1)  # compiles the kernel, and loads what torch loads at first use
        return {"rows": frames * epochs, **_timed(lambda: train(epochs))}


LEARNERS = {"trees": trees, "network": network}


def _table(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, 11), np.float32)
    return x, x.sum(axis=1) + x[:, 0] * x[:, 1] > rng.normal(0, 2, rows)


def _timed(work: Callable[[], object]) -> dict[str, float]:
    """The slowest rank's time, and the busiest one's CPU time."""
    world = parallel.world()
    world.barrier()
    start, cpu_start = time.perf_counter(), time.process_time()
    work()
    everyone = world.allgather((time.perf_counter() - start, time.process_time() - cpu_start))
    seconds, cpu_seconds = map(max, zip(*everyone, strict=True))
    return {"seconds": seconds, "cpu_seconds": cpu_seconds}
