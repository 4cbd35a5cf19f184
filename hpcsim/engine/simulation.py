"""One run, driven by hand."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hpcsim import backends
from hpcsim.engine.integrators import DEFAULT_INTEGRATOR, check_model, choose_step
from hpcsim.engine.launch import MAX_HALVINGS, Arrival, Launch, Leg, advance, runs_that_fit
from hpcsim.engine.particles import as_types, warn_if_rows_decide, with_own_particles
from hpcsim.engine.resolution import check_resolved, is_resolved
from hpcsim.engine.spec import DEFAULT_START, MAX_STEPS, RunSpec
from hpcsim.engine.state import State, as_floats, as_fractions
from hpcsim.engine.tables import LaunchStatus, System
from hpcsim.engine.tuning import Tuning
from hpcsim.errors import InputError, SimulationError
from hpcsim.models import Model
from hpcsim.models.diameters import Sizes, checked
from hpcsim.models.interaction import Floats
from hpcsim.schema import check_whole

_WORK_A_LAUNCH = 5e7  # for each core or multiprocessor in use; Ctrl-C takes effect between launches


class Simulation:
    """A run of `model` from `start` ("lattice", "random" or "half"), `positions`, or an earlier `state`.

    `types`, `active` and `headings` replace the model's. A state brings its own, and its time.

    A stretch that blows up is repeated with half the step and counted in `retries`. How the steps are divided
    among calls to `advance` does not change the result.
    """

    def __init__(
        self,
        model: Model,
        seed: int = 0,
        device: str = "auto",
        dt: float | None = None,
        integrator: str = DEFAULT_INTEGRATOR,
        *,
        replica: int = 0,
        start: str = DEFAULT_START,
        positions: ArrayLike | None = None,
        types: ArrayLike | None = None,
        active: ArrayLike | None = None,
        headings: ArrayLike | None = None,
        state: State | None = None,
        tuning: Tuning | None = None,
    ) -> None:
        step = choose_step(model, dt, integrator)
        self._spec = RunSpec(
            model, seed, replica, step, integrator, start, equilibrate_steps=0, frame_steps=1
        )
        self._backend, self._tuning, self._capacity = backends.get(device), tuning, 0
        self._launch: Launch | None = None  # the last one, whose lists may serve the next call
        runs_that_fit(self._backend, self._spec.system)
        if state is None:
            state = with_own_particles(self._spec.initial_state(positions), model, types, active, headings)
            if positions is not None:
                warn_if_rows_decide(model, types_given=types is not None, active_given=active is not None)
        elif any(given is not None for given in (positions, types, active, headings)):
            raise InputError("state excludes positions, types, active and headings, since it has its own")
        elif not (isinstance(state, State) and state.fits(model)):
            raise InputError(
                "state should be that of a simulation with as many particles of each species, and as many "
                "active ones, and with the same walls, diameters and kind of propulsion. To carry over only "
                "the positions, pass positions= alone."
            )
        self.model, self.box, self.device = model, model.box, self._backend.name
        self.types, self.active = state.types(model.interaction.species), state.active
        self.diameters = state.diameters
        if self.active.sum() != model.active.sum():  # the step must suit the particles that are active
            actual = model.model_copy(update={"active_fraction": float(self.active.mean())})
            self._spec = replace(self._spec, model=actual, dt=choose_step(actual, dt, integrator))
        if not is_resolved(self._spec):
            forces, _ = _forces(self._backend, self._spec.system, state)
            check_resolved(self._spec, float(np.abs(forces).max()))
        self.dt = self._spec.dt
        if (clock := state.clock_for(self.dt)) != state.clock:
            state = replace(state, clock=clock)
        self.state = self._kept = state  # a retry goes back to _kept

    def advance(self, steps: int) -> None:
        check_whole("steps", steps)
        if not 0 <= steps < MAX_STEPS:
            raise InputError(f"steps = {steps} should lie between 0 and {MAX_STEPS:.1e}")
        target, stretch = self.step + int(steps), self._spec.stretch
        if 0 < steps <= stretch - self.step % stretch and self._carry_on(target):
            return
        work = _WORK_A_LAUNCH * min(self._backend.units, 1 + self.model.n // 2048)
        most = stretch * max(1, int(work / max(self._spec.system.step_cost, 500) / stretch))
        while self.step < target:
            boundary = (self.step // stretch + 1) * stretch
            if self.state is not self._kept:
                arrival = self._finish_stretch(min(target, boundary))
            else:
                stops = range(boundary, min(target, self.step + most) + 1, stretch) or [target]
                arrival = self._run(self.state, list(stops), (0, MAX_HALVINGS))
            self._arrive(replace(arrival.state, deepest=0))
            if failure := arrival.failure(self.dt):
                self._kept = self.state
                raise SimulationError(f"The run {failure}.")

    def _arrive(self, state: State) -> None:
        self.state = state
        if state.step % self._spec.stretch == 0:
            self._kept = state

    def _carry_on(self, end: int) -> bool:
        """The quick way through a part of a stretch that needs no retry. Returns whether it was possible."""
        if not self._launch or self.state.retries != self._kept.retries:
            return False
        with self._backend.queue():
            state = self._launch.carry_on(self.state, end)
        if state:
            self._arrive(state)
        return state is not None

    def _finish_stretch(self, end: int) -> Arrival:
        """Carry on with the step that this stretch has needed so far, or else repeat the stretch."""
        halvings = self.state.retries - self._kept.retries
        arrival = self._run(replace(self.state, retries=self._kept.retries), [end], (halvings, halvings))
        if arrival.status == LaunchStatus.BLOWN_UP and halvings < MAX_HALVINGS:
            return self._run(self._kept, [end], (halvings + 1, MAX_HALVINGS))
        return arrival

    def _run(self, state: State, stops: list[int], halvings: tuple[int, int]) -> Arrival:
        leg = Leg(self._spec.system, state, [(stop, False) for stop in stops], self._capacity, halvings)
        self._launch = None  # frees its lists
        with self._backend.queue():
            launch = Launch(self._backend, [leg], self._backend.units, tuning=self._tuning)
            (arrival,) = launch.run().arrivals
        self._launch, self._capacity = launch, arrival.capacity
        return arrival

    @property
    def step(self) -> int:
        return self.state.step

    @property
    def time(self) -> float:
        return self.state.clock_for(self.dt).time_at(self.step)

    @property
    def retries(self) -> int:
        return self.state.retries

    @property
    def positions(self) -> Floats:
        """(N, dim), from 0 up to the box's edges."""
        return self.state.fractions * self.box

    @property
    def unwrapped(self) -> Floats:
        return (self.state.fractions + self.state.images) * self.box

    @property
    def headings(self) -> Floats:
        """(N, dim) vectors of length 1, or with Ornstein-Uhlenbeck propulsion of mean square 1.

        Passive particles have one too, which has no effect.
        """
        return self.state.headings

    @property
    def energy(self) -> float:
        """The potential energy per particle."""
        self._launch = None  # frees its lists, as this builds others
        return float(_forces(self._backend, self._spec.system, self.state)[1].mean())


