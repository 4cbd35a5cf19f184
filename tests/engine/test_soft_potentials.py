"""Potentials unlike the built-in ones: soft, sticky, steep, or with a force that ends abruptly."""

import numpy as np
import pytest

from hpcsim import Simulation, backends, pair_forces
from hpcsim.engine import Job, RunSpec, stream
from hpcsim.models import Custom, Yukawa


def gaussian(**settings):
    return Custom(potential="eps * exp(-r^2)", cutoff=3.5, **settings)


@pytest.mark.parametrize("dim", [2, 3])
def test_the_default_step_holds_the_fastest_wave_of_a_soft_dense_liquid(dim):
    # A density wave relaxes at the rate density q^2 u(q), where u(q) = eps pi^(dim / 2) exp(-q^2 / 4).
    fastest = 10 * 2000 * 4 * np.pi ** (dim / 2) / np.e
    dt = RunSpec.create(gaussian(eps=2000, density=10, n=4000, dim=dim), 1, 0, 0, 1).dt
    assert 0.5 < dt * fastest < 1.1


def test_the_default_step_holds_a_crystal_that_condenses_from_a_cold_gas():
    model = Custom(potential="4 * (r^-12 - r^-6)", cutoff=2.5, density=0.1, temperature=0)
    curvature = 72 / 2 ** (1 / 3)  # at the minimum; the fastest mode of a triangular crystal has 6 times that
    assert RunSpec.create(model, 1, 0, 0, 1).dt * 6 * curvature < 1


def test_a_force_that_ends_abruptly_shortens_the_step():
    model = Custom(potential="100 * (1 - r)", cutoff=1, density=2)
    assert RunSpec.create(model, 1, 0, 0, 1).dt * 100**2 == pytest.approx(0.2, rel=0.05)


def test_headings_on_the_sphere_decay_at_their_rate_with_the_default_step(device):
    model = Yukawa(n=20_000, dim=3, gamma=0, f=0.1, temperature=0, rotational_diffusion=1)
    sim = Simulation(model, seed=1, device=device)
    before = sim.headings
    sim.advance(1)
    loss = 1 - np.sum(before * sim.headings, axis=1)
    assert abs(loss.mean() + np.expm1(-2 * sim.dt)) < 3 * loss.std() / np.sqrt(model.n)


def test_hertzian_forces_are_finite_within_rounding_of_the_cutoff_and_steep_ones_are_right(device):
    text = "(1 - r / s)^2.5 + exp(-100 * (r - 1)) - exp(-40 * (r - 1))"
    r = np.concatenate([np.linspace(0.99, 1.29, 50), 1.3 * (1 - np.linspace(0, 5e-7, 50))])
    positions = np.stack([np.stack([0 * r, r], axis=1).ravel(), np.repeat(np.arange(100) * 2.0, 2)], axis=1)
    forces, _ = pair_forces(Custom(potential=text, s=1.3, cutoff=1.3), positions, [3, 200], device=device)
    expected = 2.5 / 1.3 * (1 - r / 1.3) ** 1.5 + 100 * np.exp(-100 * (r - 1)) - 40 * np.exp(-40 * (r - 1))
    np.testing.assert_allclose(forces[1::2, 0], expected, rtol=2e-4, atol=1e-3)


def test_particles_that_coincide_do_not_stop_a_sweep(device):
    spec = RunSpec.create(Yukawa(n=64, gamma=0, temperature=0), 1, 0, 0, 0.01)
    positions = Simulation(spec.model, device=device).positions
    positions[0] = positions[1]
    (chunk,) = stream([Job(spec, 1, spec.initial_state(positions))], backends.get(device))
    assert chunk.failure is None
    assert np.isnan(chunk.observables["psi6"]).tolist() == [True]
