"""Takes a batch of runs through their next stops in one launch, growing the lists if they overflow."""

import functools
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcsim.backends import Array, Backend
from hpcsim.engine.layout import GROUP, Layout, lay_out
from hpcsim.engine.ramps import Moments
from hpcsim.engine.state import State
from hpcsim.engine.tables import LAUNCH, PROGRESS, STOP, TOTALS, LaunchStatus, System, total_values
from hpcsim.engine.tuning import Tuning, choose_lists, choose_team
from hpcsim.errors import DeviceError

MAX_HALVINGS = 6
_MAX_ENTRIES = GROUP * 2**31  # of the lists of one run, whose groups the kernels count in 32 bits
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
    status: LaunchStatus
    frames: slice
    capacity: int
    rebuilds: int

    def failure(self, dt: float) -> str | None:
        time = f"after t = {self.state.clock_for(dt).time_at(self.state.step):g}"
        if self.status == LaunchStatus.BLOWN_UP:
            return f"blew up {time}, also with the time step halved {MAX_HALVINGS} times; set dt below {dt:g}"
        if self.status == LaunchStatus.OUT_OF_IMAGES:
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


class Launch:
    """Legs of one shape with their arrays on the device, for at most `units` cores or multiprocessors."""

    def __init__(
        self,
        backend: Backend,
        legs: Sequence[Leg],
        units: int,
        *,
        headings: bool = False,
        forces: bool = False,
        tuning: Tuning | None = None,
    ) -> None:
        tuning, system = tuning or Tuning(), legs[0].system
        self._backend, self._legs, self._system = backend, legs, system
        self._team = choose_team(backend, system, len(legs), units, tuning)
        self._stops, self._progress, self._first_frames = _schedule(legs)
        self._stop_bytes, self._progress_bytes = self._stops.view(np.uint8), self._progress.view(np.uint8)
        self._last_words: NDArray[np.uint32] | None = None  # never handed out, so nobody can edit them
        self._cells, self._capacity, rows = 0, 0, []
        for leg in legs:
            lists = leg.moments.lists if leg.moments else choose_lists(leg.system, tuning.skin)
            rows.append(leg.moments.rows.tobytes() if leg.moments else lists.row)
            self._cells = max(self._cells, math.prod(lists.cells))
            self._capacity = max(self._capacity, leg.capacity, tuning.capacity or self._team.capacity(lists))
        shape = (int(self._first_frames[-1]), system.n, system.dim)
        self._arrays: dict[str, Array] = {
            "runs": backend.to_device(np.frombuffer(b"".join(rows), np.uint8)),
            "stops": backend.to_device(self._stop_bytes),
            "states": backend.to_device(np.stack([leg.state.words for leg in legs])),
            "positions": backend.empty(shape, np.float32),
            "images": backend.empty(shape, np.int32),
            "headings": backend.empty(shape, np.float32) if headings else None,
            "forces": backend.empty((*shape[:2], system.dim + 1), np.float64) if forces else None,
            "totals": backend.zeros(shape[0] * TOTALS.itemsize, np.uint8),
        }

    def run(self) -> Output:
        progress = self._progress
        while True:
            self._arrays["scratch"] = None  # frees the lists that were too short
            self._prepare()
            self._run_kernel()
            full = progress["status"] == LaunchStatus.LIST_FULL
            if not full.any():
                return self._output()
            self._capacity = min(int(progress["longest_list"].max()) * 9 // 8 + 1, self._system.n)
            progress["stops"][~full] = progress["stop"][~full]
            progress["status"][full] = LaunchStatus.FINE
            progress["signals"] = progress["kept"] = 0

    def carry_on(self, state: State, step: int) -> State | None:
        """Take a single leg on to `step` from the `state` at which it arrived, with the lists that it has.

        Returns None from any other state, and if the steps need to be halved or the lists to grow.
        """
        backend, arrays, run = self._backend, self._arrays, self._progress[0]
        if self._last_words is None or state.step != run["step"]:
            return None
        if not np.array_equal(state.words, self._last_words):
            return None
        self._last_words = None
        self._stops["step"][0, 0] = step
        run["stop"] = run["min_halvings"] = run["max_halvings"] = 0
        run["stops"], run["signals"] = 1, 0
        arrays["stops"][...] = backend.to_device(self._stop_bytes)
        arrays["progress"][...] = backend.to_device(self._progress_bytes)
        self._run_kernel()
        if int(run["status"]) != LaunchStatus.FINE:
            return None
        self._last_words = words = backend.to_host(arrays["states"])[0]
        return replace(state, words=words.copy(), step=step)

    def _run_kernel(self) -> None:
        self._start_kernel()
        self._progress_bytes[...] = self._backend.to_host(self._arrays["progress"])

    def _prepare(self) -> None:
        """Allocate the work arrays, and bind the kernel to them."""
        backend, system, blocks, runs = self._backend, self._system, self._team.blocks, len(self._legs)
        layout = lay_out(backend, system, self._team, self._cells, self._capacity)
        size = runs * layout.scratch_bytes
        _times_that_fit(backend, size, layout, runs * system.n)
        scratch = backend.zeros(size + 128, np.uint8)
        self._arrays["scratch"] = scratch[-_address(scratch) % 128 :]
        self._arrays["progress"] = backend.to_device(self._progress_bytes)
        launch = np.zeros(1, LAUNCH)[0]
        for name, array in self._arrays.items():
            launch[name] = 0 if array is None else _address(array)
        launch["scratch_bytes"], launch["offset"] = layout.scratch_bytes, layout.offsets
        launch["n"], launch["padded"], launch["capacity"] = system.n, layout.padded, layout.capacity
        launch["max_stops"], launch["team_blocks"] = self._stops.shape[1], blocks
        driver = "engine/grid.cu" if blocks > 1 else "engine/replica.cu"
        kernel = backend.kernel(
            driver, "advance", prelude=system.source, together=blocks > 1, **layout.defines
        )
        self._start_kernel = functools.partial(
            kernel, runs * blocks, launch, threads=layout.threads, shared=layout.shared_bytes
        )

    def _output(self) -> Output:
        legs, arrays, first_frames = self._legs, self._arrays, self._first_frames
        words = self._backend.to_host(arrays["states"])
        totals = self._backend.to_host(arrays["totals"]).view(TOTALS)
        arrivals = []
        for k, run in enumerate(self._progress):
            step, retries, deepest = int(run["step"]), int(run["retries"]), int(run["deepest"])
            state = replace(legs[k].state, words=words[k].copy(), step=step, retries=retries, deepest=deepest)
            taken = int(np.sum(self._stops["frame"][k, : run["stop"]] >= 0))
            frames = slice(int(first_frames[k]), int(first_frames[k]) + taken)
            needed = self._capacity if run["longest_list"] else legs[k].capacity
            arrivals.append(Arrival(state, LaunchStatus(run["status"]), frames, needed, int(run["rebuilds"])))
        self._last_words = words[0] if arrivals[0].status == LaunchStatus.FINE else None
        energy_units = np.repeat([leg.system.energy_unit for leg in legs], np.diff(first_frames))
        energy = total_values(totals["energy"]) * energy_units / self._system.n
        virial = total_values(totals["virial"]) * energy_units
        wall_force = total_values(totals["wall_force"]) * energy_units
        coordinates = arrays["positions"], arrays["images"], arrays["headings"], arrays["forces"]
        return Output(arrivals, *coordinates, energy, virial, wall_force, totals["halvings"])


def advance(backend: Backend, legs: Sequence[Leg], units: int, **options: Any) -> Output:
    """Run a `Launch`, and free its work arrays."""
    return Launch(backend, legs, units, **options).run()


def runs_that_fit(backend: Backend, system: System) -> int:
    """How many such runs the device has memory for at once. Raises `DeviceError` if it has none."""
    lists, team = choose_lists(system, None), choose_team(backend, system, 1, 1, Tuning())
    layout = lay_out(backend, system, team, math.prod(lists.cells), team.capacity(lists))
    states = _STATE_COPIES * 4 * system.fields.stored_rows * system.n
    return _times_that_fit(backend, layout.scratch_bytes + states, layout, system.n)


def _times_that_fit(backend: Backend, size: int, layout: Layout, particles: int) -> int:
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


def _address(array: Array) -> int:
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)
