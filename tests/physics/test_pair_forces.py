"""Forces and energies against HOOMD-blue, LAMMPS, closed forms and a sum over all pairs."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from physics_tools import assert_forces, moves, stored_frame
from reference import forces

import hpcsim
from hpcsim import backends, engine
from hpcsim.errors import InputError
from hpcsim.models import WCA, KobAndersen, Yukawa

WORKLOADS = ["Y", "K2", "K3"]


@functools.cache
def reference_sums(name):
    _, potential, frame = stored_frame(name)
    return forces.all_pairs(potential, frame["positions"], frame["box"], frame["types"])


def assert_matches(model, potential, positions, box, types, device):
    sums = forces.all_pairs(potential, positions, box, types)
    found, energies = hpcsim.pair_forces(model, positions, box, types, device=device)
    assert_forces(found, sums, absolute=1e-6)
    allowed = 1e-5 * np.abs(sums.energies).max() + sums.energy_doubt + 1e-6
    assert np.all(np.abs(energies - sums.energies) <= allowed)
    return sums


def jittered_grid(rng, counts, spacing):
    """A disordered configuration with no overlaps, and its box."""
    sites = np.indices(counts).reshape(len(counts), -1).T
    return rng.permutation(sites + rng.uniform(-0.12, 0.12, sites.shape)) * spacing, np.array(
        counts
    ) * spacing


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_reference_sum_agrees_with_other_engines(name):
    frame, sums = stored_frame(name)[2], reference_sums(name)
    np.testing.assert_allclose(sums.forces, frame["forces"], atol=1e-9)
    np.testing.assert_allclose(sums.energies, frame["energies"], atol=1e-10)
    assert sums.virial == pytest.approx(frame["virial"], rel=1e-10)


@pytest.mark.parametrize("name", WORKLOADS)
def test_forces_and_energies_agree_with_other_engines(name, device):
    model, _, frame = stored_frame(name)
    found, energies = hpcsim.pair_forces(
        model, frame["positions"], frame["box"], frame["types"], device=device
    )
    sums = reference_sums(name)
    assert_forces(found, sums)
    assert np.all(np.abs(energies - frame["energies"]) < 1e-4 + sums.energy_doubt)


@pytest.mark.parametrize("integrator", ["euler", "leimkuhler-matthews"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_a_step_without_noise_follows_the_forces(name, integrator, device):
    model, _, frame = stored_frame(name, temperature=0)
    dt = 1e-4
    simulation = hpcsim.Simulation(
        model, seed=1, device=device, dt=dt, integrator=integrator, positions=frame["positions"]
    )
    assert simulation.energy == pytest.approx(frame["energies"].mean(), abs=2e-4)
    # The step loop rounds each pair's force to a grid, which costs up to 1.6e-4 of the rms force here.
    # The rounding must not lean towards or away from the force.
    found, sums = moves(simulation, 1) / dt, reference_sums(name)
    assert_forces(found, sums, relative=2.5e-4)
    sure = sums.force_doubt == 0
    assert np.vdot(found[sure], sums.forces[sure]) / np.sum(sums.forces[sure] ** 2) == pytest.approx(
        1, abs=1e-5
    )


@pytest.mark.parametrize("dim", [2, 3])
def test_recorded_energy_and_pressure_are_those_of_the_frame(dim, device):
    model = KobAndersen(n=300, dim=dim, temperature=1)
    job = engine.Job(engine.RunSpec.create(model, 1, 0, 0.1, 0.02), frames=3)
    checked = 0
    for chunk in engine.stream([job], backends.get(device)):
        for k, positions in enumerate(chunk.positions):
            sums = forces.all_pairs(forces.KOB_ANDERSEN, positions, model.box, model.types)
            pressure = (model.n * model.temperature + sums.virial / dim) / model.box.prod()
            assert chunk.observables["energy"][k] == pytest.approx(sums.energies.mean(), abs=1e-4)
            assert chunk.observables["pressure"][k] == pytest.approx(pressure, rel=1e-4)
            checked += 1
    assert checked == 3


@pytest.mark.parametrize("skin", [None, 0.05])
@pytest.mark.parametrize(
    "model",
    [
        Yukawa(n=256, gamma=30, f=40, rotational_diffusion=0.1),
        KobAndersen(n=256, f=40, active_fraction=1, density=0.4),
        KobAndersen(n=256, f=40, active_fraction=1, density=0.4, dim=3),
    ],
    ids=WORKLOADS,
)
def test_lists_are_complete_at_every_step_between_rebuilds(model, skin, device):
    """A frame's energy comes from the running lists, since a launch takes many frames.

    `pair_forces` builds new ones. The particles swim fast and freely, so many meet head-on.
    """
    spec = engine.RunSpec(model, 2, 0, hpcsim.Simulation(model).dt, "euler", "random", 0, 3)
    chunks = list(
        engine.stream([engine.Job(spec, 150)], backends.get(device), tuning=engine.Tuning(skin=skin))
    )
    frames = np.concatenate([chunk.positions for chunk in chunks])
    fresh = [hpcsim.pair_forces(model, frame, types=model.types, device=device)[1].mean() for frame in frames]
    wrong = np.abs(np.concatenate([chunk.observables["energy"] for chunk in chunks]) - fresh) > 1e-5
    assert len(chunks) == 1 or device == "cuda"
    assert len(wrong) == 150
    assert wrong.sum() <= 1  # a frame's float32 positions may put a pair on the other side of the cutoff


@pytest.mark.parametrize(("cutoff", "energy"), [(2, 0.0673283311), (4, 0.0681997337)])
def test_the_yukawa_lattice(cutoff, energy, device):
    model = Yukawa(n=1936, gamma=350, f=0, cutoff=cutoff)
    simulation = hpcsim.Simulation(model, seed=1, device=device)
    np.testing.assert_allclose(simulation.box, [47.281077, 40.946614], rtol=2e-8)
    assert simulation.energy / 350 == pytest.approx(energy, rel=2e-6)


def test_a_large_system_of_copies_has_the_forces_of_one(device):
    """69,696 particles in shuffled order: too many for 16-bit lists, and enough for several blocks."""
    model, _, frame = stored_frame("Y")
    corners = np.indices((6, 6)).reshape(2, -1).T * frame["box"]
    positions = (corners[:, None] + frame["positions"]).reshape(-1, 2)
    order = np.random.default_rng(1).permutation(len(positions))
    found = np.empty_like(positions)
    found[order] = hpcsim.pair_forces(model, positions[order], 6 * frame["box"], device=device)[0]
    for copy in found.reshape(36, -1, 2):
        assert_forces(copy, reference_sums("Y"))


def test_wca_is_lennard_jones_cut_at_its_minimum(device):
    model = WCA(n=400, peclet=100, packing_fraction=0.7)
    simulation = hpcsim.Simulation(model, seed=1, device=device)
    simulation.advance(2000)
    potential = forces.lennard_jones([[1.0]], [[1.0]], 2 ** (1 / 6))
    assert assert_matches(model, potential, simulation.positions, model.box, model.types, device).pairs > 200


def test_a_crowded_cell_keeps_all_its_pairs(device):
    positions = 20 + np.random.default_rng(1).uniform(0, 1.2, (200, 2))
    model = Yukawa(n=200, gamma=1e-3, f=0, screening=0.1, density=0.1, temperature=0)
    sums = assert_matches(model, forces.yukawa(1e-3, 0.1), positions, model.box, model.types, device)
    assert sums.pairs == 19_900

    simulation = hpcsim.Simulation(model, seed=1, device=device, dt=1e-3, positions=positions)
    assert simulation.energy == pytest.approx(sums.energies.mean(), rel=1e-5)  # one pair is 5e-5 of it


def small_box(edge):
    """64 particles with a cutoff of 4, in a box whose shorter edge is given."""
    return Yukawa(n=64, gamma=100, f=0, screening=0.5, cutoff=4, density=64 / (edge**2 * 2 / np.sqrt(3)))


def test_a_box_under_twice_the_cutoff_is_refused(device):
    with pytest.raises(InputError, match="cutoff"):
        small_box(7.9)
    positions, box = jittered_grid(np.random.default_rng(1), (8, 8), 7.9 / 8)
    with pytest.raises(InputError, match="cutoff"):
        hpcsim.pair_forces(small_box(8.1), positions, box, np.zeros(64, int), device=device)


@pytest.mark.parametrize("edge", [8.1, 12.1])
def test_a_small_box_counts_each_pair_once(edge, device):
    model, potential = small_box(edge), forces.yukawa(100, 0.5, 4)
    assert min(model.box) == pytest.approx(edge)
    simulation = hpcsim.Simulation(model, seed=1, device=device)
    simulation.advance(500)
    sums = assert_matches(model, potential, simulation.unwrapped, model.box, model.types, device)
    assert simulation.energy == pytest.approx(sums.energies.mean(), rel=1e-5)


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 300),
    edges=st.tuples(st.floats(4.01, 60), st.floats(4.01, 60)),
    fill=st.floats(0.05, 1),
)
def test_any_gas_in_any_box_matches_all_pairs(seed, n, edges, fill, device):
    """The gas may sit in a corner, across the edges, and several boxes away."""
    rng, box = np.random.default_rng(seed), np.array(edges)
    sites = rng.choice(400, n, replace=False)
    patch = (np.stack(np.divmod(sites, 20), axis=1) + rng.uniform(0, 0.5, (n, 2))) / 20
    positions = (fill * patch + rng.uniform(-3, 3, 2)) * box
    assert_matches(Yukawa(gamma=1, f=0), forces.yukawa(1), positions, box, np.zeros(n, int), device)


@given(
    seed=st.integers(0, 2**32),
    counts=st.lists(st.integers(6, 8), min_size=2, max_size=3),
    share=st.floats(0, 1),
)
def test_any_mixture_matches_all_pairs(seed, counts, share, device):
    rng = np.random.default_rng(seed)
    positions, box = jittered_grid(rng, counts, rng.uniform(0.95, 1.5))
    types = (rng.random(len(positions)) < share).astype(int)
    assert_matches(KobAndersen(dim=len(counts), f=0), forces.KOB_ANDERSEN, positions, box, types, device)
