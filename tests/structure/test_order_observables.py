"""The registered observables of order, clusters, phases and velocities, on runs whose answer is known."""

import numpy as np
import pytest
from configurations import between_walls, cubic, gas, shaken, triangular
from numpy.testing import assert_allclose
from reference import structure as reference
from scipy import special

from hpcsim.errors import InputError
from hpcsim.observables.definition import Average
from hpcsim.observables.options import Options
from hpcsim.observables.registry import OBSERVABLES
from hpcsim.trajectory import ArrayRun


def value(name, run, **options):
    return OBSERVABLES[name].of(run, Options(**options))


def abscissa(name, run, **options):
    return OBSERVABLES[name].sampler.x(run, Options(**options))


def run_of(*frames, **keywords):
    return ArrayRun([positions for positions, _ in frames], frames[0][1], **keywords)


def test_a_gas_has_the_fluctuations_of_a_complex_gaussian():
    positions, box = gas(1500 * 100, (10, 10))
    run = ArrayRun(positions.reshape(1500, 100, 2), box)
    assert value("psi6_binder", run) == pytest.approx(1 / 3, abs=0.06)
    assert value("psi6_susceptibility", run) == pytest.approx(
        100 * value("psi6", run) * (1 - np.pi / 4), rel=0.1
    )


def test_stored_order_gives_the_same_fluctuations_as_positions():
    frames = [shaken(*triangular(4), width) for width in (0.02, 0.1, 0.15)]
    sizes = np.array([abs(reference.psi6(positions % box, box).mean()) for positions, box in frames])
    for run in run_of(*frames), run_of(*frames, observables={"psi6": sizes**2}):
        assert value("psi6_susceptibility", run) == pytest.approx(32 * sizes.var(), rel=1e-4)
        assert value("psi6_binder", run) == pytest.approx(
            1 - np.mean(sizes**4) / 3 / np.mean(sizes**2) ** 2, rel=1e-4
        )


def test_positional_order_and_its_fluctuations_match_direct_sums():
    frames = [shaken(*triangular(), width) for width in (0.02, 0.1, 0.15)]
    heights, run = np.array([reference.highest_peak(*frame, 5, 10) for frame in frames]), run_of(*frames)
    assert value("positional_order", run) == pytest.approx(heights.mean(), rel=1e-3)
    assert value("positional_susceptibility", run) == pytest.approx(128 * np.sqrt(heights).var(), rel=1e-2)
    assert value("positional_binder", run) == pytest.approx(
        1 - np.mean(heights**2) / 3 / heights.mean() ** 2, rel=1e-3
    )


@pytest.mark.parametrize("name", ["g6_exponent", "positional_exponent"])
def test_the_exponent_is_that_of_a_power_law_and_none_in_a_crystal(name):
    run, r = run_of(shaken(*triangular(48), 0.08)), np.arange(120) + 0.5
    assert abs(value(name, run)) < 0.05
    for curve, expected in [(r**-0.25, 0.25), (r**-1.5, 1.5), (np.cos(r / 20), np.nan)]:
        assert_allclose(
            OBSERVABLES[name].value(Average(curve, 1 + 0 * r, r, run, Options())), expected, rtol=0.01
        )


def test_a_crystal_between_walls_is_ordered_at_all_distances():
    run = run_of(between_walls(*shaken(*triangular(16), 0.003), 1, 0.4), periodic=(True, False))
    run.walls = (1,)
    for name in ("g6", "positional_correlation"):
        curve = value(name, run)
        assert curve.shape == abscissa(name, run).shape and np.nanmin(curve) > 0.99
    assert value("psi6", run) > 0.99 and value("defects", run) == value("defect_clusters", run) == 0


def test_the_kinds_of_defects_add_up():
    run = run_of(*(shaken(*triangular(12), 0.17, seed) for seed in range(3)))
    kinds = [
        value(name, run)
        for name in ("disclinations", "dislocations", "bound_dislocations", "defect_clusters")
    ]
    assert sum(kinds) == pytest.approx(value("defects", run)) and kinds[0] < kinds[1] < kinds[3]


