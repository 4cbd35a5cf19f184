"""The systems on which engines are compared, in a steady state.

Y        1936 active Yukawa particles, Gamma = 350, f = 4
K2, K3   1000 Kob-Andersen particles in 2D and 3D, 8 of them active at f = 100
Y-large  Y with 262,144 particles
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

import hpcsim
from benchmarks.peers.system import DT, System
from hpcsim import models

MODELS = {
    "Y": models.Yukawa(n=1936, gamma=350, f=4),
    "K2": models.KobAndersen(n=1000, dim=2, f=100, active_fraction=0.008),
    "K3": models.KobAndersen(n=1000, dim=3, f=100, active_fraction=0.008),
    "Y-large": models.Yukawa(n=262_144, gamma=350, f=4),
}
TILE = 1024  # a large Yukawa system is made of copies of one with this many particles


def system_of(model: models.Model, positions: np.ndarray) -> System:
    return System(model.params, positions, model.box, model.types, model.active)


@functools.cache
def equilibrated(model: models.Model) -> System:
    """The model after two time units. Neighbours in space are near in id, as in a freshly made lattice."""
    side = math.isqrt(model.n // TILE)
    if model.kind == "yukawa" and side > 1 and side**2 * TILE == model.n:
        tile = equilibrated(models.create(model.params | {"n": TILE}))
        corners = np.indices((side, side)).reshape(2, -1).T * tile.box
        return system_of(model, (corners[:, None] + tile.positions).reshape(-1, 2))
    run = hpcsim.Simulation(model, seed=1, device="cpu")
    run.advance(round(2 / run.dt))
    x, y = run.positions.T[:2]
    return system_of(model, run.positions[np.lexsort((x, y // 2, ~model.active, model.types))])


def yukawa(n: int) -> System:
    """Workload Y at another size."""
    return equilibrated(models.create(MODELS["Y"].params | {"n": n}))


def simulation(system: System, **options: Any) -> hpcsim.Simulation:
    """Our engine, by default on the CPU with the peers' integrator and step."""
    options = {"seed": 2, "device": "cpu", "dt": DT, "integrator": "euler", **options}
    model = models.create(system.params)
    return hpcsim.Simulation(
        model, positions=system.positions, types=model.types, active=model.active, **options
    )
