"""Clusters, local packing and coexisting densities."""

import numpy as np
import pytest
from configurations import cubic, gas, simulated, triangular
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import structure as reference

from hpcsim.errors import InputError
from hpcsim.structure import clusters, coexisting_densities, local_packing


@given(
    st.integers(0, 1000),
    st.sampled_from([(13, 11), (5, 6, 7)]),
    st.floats(0.3, 1.3),
    st.booleans(),
    st.booleans(),
)
def test_clusters_are_those_found_by_flooding(device, seed, box, cutoff, sized, walled):
    positions, box = gas(150, box, seed)
    diameters = np.random.default_rng(seed).uniform(0.4, 1.6, 150) if sized else None
    found = clusters(positions, box, cutoff, diameters, walls=[1] if walled else [], device=device)
    distances = np.linalg.norm(
        reference.separations(positions, box, (np.arange(len(box)) != 1) | (not walled)), axis=2
    )
    contact = cutoff * (np.add.outer(diameters, diameters) / 2 if sized else 1)
    for group in reference.groups(distances < contact):
        assert set(np.flatnonzero(found.labels == max(group))) == group
    assert_array_equal(found.sizes, np.bincount(found.labels, minlength=150))


def test_one_long_cluster_is_found_whole(device):
    x = np.random.default_rng(0).permutation(50_000) + 0.5
    assert clusters(np.column_stack([x, 1 + 0 * x]), (50_010, 3), 1.1, device=device).sizes[-1] == 50_000


@pytest.mark.parametrize("box", [(13, 11), (7, 7, 8)])
def test_local_packing_matches_its_definition(box, device):
    positions, box = gas(200, box)
    diameters, dim = np.random.default_rng(1).uniform(0.4, 1.6, 200), len(box)
    distances = np.linalg.norm(reference.separations(positions, box), axis=2)
    expected = np.clip((2.5 - distances) / diameters + 0.5, 0, 1) @ (diameters / 5) ** dim
    assert_allclose(local_packing(positions, box, diameters, 2.5, device=device), expected, rtol=1e-4)


def test_touching_spheres_are_close_packed(device):
    assert_allclose(local_packing(*triangular(), 1.07457, device=device), np.pi / 12**0.5, rtol=0.03)
    assert_allclose(local_packing(*cubic("fcc", 6), 0.5**0.5, device=device), np.pi / 18**0.5, rtol=0.05)


def separated(box, inside, dilute, dense, frames=12):
    """Two ideal gases, padded: the dense one where `inside` holds."""
    rng = np.random.default_rng(0)
    positions = rng.random((frames, int(np.prod(box) * dense), len(box))) * box
    kept = inside(positions) | (rng.random(positions.shape[:2]) < dilute / dense)
    first_kept = np.take_along_axis(positions, np.argsort(~kept, axis=1)[..., None], 1)
    return first_kept, box, kept.sum(axis=1)


@pytest.mark.parametrize(
    ("box", "inside"),
    [
        ((120, 40), lambda x: x[..., 0] < 40),
        ((80, 80), lambda x: np.linalg.norm(x - 40, axis=-1) < 22),
        ((40, 14, 14), lambda x: x[..., 0] < 15),
    ],
)
def test_a_slab_or_a_drop_gives_the_densities_that_it_was_made_with(box, inside, device):
    positions, box, counts = separated(box, inside, 0.15, 1.2)
    found = coexisting_densities(positions, box, counts=counts, device=device)
    for values, expected in zip(found, (0.15, 1.2), strict=True):
        assert abs(values.mean() - expected) < 4 * values.std(ddof=1) / len(values) ** 0.5 < 0.1 * expected
    packing = coexisting_densities(positions, box, 2.0, counts=counts, device=device)
    assert_allclose(packing, np.multiply(found, np.pi if len(box) == 2 else 4 / 3 * np.pi))


@pytest.mark.parametrize("box", [(20, 20), (150, 150), (20, 20, 20)])
def test_one_phase_has_one_density(box, device):
    positions, box = gas(8 * int(np.prod(box)), box)
    assert_allclose(coexisting_densities(positions.reshape(8, -1, len(box)), box, device=device), 1)


def test_a_liquid_and_a_crystal_have_one_density(device):
    assert_allclose(
        coexisting_densities(simulated("Y")["positions"], simulated("Y")["box"], device=device), 1
    )
    assert_allclose(coexisting_densities(*triangular(30), device=device), 1)


@pytest.mark.parametrize("diameters", [np.ones(19), 0, np.nan, "large"])
@pytest.mark.parametrize("measure", [local_packing, coexisting_densities])
def test_unusable_diameters_are_refused(measure, diameters):
    with pytest.raises(InputError, match="diameters must be"):
        measure(*gas(20, (9, 9)), diameters)


def test_contact_beyond_half_the_box_is_refused():
    with pytest.raises(InputError, match="cutoff times the largest diameter"):
        clusters(*gas(20, (9, 9)), 1.1, 4.5)
