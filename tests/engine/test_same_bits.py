"""A run is a pure function of its identity: nothing that only affects speed may change a bit."""

import copy
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcsim import backends
from hpcsim.engine import Job, RunSpec, Simulation, State, Tuning, stream
from hpcsim.engine.launch import Leg, advance
from hpcsim.models import KobAndersen, Yukawa

MODELS = [
    Yukawa(n=301, gamma=80, f=6),
    KobAndersen(n=333, active_fraction=0.2),
    KobAndersen(n=400, dim=3, active_fraction=0.2),
]
TUNINGS = [
    Tuning(skin=0.05),
    Tuning(skin=1.5),
    Tuning(capacity=1),
    Tuning(team_blocks=1),
    Tuning(team_blocks=2, capacity=1),
    Tuning(team_blocks=3),
    Tuning(team_blocks=1, in_shared=1),
    Tuning(team_blocks=1, half_lists=False),
    Tuning(team_blocks=1, half_lists=True),
    Tuning(team_blocks=1, half_lists=True, skin=1.5, capacity=1),
]


def after(steps, model, device, **options):
    sim = Simulation(model, seed=3, device=device, **options)
    for count in steps:
        sim.advance(count)
    return sim.state.to_bytes()


@pytest.mark.parametrize("model", MODELS, ids=["Y", "K2", "K3"])
def test_skins_lists_and_drivers_give_the_same_bits(model, device):
    expected = after([1100], model, device)
    assert [tuning for tuning in TUNINGS if after([1100], model, device, tuning=tuning) != expected] == []


@pytest.mark.parametrize("gap", [5.5, 30])
@pytest.mark.parametrize("dim", [2, 3])
def test_two_lone_swimmers_that_meet_head_on_feel_each_other_in_time(dim, gap, device):
    """All others rest, so these two alone decide when the lists are built again."""
    still = {"temperature": 0, "rotational_diffusion": 0}
    model = Yukawa(
        n=256, dim=dim, gamma=300, f=20, density=0.1**dim, cutoff=2, active_fraction=2 / 256, **still
    )
    positions, headings = Simulation(model, device=device, dt=1e-3).positions, np.zeros((256, dim))
    positions[:2] = positions[0] + 2.5
    positions[1, 0] += gap
    headings[:, 0] = (-1) ** np.arange(256)
    options = {"device": device, "dt": 1e-3, "tuning": Tuning(skin=1.0)}
    kept = fresh = Simulation(
        model, positions=positions, active=np.arange(256) < 2, headings=headings, **options
    )
    for _ in range(80):  # Between two new lists, neither swims a quarter of the skin.
        fresh = Simulation(model, state=fresh.state, **options)
        fresh.advance(10)
    kept.advance(800)
    assert 0.5 < kept.unwrapped[1, 0] - kept.unwrapped[0, 0] < 2
    assert kept.state.to_bytes() == fresh.state.to_bytes()


@given(steps=st.lists(st.integers(0, 900), min_size=2, max_size=5))
def test_dividing_the_steps_among_calls_gives_the_same_bits(steps, device):
    assert after(steps, MODELS[0], device) == after([sum(steps)], MODELS[0], device)


@pytest.mark.parametrize(
    "tuning", [None, Tuning(capacity=1), Tuning(team_blocks=2)], ids=["own", "short", "team"]
)
def test_single_steps_that_keep_their_lists_give_the_same_bits(tuning, device):
    """Short lists overflow as the starting lattice melts. Step 1000 ends a stretch."""
    assert after([950] + [1] * 100, MODELS[1], device, tuning=tuning) == after([1050], MODELS[1], device)
    assert after([1] * 200, MODELS[1], device, tuning=tuning) == after([200], MODELS[1], device)


def test_the_kept_lists_make_room_for_those_of_the_energy():
    sim = Simulation(KobAndersen(n=4000, dim=3), device="cpu")
    assert sim.energy < 0  # compiles
    tracemalloc.start()
    sim.advance(1)
    stepping = tracemalloc.get_traced_memory()[1]
    assert sim.energy < 0
    measuring = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert measuring < 1.6 * stepping


def test_a_copy_of_a_simulation_does_not_take_over_its_lists(device):
    sim = Simulation(MODELS[0], seed=3, device=device)
    sim.advance(5)
    twin = copy.copy(sim)
    for each, steps in ((sim, 3), (twin, 7), (sim, 4)):
        each.advance(steps)
    assert sim.state.to_bytes() == twin.state.to_bytes() == after([12], MODELS[0], device)


