"""What a run is: its model, identity, time step and schedule. Its bits follow from these alone."""

import functools
import hashlib
import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hpcsim.engine.resolution import check_resolved, force_limit
from hpcsim.engine.state import State, as_fractions
from hpcsim.engine.tables import System
from hpcsim.errors import InputError
from hpcsim.models import Model
from hpcsim.models.starts import STARTS
from hpcsim.models.timestep import step_range
from hpcsim.schema import suggest

# The weight of the last step's noise, and the default step relative to `StepRange.accurate`.
INTEGRATORS = {"leimkuhler-matthews": (0.5, 1.0), "euler": (0.0, 0.2)}
DEFAULT_INTEGRATOR, DEFAULT_START = "leimkuhler-matthews", "lattice"
MAX_STEPS = 2**55


def _two_digits(value: float) -> float:
    """Rounded down."""
    digit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.floor(value / digit + 1e-6) * digit:.2g}")


def check_model(model: object) -> None:
    if not isinstance(model, Model):
        raise InputError(f"model should be one of hpcsim.models, such as Yukawa(), not {model!r:.60}")


def check_whole(name: str, value: object) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise InputError(f"{name} = {value!r:.60} should be an integer")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {name} {value!r:.60}: {suggest(str(value), choices)}")


def choose_step(model: Model, dt: float | None, integrator: str) -> float:
    """The default time step, or the given one if it is safe."""
    check_model(model)
    check_choice("integrator", integrator, INTEGRATORS)
    allowed = step_range(model)
    default = _two_digits(allowed.accurate * INTEGRATORS[integrator][1])  # the same on every machine
    if dt is None:
        return default
    if not isinstance(dt, Real):
        raise InputError(f"dt = {dt!r:.60} should be a number")
    if not 1e-12 <= dt <= allowed.limit:
        problem = (
            f"is too long: steps above {_two_digits(allowed.limit):g} are unstable in this model"
            if dt > 1e-12
            else "should be at least 1e-12"
        )
        raise InputError(
            f"dt = {dt:g} {problem}. dt = {default:g} is safe, and is what leaving dt out gives."
        )
    return float(dt)


@dataclass(frozen=True)
class RunSpec:
    """Frame k is taken after equilibrate_steps + (k + 1) frame_steps steps."""

    model: Model
    seed: int
    replica: int
    dt: float
    integrator: str
    start: str
    equilibrate_steps: int
    frame_steps: int
    origin: Mapping[str, Any] | None = None  # the stored frame that it starts from, if `start` names one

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
        frame_interval: float,
        dt: float | None = None,
        integrator: str = DEFAULT_INTEGRATOR,
        start: str = DEFAULT_START,
    ) -> Self:
        """From times in the model's units. The step is shortened to divide the frame interval."""
        step = choose_step(model, dt, integrator)
        if not (frame_interval >= 1e-12 and equilibrate >= 0):
            raise InputError("frame_interval should be at least 1e-12, and equilibrate not negative")
        if max(equilibrate, frame_interval) > MAX_STEPS * min(step, frame_interval):
            raise InputError(f"equilibrate and frame_interval should each be under {MAX_STEPS:.1e} steps")
        frame_steps = max(1, math.ceil(frame_interval / step - 1e-6))
        if not math.isclose(frame_steps * step, frame_interval):
            step = frame_interval / frame_steps
        spec = cls(
            model, seed, replica, step, integrator, start, math.ceil(equilibrate / step - 1e-6), frame_steps
        )
        check_resolved(spec)
        return spec

    def record(self) -> dict[str, Any]:
        """What must be stored, beside the model and the replica, to make this run again."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in ("model", "replica")}
        return {name: value for name, value in values.items() if value is not None}

    def total_steps(self, frames: int) -> int:
        return self.equilibrate_steps + frames * self.frame_steps

    def frames_at(self, step: int) -> int:
        """How many frames a run has taken when it has reached `step`."""
        return max(0, (step - self.equilibrate_steps) // self.frame_steps)

    def cost(self, frames: int) -> float:
        """The work of a whole run, in particle-steps of a 2D system with a dozen neighbours a particle."""
        return (self.total_steps(frames) + 20 * frames) * self.system.step_cost

    def cost_after(self, step: int, frames: int) -> float:
        """The work that is left from `step` on."""
        return float(self.cost(frames)) * max(0.0, 1 - step / max(1, self.total_steps(frames)))

    def most_crossings(self, frames: int) -> float:
        """A generous bound on how often a particle crosses the box: ten times what a free one would do."""
        model, time = self.model, self.total_steps(frames) * self.dt
        distance = self.system.propulsion * time + math.sqrt(2 * model.temperature * time)
        return 10 * distance / float(model.box.min())

    @property
    def stretch(self) -> int:
        """The most steps between two stops, and so the most that a retry repeats."""
        return min(1000, max(50, 100_000_000 // self.model.n))

    def stops(self, after: int, frames: int) -> Iterator[tuple[int, bool]]:
        """The steps past `after` at which the state is kept, and whether each is a frame."""
        end, stretch = self.equilibrate_steps, self.stretch
        if after < end:
            for step in itertools.chain(range((after // stretch + 1) * stretch, end, stretch), [end]):
                yield step, False
        parts = math.ceil(self.frame_steps / stretch)
        first = ((max(0, after - end) + 1) * parts - 1) // self.frame_steps + 1
        for k in range(first, frames * parts + 1):
            yield end + k * self.frame_steps // parts, k % parts == 0

    @functools.cached_property
    def _digest(self) -> bytes:
        """A run from a stored frame has noise of its own, or it could repeat that which led to the frame."""
        frame = f" {self.origin['fingerprint']}" if self.origin else ""
        return hashlib.sha256(f"{self.seed} {self.model.identity} {self.replica}{frame}".encode()).digest()

    @functools.cached_property
    def system(self) -> System:
        model = self.model
        return System(
            model.interaction,
            model.n,
            model.box,
            key=(int.from_bytes(self._digest[:4], "little"), int.from_bytes(self._digest[4:8], "little")),
            dt=self.dt,
            temperature=model.temperature,
            propulsion=model.f * (model.active_fraction > 0),
            rotational_diffusion=model.rotational_diffusion,
            memory=INTEGRATORS[self.integrator][0],
            force_limit=force_limit(model, self.dt),
        )

    def initial_state(self, positions: ArrayLike | None = None) -> State:
        model = self.model
        rng = np.random.default_rng(int.from_bytes(self._digest[8:], "little"))
        headings = rng.standard_normal((model.n, model.dim))
        fractions = (
            STARTS[self.start](model, rng)
            if positions is None
            else as_fractions(positions, model.box, model.n)
        )
        return State.create(fractions, model.types, self.system.interaction.species, model.active, headings)
