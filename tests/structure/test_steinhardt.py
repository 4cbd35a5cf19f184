import numpy as np
import pytest
from configurations import cubic, gas, lattice, shaken
from numpy.testing import assert_allclose, assert_array_equal
from reference import structure as reference

from hpcsim.errors import InputError
from hpcsim.structure import steinhardt

HCP = lattice((1, 3**0.5, (8 / 3) ** 0.5), [(0, 0, 0), (0.5, 0.5, 0), (0.5, 1 / 6, 0.5), (0, 2 / 3, 0.5)], 4)


@pytest.mark.parametrize(
    ("crystal", "neighbors", "q4", "q6"),
    [
        (cubic("fcc"), 12, (7 / 192) ** 0.5, (169 / 512) ** 0.5),
        (cubic("sc"), 6, (7 / 12) ** 0.5, (1 / 8) ** 0.5),
        (cubic("bcc"), 8, (7 / 27) ** 0.5, (32 / 81) ** 0.5),
        (HCP, 12, 7 / 72, 0.48476),
    ],
)
def test_lattices_have_their_known_values(crystal, neighbors, q4, q6, device):
    order = steinhardt(*crystal, neighbors, device=device)
    assert_allclose(order.q4, q4, atol=2e-5)
    assert_allclose(order.q6, q6, atol=2e-5)
    assert order.solid.all()


@pytest.mark.parametrize("neighbors", [5, 12, 24])
def test_a_hot_crystal_matches_spherical_harmonics(neighbors, device):
    positions, box = shaken(*cubic("fcc"), 0.075)
    order = steinhardt(positions, box, neighbors, 0.6, device=device)
    assert_allclose(
        [order.q4, order.q4_averaged], reference.steinhardt(positions, box, 4, neighbors)[:2], atol=1e-5
    )
    q6, averaged, overlaps = reference.steinhardt(positions, box, 6, neighbors)
    assert_allclose([order.q6, order.q6_averaged], [q6, averaged], atol=1e-5)
    assert_array_equal(order.solid, (overlaps > 0.6).mean(axis=1) > 0.5)
    assert neighbors != 12 or 0.1 < order.solid.mean() < 0.99


def test_a_gas_is_not_solid(device):
    order = steinhardt(*gas(2000, (9, 9, 20)), device=device)
    assert order.solid.mean() < 0.01
    assert np.mean(order.q6**2) == pytest.approx(1 / 12, rel=0.05)


def test_too_few_particles_in_a_window_have_no_order(device):
    assert np.isnan(steinhardt(*gas(12, (3, 3, 3)), periodic=False, device=device)).all()


def test_unusable_arguments_are_named():
    with pytest.raises(InputError, match="need 3D positions"):
        steinhardt(*gas(30, (5, 5)))
    with pytest.raises(InputError, match="neighbors must be"):
        steinhardt(*cubic("sc"), 25)
    with pytest.raises(InputError, match="threshold must be"):
        steinhardt(*cubic("sc"), 6, 7)
