"""Each kind of swimmer against closed forms: free, in a trap, at a wall and under gravity.

The propulsion's correlation is f^2 Re exp(-z t), with z = 1 / tau - i omega. Ideal particles move along x
whatever walls and gravity do along the last axis, so one compiled kernel serves all tests of a swimmer.
"""

import numpy as np
import pytest
from physics_tools import assert_mean, block_means, frames_of, moves
from scipy import stats

import hpcsim
from hpcsim.models import Custom, KobAndersen, Yukawa

NONE = 1e-9  # a rate that does nothing, but keeps its term in the kernel
FLUCTUATING = {"propulsion": "ornstein-uhlenbeck"}
STRAIGHT = {  # in each, tau = 1/4
    "brownian 2D": {"dim": 2, "rotational_diffusion": 4},
    "brownian 3D": {"dim": 3, "rotational_diffusion": 2},
    "tumbling 2D": {"dim": 2, "rotational_diffusion": 0, "tumble_rate": 4},
    "tumbling 3D": {"dim": 3, "rotational_diffusion": 0.5, "tumble_rate": 3},
    "fluctuating 2D": {"dim": 2, "rotational_diffusion": 4, **FLUCTUATING},
    "fluctuating and tumbling 3D": {"dim": 3, "rotational_diffusion": 1, "tumble_rate": 2, **FLUCTUATING},
}
SWIMMERS = STRAIGHT | {
    "chiral": {"dim": 2, "rotational_diffusion": 3, "tumble_rate": 1, "chirality": 6},
    "chiral and fluctuating": {"dim": 2, "rotational_diffusion": 4, "chirality": -6, **FLUCTUATING},
}
F, T, TAU = 4.0, 0.25, 0.25


def gas(swimmer, n, height, **changes):
    """Ideal particles between walls that are `height` apart, at a density of 0.2."""
    dim = swimmer["dim"]
    settings = {"f": F, "temperature": T, "tumble_rate": NONE, "chirality": NONE * (dim == 2), "k": 0, "g": 0}
    settings |= {"walls": "xyz"[dim - 1], "external": f"k * (x - Lx / 2)**2 / 2 + g * {'xyz'[dim - 1]}"}
    settings |= {"wall_stiffness": 50, **swimmer, **changes}
    return Yukawa(gamma=0, n=n, density=0.2, aspect=n / 0.2 / height**dim, cutoff=1, **settings)


def rate(swimmer):
    return 1 / TAU - 1j * swimmer.get("chirality", 0)


def active_diffusion(swimmer):
    return F**2 * TAU / (swimmer["dim"] * (1 + (swimmer.get("chirality", 0) * TAU) ** 2))


@pytest.mark.parametrize("swimmer", SWIMMERS.values(), ids=SWIMMERS)
def test_mean_square_displacement_and_active_diffusion(swimmer, device):
    simulation = hpcsim.Simulation(gas(swimmer, 20_000, 30), 1, device, 1e-3, "euler")
    times, z, dim = np.array([0.1, 0.5, 1.5, 3]), rate(swimmer), swimmer["dim"]
    msd = 2 * dim * T * times + 2 * F**2 * ((z * times - 1 + np.exp(-z * times)) / z**2).real
    travelled = np.cumsum([moves(simulation, steps)[:, 0] for steps in (100, 400, 1000, 1500)], axis=0)
    for along_x, expected in zip(travelled, msd, strict=True):
        assert_mean(dim * along_x**2, expected)
    assert_mean((travelled[3] ** 2 - travelled[2] ** 2) / (2 * 1.5), T + active_diffusion(swimmer))


@pytest.mark.parametrize("swimmer", SWIMMERS.values(), ids=SWIMMERS)
def test_headings_decorrelate_and_turn_the_right_way(swimmer, device):
    simulation = hpcsim.Simulation(gas(swimmer, 20_000, 30), 2, device, 1e-3)
    before = simulation.headings
    simulation.advance(200)
    after, expected, dim = simulation.headings, np.exp(-rate(swimmer) * 0.2), swimmer["dim"]
    assert_mean(np.sum(before * after, axis=1), expected.real)
    assert_mean(before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0], expected.imag)
    for component in after.T:
        assert_mean(component, 0)
        assert_mean(component**2, 1 / dim)
        assert_mean(component**4, 3 / dim**2 if "propulsion" in swimmer else 3 / (dim * (dim + 2)))


@pytest.mark.parametrize("swimmer", SWIMMERS.values(), ids=SWIMMERS)
def test_spread_in_a_harmonic_trap(swimmer, device):
    model, k, dim = gas(swimmer, 1000, 12, k=2), 2, swimmer["dim"]
    x = frames_of(model, device, 6, 40, 0.25)["positions"][..., 0] - model.box[0] / 2
    expected = dim * T / k + F**2 * (1 / (k * (k + rate(swimmer)))).real
    assert_mean(dim * np.mean(x**2, axis=0), expected)