def test_a_state_that_was_edited_between_calls_is_taken_up(device):
    sim = Simulation(MODELS[0], seed=3, device=device)
    for _ in range(2):  # after a call that built its lists, and after one that kept them
        sim.advance(5)
        sim.state.images[:] += 7
    resumed = Simulation(MODELS[0], seed=3, device=device, state=copy.deepcopy(sim.state))
    for each in (sim, resumed):
        each.advance(5)
    assert sim.state.to_bytes() == resumed.state.to_bytes() and sim.state.images.min() >= 13


def collect(jobs, device, tuning=None):
    chunks = list(stream(jobs, backends.get(device), headings=True, tuning=tuning))
    return [[chunk for chunk in chunks if chunk.job == k] for k in range(len(jobs))]


def joined(chunks):
    arrays = [[c.positions, c.images, c.headings, *c.observables.values()] for c in chunks]
    return [np.concatenate(parts).tobytes() for parts in zip(*arrays, strict=True)]


def test_frames_do_not_depend_on_batching_or_on_where_a_run_resumes(device):
    models = [Yukawa(n=301, gamma=gamma, f=6) for gamma in (80, 900)] + MODELS[1:]
    specs = [RunSpec.create(model, 1, replica, 0.05, 0.01) for model in models for replica in (0, 1)]
    together = collect([Job(spec, 7) for spec in specs], device)
    for spec, expected in zip(specs, together, strict=True):
        (first,) = collect([Job(spec, 3)], device)
        state = State.from_bytes(spec.model, first[-1].state.to_bytes())
        (rest,) = collect([Job(spec, 7, state)], device)
        assert rest[0].first_frame == 3
        assert joined(first + rest) == joined(expected)


@pytest.mark.parametrize("model", MODELS, ids=["Y", "K2", "K3"])
def test_half_lists_give_the_same_frames_and_forces(model, device):
    """The lattice has pairs that are level along x, and a long skin reaches some half an edge apart."""
    spec, backend, found = RunSpec.create(model, 1, 0, 0, 0.01), backends.get(device), []
    for half in (False, True):
        tuning = Tuning(team_blocks=1, half_lists=half, skin=1.5)
        leg = Leg(spec.system, spec.initial_state(), [(0, True), (50, True)])
        forces = backend.to_host(advance(backend, [leg], 1, forces=True, tuning=tuning).forces)
        found.append([forces.tobytes(), *joined(collect([Job(spec, 3)], device, tuning)[0])])
    assert found[0] == found[1]


def test_half_lists_notice_forces_beyond_the_limit_that_cancel(device):
    """On a lattice each pair's force has its opposite, so only single terms show that a step is too long."""
    spec = RunSpec.create(Yukawa(n=100, temperature=0, f=0), 1, 0, 0, 1)
    leg = Leg(replace(spec.system, force_limit=1.0), spec.initial_state(), [(1, False)])
    outputs = [
        advance(backends.get(device), [leg], 1, tuning=Tuning(half_lists=half)) for half in (False, True)
    ]
    full, half = (output.arrivals[0].state for output in outputs)
    assert full.retries > 0
    assert half.to_bytes() == full.to_bytes()


def test_frames_are_those_of_a_simulation(device):
    model = Yukawa(n=301, gamma=80, f=30, rotational_diffusion=0.1)
    spec = RunSpec.create(model, 3, 0, 0.5, 0.25)
    ((*_, last),) = collect([Job(spec, 2)], device)
    sim = Simulation(model, seed=3, device=device, dt=spec.dt)
    sim.advance(spec.total_steps(2))
    assert np.abs(last.images[-1]).max() > 0
    np.testing.assert_allclose(last.positions[-1] + last.images[-1] * model.box, sim.unwrapped, atol=1e-5)
    np.testing.assert_allclose(last.headings[-1], sim.headings, atol=1e-5)
    assert last.observables["energy"][-1] == pytest.approx(sim.energy, abs=1e-6)


def test_pressure_is_the_derivative_of_the_lattice_energy(device):
    def frame(density):
        spec = RunSpec.create(Yukawa(n=100, temperature=0, density=density), 1, 0, 0, 1e-4)
        return collect([Job(spec, 1)], device)[0][-1].observables

    slope = (frame(1.01)["energy"] - frame(0.99)["energy"]) / 0.02
    assert frame(1.0)["pressure"] == pytest.approx(slope, rel=1e-3)
    assert frame(1.0)["psi6"] == pytest.approx(1, abs=1e-5)
