"""Correlations over distance, and positional order."""

import numpy as np
import pytest
from configurations import between_walls, cubic, gas, lattice, shaken, simulated, triangular, turned_patch
from numpy.testing import assert_allclose, assert_array_equal
from reference import structure as reference
from scipy import special

from hpcsim.errors import InputError
from hpcsim.structure import bragg_peak, correlation, orientational_correlation, positional_correlation

TRIANGULAR_PEAK = 4 * np.pi / (3**0.5 * (2 / 3**0.5) ** 0.5)


@pytest.mark.parametrize("box", [(17, 15), (6, 7, 6.5)])
@pytest.mark.parametrize("kind", ["number", "complex", "vector"])
def test_exact_correlation_matches_all_pairs(box, kind, device):
    (positions, box), noise = gas(250, box), np.random.default_rng(1).normal(300, 1000, (250, 3))
    values = {"number": noise[:, 0], "complex": noise[:, 0] + 1j * noise[:, 1], "vector": noise}[kind]
    values[::9] = np.nan
    r, found = correlation(positions, box, values, 3.0, 6, exact=True, device=device)
    assert_allclose(r, np.arange(0.25, 3, 0.5))
    assert_allclose(found, reference.correlation(positions, box, values, np.linspace(0, 3, 7)), atol=2)


@pytest.mark.parametrize(("box", "n"), [((40, 44), 1700), ((11, 12, 12), 1500)])
@pytest.mark.parametrize("walls", [(), (0,)])
def test_the_mesh_agrees_with_all_pairs_out_to_half_the_box(box, n, walls, device):
    positions, box = gas(n, box)
    values = np.exp(2j * np.pi * positions[:, 0] / box[0]) + positions[:, 1] / box[1]
    values[::9] = np.nan
    r, found = correlation(positions, box, values, walls=walls, device=device)
    edges, periodic = np.linspace(0, box[0] / 2, len(r) + 1), ~np.isin(range(len(box)), walls)
    expected = reference.correlation(positions, box, values, edges, periodic)
    assert np.ptp(expected) > 0.7
    assert_allclose(found[r < 2.5], expected[r < 2.5], atol=1e-3)
    assert_allclose(found, expected, atol=0.04)


def test_a_plane_wave_in_a_large_gas_correlates_as_a_bessel_function(device):
    positions, box = gas(65_536, (256, 256))
    k = 2 * np.pi * np.array([3, 4]) / 256
    r, found = positional_correlation(positions, box, wave_vector=k, device=device)
    assert r[-1] > 127
    assert_allclose(found, special.j0(np.linalg.norm(k) * r), atol=0.01)


def test_a_frames_curve_ignores_padding_and_the_other_frames(device):
    positions, box = gas(2 * 400, (20, 20))
    frames, values = positions.reshape(2, 400, 2), np.random.default_rng(0).normal(size=(2, 400))
    frames[1, 399], values[1, 399], values[0] = np.inf, np.inf, 1e6 * values[0]
    together = correlation(frames, box, values, 10, 20, counts=[400, 399], device=device)[1]
    assert_allclose(together[1], correlation(frames[1, :399], box, values[1, :399], 10, 20, device=device)[1])


def test_g6_matches_its_definition_in_a_simulated_frame(device):
    positions, box = (simulated("Y")[name] for name in ("positions", "box"))
    vectors = reference.separations(positions, box)
    nearest = np.argsort(np.linalg.norm(vectors, axis=2), axis=1)[:, 1:7, None]
    q6 = np.exp(6j * np.angle(np.take_along_axis(vectors, nearest, 1) @ [1, 1j])).mean(axis=1)
    expected = reference.correlation(positions, box, q6, np.linspace(0, 20, 21))
    assert_allclose(
        orientational_correlation(positions, box, 20, 20, exact=True, device=device)[1], expected, atol=2e-4
    )
    assert_allclose(orientational_correlation(positions, box, 20, 20, device=device)[1], expected, atol=0.005)


@pytest.mark.parametrize("box", [(13, 11), (5, 6, 5.5)])
def test_the_peak_is_the_highest_of_the_direct_sums(box, device):
    positions, box = gas(150, box)
    peak = bragg_peak(positions, box, (5, 9), device=device)
    assert peak.order == pytest.approx(reference.highest_peak(positions, box, 5, 9), rel=0.01)
    assert peak.order == pytest.approx(abs(np.exp(1j * positions @ peak.wave_vector).mean()) ** 2, rel=1e-4)


@pytest.mark.parametrize(
    ("crystal", "length"),
    [
        (triangular(), TRIANGULAR_PEAK),
        (lattice((1, 1), [(0, 0)], 12), 2 * np.pi),
        (cubic("fcc"), 2 * np.pi * 3**0.5),
        (cubic("bcc"), 2 * np.pi * 2**0.5),
    ],
)
def test_a_perfect_lattice_has_order_one_at_its_first_peak(crystal, length, device):
    peak = bragg_peak(*crystal, device=device)
    assert_allclose([peak.order, np.linalg.norm(peak.wave_vector)], [1, length], rtol=1e-5)


@pytest.mark.parametrize("degrees", [0, 1, 13.7, 44])
def test_positional_order_does_not_depend_on_the_angle(degrees, device):
    patch = turned_patch(triangular(40)[0], degrees, 23.0)
    peak = bragg_peak(*patch, periodic=False, device=device)
    assert_allclose([peak.order, np.linalg.norm(peak.wave_vector)], [1, TRIANGULAR_PEAK], rtol=1e-4)
    for measure in (positional_correlation, orientational_correlation):
        assert np.nanmin(measure(*patch, periodic=False, device=device)[1]) > (
            0.999 if measure is positional_correlation else 0.6
        )


def test_walls_may_hold_any_number_of_layers(device):
    for gap in (0.3, 0.6, 0.75):
        peak = bragg_peak(*between_walls(*shaken(*triangular(), 1e-3), 1, gap), walls=[1], device=device)
        assert peak.order > 0.999


def test_independent_vibrations_give_the_debye_waller_factor(device):
    crystal, expected = shaken(*triangular(64), 0.1), np.exp(-((0.1 * TRIANGULAR_PEAK) ** 2))
    assert bragg_peak(*crystal, device=device).order == pytest.approx(expected, abs=0.02)
    assert_allclose(positional_correlation(*crystal, device=device)[1][20:], expected, atol=0.03)


def test_a_frame_with_no_particles_has_no_peak(device):
    positions, box = triangular()
    peak = bragg_peak([positions, positions], box, counts=[0, len(positions)], device=device)
    assert_array_equal(peak.order.round(4), [np.nan, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: correlation(x, (9, 9), np.ones(19)), "values must hold"),
        (lambda x: correlation(x, (9, 9), np.full(20, np.inf)), "values must be finite"),
        (lambda x: correlation(x, (9, 9), np.ones(20), 4.6), "half the shortest box edge"),
        (lambda x: correlation(x, (9, 9), np.ones(20), bins=5000), "bins must be"),
        (lambda x: bragg_peak(x, (9, 9), (7, 6)), "k_range must be"),
        (lambda x: bragg_peak(x, (9, 9), (7, 1e6)), "need a mesh"),
        (lambda x: positional_correlation(x, (9, 9), wave_vector=[1, 2, 3]), "wave_vector must have 2"),
    ],
)
def test_unusable_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call(gas(20, (9, 9))[0])
