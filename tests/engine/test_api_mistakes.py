"""A mistake in a call is refused by name, and so is a run that cannot fit in memory."""

import threading
import time

import numpy as np
import pytest

from hpcsim import Simulation, backends, pair_forces
from hpcsim.backends.cpu import CpuBackend
from hpcsim.engine import Job, RunSpec, launch, stream, streaming
from hpcsim.errors import DeviceError, InputError
from hpcsim.models import KobAndersen, Yukawa

MODEL = Yukawa(n=64)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Simulation(Yukawa), "model should be one of"),
        (lambda: Simulation(MODEL, seed=None), "seed = None should be an integer"),
        (lambda: Simulation(MODEL, replica=1.0), "replica = 1.0 should be an integer"),
        (lambda: Simulation(MODEL, dt="1e-4"), "should be a number"),
        (lambda: Simulation(MODEL, start=np.zeros((64, 2))), "choose from lattice, random"),
        (lambda: Simulation(MODEL, state=b""), "state should be"),
        (lambda: Simulation(MODEL, positions=[[1, 2], [3]]), "positions should be a rectangular"),
        (lambda: Simulation(MODEL, types=[1] * 64), "species from 0 to 0"),
        (lambda: Simulation(MODEL, types=[0] * 63), r"has the shape \(63,\)"),
        (lambda: Simulation(MODEL, active=range(64)), "true or false for each"),
        (lambda: Simulation(MODEL, headings=np.zeros(64)), r"vectors, with the shape \(64, 2\)"),
        (lambda: Simulation(MODEL, headings=np.zeros((64, 2))), "zero or not finite"),
        (lambda: Simulation(MODEL, state=Simulation(MODEL).state, types=[0] * 64), "state excludes"),
        (lambda: Yukawa(lattice="bcc"), "no lattice 'bcc' in 2D: choose from triangular, square"),
        (lambda: Yukawa(n=64, aspect=30), "bring aspect nearer to 1"),
        (lambda: Simulation(MODEL).advance(1e3), "steps = 1000.0 should be an integer"),
        (lambda: pair_forces("yukawa", [[0, 0], [1, 0]]), "model should be one of"),
        (lambda: pair_forces(MODEL, [[0, 0], [1, 0]], [1e9, 1e9]), "more than 100,000 cutoffs"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_state_cannot_bring_its_own_species_or_activity(device):
    state = Simulation(KobAndersen(active_fraction=0), device=device).state
    for other in (KobAndersen(active_fraction=0.5), KobAndersen(active_fraction=0, fraction_b=0.2)):
        with pytest.raises(InputError, match="pass positions= alone"):
            Simulation(other, device=device, state=state)
    quenched = Simulation(KobAndersen(active_fraction=0, temperature=0.1), device=device, state=state)
    assert np.array_equal(quenched.state.words, state.words)


def test_a_run_past_memory_is_refused_before_its_start_is_made(monkeypatch):
    monkeypatch.setattr(CpuBackend, "free_memory", lambda _: 10**9)
    monkeypatch.delattr(RunSpec, "initial_state")
    model = KobAndersen(n=20_000_000, dim=3)
    with pytest.raises(DeviceError, match=r"has 1\.0 GB free"):
        Simulation(model, device="cpu")
    with pytest.raises(DeviceError, match=r"has 1\.0 GB free"):
        next(stream([Job(RunSpec.create(model, 1, 0, 1, 1), 1)], backends.get("cpu")))


def test_runs_that_fit_only_one_at_a_time_take_turns(monkeypatch):
    backend, jobs = CpuBackend(4), [Job(RunSpec.create(MODEL, 1, k, 0, 0.01), 1) for k in range(4)]
    monkeypatch.setattr(launch, "_SMALL", 0)
    monkeypatch.setattr(backend, "free_memory", lambda: 10**12)
    need = 10**12 // launch.runs_that_fit(backend, jobs[0].spec.system)
    monkeypatch.setattr(backend, "free_memory", lambda: need * 3 // 2)
    busy = threading.Lock()

    def alone(*arguments, **options):
        assert busy.acquire(blocking=False)
        time.sleep(0.05)
        busy.release()
        return launch.advance(*arguments, **options)

    monkeypatch.setattr(streaming, "advance", alone)
    assert sum(len(chunk.positions) for chunk in stream(jobs, backend)) == 4
