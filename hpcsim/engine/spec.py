"""What a run is: its model, start, time step, stages and frames. Its bits follow from these alone."""

import functools
import hashlib
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, astuple, dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hpcsim.engine.integrators import DEFAULT_INTEGRATOR, INTEGRATORS, step_for_all
from hpcsim.engine.particles import first_state
from hpcsim.engine.resolution import check_resolved, force_limit
from hpcsim.engine.schedule import EVEN, Period, Schedule
from hpcsim.engine.stages import Stage
from hpcsim.engine.state import State
from hpcsim.engine.tables import System
from hpcsim.errors import InputError
from hpcsim.models import Model
from hpcsim.models.starts import STARTS
from hpcsim.models.timestep import step_range
from hpcsim.schema import check_choice, check_whole

DEFAULT_START = "lattice"
MAX_STEPS = 2**55


def _steps_in(time: float, dt: float) -> int:
    return math.ceil(time / dt - 1e-6)


def _stage_steps(stage: Stage, dt: float) -> int:
    """As many between all its frames."""
    parts = max(1, stage.frames)
    return parts * max(1, _steps_in(stage.duration / parts, dt))


@dataclass(frozen=True)
class RunSpec:
    """A run equilibrates, goes through any stages, and then takes frames for as long as it is asked to."""

    model: Model
    seed: int
    replica: int
    dt: float  # A stage shortens it further, to fit its own frames.
    integrator: str
    start: str
    equilibrate_steps: int
    frame_steps: int  # the fewest between two frames after the stages; 0 if the run ends with its stages
    origin: Mapping[str, Any] | None = None  # the stored frame that it starts from, if `start` names one
    stages: tuple[Stage, ...] = ()
    stage_steps: tuple[int, ...] = ()  # of those that have a duration
    block: tuple[int, ...] = EVEN  # the times of the frames that repeat, and the time after which they do

    def __post_init__(self) -> None:
        check_whole("seed", self.seed)
        check_whole("replica", self.replica)
        if self.origin is None:
            check_choice("start", self.start, STARTS)

    @classmethod
    def create(
        cls,
        model: Model,
        seed: int,
        replica: int,
        equilibrate: float,
        frame_interval: float | None,
        dt: float | None = None,
        integrator: str = DEFAULT_INTEGRATOR,
        start: str = DEFAULT_START,
        stages: tuple[Stage, ...] = (),
        block: tuple[int, ...] = EVEN,
    ) -> Self:
        """From times in the model's units. The step is shortened to divide the frame interval."""
        step = step_for_all(model, stages, dt, integrator)
        interval = step if frame_interval is None else frame_interval
        if not (interval >= 1e-12 and equilibrate >= 0):
            raise InputError("frame_interval should be at least 1e-12, and equilibrate not negative")
        if max(equilibrate, interval) > MAX_STEPS * min(step, interval):
            raise InputError(f"equilibrate and frame_interval should each be under {MAX_STEPS:.1e} steps")
        if max(sum(stage.duration for stage in stages), block[-1] * interval) > MAX_STEPS * step:
            raise InputError(f"the stages, and a block of frames, should be under {MAX_STEPS:.1e} steps")
        stage_steps = tuple(_stage_steps(stage, step) for stage in stages if stage.duration)
        frame_steps = max(1, _steps_in(interval, step))
        if not math.isclose(frame_steps * step, interval):
            step = interval / frame_steps
        spec = cls(
            model,
            seed,
            replica,
            step,
            integrator,
            start,
            equilibrate_steps=_steps_in(equilibrate, step),
            frame_steps=0 if frame_interval is None else frame_steps,
            stages=stages,
            stage_steps=stage_steps,
            block=block,
        )
        check_resolved(spec)
        for period in spec.schedule.periods if stages else ():
            for each in period.stage.probes(model):
                check_resolved(replace(spec, model=each, dt=period.clock.dt, stages=()))
        return spec

    def record(self) -> dict[str, Any]:
        """What must be stored, beside the model and the replica, to make this run again."""
        stored = (f for f in fields(self) if f.name not in ("model", "replica"))
        values = {f.name: getattr(self, f.name) for f in stored if getattr(self, f.name) != f.default}
        return {**values, "stages": [asdict(stage) for stage in self.stages]} if self.stages else values

    @classmethod
    def from_record(cls, model: Model, replica: int, record: Mapping[str, Any]) -> Self:
        lists: dict[str, Any] = {
            "stages": tuple(map(Stage.from_record, record.get("stages", ()))),
            "stage_steps": tuple(record.get("stage_steps", ())),
            "block": tuple(record.get("block", EVEN)),
        }
        return cls(model=model, replica=replica, **{**record, **lists})

    def steady(self, frames: int) -> Self:
        """The model alone, with evenly spaced frames as far apart as these are on average."""
        frame_steps = (self.total_steps(frames) - self.equilibrate_steps) // frames
        return replace(self, frame_steps=frame_steps, stages=(), stage_steps=(), block=EVEN)

    @functools.cached_property
    def schedule(self) -> Schedule:
        return Schedule.create(
            self.dt, self.equilibrate_steps, self.stages, self.stage_steps, self.frame_steps, self.block
        )

    def total_steps(self, frames: int) -> int:
        return self.schedule.of_frame(frames - 1).step_of(frames - 1) if frames else self.equilibrate_steps

    def frames_at(self, step: int) -> int:
        """How many frames a run has taken when it has reached `step`."""
        return self.schedule.after(step).frames_at(step)

    def cost(self, frames: int) -> float:
        """The work of a whole run, in particle-steps of a 2D system with a dozen neighbours a particle."""
        return (self.total_steps(frames) + 20 * frames) * self.system.step_cost

    def cost_after(self, step: int, frames: int) -> float:
        """The work that is left from `step` on."""
        return float(self.cost(frames)) * max(0.0, 1 - step / max(1, self.total_steps(frames)))

    def most_crossings(self, frames: int) -> float:
        """A generous bound on how often a particle crosses the box: ten times what a free one would do."""
        time = self.total_steps(frames) * max(period.clock.dt for period in self.schedule.periods)
        models = [self.model, *(each for stage in self.stages for each in stage.probes(self.model))]
        speed = max(model.strongest_propulsion + step_range(model).drive for model in models)
        distance = speed * time + math.sqrt(2 * max(model.temperature for model in models) * time)
        return 10 * distance / min(float(model.box.min()) for model in models)

    @property
    def stretch(self) -> int:
        """The most steps between two stops, and so the most that a retry repeats."""
        return min(1000, max(50, 100_000_000 // self.model.n))

    @functools.cached_property
    def _digest(self) -> bytes:
        """A run from a stored frame has noise of its own, or it could repeat that which led to the frame.

        So has each list of stages, which makes ramps of different rates independent.
        """
        frame = f" {self.origin['fingerprint']}" if self.origin else ""
        stages = "".join(
            f" {json.dumps([each.duration, *map(astuple, each.changes)])}" for each in self.stages
        )
        text = f"{self.seed} {self.model.identity} {self.replica}{frame}{stages}"
        return hashlib.sha256(text.encode()).digest()

    @functools.cached_property
    def system(self) -> System:
        """That of the model, before any stage."""
        return self._system_of(self.model, self.dt, force_limit(self.model, self.dt))

    def systems_in(self, period: Period) -> Callable[[float], System]:
        """The system after a fraction of the period. The grids of forces and energies suit all of a ramp."""
        if not period.stage.changes:
            return lambda _: self.system
        dt, models = period.clock.dt, period.stage.probes(self.model)
        limit = max(force_limit(model, dt) for model in models)
        unit = max(self._system_of(model, dt, limit).energy_unit for model in models)

        def system_at(fraction: float) -> System:
            system = self._system_of(period.stage.model_within(self.model, fraction), dt, limit)
            return replace(system, given_energy_unit=unit)

        return system_at

    def _system_of(self, model: Model, dt: float, limit: float) -> System:
        key = int.from_bytes(self._digest[:4], "little"), int.from_bytes(self._digest[4:8], "little")
        return System.of(model, key=key, dt=dt, memory=INTEGRATORS[self.integrator].memory, force_limit=limit)

    def initial_state(self, positions: ArrayLike | None = None) -> State:
        rng = np.random.default_rng(int.from_bytes(self._digest[8:], "little"))
        return first_state(self.model, self.start, rng, positions)
