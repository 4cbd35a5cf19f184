"""Walls, external potentials and diameters: forces against LAMMPS, equilibrium, safe starts and refusals."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from physics_tools import DATA, assert_mean, block_means, frames_of
from scipy import integrate, stats

import hpcsim
from hpcsim import backends, engine, models
from hpcsim.errors import InputError
from hpcsim.models import WCA, Custom, KobAndersen, Yukawa

GLASS = {
    "potential": "(sigma/r)**12 + c0 + c2*(r/sigma)**2 + c4*(r/sigma)**4",
    "c0": -28 / 1.25**12,
    "c2": 48 / 1.25**14,
    "c4": -21 / 1.25**16,
    "cutoff": 1.25,
    "polydispersity": 0.23,
    "size_distribution": "inverse-cube",
    "non_additivity": 0.2,
}
OBSTACLE = "k * max(4 - sqrt((x - Lx/2)**2 + (y - Ly/2)**2), 0)**2.5"


def from_lammps(name):
    with np.load(DATA / "walls_and_diameters.npz") as stored:
        frame = {key.removeprefix(f"{name}_"): stored[key] for key in stored}
    return models.create(json.loads(str(frame["params"])) | {"diameters": frame["diameters"]}), frame


@pytest.mark.parametrize("name", ["discs", "glass"])
def test_forces_energy_and_wall_force_are_those_of_lammps(name, device):
    model, frame = from_lammps(name)
    forces, energies = hpcsim.pair_forces(model, frame["positions"], device=device)
    rms = np.sqrt(np.mean(frame["forces"] ** 2))
    np.testing.assert_allclose(forces, frame["forces"], atol=5e-5 * rms)
    assert energies.mean() == pytest.approx(frame["energy"], rel=1e-5)

    spec = engine.RunSpec.create(model, 1, 0, 0, 1)
    leg = engine.launch.Leg(spec.system, spec.initial_state(frame["positions"]), [(0, True)])
    measured = engine.launch.advance(backends.get(device), [leg], 1)
    assert measured.wall_force[0] == pytest.approx(frame["wall_force"], rel=1e-5)


def test_a_step_follows_the_forces_of_lammps(device):
    model, frame = from_lammps("glass")
    cold = model.model_copy(update={"temperature": 0})
    simulation = hpcsim.Simulation(cold, 1, device, 1e-4, positions=frame["positions"])
    simulation.advance(1)
    np.testing.assert_allclose((simulation.unwrapped - frame["positions"]) / 1e-4, frame["forces"], atol=0.02)


@pytest.mark.parametrize("name", ["discs", "glass"])
def test_lists_and_drivers_change_no_bit(name, device):
    def after(**tuning):
        simulation = hpcsim.Simulation(from_lammps(name)[0], 1, device, tuning=engine.Tuning(**tuning))
        simulation.advance(1100)
        return simulation.state.to_bytes()

    assert after() == after(skin=0.03, capacity=1) == after(skin=1.5)
    if name == "discs":
        assert after() == after(team_blocks=2)


def test_a_typed_potential_takes_both_diameters_and_is_shifted_at_each_pairs_cutoff(device):
    model = Custom(
        potential="sqrt(d1 * d2) * (2 * sigma - r)**2", cutoff=1.5, shifted=True, n=2, density=0.01,
        diameters=[0.5, 2], non_additivity=0.1,
    )  # fmt: skip
    sigma = 1.25 * (1 - 0.1 * 1.5)
    for r, overlap in [(1.0, 2 * sigma - 1), (1.51 * sigma, 0)]:
        forces, energies = hpcsim.pair_forces(model, [[1, 1], [1 + r, 1]], device=device)
        assert forces[1, 0] == pytest.approx(2 * overlap, abs=1e-5)
        assert energies.sum() == pytest.approx(overlap and overlap**2 - (sigma / 2) ** 2, abs=1e-5)


def test_passive_particles_sediment_by_size_as_boltzmann_says(device):
    model = Yukawa(
        gamma=0, n=2000, density=0.2, aspect=200, cutoff=1, walls=["y"], external="g * d**3 * y", g=1,
        diameters=[0.8, 1.2] * 1000,
    )  # fmt: skip
    run = frames_of(model, device, 25, 400, 0.05)
    for d, heights in zip(
        (0.8, 1.2), np.mean(run["positions"][..., 1], axis=0).reshape(-1, 2).T, strict=True
    ):
        y = np.linspace(0, model.box[1], 4001)[1:-1]
        gap = np.minimum(np.minimum(y, model.box[1] - y), d / 2)
        weight = np.exp(-(d**3) * y - 400 * d / 2 * (d / 2 * np.log(d / 2 / gap) + gap - d / 2))
        assert_mean(heights, integrate.trapezoid(y * weight) / integrate.trapezoid(weight))


def test_a_polydisperse_liquid_between_walls_has_its_temperature(device):
    """<x . F> = -dim T for each particle in a closed box, whatever the forces."""
    model = Custom(n=100, aspect=1, walls="xy", temperature=0.5, density=0.85, **GLASS)
    run = frames_of(model, device, 5, 500, 0.1)
    virials = [np.mean((x - model.box / 2) * hpcsim.pair_forces(model, x)[0]) for x in run["positions"]]
    assert_mean(block_means(virials), -0.5)
    assert np.std(block_means(virials)) < 0.3


@pytest.mark.parametrize("start", ["lattice", "random", "half"])
@pytest.mark.parametrize(
    "changes",
    [{"k": 1e5, "g": 0, "trap": 0}, {"k": 30, "g": 20, "trap": 0}, {"k": 0, "g": 0, "trap": 5}],
    ids=["hard obstacle", "heavy", "trap"],
)
def test_the_default_step_and_each_start_are_safe(changes, start, device):
    external = f"{OBSTACLE} + g * y + trap * ((x - Lx/2)**2 + (y - Ly/2)**2)"
    model = WCA(n=300, packing_fraction=0.45, polydispersity=0.15, walls="xy", external=external, **changes)
    simulation = hpcsim.Simulation(model, 1, device, start=start)
    simulation.advance(8000)
    assert simulation.retries <= 1 and simulation.dt > 1e-6
    assert (np.minimum(simulation.positions, model.box - simulation.positions) > 0.05).all()
    if changes["k"] > 1000:
        assert np.linalg.norm(simulation.positions - model.box / 2, axis=1).min() > 3.9


@pytest.mark.parametrize("start", ["lattice", "random"])
def test_a_channel_may_be_as_narrow_as_one_cutoff(start, device):
    model = Yukawa(n=60, gamma=20, walls="y", aspect=60 / 2.05**2)
    simulation = hpcsim.Simulation(model, 1, device, start=start)
    simulation.advance(2000)
    x = simulation.positions
    across, along = x[:, None, 1] - x[:, 1], (x[:, None, 0] - x[:, 0] + model.box[0] / 2) % model.box[0]
    r = np.hypot(across, along - model.box[0] / 2)[np.triu_indices(60, 1)]
    pairs = np.sum(20 * np.exp(-3.5 * r) / r, where=r < 2)
    walls = model.landscape.wall_energy(np.minimum(np.minimum(x[:, 1], 2.05 - x[:, 1]), 0.5), 0.5).sum()
    assert simulation.energy == pytest.approx((pairs + walls) / 60, rel=1e-5) and not simulation.retries


def test_a_step_through_a_wall_is_repeated_with_a_shorter_one(device):
    """A step of 0.8 jumps the layer in which a wall acts. No force is then too large, since none is felt."""
    model = Yukawa(
        gamma=0, n=1, density=0.01, walls="y", external="g * d**3 * y", g=10, temperature=0, diameters=[1]
    )
    spec = engine.RunSpec.create(model, 1, 0, 0, 1)
    system = replace(spec.system, dt=0.08, force_limit=1e6)
    leg = engine.launch.Leg(system, spec.initial_state([[1, 0.6]]), [(1, False)])
    (arrival,) = engine.launch.advance(backends.get(device), [leg], 1).arrivals
    assert arrival.state.retries > 0 and 0 < arrival.state.fractions[0, 1] < 0.5


@given(name=st.sampled_from(list(models.diameters.DISTRIBUTIONS)), spread=st.floats(0.01, 0.28))
def test_diameters_have_mean_one_and_their_spread_in_any_range_of_ids(name, spread):
    model = WCA(n=3000, polydispersity=spread, size_distribution=name)
    d = model.particle_diameters
    assert (d.mean(), d.std()) == pytest.approx((1, spread), rel=1e-3)
    assert d[:300].mean() == pytest.approx(1, abs=0.03 * spread)
    assert np.pi / 4 * np.sum(d**2) / model.box.prod() == pytest.approx(0.6, rel=1e-7)


def test_the_glass_formers_diameters_fall_as_their_inverse_cube():
    d = Custom(**GLASS).particle_diameters
    assert (d.min(), d.max()) == pytest.approx((0.725, 1.61), abs=0.01)
    assert stats.kstest(d, stats.truncpareto(2, d.max() / d.min(), scale=d.min()).cdf).statistic < 1e-3


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        (Yukawa, {"dim": 3, "chirality": 1}, "chirality needs dim = 2"),
        (Yukawa, {"walls": ["z"]}, "needs dim = 3"),
        (Yukawa, {"walls": "top"}, "should name axes"),
        (Yukawa, {"wall_stiffness": 3}, "no effect without walls"),
        (Yukawa, {"walls": "y", "wall_stiffness": 0.01}, "too soft"),
        (Yukawa, {"walls": "y", "aspect": 600}, "walls are 1.796 apart, under the cutoff"),
        (Yukawa, {"f_b": 3}, "unknown key 'f_b'"),
        (Yukawa, {"propulsion": "ou"}, "ornstein-uhlenbeck"),
        (Yukawa, {"external": "g * y"}, "add g = "),
        (Yukawa, {"external": "g * z", "g": 1}, "uses z, but dim = 2"),
        (Yukawa, {"external": "g * y", "g": 1, "h": 2}, "unknown key 'h'"),
        (Yukawa, {"external": "3 * r"}, "does not depend on x or y"),
        (Yukawa, {"external": "x.real"}, "is not allowed"),
        (Yukawa, {"external": "sqrt(x - 5)"}, "not a number at"),
        (Yukawa, {"external": "-1 / sqrt((x - 9)**2 + (y - 9)**2)"}, "attracts without limit"),
        (Yukawa, {"external": "-1 / y"}, "attracts without limit"),
        (Yukawa, {"external": "-1 / y**3", "walls": "y"}, "attracts without limit"),
        (Yukawa, {"external": "x**2 + y**2"}, "cut by the periodic boundary.* centre it on Lx/2"),
        (WCA, {"external": "9 * max(1 - y, 0)**2", "walls": "x"}, r'add walls = \["y"\]'),
        (WCA, {"external": "1 / y**12"}, "cut by the periodic boundary"),
        (WCA, {"external": "temperature * y", "temperature": 3}, "follows from the other parameters"),
        (WCA, {"external": "exp(9 * y)"}, "too little room"),
        (WCA, {"polydispersity": 0.1, "diameters": "sizes.txt"}, "remove one"),
        (WCA, {"polydispersity": 0.4, "size_distribution": "gaussian"}, "under a tenth"),
        (WCA, {"polydispersity": 0.1, "size_distribution": "gauss"}, "did you mean 'gaussian'"),
        (WCA, {"polydispersity": 0.3, "non_additivity": 1}, "pass through each other"),
        (WCA, {"non_additivity": 0.2}, "no effect without polydispersity"),
        (WCA, {"diameters": [1.0, 2.0]}, "2 values, but there are 2000"),
        (WCA, {"diameters": "nowhere.txt"}, "cannot be read"),
        (KobAndersen, {"n": 50, "polydispersity": 0.3}, "under twice the cutoff"),
        (Custom, {**GLASS, "potential": "(d1 / r)**12 + c0 * c2 * c4"}, "d1 and d2 are swapped"),
        (Custom, {"potential": "(sigma / r)**12", "cutoff": 2}, "add sigma = "),
        (Custom, {"potential": "r**-12", "cutoff": 2, "f_c": 1}, "add fraction_c"),
    ],
)
def test_an_impossible_model_is_refused_before_any_work(kind, settings, message):
    with pytest.raises(InputError, match=message):
        engine.RunSpec.create(kind(**settings), 1, 0, 0, 1)


def test_positions_beyond_a_wall_and_a_state_of_other_particles_are_refused(device):
    model, frame = from_lammps("discs")
    with pytest.raises(InputError, match=r"particles \[.*\] are not between the walls at y = 0"):
        hpcsim.Simulation(model, positions=frame["positions"] - [0, 1], device=device)
    state = hpcsim.Simulation(model, device=device).state
    for change in ({"walls": "x"}, {"diameters": frame["diameters"] * 1.01}):
        with pytest.raises(InputError, match="same walls, diameters"):
            hpcsim.Simulation(models.create(model.params | change), state=state, device=device)


def test_a_potential_may_still_name_a_parameter_like_a_later_setting():
    model = Custom(potential="chirality * max / r**walls", chirality=2, max=3, walls=6, cutoff=2, dim=3)
    assert (model.chirality, model.walls, model.params["walls"]) == (0, "", 6)
    assert model.interaction.parameters.ravel().tolist() == [2, 3, 6]
    assert models.restore(model.params).identity == model.identity
