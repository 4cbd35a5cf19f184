"""Small sweeps with known transitions, and settings that learn them in a fraction of a second."""

import numpy as np

from hpcsim.study.melting import MeltingSettings
from hpcsim.trajectory import ArrayRun

SIDE = 6
BOX = SIDE * np.array([1, np.sqrt(3) / 2]) * np.sqrt(2 / np.sqrt(3))  # density 1


def settings(**changes):
    """For the default network, on invariants."""
    return MeltingSettings(**{"epochs": 3, "criterion": False, "compare": []} | changes)


def image_settings(**changes):
    quick = {
        "pixels": 16,
        "hidden": [48],
        "epochs": 50,
        "learning_rate": 4e-3,
        "criterion": False,
        "compare": [],
    }
    return MeltingSettings(**quick | changes)


def gas(random, frames):
    return random.random((frames, SIDE**2, 2)) * BOX


def crystal(random, frames, jitter=0.05):
    column, row = np.divmod(np.arange(SIDE**2), SIDE)
    sites = np.column_stack([column + row % 2 / 2, row]) * BOX / SIDE
    return sites + random.random(2) * BOX + random.normal(0, jitter, (frames, SIDE**2, 2))


def stripe(random, frames):
    return gas(random, frames) * [1, 0.3]


def drop(random, frames):
    return gas(random, frames) * 0.1


def sweep(phases, points=None, frames=40, replicas=2, seed=0, **params):
    """A run of `phases[i]` at x = points[i], for each replica. By default x counts from 1."""
    random = np.random.default_rng(seed)
    points = range(1, len(phases) + 1) if points is None else points
    return [
        ArrayRun.from_unwrapped(
            phase(random, frames), BOX, params={"x": x, **params}, replica=replica, name=f"x={x} #{replica}"
        )
        for x, phase in zip(points, phases, strict=True)
        for replica in range(replicas)
    ]