def test_bond_order_is_averaged_over_particles_and_frames():
    frames = [cubic("fcc"), gas(256, (4, 4, 4))]
    for degree in (4, 6):
        plain, averaged = np.mean(
            [reference.steinhardt(*frame, degree, 12)[:2] for frame in frames], axis=(0, 2)
        )
        assert value(f"steinhardt_q{degree}", run_of(*frames)) == pytest.approx(plain, abs=1e-4)
        assert value(f"steinhardt_q{degree}_averaged", run_of(*frames)) == pytest.approx(averaged, abs=1e-4)
    assert value("solid_fraction", run_of(*frames)) == pytest.approx(0.5, abs=0.01)


def test_cluster_sizes_follow_contact():
    x = [1, 2, 3, 4, 5, 10, 11, 15, 17]
    run = run_of((np.column_stack([x, np.ones(9)]), (30, 30)))
    assert_allclose(abscissa("cluster_sizes", run), np.sqrt([1, 4, 9, 4 * 5, 6 * 7, 8 * 9]))
    assert_allclose(value("cluster_sizes", run) * 9, [2, 1, 0, 1 / 2, 0, 0])
    assert value("mean_cluster_size", run) == pytest.approx((25 + 4 + 1 + 1) / 9)
    run.diameters = np.array([1, 1, 0.5, 1, 1, 1, 1, 2, 2])
    assert value("mean_cluster_size", run) == pytest.approx((4 * 4 + 1) / 9)
    assert value("largest_cluster", run) == pytest.approx(2 / 9)


def test_a_slab_in_empty_space_coexists_with_it():
    positions, box = shaken(*triangular(20), 0.05)
    run = run_of((positions % box, box * [4, 1]), params={"packing_fraction": 0.2})
    names = ("dilute_density", "dense_density", "dilute_packing", "dense_packing")
    assert_allclose([value(name, run) for name in names], [0, 1, 0, 0.8], atol=0.04)
    packing, chance = abscissa("packing_distribution", run), value("packing_distribution", run)
    assert chance.sum() * 0.02 == pytest.approx(1) and packing[chance.argmax()] == pytest.approx(
        0.8, abs=0.03
    )
    run = run_of((positions % box, box * [4, 1]))
    with pytest.raises(InputError, match="neither diameters nor a packing_fraction"):
        value("dense_packing", run)
    run.species_diameters = (0.9,)
    assert value("dense_packing", run) == pytest.approx(np.pi * 0.45**2, abs=0.04)


def test_a_shear_wave_correlates_as_a_bessel_function_whatever_the_drift_and_later_gaps():
    positions, box = gas(8000, (60, 60))
    k, noise = 2 * np.pi / 20, np.random.default_rng(1).normal(0, 0.5, (8000, 2))
    velocities = np.sin(k * positions[:, 1:]) * [1, 0] + noise + [40, -3]
    frames = [positions, positions + 0.1 * velocities, gas(8000, box, 5)[0]]
    run = ArrayRun.from_unwrapped(frames, box, times=[0, 0.1, 5])
    r = abscissa("velocity_correlation", run, bins=15)
    assert_allclose(value("velocity_correlation", run, bins=15), special.j0(k * r) / 2, atol=0.03)


@pytest.mark.parametrize("name", ["dense_packing", "packing_distribution"])
def test_tracks_that_are_out_of_view_change_no_packing_fraction(name):
    positions, box = shaken(*triangular(20), 0.05)
    with_gaps = np.concatenate([positions % box, np.full((9 * len(positions), 2), np.nan)])
    alone, among_gaps = (
        value(name, run_of((rows, box), periodic=False, params={"packing_fraction": 0.6}))
        for rows in (positions % box, with_gaps)
    )
    assert_allclose(among_gaps, alone, rtol=1e-6)
