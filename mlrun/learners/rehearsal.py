"""The smallest trainings that need every rank, for `doctor`. All ranks succeed, or all raise alike."""

from __future__ import annotations

import os

import numpy as np

from hpcsim import parallel
from hpcsim.errors import DeviceError

_ROWS = 64  # a rank


def network_step(device: str = "auto") -> str:
    """Collective. Take one DDP step on each rank's device. Returns how the ranks were joined."""
    import torch
    from torch import distributed, nn

    from mlrun.learners import ranks

    world, problem = parallel.world(), None
    try:
        place = ranks.torch_device(device)
    except DeviceError as error:
        problem = str(error)
    _raise_any(problem, world)

    with ranks.process_group(place):
        layer = nn.Linear(1, 1, bias=False, device=place)
        model = ranks.shared(layer, place)
        model(torch.full((1, 1), float(world.rank + 1), device=place)).sum().backward()
        assert layer.weight.grad is not None
        found, mean = layer.weight.grad.item(), (world.size + 1) / 2
        joined = "one rank"
        if world.size > 1:
            library = distributed.get_backend()
            way = f" over {os.environ['GLOO_SOCKET_IFNAME']}" if library == "gloo" else ""
            joined = f"{world.size} ranks by {library}{way}"
    wrong = f"DDP gave the mean gradient {found:g} in place of {mean:g}. Install another build of torch."
    _raise_any(None if np.isclose(found, mean) else wrong, world)
    return f"{joined}, on {place.type}"


def tree_exchange() -> str:
    """Collective. Train trees that most ranks could not learn from their own rows."""
    from mlrun.learners.trees import Recipe, fit

    world = parallel.world()
    x, y = np.array([[0.0], [1.0]]), np.array([False, True])
    classes = 2 if world.rank == world.size - 1 else 1  # Only the last rank has class 1.
    mine = np.arange(_ROWS) % classes
    trees = fit(x[mine], y[mine], (x, y), Recipe(trees=20, leaves=2, learning_rate=0.5), world)
    learnt = np.array_equal(trees.probability(x) > 0.5, y)
    wrong = "LightGBM's ranks did not learn from each other's rows. Install LightGBM 4.6 or later from PyPI."
    _raise_any(None if learnt else wrong, world)
    return f"{world.size} ranks trained one model over MPI" if world.size > 1 else "one rank trained a model"


def _raise_any(problem: str | None, world: parallel.World) -> None:
    if problems := [each for each in world.allgather(problem) if each]:
        raise DeviceError(problems[0])
