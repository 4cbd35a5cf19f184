"""What is recorded of a launch: each run's frames, with their observables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hpcsim.backends import Backend
from hpcsim.engine.launch import Leg, Output
from hpcsim.models import Model
from hpcsim.models.interaction import Floats
from hpcsim.structure import psi6_order

OBSERVABLES = ("energy", "pressure", "psi6", "dt")


def observables_of(model: Model) -> list[str]:
    return [*OBSERVABLES, "wall_pressure"] if model.walls else list(OBSERVABLES)


@dataclass(frozen=True)
class Recording:
    """Frames of one run, perhaps none, in host memory.

    `energy` is per particle. `pressure` is density times temperature plus the virial of the pair forces,
    with no swim term. `psi6` is |mean q6|^2, or NaN in 3D and where soft particles coincide. `dt` is the
    shortest step since the frame before. `wall_pressure` is the force on the walls over their area.
    """

    positions: NDArray[np.float32]
    images: NDArray[np.int32]
    headings: NDArray[np.float32] | None
    observables: dict[str, Floats]


def record(backend: Backend, legs: Sequence[Leg], output: Output) -> list[Recording]:
    psi6 = _psi6(backend, legs, output)
    positions = backend.to_host(output.positions, bulk=True)
    images = backend.to_host(output.images, bulk=True)
    headings = None if output.headings is None else backend.to_host(output.headings, bulk=True)
    recordings = []
    for leg, arrival in zip(legs, output.arrivals, strict=True):
        system, span = leg.system, arrival.frames
        count = span.stop - span.start
        observables = {
            "energy": output.energy[span],
            "pressure": (system.n * leg.temperatures(count) + output.virial[span] / system.dim)
            / leg.boxes(count).prod(axis=1),
            "psi6": psi6[span],
            "dt": system.dt / 2.0 ** output.halvings[span],
        }
        if walls := system.landscape.walls:
            boxes = leg.boxes(count)
            area = sum(2 * boxes.prod(axis=1) / boxes[:, axis] for axis in walls)
            observables["wall_pressure"] = output.wall_force[span] / area
        own_headings = None if headings is None else headings[span]
        recordings.append(Recording(positions[span], images[span], own_headings, observables))
    return recordings


def _psi6(backend: Backend, legs: Sequence[Leg], output: Output) -> Floats:
    """The order parameter of each frame, measured on the device with one call unless a run has failed."""
    frames, n, dim = output.positions.shape
    values = np.full(frames, np.nan)
    if dim != 2 or n <= 6:
        return values
    boxes = np.zeros((frames, dim))  # and zero they stay where a run failed before the frame
    for leg, arrival in zip(legs, output.arrivals, strict=True):
        boxes[arrival.frames] = leg.boxes(arrival.frames.stop - arrival.frames.start)
    was_made = boxes[:, 0] > 0
    unbroken_stretches = np.flatnonzero(np.diff(was_made, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in unbroken_stretches:
        order = psi6_order(
            output.positions[start:stop],
            boxes[start:stop],
            walls=legs[0].system.landscape.walls,
            device=backend.kind,
            check=False,
        )
        values[start:stop] = backend.to_host(order)
    return values
