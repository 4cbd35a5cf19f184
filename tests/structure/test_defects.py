"""Dislocations, disclinations and defect clusters, in crystals that were built with them and in a liquid."""

import numpy as np
import pytest
from configurations import triangular
from numpy.testing import assert_array_equal
from reference import structure as reference

import hpcsim
from hpcsim.models import Yukawa
from hpcsim.structure import DEFECT_KINDS, defect_density, defects

A = (2 / 3**0.5) ** 0.5


def census(found):
    names, numbers = np.unique(found.kind[found.kind > 0], return_counts=True)
    return {DEFECT_KINDS[kind]: number for kind, number in zip(names, numbers, strict=True)}


def around_a_site():
    """A large crystal as complex numbers, with a particle at 0."""
    positions, box = triangular(24)
    points = (positions - box / 2) @ [1, 1j]
    return points - points[abs(points).argmin()]


def in_window(points, device):
    positions = np.column_stack([points.real, points.imag]) + 7
    return defects(positions[(abs(positions - 7) < 7).all(axis=1)], (14, 14), periodic=False, device=device)


@pytest.mark.parametrize("wedges", [5, 7])
def test_a_wedge_taken_out_or_put_in_is_one_disclination(wedges, device):
    points = around_a_site()
    wedge = points[(abs(points) > 0.1) & (np.angle(points) > -1e-6) & (np.angle(points) < np.pi / 3 - 1e-6)]
    bent = [(wedge ** (6 / wedges)) * np.exp(2j * np.pi * turn / wedges) for turn in range(wedges)]
    found = in_window(np.concatenate([[0], *bent]), device)
    assert census(found) == {"disclination": 1} and found.charge.sum() == wedges - 6


def test_an_extra_half_row_is_one_dislocation(device):
    points = around_a_site() - A * (0.25 + 3**0.5 / 4 * 1j)
    angle = np.angle(points)  # The displacement is that of an edge dislocation in an incompressible solid.
    found = in_window(points + A / (2 * np.pi) * (angle - 0.5j * np.exp(2j * angle)), device)
    assert census(found) == {"dislocation": 2} and found.charge.sum() == 0


def test_one_flipped_bond_is_a_bound_pair_also_across_the_boundary(device):
    positions, box = triangular()
    ends = [0, 16]  # neighbours along x
    across = [1, 15]  # the two that touch both, one of them over the boundary
    positions[ends, 0] += [-0.18, 0.18]
    positions[across, 1] += [-0.3, 0.3]
    found = defects(positions, box, device=device)
    assert census(found) == {"bound": 4}
    assert_array_equal(found.charge[ends + across], [-1, -1, 1, 1])


def test_kinds_in_a_liquid_match_groups_found_with_qhull(device):
    liquid = hpcsim.Simulation(Yukawa(n=1600, gamma=160), seed=1, device="cpu")
    liquid.advance(3000)
    positions, box = liquid.positions.astype(float), liquid.box
    frames = np.array([box - positions, positions])
    found = defects(frames, box, device=device)
    assert census(found).keys() >= {"disclination", "dislocation", "cluster"}
    assert_array_equal(found.kind[0], found.kind[1])
    charges, kinds = found.charge[1], found.kind[1]
    cells = reference.voronoi(positions % box, box)
    charge, touching = cells["neighbors"] - 6, np.zeros((len(positions),) * 2, bool)
    for i, ids in enumerate(cells["neighbor_ids"]):
        touching[i, ids] = (charge[ids] != 0) & (charge[i] != 0)
    assert_array_equal(charges, charge)
    for group in map(list, reference.groups(touching)):
        fives, sevens = ([i for i in group if charge[i] == q] for q in (-1, 1))
        expected = {(0,): "regular", (-1, 1): "dislocation"}.get(tuple(sorted(charge[group])))
        if sorted(charge[group]) == [-1, -1, 1, 1] and touching[np.ix_(fives, sevens)].all():
            expected = "bound"
        expected = expected or ("disclination" if len(group) == 1 else "cluster")
        assert {DEFECT_KINDS[kind] for kind in kinds[group]} == {expected}
    assert_array_equal((found.kind > 0).mean(axis=1), defect_density(frames, box, device=device))


def test_a_perfect_crystal_has_none(device):
    assert not defects(*triangular(), device=device).kind.any()
