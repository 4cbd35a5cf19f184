"""A run that blows up is repeated with half the step, or fails alone and says so."""

import numpy as np
import pytest

from hpcsim import backends
from hpcsim.engine import Job, RunSpec, Simulation, State, Tuning, stream
from hpcsim.errors import SimulationError
from hpcsim.models import KobAndersen, Yukawa

ROUGH = KobAndersen(n=400, active_fraction=0.5, f=150)
LONG_STEP = 1.3e-4  # allowed, but too long once active particles pile up


def test_retries_are_recorded_and_repeatable(device):
    def run(steps, **options):
        sim = Simulation(ROUGH, seed=2, device=device, dt=LONG_STEP, **options)
        for count in steps:
            sim.advance(count)
        return sim

    whole = run([6000])
    assert whole.retries > 0
    assert -3 < whole.energy < 30
    assert run([130] * 46 + [20]).state.to_bytes() == whole.state.to_bytes()
    assert run([6000], tuning=Tuning(team_blocks=2, capacity=1)).state.to_bytes() == whole.state.to_bytes()


def test_a_sweep_resumes_across_retries_with_the_same_bits(device):
    spec, backend = RunSpec.create(ROUGH, 2, 0, 0, 0.1, dt=LONG_STEP), backends.get(device)
    whole, state, steps = list(stream([Job(spec, 10)], backend)), None, []
    for frames in range(1, 11):
        (chunk,) = stream([Job(spec, frames, state)], backend)
        state = State.from_bytes(ROUGH, chunk.state.to_bytes())
        steps.extend(chunk.observables["dt"])
    assert state.retries > 0
    assert state.to_bytes() == whole[-1].state.to_bytes()
    assert steps == np.concatenate([chunk.observables["dt"] for chunk in whole]).tolist()


def test_a_repeated_stretch_equals_a_run_with_half_the_step(device):
    model = KobAndersen(n=100, f=0, temperature=0, fraction_b=0)
    spread = np.stack(np.divmod(np.arange(100), 10), axis=1) * model.box / 10
    spread[0, 1] += 0.135
    coarse = Simulation(model, device=device, dt=4e-4, positions=spread)
    coarse.advance(50)
    assert coarse.retries > 0
    fine = Simulation(model, device=device, dt=2e-4, positions=spread)
    fine.advance(100)
    assert fine.retries == coarse.retries - 1
    np.testing.assert_allclose(coarse.unwrapped, fine.unwrapped, atol=1e-4)


def overlapping(sim):
    positions = sim.positions
    positions[0] = positions[1] + 0.01
    return positions


def test_a_hopeless_run_raises_and_keeps_its_last_good_state(device):
    positions = overlapping(Simulation(ROUGH))
    sim = Simulation(ROUGH, device=device, positions=positions)
    with pytest.raises(SimulationError, match="blew up after t = 0, also with the time step halved 6 times"):
        sim.advance(10)
    assert sim.step == 0
    np.testing.assert_allclose(sim.unwrapped, positions, atol=1e-6)


def test_one_failed_run_does_not_stop_the_others(device):
    specs = [RunSpec.create(ROUGH, 2, replica, 0.3, 0.13, dt=LONG_STEP) for replica in range(3)]
    jobs = [Job(spec, 4) for spec in specs]
    jobs[1] = Job(specs[1], 4, specs[1].initial_state(overlapping(Simulation(ROUGH))))
    chunks = list(stream(jobs, backends.get(device)))
    assert [sum(len(c.positions) for c in chunks if c.job == k) for k in range(3)] == [4, 0, 4]
    assert [c.job for c in chunks if c.failure] == [1]
    assert all(np.isfinite(c.observables["psi6"]).all() for c in chunks)
    assert np.concatenate([c.observables["dt"] for c in chunks]).min() <= LONG_STEP / 2


def test_image_counts_never_wrap_silently(device):
    spec = RunSpec.create(Yukawa(n=16, gamma=0), 1, 0, 0, 0.01)
    state = spec.initial_state()
    state.words[2, 0] = 40_000
    (chunk,) = stream([Job(spec, 1, state)], backends.get(device))
    assert (chunk.failure, chunk.images[0, 0, 0]) == (None, 40_000)
    state.words[2, 0] = 2_100_000_000
    (chunk,) = stream([Job(spec, 1, state)], backends.get(device))
    assert "over 2e9 times" in chunk.failure
    assert len(chunk.positions) == 0
