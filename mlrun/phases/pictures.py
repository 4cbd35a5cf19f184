"""What the report shows of single frames: snapshots, and AlexNet's feature maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn

from hpcsim import structure
from mlrun.learners import networks
from mlrun.phases.groups import Group
from mlrun.representations import images

_MOST_SWEEPS = 3
_MOST_PARTICLES = 5000  # Of a larger system, a corner is shown.


def snapshots(
    groups: Sequence[Group], values: Sequence[float | None], phases: Sequence[str], device: str
) -> list[dict[str, Any]]:
    """Last frames at both ends of the grid and on both sides of the transition, for a few sweeps."""
    shown = []
    for number in np.unique(np.linspace(0, len(groups) - 1, _MOST_SWEEPS).round().astype(int)):
        group, value = groups[number], values[number]
        above = len(group.points) // 2 if value is None else int(np.searchsorted(group.points, value))
        for index in (0, above - 1, above, len(group.points) - 1):
            run = group.at(index)[0]
            positions = run.positions[-1]
            positions = positions[np.isfinite(positions).all(axis=1)]
            order = np.abs(structure.psi6(positions, run.box, periodic=run.periodic, device=device))
            box = run.box * min(1, np.sqrt(_MOST_PARTICLES / len(positions)))
            inside = (positions <= box).all(axis=1)
            x, y = positions[inside].astype(float).round(4 - int(np.ceil(np.log10(box.max())))).T
            shown.append(
                {
                    **group.heading(),
                    "value": group.points[index],
                    "phase": None if value is None else phases[index >= above],
                    "box": box,
                    "x": x,
                    "y": y,
                    "psi6": order[inside].astype(float).round(2),
                }
            )
    return shown


def feature_maps(alexnet: nn.Sequential, pixels: int, group: Group) -> list[dict[str, Any]]:
    """The first three layers' excitation by a frame from each end of the grid, each scaled to 0 ... 255."""
    device, maps = next(alexnet.parameters()).device, []
    for index in (0, len(group.points) - 1):
        image = images.still(group.at(index)[0], slice(0, 1), pixels, device)
        for layer, excitation in enumerate(networks.feature_maps(alexnet, image), start=1):
            levels = excitation[0].cpu().numpy()
            levels = (255 * (levels - levels.min()) / (np.ptp(levels) or 1)).round().astype(int)
            maps.append({**group.heading(), "value": group.points[index], "layer": layer, "image": levels})
    return maps