def pair_forces(
    model: Model,
    positions: ArrayLike,
    box: ArrayLike | None = None,
    types: ArrayLike | None = None,
    device: str = "auto",
    *,
    diameters: ArrayLike | None = None,
) -> tuple[Floats, Floats]:
    """Each particle's force (N, dim) and energy (N,), which is half that of each pair that it is in.

    Both include the model's walls and external potential. `box` holds the edge lengths and `types` the
    species, from 0. These and `diameters` default to the model's.
    """
    check_model(model)
    interaction, edges = model.interaction, as_floats("box", model.box if box is None else box)
    if edges.shape not in ((2,), (3,)) or not (np.isfinite(edges) & (edges > 0)).all():
        raise InputError(f"box should be two or three positive edge lengths, not {edges.tolist()}")
    if (model.walls or model.external) and len(edges) != model.dim:
        raise InputError(f"box should have the model's {model.dim} edges, not {edges.tolist()}")
    fractions = as_fractions(positions, edges, model.wall_axes)
    n = len(fractions)
    given = model.particle_diameters if diameters is None else diameters
    sizes = None if given is None else checked(given, n)
    if sizes is not None:
        interaction = replace(interaction, sizes=Sizes.of(sizes, len(edges)))
        interaction.check_sizes()
    interaction.check_box(edges, model.wall_axes, "use a larger box or a shorter cutoff", "use a smaller one")
    default = model.types if model.minorities else np.zeros(n)
    species = as_types(default if types is None else types, n, interaction.species)
    warn_if_rows_decide(model, types_given=types is not None, active_given=True)
    system = System(interaction, n, edges, model.landscape)
    state = State.create(
        system.fields,
        fractions,
        species=interaction.species,
        types=species,
        active=np.zeros(n, int),
        headings=np.ones_like(fractions),
        diameters=sizes,
    )
    return _forces(backends.get(device), system, state)


def _forces(backend: backends.Backend, system: System, state: State) -> tuple[Floats, Floats]:
    with backend.queue():
        output = advance(backend, [Leg(system, state, [(state.step, True)])], backend.units, forces=True)
        (table,) = backend.to_host(output.forces)
    table = table * system.energy_unit
    if len(broken := np.flatnonzero(~np.isfinite(table).all(axis=1))):
        raise InputError(
            f"the forces on particles {broken[:6].tolist()} are not finite: they lie on top of others"
        )
    return table[:, :-1], table[:, -1]
