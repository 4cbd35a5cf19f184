"""Takes a batch of runs through their next stops in one launch, growing the lists if they overflow."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcsim.backends import Array, Backend
from hpcsim.engine import tuning as tune
from hpcsim.engine.ramps import Moments
from hpcsim.engine.state import State
from hpcsim.engine.tables import LAUNCH, PROGRESS, STOP, TOTALS, Status, System, total_values
from hpcsim.engine.tuning import Tuning
from hpcsim.errors import DeviceError

MAX_HALVINGS = 6
_MAX_ENTRIES = tune.GROUP * 2**31  # of the lists of one run, whose groups the kernels count in 32 bits
_STATE_COPIES = 4  # during a launch: before it, in it, after it, and as a frame
_SMALL = 2**26  # bytes that are taken without asking how many are free


@dataclass(frozen=True)
class Leg:
    """A part of a run: from `state` through `stops`, each a step and whether it is a frame."""

    system: System
    state: State
    stops: Sequence[tuple[int, bool]]
    capacity: int = 0  # what the last leg's lists needed
    halvings: tuple[int, int] = (0, MAX_HALVINGS)  # to begin with, and at most
    moments: Moments | None = None  # in a ramp, where `system` gives only what does not change

    def boxes(self, frames: int) -> NDArray[np.float64]:
        """The edges at its first frames."""
        if self.moments and self.moments.boxes is not None:
            return self.moments.boxes[:frames]
        return np.broadcast_to(self.system.box, (frames, self.system.dim))

    def temperatures(self, frames: int) -> NDArray[np.float64] | float:
        return self.moments.temperatures[:frames] if self.moments else self.system.temperature


@dataclass(frozen=True)
class Arrival:
    """How far a leg came. `frames` is its part of the launch's output."""

    state: State
    status: Status
    frames: slice
    capacity: int
    rebuilds: int

    def failure(self, dt: float) -> str | None:
        time = f"after t = {self.state.clock_for(dt).time_at(self.state.step):g}"
        if self.status == Status.BLOWN_UP:
            return f"blew up {time}, also with the time step halved {MAX_HALVINGS} times; set dt below {dt:g}"
        if self.status == Status.OUT_OF_IMAGES:
            return f"a particle crossed the box over 2e9 times {time}; use a larger box or a shorter run"
        return None


@dataclass(frozen=True)
class Output:
    """The frames of all legs, one after another. Coordinates are still on the device."""

    arrivals: list[Arrival]
    positions: Array
    images: Array
    headings: Array | None
    forces: Array | None  # force and energy of each particle, in its system's `energy_unit`
    energy: NDArray[np.float64]  # per particle
    virial: NDArray[np.float64]  # the sum of r . F over pairs
    wall_force: NDArray[np.float64]  # on all walls together
    halvings: NDArray[np.int64]