@pytest.mark.parametrize(("name", "stiffness"), list(zip(STRAIGHT, [20, 50, 200, 20, 50, 50], strict=True)))
def test_an_ideal_gas_presses_on_any_wall_with_its_diffusivity(name, stiffness, device):
    model = gas(STRAIGHT[name], 1500, 10, wall_stiffness=stiffness)
    run = frames_of(model, device, 5, 400, 0.1)
    in_bulk = np.abs(run["positions"][..., -1] - 5) < 1.5
    bulk_density = in_bulk.mean(axis=1) * model.density * 10 / 3
    diffusivity = T + active_diffusion(STRAIGHT[name])
    assert_mean(block_means(run["wall_pressure"] - bulk_density * diffusivity), 0)
    assert block_means(run["wall_pressure"]).std() < 0.1 * model.density * diffusivity
    assert (run["dt"] == run["dt"].max()).all()


def assert_decay_length(heights, low, high, length):
    """Each particle's visits to a range of heights are an independent sample."""
    mean = low + stats.truncexpon((high - low) / length, scale=length).mean()
    offsets = np.mean((heights - mean) * (heights > low) * (heights < high), axis=0)
    assert_mean(offsets, 0)
    assert offsets.std() / np.sqrt(len(offsets)) < 0.03 * ((low + high) / 2 - mean)


@pytest.mark.parametrize("name", STRAIGHT)
def test_sedimentation_under_a_weak_force(name, device):
    heights = frames_of(gas(STRAIGHT[name], 1200, 12, g=0.3), device, 25, 60, 1)["positions"][..., -1]
    assert_decay_length(heights, 2.5, 9.5, (T + active_diffusion(STRAIGHT[name])) / 0.3)


def test_sedimentation_of_tumblers_under_a_strong_force(device):
    model = gas(STRAIGHT["tumbling 2D"], 2000, 12, g=2, temperature=0)
    heights = frames_of(model, device, 15, 60, 0.25)["positions"][..., -1]
    assert_decay_length(heights, 2, 8, (F**2 - 2**2) / (2 * 2 * 4))


@pytest.mark.parametrize(
    "swimmer", [STRAIGHT["tumbling 2D"], STRAIGHT["fluctuating and tumbling 3D"]], ids=["2D", "3D"]
)
def test_swim_pressure_with_interactions_closes_the_virial_theorem(swimmer, device):
    """In a closed box: the walls' virial = thermal and pair pressure + density f v tau / dim."""
    dim = swimmer["dim"]
    soft = {"potential": "20 * (1 - r)**2", "cutoff": 1, "density": 0.7, "f": F, "temperature": T}
    model = Custom(n=100, aspect=1, walls="xyz"[:dim], wall_stiffness=100, **soft, **swimmer)
    run = frames_of(model, device, 5, 300, 0.25)
    swim, walls = [], []
    for x, e in zip(run["positions"], run["headings"], strict=True):
        force = hpcsim.pair_forces(model, x, device=device)[0]
        swim.append(model.density * F * np.mean(np.sum(e * (F * e + force), axis=1)) * TAU / dim)
        gap = np.minimum(x, model.box - x)
        pressing = 100 * np.maximum(0.5 - gap, 0) * 0.5 / gap
        walls.append(np.sum(pressing * (model.box / 2 - gap)) / model.box.prod() / dim)
    assert_mean(block_means(np.array(walls) - run["pressure"] - swim), 0)
    free_swimmers = model.density * F**2 * TAU / dim
    assert np.mean(swim) < 0.8 * free_swimmers and np.std(block_means(walls)) < 0.2 * np.mean(swim)


@pytest.mark.parametrize("dt", [1e-3, 1e-5])
def test_tumbles_are_a_poisson_process_at_any_step(dt, device):
    """The chance in one step is above one in 512, which the first lot resolves, or far below."""
    model = gas(STRAIGHT["tumbling 2D"], 8000, 30, tumble_rate=5)
    simulation = hpcsim.Simulation(model, 3, device, dt)
    before, steps = simulation.headings, min(round(0.2 / dt), 4000)
    simulation.advance(steps)
    tumbled = np.abs(simulation.headings - before).max(axis=1) > 1e-6
    assert_mean(tumbled, 1 - np.exp(-5 * steps * dt))
    assert stats.kstest(np.arctan2(*simulation.headings[tumbled].T), "uniform", (-np.pi, 2 * np.pi))[1] > 1e-4


@pytest.mark.parametrize(("f", "f_b"), [(2, 5), (0, 3), (3, 0)])
def test_each_species_has_its_own_propulsion_and_weight(f, f_b, device):
    model = KobAndersen(
        n=200, epsilon=0, f=f, f_b=f_b, active_fraction=0.5, temperature=0, rotational_diffusion=0,
        external="g * y", g=1, g_b=-2,
    )  # fmt: skip
    simulation = hpcsim.Simulation(model, 1, device, 1e-3)
    speeds = np.take([f, f_b], simulation.types) * simulation.active
    expected = speeds[:, None] * simulation.headings - np.take([1, -2], simulation.types)[:, None] * [0, 1]
    np.testing.assert_allclose(moves(simulation, 1000), expected, atol=1e-4)
    assert np.bincount(simulation.types, simulation.active).tolist() == [65 * (f > 0), 35 * (f_b > 0)]
