"""The default integrator and the default step, against code that shares nothing with them."""

import json

import numpy as np
import pytest
from physics_tools import DATA, assert_mean, block_means, moves
from reference import dynamics, forces

import hpcsim
from hpcsim.engine import RunSpec
from hpcsim.models import WCA, KobAndersen, Yukawa


@pytest.mark.parametrize(
    ("model", "potential"),
    [
        (Yukawa(n=144, gamma=200, f=8, cutoff=4), forces.yukawa(200, cutoff=4)),
        (KobAndersen(n=250, dim=3, f=30, active_fraction=0.3), forces.KOB_ANDERSEN),
    ],
    ids=["Y", "K3"],
)
def test_the_default_integrator_follows_its_equation_step_by_step(model, potential, device):
    """Leimkuhler-Matthews in float64, with the same noise."""
    sim = hpcsim.Simulation(model, seed=1, device=device)
    sim.advance(200)
    key, dt, dim = RunSpec.create(model, 1, 0, 0, 1).system.key, sim.dt, model.dim
    x, e = sim.unwrapped, sim.headings
    for step in range(200, 225):
        last, now = (dynamics.normals(key, model.n, dim, k) for k in (step - 1, step))
        drift = (
            forces.all_pairs(potential, x, model.box, model.types).forces
            + model.f * model.active[:, None] * e
        )
        x = x + drift * dt + np.sqrt(2 * model.temperature * dt) * (last + now)[:, :dim] / 2
        e = dynamics.turned(e, np.sqrt(2 * model.rotational_diffusion * dt) * now[:, dim:])
    sim.advance(25)
    np.testing.assert_allclose(sim.unwrapped, x, rtol=0, atol=5e-5)
    np.testing.assert_allclose(sim.headings, e, rtol=0, atol=5e-5)


@pytest.mark.parametrize(
    ("name", "model", "duration"),
    [
        ("liquid", Yukawa(n=400, gamma=200, f=4), 40),
        ("crystal", Yukawa(n=400, gamma=600, f=4), 20),
        ("discs", WCA(n=400, peclet=20, packing_fraction=0.3, aspect=1), 8),
    ],
)
def test_the_default_step_gives_the_steady_state_of_far_shorter_ones(name, model, duration, device):
    """The energy, and the pair force along the heading, which sets the swim speed."""
    sim = hpcsim.Simulation(model, seed=1, device=device)
    sim.advance(round(duration / 10 / sim.dt))
    series = {"energy": [], "force_along": []}
    for _ in range(1000):
        sim.advance(round(duration / 1000 / sim.dt))
        force, energy = hpcsim.pair_forces(model, sim.positions, device=device)
        series["energy"].append(energy.mean())
        series["force_along"].append(np.vdot(force, sim.headings) / model.n)
    assert sim.retries == 0  # or the step in use would be a shorter one
    for quantity, (mean, error) in json.loads((DATA / "active_averages.json").read_text())[name].items():
        assert_mean(block_means(series[quantity], 20), mean, doubt=error)


@pytest.mark.parametrize("integrator", ["euler", "leimkuhler-matthews"])
@pytest.mark.parametrize("dim", [2, 3])
def test_a_repeated_stretch_has_the_same_temperature_and_activity(dim, integrator, device):
    """One pair overlaps and forces the retries. The others are too far apart to meet."""
    model = WCA(
        n=4096, dim=dim, peclet=3, f=3, packing_fraction=0.002, lattice="square" if dim == 2 else "sc"
    )
    positions = model.crystal.sites * model.box
    positions[0] = positions[1] + 0.72 * np.eye(dim)[0]
    sim = hpcsim.Simulation(model, seed=1, device=device, integrator=integrator, dt=2e-4, positions=positions)
    before = sim.headings[2:]
    moved = moves(sim, 500)[2:]
    assert sim.retries > 0

    t, rate = sim.time, (dim - 1) * model.rotational_diffusion
    swum = 2 * (model.f / rate) ** 2 * (rate * t - 1 + np.exp(-rate * t))
    assert_mean(np.sum(moved**2, axis=1), 2 * dim * model.temperature * t + swum)
    assert_mean(np.sum(moved * before, axis=1), model.f * (1 - np.exp(-rate * t)) / rate)
    assert_mean(np.sum(sim.headings[2:] * before, axis=1), np.exp(-rate * t))