def advance(
    backend: Backend,
    legs: Sequence[Leg],
    units: int,
    *,
    headings: bool = False,
    forces: bool = False,
    tuning: Tuning | None = None,
) -> Output:
    """Run legs of one shape on at most `units` cores or multiprocessors."""
    tuning, system = tuning or Tuning(), legs[0].system
    lists = [leg.moments.lists if leg.moments else tune.choose_lists(leg.system, tuning.skin) for leg in legs]
    rows = [
        leg.moments.rows.tobytes() if leg.moments else each.row for leg, each in zip(legs, lists, strict=True)
    ]
    stops, progress, first_frames = _schedule(legs)
    shape = (int(first_frames[-1]), system.n, system.dim)
    arrays = {
        "runs": backend.to_device(np.frombuffer(b"".join(rows), np.uint8)),
        "stops": backend.to_device(stops.view(np.uint8)),
        "states": backend.to_device(np.stack([leg.state.words for leg in legs])),
        "positions": backend.empty(shape, np.float32),
        "images": backend.empty(shape, np.int32),
        "headings": backend.empty(shape, np.float32) if headings else None,
        "forces": backend.empty((*shape[:2], system.dim + 1), np.float64) if forces else None,
        "totals": backend.zeros(shape[0] * TOTALS.itemsize, np.uint8),
    }
    blocks = tuning.team_blocks or tune.team_size(backend, system.n, len(legs), units)
    cells = max(math.prod(each.cells) for each in lists)
    capacity = max(
        max(leg.capacity, tuning.capacity or each.capacity) for leg, each in zip(legs, lists, strict=True)
    )
    while True:
        layout = tune.lay_out(backend, system, cells, capacity, blocks, tuning)
        progress = _launch(backend, system, layout, blocks, arrays, progress, stops.shape[1])
        full = progress["status"] == Status.LIST_FULL
        if not full.any():
            break
        capacity = min(int(progress["longest_list"].max()) * 9 // 8 + 1, system.n)
        progress["stops"][~full] = progress["stop"][~full]
        progress["status"][full] = Status.FINE
        progress["signals"] = 0

    words, totals = backend.to_host(arrays["states"]), backend.to_host(arrays["totals"]).view(TOTALS)
    arrivals = []
    for k, run in enumerate(progress):
        step, retries, deepest = int(run["step"]), int(run["retries"]), int(run["deepest"])
        state = replace(legs[k].state, words=words[k].copy(), step=step, retries=retries, deepest=deepest)
        taken = int(np.sum(stops["frame"][k, : run["stop"]] >= 0))
        frames = slice(int(first_frames[k]), int(first_frames[k]) + taken)
        needed = capacity if run["longest_list"] else legs[k].capacity
        arrivals.append(Arrival(state, Status(run["status"]), frames, needed, int(run["rebuilds"])))
    energy_units = np.repeat([leg.system.energy_unit for leg in legs], np.diff(first_frames))
    energy = total_values(totals["energy"]) * energy_units / system.n
    virial = total_values(totals["virial"]) * energy_units
    wall_force = total_values(totals["wall_force"]) * energy_units
    coordinates = arrays["positions"], arrays["images"], arrays["headings"], arrays["forces"]
    return Output(arrivals, *coordinates, energy, virial, wall_force, totals["halvings"])


def runs_that_fit(backend: Backend, system: System) -> int:
    """How many such runs the device has memory for at once. Raises `DeviceError` if it has none."""
    lists = tune.choose_lists(system, None)
    layout = tune.lay_out(backend, system, math.prod(lists.cells), lists.capacity, 1, Tuning())
    states = _STATE_COPIES * 4 * system.fields.stored_rows * system.n
    return _times_that_fit(backend, layout.scratch_bytes + states, layout, system.n)


def _times_that_fit(backend: Backend, size: int, layout: tune.Layout, particles: int) -> int:
    if size <= _SMALL:
        return sys.maxsize
    lists = f"Lists of {layout.capacity} neighbours for {particles:,} particles need {size / 1e9:.1f} GB"
    fix = "Lower n, the density or the cutoff."
    if size > (free := backend.free_memory()):
        raise DeviceError(f"{lists}, and {backend.name} has {free / 1e9:.1f} GB free. {fix}")
    if layout.capacity * layout.padded > _MAX_ENTRIES:
        raise DeviceError(f"{lists}, and one run is limited to {_MAX_ENTRIES:.1e} entries. {fix}")
    return free // size


def _schedule(legs: Sequence[Leg]) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.int64]]:
    """The kernels' `Stop` and `Progress` tables, and where each leg's frames begin in the output."""
    stops = np.zeros((len(legs), max(len(leg.stops) for leg in legs)), STOP)
    progress, first_frames = np.zeros(len(legs), PROGRESS), np.zeros(len(legs) + 1, np.int64)
    first_row = 0
    for k, leg in enumerate(legs):
        rows = len(leg.moments.rows) if leg.moments else 1
        stops["row"][k] = first_row + np.minimum(np.arange(stops.shape[1]), rows - 1)
        stops["stale"][k] = bool(leg.moments and leg.moments.moves_lists)
        first_row += rows
        steps, is_frame = np.array(leg.stops, np.int64).T
        stops["step"][k, : len(steps)] = steps
        stops["frame"][k, : len(steps)] = np.where(is_frame, first_frames[k] + np.cumsum(is_frame) - 1, -1)
        first_frames[k + 1] = first_frames[k] + is_frame.sum()
        run = progress[k]
        run["step"], run["retries"], run["deepest"] = leg.state.step, leg.state.retries, leg.state.deepest
        run["min_halvings"], run["max_halvings"] = leg.halvings
        run["stops"] = len(steps)
    return stops, progress, first_frames


def _launch(
    backend: Backend,
    system: System,
    layout: tune.Layout,
    blocks: int,
    arrays: dict[str, Array | None],
    progress: NDArray[Any],
    max_stops: int,
) -> NDArray[Any]:
    size = len(progress) * layout.scratch_bytes
    _times_that_fit(backend, size, layout, len(progress) * system.n)
    scratch = backend.zeros(size + 128, np.uint8)
    scratch = scratch[-_address(scratch) % 128 :]
    on_device = backend.to_device(progress.view(np.uint8))
    launch = np.zeros(1, LAUNCH)[0]
    for name, array in {**arrays, "progress": on_device, "scratch": scratch}.items():
        launch[name] = 0 if array is None else _address(array)
    launch["scratch_bytes"], launch["offset"] = layout.scratch_bytes, layout.offsets
    launch["n"], launch["padded"], launch["capacity"] = system.n, layout.padded, layout.capacity
    launch["max_stops"], launch["team_blocks"] = max_stops, blocks
    driver = "engine/grid.cu" if blocks > 1 else "engine/replica.cu"
    kernel = backend.kernel(driver, "advance", prelude=system.source, together=blocks > 1, **layout.defines)
    kernel(len(progress) * blocks, launch, threads=layout.threads, shared=layout.shared_bytes)
    return backend.to_host(on_device).view(PROGRESS)


def _address(array: Array) -> int:
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)
