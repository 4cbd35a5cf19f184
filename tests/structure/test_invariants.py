"""The invariants on perfect lattices, against plain NumPy, and under changes that must not matter."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import eval_legendre

from hpcsim.structure import INVARIANTS, invariants

LATTICES = {
    "triangular": ([[0, 0], [0.5, 0.5]], [1, 3**0.5]),
    "fcc": ([[0, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]], [1, 1, 1]),
    "bcc": ([[0, 0, 0], [0.5, 0.5, 0.5]], [1, 1, 1]),
}


def lattice(name, cells):
    basis, cell = map(np.array, LATTICES[name])
    corners = np.indices((cells,) * len(cell)).reshape(len(cell), -1, 1).T
    return ((corners + basis[:, None] + 0.1) * cell).reshape(-1, len(cell)), cells * cell


def named(*arguments, **keywords):
    return dict(zip(INVARIANTS, invariants(*arguments, **keywords).T, strict=True))


@pytest.mark.parametrize(  # Steinhardt, Nelson and Ronchetti's values; bcc with 14 neighbours
    ("name", "q4", "q6"), [("triangular", 0, 1), ("fcc", 0.19094, 0.57452), ("bcc", 0.03637, 0.51069)]
)
@pytest.mark.parametrize("cells", [1, 4])
def test_perfect_lattices_of_any_size(name, q4, q6, cells, device):
    found = named(*lattice(name, cells), device=device)
    for scale in ("own", "short", "medium", "long"):
        assert found[f"q4_{scale}"] == pytest.approx(q4, abs=1e-4)
        assert found[f"q6_{scale}"] == pytest.approx(q6, abs=1e-4)
        assert found[f"density_{scale}"] == pytest.approx(0, abs=1e-4)
    assert found["defect"] == pytest.approx(0, abs=1e-4) and found["filling"] == pytest.approx(1, abs=0.1)
    assert found["layers_near"].min() > 0.4 and found["layers_far"].min() > 0.6


def test_a_square_lattice_has_fourfold_order(device):
    found = named(np.indices((9, 9)).reshape(2, -1).T + 0.5, [9, 9], device=device)
    assert found["q4_long"] == pytest.approx(0.9, abs=0.02) and found["q6_long"] == pytest.approx(0, abs=1e-4)


def plain(x, box, types):
    """Some invariants from all pairs, with bond order through the angles between bonds."""
    n, dim = x.shape
    shell, most, full, cut = (6, 11, 1.15, 1.55) if dim == 2 else (12, 23, 1.1, 1.4)
    d = (x - x[:, None] + box / 2) % box - box / 2
    r = np.linalg.norm(d, axis=2) + 1e9 * np.eye(n)
    spacing = np.sort(r)[:, :shell].mean(axis=1)
    end = np.minimum(cut * spacing, np.sort(r)[:, most])[:, None]
    t = np.clip((1 - r / end) / (1 - full / cut), 0, 1)
    w = t**2 * (3 - 2 * t)
    t = np.clip((1.3 - r / spacing[:, None]) / 0.4, 0, 1)
    square = t**2 * (3 - 2 * t) * (w > 0)
    ring = (w + np.eye(n)) / (1 + w.sum(axis=1, keepdims=True))
    i, j = np.nonzero(w)
    cosine = np.clip((d[i, j] / r[i, j, None]) @ (d[i, j] / r[i, j, None]).T, -1, 1)
    found = {"defect": abs(w.sum(1) - ring @ w.sum(1))}
    found["unlike"] = ring @ ((w * (types != types[:, None])).sum(1) / w.sum(1))
    for scale, rings in (("own", 0), ("short", 1), ("medium", 4), ("long", 20)):
        mean = np.linalg.matrix_power(ring, rings)
        for degree, weight in ((4, w if dim == 3 else square), (6, w)):
            share = mean[:, i] * (weight[i, j] / weight.sum(1)[i])
            kernel = np.cos(degree * np.arccos(cosine)) if dim == 2 else eval_legendre(degree, cosine)
            found[f"q{degree}_{scale}"] = np.sqrt(((share @ kernel) * share).sum(axis=1))
        if scale != "long":
            found[f"density_{scale}"] = dim * (np.log(spacing).mean() - mean @ np.log(spacing))
    return found


@pytest.mark.parametrize("dim", [2, 3])
def test_random_points_match_plain_numpy(dim, device):
    random, box = np.random.default_rng(dim), np.array([11.0, 9.5, 10.0])[:dim]
    x, types = random.random((130, dim)) * box, random.integers(3, size=130)
    found = named(x, box, types, device=device)
    for name, expected in plain(x, box, types).items():
        np.testing.assert_allclose(found[name], expected, atol=2e-4, err_msg=name)


def test_far_layers_tell_positional_from_orientational_order(device):
    x, box = lattice("triangular", 24)
    random = np.random.default_rng(0)
    waves = 2 * np.pi * random.integers(-4, 5, (30, 2)) / box
    bent = x + np.sin(x @ waves.T + random.uniform(0, 7, 30)) @ random.normal(0, 0.035, (30, 2))
    crystal, strained = (named(points % box, box, device=device) for points in (x, bent))
    assert strained["q6_long"].mean() > 0.8
    assert strained["layers_far"].mean() < 0.6 * crystal["layers_far"].mean()


@pytest.mark.parametrize("seed", range(6))
def test_turning_shifting_rescaling_and_relabelling_an_open_field(seed, device):
    random, dim = np.random.default_rng(seed), 2 + seed % 2
    x, box = lattice("triangular", 12) if dim == 2 else lattice("bcc", 7)
    x, types = x + random.normal(0, 0.12, x.shape), random.integers(2, size=len(x))
    turn = (Rotation.from_euler("z", seed + 0.5) if dim == 2 else Rotation.random(rng=random)).as_matrix()
    unit, order = 10 ** random.uniform(-6, 6), random.permutation(len(x))
    before = invariants(x + 1, box + 2, types, periodic=False, device=device)
    moved = (x @ turn[:dim, :dim] + 30)[order] * unit
    after = invariants(moved, [70 * unit] * dim, types[order], periodic=False, device=device)
    np.testing.assert_allclose(after, before[order], atol=2e-3)


def test_only_the_rim_of_a_round_field_is_left_out(device):
    x, box = lattice("triangular", 30)
    radius = np.linalg.norm(x - box / 2, axis=1)
    x[radius > 12] = np.nan
    q6 = named(x, box, periodic=False, device=device)["q6_long"]
    assert np.isnan(q6[radius > 11.2]).all() and q6[radius < 10] == pytest.approx(1, abs=1e-4)
    assert np.isnan(invariants(x[radius < 1], box, periodic=False, device=device)).all()
