"""Nothing is a neighbour across a wall, and being at a wall is no disorder."""

import itertools

import numpy as np
import pytest
from configurations import between_walls, cubic, gas, shaken, triangular
from numpy.testing import assert_allclose, assert_array_equal
from reference import structure as reference

from hpcsim import backends, engine, structure
from hpcsim.errors import InputError
from hpcsim.models import Yukawa

CASES = [((9, 8), [1]), ((9, 8), [0, 1]), ((4, 4.5, 4), [2]), ((4, 4.5, 4), [0, 1, 2])]


@pytest.mark.parametrize(("box", "walls"), CASES)
def test_cells_are_those_of_a_box_with_mirrors(box, walls, device):
    positions, box = gas(40, box)
    mirrored = np.isin(range(len(box)), walls)
    flips = itertools.product(*[(1, -1) if mirror else (1,) for mirror in mirrored])
    doubled = box * (1 + mirrored)
    expected = structure.voronoi(
        np.concatenate([positions * flip for flip in flips]), doubled, neighbor_lists=True, device=device
    )
    cells = structure.voronoi(positions, box, neighbor_lists=True, walls=walls, device=device)
    assert not cells["edge"].any() and cells["volume"].sum() == pytest.approx(box.prod(), rel=1e-6)
    for name in ("volume", "surface", "centroid"):
        assert_allclose(cells[name], expected[name][:40], atol=1e-5)
    for own, count, with_images, at_wall in zip(
        cells["neighbor_ids"], cells["neighbors"], expected["neighbor_ids"], cells["wall"], strict=False
    ):
        real = with_images[(with_images >= 0) & (with_images < 40)]
        assert sorted(own[own >= 0]) == sorted(real) and count == len(real)
        assert at_wall or (with_images < 40).all()


@pytest.mark.parametrize("crystal", [triangular(), cubic("fcc")])
def test_particles_may_lie_on_the_wall(crystal, device):
    positions, box = between_walls(*crystal, 1, 0)
    cells = structure.voronoi(positions, box, walls=[1], device=device)
    assert cells["volume"].sum() == pytest.approx(box.prod(), rel=1e-6) and np.isfinite(cells.table).all()


def test_a_polygon_at_a_wall_is_whole(device):
    cells = structure.voronoi(*gas(40, (9, 8)), vertices=True, walls=[0, 1], device=device)
    for corners, area in zip(cells["vertices"] @ [1, 1j], cells["volume"], strict=True):
        corners = corners[~np.isnan(corners)]
        assert (corners.conj() * np.roll(corners, -1)).imag.sum() / 2 == pytest.approx(area, rel=1e-4)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("gap", [0.3, 0.7, 1.1])
def test_a_crystal_between_walls_is_perfect(axis, gap, device):
    positions, box = between_walls(*shaken(*triangular(16), 0.003), axis, gap)
    where = {"walls": [axis], "device": device}
    found = structure.defects(positions, box, **where)
    assert structure.defect_density(positions, box, **where) == 0
    assert found.kind.max() == 0 and (found.kind == 0).mean() > 0.85
    assert abs(structure.psi6(positions, box, **where)).min() > 0.99
    assert structure.psi6_order(positions, box, **where) > 0.99
    table = structure.invariants(positions, box, **where)
    assert np.nanmean(table[:, structure.INVARIANTS.index("defect")]) < 0.01


def test_an_fcc_crystal_between_walls_is_solid(device):
    order = structure.steinhardt(*between_walls(*cubic("fcc"), 2, 0.4), walls=[2], device=device)
    known = ~np.isnan(order.q6)
    assert known.mean() == 6 / 8 and order.solid[known].all()
    assert_allclose(order.q6_averaged[known], 0.57452, atol=1e-4)


def test_only_a_wall_makes_an_edge_for_the_invariants(device):
    positions, box = gas(900, (30, 30))
    positions = positions[np.linalg.norm(positions - 15, axis=1) > 7]  # a void, whose rim is real
    table = structure.invariants(positions, box, walls=[1], device=device)
    assert np.isfinite(table[abs(positions[:, 1] - 15) < 8]).all() and np.isnan(table).any()


@pytest.mark.parametrize(("box", "walls"), CASES)
def test_local_density_counts_the_volume_between_the_walls(box, walls, device):
    (positions, box), dim = gas(40, box), len(box)
    periodic = ~np.isin(range(dim), walls)
    neighbors = (np.linalg.norm(reference.separations(positions, box, periodic), axis=2) < 1.9).sum(
        axis=1
    ) - 1
    steps = {2: 200, 3: 40}[dim]
    probes = (np.indices((steps,) * dim).reshape(dim, -1).T + 0.5) * (3.8 / steps) - 1.9
    probes = probes[np.linalg.norm(probes, axis=1) < 1.9]
    inside = [(periodic | (abs(x + probes - box / 2) < box / 2)).all(axis=1).sum() for x in positions]
    expected = neighbors / (np.array(inside) * (3.8 / steps) ** dim)
    found = structure.local_density(positions, box, 1.9, walls=walls, device=device)
    assert_allclose(found, expected, rtol={2: 0.015, 3: 0.06}[dim])
    assert np.mean(found / expected) == pytest.approx(1, abs=0.01)


def test_g_between_walls_is_that_of_a_window(device):
    positions, box = gas(200, (9, 8))
    walled = structure.radial_distribution(positions, box, walls=[1], device=device)
    assert_array_equal(walled, structure.radial_distribution(positions, box, periodic=(1, 0), device=device))


@pytest.mark.parametrize("walls", [1, [2], [-1], ["y"], "y", [True, False]])
def test_walls_must_be_axes(walls):
    with pytest.raises(InputError, match="walls must be a list of axes"):
        structure.psi6(*gas(20, (9, 9)), walls=walls)


def test_the_stored_psi6_knows_of_walls(device):
    spec = engine.RunSpec.create(Yukawa(n=64, gamma=300, walls=["y"]), 1, 0, 0.0, 0.01)
    (chunk,) = engine.stream([engine.Job(spec, 2)], backends.get(device))
    expected = structure.psi6_order(chunk.positions, spec.model.box, walls=[1], device=device)
    assert_allclose(chunk.observables["psi6"], expected, rtol=1e-6)
