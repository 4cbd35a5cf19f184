"""Starting, restarting and the choice of time step."""

import re
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from physics_tools import assert_forces, moves
from reference import forces

import hpcsim
from hpcsim.engine import State
from hpcsim.errors import InputError
from hpcsim.models import KobAndersen, Yukawa


@given(first=st.sampled_from([1, 37, 100, 199]), integrator=st.sampled_from(["euler", "leimkuhler-matthews"]))
def test_a_restart_carries_on_with_the_same_bits(first, integrator, device):
    def simulation(**options):
        return hpcsim.Simulation(
            Yukawa(n=256, gamma=100, f=4), seed=1, device=device, integrator=integrator, **options
        )

    unbroken, stopped = simulation(), simulation()
    unbroken.advance(200)
    stopped.advance(first)
    resumed = simulation(state=stopped.state)
    resumed.advance(200 - first)
    assert np.array_equal(resumed.unwrapped, unbroken.unwrapped)
    assert np.array_equal(resumed.headings, unbroken.headings)


@pytest.mark.parametrize(
    ("model", "highest_energy"),
    [(KobAndersen(dim=2, f=100), -2), (KobAndersen(dim=3, f=100), -5), (Yukawa(gamma=1000, f=4), 75)],
    ids=["K2", "K3", "Y"],
)
def test_a_random_start_settles(model, highest_energy, device):
    simulation = hpcsim.Simulation(model, seed=1, device=device, start="random")
    simulation.advance(3000)
    assert simulation.energy < highest_energy
    assert np.all(np.abs(simulation.unwrapped - model.box / 2) < 2 * model.box)


@pytest.mark.parametrize("integrator", ["euler", "leimkuhler-matthews"])
def test_an_unstable_step_is_refused_and_the_step_that_is_named_holds(integrator, device):
    model = Yukawa(n=256, gamma=1000, f=4)
    with pytest.raises(InputError) as refusal:
        hpcsim.Simulation(model, seed=1, device=device, dt=1e-3, integrator=integrator)
    named = float(re.search(r"dt = (\S+) is safe", str(refusal.value))[1])
    simulation = hpcsim.Simulation(model, seed=1, device=device, dt=named, integrator=integrator)
    simulation.advance(5000)
    assert simulation.retries == 0
    assert 0 < simulation.energy - 67.328 < 5  # the lattice's energy, and a few T


def test_time_carries_on_with_another_step_or_model(device):
    model = Yukawa(n=64, gamma=100)
    first = hpcsim.Simulation(model, device=device, dt=5e-4)
    first.advance(1000)
    stored = State.from_bytes(model, first.state.to_bytes())
    second = hpcsim.Simulation(model, device=device, dt=2.5e-4, state=stored)
    assert second.time == first.time == 0.5
    second.advance(400)
    third = hpcsim.Simulation(Yukawa(n=64, gamma=2000), device=device, state=second.state)
    third.advance(1500)
    assert third.dt < second.dt
    assert (third.step, third.time) == (2900, pytest.approx(0.6 + 1500 * third.dt))


@pytest.mark.parametrize("dim", [2, 3])
def test_own_particles_keep_their_species_activity_and_headings(dim, device):
    """A mixture in a file's order of particles. The model's own shares are not those of the particles."""
    source = hpcsim.Simulation(KobAndersen(n=300, dim=dim, active_fraction=0.3, f=20), seed=1, device=device)
    source.advance(300)
    order = np.random.default_rng(1).permutation(300)
    own = {name: getattr(source, name)[order] for name in ("positions", "types", "active", "headings")}
    model = KobAndersen(n=300, dim=dim, active_fraction=0, fraction_b=0.5, f=20, temperature=0)
    sim = hpcsim.Simulation(model, device=device, dt=1e-5, **own)
    for name, expected in own.items():
        np.testing.assert_allclose(getattr(sim, name), expected, atol=1e-6, err_msg=name)

    sums = forces.all_pairs(forces.KOB_ANDERSEN, own["positions"], model.box, own["types"])
    propulsion = 20 * own["active"][:, None] * own["headings"]
    assert_forces(moves(sim, 1) / 1e-5 - propulsion, sums, relative=2e-3)

    again = hpcsim.Simulation(
        model, device=device, dt=1e-5, state=State.from_bytes(model, sim.state.to_bytes())
    )
    assert np.array_equal(again.types, own["types"]) and np.array_equal(again.active, own["active"])
    assert np.array_equal(moves(again, 50), moves(sim, 50))


def test_own_species_alone_are_active_in_the_models_proportion(device):
    types = np.arange(200) % 2
    sim = hpcsim.Simulation(KobAndersen(n=200, active_fraction=0.1), device=device, types=types)
    assert np.bincount(types[sim.active]).tolist() == [10, 10]


def test_positions_alone_warn_where_the_order_of_rows_decides_species_or_activity(device):
    mixture, partly_active = KobAndersen(n=100), Yukawa(n=100, f=4, active_fraction=0.5)
    x = hpcsim.Simulation(mixture, device=device).positions
    with pytest.warns(UserWarning, match="Pass types= and active="):
        hpcsim.Simulation(mixture, device=device, positions=x)
    with pytest.warns(UserWarning, match="Pass active="):
        hpcsim.Simulation(partly_active, device=device, positions=x)
    with pytest.warns(UserWarning, match="Pass types="):
        hpcsim.pair_forces(mixture, x, device=device)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        hpcsim.Simulation(mixture, device=device, positions=x, types=mixture.types, active=mixture.active)
        hpcsim.Simulation(Yukawa(n=100, f=4), device=device, positions=x)


def test_own_particles_in_the_models_proportions_do_not_pass_for_another_models(device):
    model = KobAndersen(n=100)
    state = hpcsim.Simulation(model, device=device, types=model.types[::-1]).state
    with pytest.raises(InputError, match="as many active ones"):
        hpcsim.Simulation(KobAndersen(n=100, active_fraction=0.5), device=device, state=state)
