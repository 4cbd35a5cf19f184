"""Motion and energies far from the usual scales are right, or refused."""

import re

import numpy as np
import pytest
from physics_tools import assert_mean, moves
from reference import forces
from scipy.spatial.distance import pdist

import hpcsim
from hpcsim import backends
from hpcsim.engine import Job, RunSpec, stream
from hpcsim.errors import InputError
from hpcsim.models import WCA, Custom, KobAndersen, Yukawa


def shaken(model):
    noise = np.random.default_rng(1).normal(0, 0.05, (model.n, model.dim))
    return model.crystal.sites * model.box + noise


def accepted(model, dt, **options):
    """A simulation with this step, or else with the step that its refusal names."""
    try:
        return hpcsim.Simulation(model, dt=dt, **options)
    except InputError as refusal:
        named = re.search(r"too short.*dt = (\S+) is long enough", str(refusal))[1]
    return hpcsim.Simulation(model, dt=float(named), **options)


@pytest.mark.parametrize(
    ("gamma", "dt"),
    [(10.0**power, None) for power in range(-10, 7, 2)] + [(350, 10.0**power) for power in range(-12, -3)],
)
def test_velocities_without_noise_are_right_or_refused(gamma, dt, device):
    model = Yukawa(n=400, gamma=gamma, temperature=0, rotational_diffusion=0)
    sim = accepted(model, dt, device=device, positions=shaken(model))
    expected = forces.all_pairs(forces.yukawa(gamma), sim.positions, model.box).forces
    assert np.linalg.norm(moves(sim, 1) / sim.dt - expected) < 3e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("weak", [1e-12, 1e-9, 1e-6, 1e-3])
def test_weak_propulsion_and_weak_noise_are_right_or_refused(weak, device):
    swimmers = accepted(
        Yukawa(n=400, gamma=0, f=weak, temperature=0, rotational_diffusion=0), None, device=device
    )
    speeds = np.linalg.norm(moves(swimmers, 1), axis=1) / swimmers.dt
    np.testing.assert_allclose(speeds, weak, rtol=0.01)
    cold = Yukawa(n=400, gamma=0, temperature=weak**2, rotational_diffusion=0)
    if weak > 1e-9:
        sim = accepted(cold, None, device=device, integrator="euler")
        assert_mean(moves(sim, 1) ** 2 / (2 * weak**2 * sim.dt), 1)
    else:
        with pytest.raises(InputError, match="too short"):
            hpcsim.Simulation(cold, device=device)


def test_weak_forces_are_summed_on_a_finer_grid(device):
    """Gamma = 1e-4 in a small box, with a faint propulsion that says how large forces can get."""
    model = Yukawa(n=36, gamma=1e-4, f=1e-4, temperature=0)
    sim = hpcsim.Simulation(model, device=device, dt=0.01, positions=shaken(model))
    expected = forces.all_pairs(forces.yukawa(1e-4), sim.positions, model.box).forces
    propulsion = model.f * sim.headings
    position_grid = model.box.max() / 2**32
    np.testing.assert_allclose(moves(sim, 1) / 0.01 - propulsion, expected, atol=position_grid / 0.01 + 2e-7)


def test_a_study_is_refused_too_also_for_frames_that_shorten_the_step():
    with pytest.raises(InputError, match=r"dt = 0\.01 is too short"):
        RunSpec.create(Yukawa(gamma=1e-4, temperature=0), 1, 0, 0, 1)
    with pytest.raises(InputError, match="dt = 1e-09 is too short"):
        RunSpec.create(Yukawa(temperature=0), 1, 0, 0, frame_interval=1e-9)


def test_ordinary_models_are_not_refused():
    gaussian = {"potential": "exp(-r^2)", "cutoff": 4, "dim": 3, "n": 4000}
    models = [Custom(**gaussian, temperature=t, density=d) for t in (1e-4, 1e-2) for d in (0.005, 0.2, 1)]
    models += [Yukawa(gamma=g, density=d, f=f) for g in (1e-6, 1, 1e5) for d in (1e-3, 1) for f in (0, 10)]
    models += [Yukawa(density=0.01, temperature=0, f=1), Yukawa(n=20_000_000, temperature=0)]
    models += [WCA(peclet=peclet, packing_fraction=share) for peclet in (1, 1e4) for share in (0.01, 0.9)]
    models += [KobAndersen(f=f, temperature=t) for f in (0, 0.5, 1000) for t in (0, 0.1, 5)]
    for model in models:
        for integrator in ("euler", "leimkuhler-matthews"):
            assert RunSpec.create(model, 1, 0, 0, 1, integrator=integrator).dt > 0


def test_a_close_pair_in_a_dilute_gas_is_resolved(device):
    model = Yukawa(n=2, density=0.01, temperature=0)
    sim = hpcsim.Simulation(model, device=device, dt=1e-4, positions=[[1, 1], [2, 1]])
    assert moves(sim, 1)[1, 0] == pytest.approx(1e-4 * 350 * 4.5 * np.exp(-3.5), rel=1e-4)


@pytest.mark.parametrize("gamma", [1e-9, 1e-4, 1e4, 1e10])
def test_energies_and_forces_keep_their_precision_at_any_strength(gamma, device):
    """At 1e10 the frame's virial is 1.4e13, which one word on the grid of 2^-22 cannot hold."""
    model = Yukawa(n=4096, gamma=gamma, temperature=0, rotational_diffusion=0)
    spec = RunSpec.create(model, 1, 0, 0, 0.1 / gamma, dt=0.1 / gamma)
    (chunk,) = stream([Job(spec, 1)], backends.get(device))
    shells = 6 * np.array(forces.yukawa(gamma)(model.spacing * np.sqrt([1, 3]), 0, 0)[:2])
    assert chunk.observables["energy"] == pytest.approx(shells[0].sum() / 2, rel=2e-5, abs=0)
    virial = -shells[1] @ (model.spacing * np.sqrt([1, 3])) / 2
    assert chunk.observables["pressure"] == pytest.approx(virial / 2, rel=2e-5, abs=0)

    small = Yukawa(n=100, gamma=gamma)
    expected = forces.all_pairs(forces.yukawa(gamma), shaken(small), small.box)
    found, energies = hpcsim.pair_forces(small, shaken(small), device=device)
    assert np.linalg.norm(found - expected.forces) < 1e-5 * np.linalg.norm(expected.forces)
    np.testing.assert_allclose(energies, expected.energies, rtol=1e-5)


def test_a_total_past_2e12_does_not_wrap(device):
    """A clump of 3000 soft particles, whose energy is far above what its model's density suggests."""
    model = Custom(potential="1e6 * exp(-r^2)", cutoff=1.5, n=3000, temperature=0)
    spec = RunSpec.create(model, 1, 0, 0, 1e-10)
    clump = 5 + np.random.default_rng(1).uniform(0, 0.3, (3000, 2))
    (chunk,) = stream([Job(spec, 1, spec.initial_state(clump))], backends.get(device))
    expected = 1e6 * np.exp(-pdist(chunk.positions[0].astype(float), "sqeuclidean")).sum()
    assert spec.system.energy_unit == 1 and expected > 4e12
    assert chunk.observables["energy"] == pytest.approx(expected / 3000, rel=1e-5)
