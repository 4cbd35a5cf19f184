import numpy as np
import pytest
from configurations import crop, gas, lattice, simulated, triangular, turned_patch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import structure as reference

from hpcsim import Simulation
from hpcsim.errors import InputError
from hpcsim.models import KobAndersen, Yukawa
from hpcsim.structure import VORONOI_FEATURES, defect_density, voronoi


@pytest.mark.parametrize("name", ["Y", "K2", "K3"])
def test_simulated_frames_match_qhull(name, device):
    data = simulated(name)
    exact = voronoi(data["positions"], data["box"], device=device)
    assert_allclose(exact["volume"], data["voronoi_volumes_qhull"], rtol=2e-7)
    assert_array_equal(exact["neighbors"], data["voronoi_neighbors_qhull"])
    rounded = voronoi(data["positions"].astype(np.float32), data["box"], device=device)
    assert_allclose(rounded["volume"], data["voronoi_volumes_qhull"], rtol=1e-5)
    assert (rounded["neighbors"] != data["voronoi_neighbors_qhull"]).mean() < 0.005


@pytest.mark.parametrize("box", [(17, 11), (5, 6, 4)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_all_features_match_the_reference(box, dtype, device):
    positions, box = gas(120, box)
    positions, types = positions.astype(dtype), np.arange(120) % 3
    cells = voronoi(positions, box, types, neighbor_lists=True, device=device)
    expected = reference.voronoi(positions, box) | {"type": types}
    assert cells.table.shape == (120, 11) and not cells["edge"].any()
    for k, name in enumerate(VORONOI_FEATURES):
        assert_allclose(cells[name], expected[name], rtol=1e-6, atol=1e-9, err_msg=name)
        assert_array_equal(cells.table[:, k], cells[name])
    assert_allclose(cells["centroid"], expected["centroid"], atol=1e-6)
    for ids, wanted in zip(cells["neighbor_ids"], expected["neighbor_ids"], strict=True):
        assert_array_equal(np.sort(ids[ids >= 0]), wanted)
    pyramids = cells["face_areas"] * np.linalg.norm(cells["neighbor_vectors"], axis=-1) / (2 * len(box))
    assert_allclose(pyramids.sum(axis=1), cells["volume"], rtol=1e-5)


def test_vertices_run_anticlockwise_along_the_listed_faces(device):
    positions, box = gas(200, (14, 14))
    cells = voronoi(positions, box, neighbor_lists=True, vertices=True, device=device)
    for i, k in enumerate(cells["neighbors"]):
        corners, vectors = cells["vertices"][i, :k], cells["neighbor_vectors"][i, :k]
        following = np.roll(corners, -1, axis=0)
        assert np.isnan(cells["vertices"][i, k:]).all()
        area = (corners[:, 0] * following[:, 1] - corners[:, 1] * following[:, 0]).sum() / 2
        assert area == pytest.approx(cells["volume"][i], rel=1e-5)
        for ends in corners, following:
            assert_allclose((ends * vectors).sum(axis=1), (vectors**2).sum(axis=1) / 2, atol=1e-5)
        crossings = (positions[cells["neighbor_ids"][i, :k]] - positions[i] - vectors) / box
        assert_allclose(crossings, np.rint(crossings), atol=1e-6)


def test_triangular_lattice_has_the_closed_form_cell(device):
    cells = voronoi(*triangular(), device=device)
    side, a = 0.620403, 1.074570
    assert_allclose(cells.table, [[6, 1, 3.722419, 0, a, a, 2 * side, side, side, side, 0]] * 128, atol=1e-6)
    assert defect_density(*triangular(), device=device) == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("basis", "faces", "shortest_edge"),
    [
        ([(0, 0)], 4, 1),
        ([(0, 0), (0.5, 0.5)], 4, 0.5**0.5),
        ([(0, 0, 0)], 6, 1),
        ([(0, 0, 0), (0.5, 0.5, 0.5)], 14, 2**0.5 / 4),
        ([(0, 0, 0), (0.5, 0.5, 0), (0.5, 0, 0.5), (0, 0.5, 0.5)], 12, 3**0.5 / 4),
    ],
    ids=["square", "diamond-wise square", "cubic", "bcc", "fcc"],
)
def test_degenerate_lattices_get_no_spurious_faces(basis, faces, shortest_edge, dtype, device):
    dim = len(basis[0])
    for repeats, a, shift in [(1, 1.0, 0), (6, 1.0, 0), (7, 1.1, 0.37)]:
        positions, box = lattice((a,) * dim, basis, repeats)
        cells = voronoi((positions + shift).astype(dtype), box, device=device)
        assert_array_equal(cells["neighbors"], faces)
        assert_allclose(cells["volume"], a**dim / len(basis), rtol=1e-5)
        assert_allclose(cells["vertex_pair_min"], a * shortest_edge, rtol=1e-4)


ROUNDINGS = {
    "the engine's": lambda x: x,
    "float32": lambda x: x.astype(np.float32),
    "float32 as doubles": lambda x: x.astype(np.float32).astype(float),
    "six digits": np.vectorize(lambda x: float(f"{x:g}")),
    "four decimals": lambda x: x.round(4).astype(np.float32),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(
    ("model", "faces"),
    [
        (Yukawa(n=864, dim=3), 12),
        (KobAndersen(n=1372, dim=3, lattice="fcc"), 12),
        (KobAndersen(n=686, dim=3), 14),
        (Yukawa(n=686, dim=3, lattice="sc", aspect=2, density=0.9), 6),
        (KobAndersen(n=900, lattice="square"), 4),
    ],
    ids=["fcc", "fcc mixture", "bcc", "sc", "square"],
)
def test_a_start_has_its_lattices_faces_however_it_was_rounded(model, faces, rounding, device):
    """A liquid in the same batch keeps its narrow faces."""
    start = Simulation(model, device=device).positions
    moved = start + 0.37 * np.arange(model.dim)  # so that the axes are rounded differently
    frames = ROUNDINGS[rounding](np.stack([start, moved, gas(model.n, model.box)[0]]))
    cells = voronoi(frames, model.box, neighbor_lists=True, device=device)
    assert_array_equal(cells["neighbors"][:2], faces)
    assert_array_equal((cells["neighbor_ids"] >= 0).sum(axis=-1), cells["neighbors"])
    assert cells["vertex_pair_min"][:2].min() > 0.3
    assert_array_equal(cells.table[2], voronoi(frames[2], model.box, device=device).table)


@pytest.mark.parametrize(("lattice", "sites", "faces"), [("square", 1, 4), ("sc", 1, 6), ("fcc", 4, 12)])
def test_starts_of_every_size_have_their_lattices_faces(lattice, sites, faces, device):
    dim = 2 if lattice == "square" else 3
    for side in range(2, 30 if dim == 2 else 10):
        for kind in Yukawa, KobAndersen:
            model = kind(n=sites * side**dim, dim=dim, lattice=lattice, cutoff=0.5)
            cells = voronoi(Simulation(model, device=device).positions, model.box, device=device)
            assert_array_equal(cells["neighbors"], faces, err_msg=f"{model.kind}, {side}")


def test_a_cold_crystal_keeps_its_narrow_faces(device):
    model = Yukawa(n=256, dim=3)
    positions = model.crystal.sites * model.box + np.random.default_rng(1).normal(0, 0.005, (256, 3))
    expected = reference.voronoi(positions, model.box)["neighbors"]
    assert_array_equal(voronoi(positions, model.box, device=device)["neighbors"], expected)


def test_turned_square_lattice_in_float32_has_four_neighbours(device):
    positions, box = turned_patch(lattice((1.1, 1.1), [(0, 0)], 80)[0], 23, 60)
    cells = voronoi(positions.astype(np.float32), box, periodic=False, device=device)
    assert (~cells["edge"]).sum() > 2500
    assert_array_equal(cells["neighbors"][~cells["edge"]], 4)


@pytest.mark.parametrize("dim", [2, 3])
def test_very_uneven_gas_fills_the_box(dim, device):
    rng, box = np.random.default_rng(1), np.full(dim, 100.0)
    positions = np.concatenate(
        [rng.normal(3, 0.5, (900, dim)), rng.normal(60, 0.01, (97, dim)), gas(3, box)[0]]
    )
    cells = voronoi(positions, box, device=device)
    assert cells["volume"].sum(dtype=float) == pytest.approx(box.prod(), rel=1e-6)
    if dim == 2:
        assert cells["neighbors"].mean() == 6


@given(
    st.integers(1, 40), st.lists(st.floats(1, 12), min_size=2, max_size=3), st.integers(0, 999), st.booleans()
)
def test_any_cells_tile_the_box_and_agree_on_their_faces(device, n, box, seed, on_a_grid):
    positions, box = gas(n, box, seed)
    if on_a_grid:
        positions = np.unique(np.floor(positions / box * 4), axis=0) * box / 4
    cells = voronoi(positions, box, neighbor_lists=True, device=device)
    assert cells["volume"].sum(dtype=float) == pytest.approx(box.prod(), rel=1e-6)
    shared = np.zeros((len(positions),) * 2)
    np.add.at(shared, (np.arange(len(positions))[:, None], cells["neighbor_ids"]), cells["face_areas"])
    assert_allclose(shared, shared.T, atol=1e-4)


def test_cell_with_hundreds_of_faces_is_whole_and_thousands_are_refused(device):
    def ringed(k):
        angles = 2 * np.pi * np.arange(k) / k
        return np.vstack([[5, 5], 5 + 2 * np.column_stack([np.cos(angles), np.sin(angles)])])

    cells = voronoi(ringed(300), (10, 10), vertices=True, device=device)
    assert cells["neighbors"][0] == 300 == np.isfinite(cells["vertices"][0, :, 0]).sum()
    assert cells["volume"][0] == pytest.approx(300 * np.tan(np.pi / 300))
    with pytest.raises(InputError, match="more than 4096"):
        voronoi(ringed(4200), (10, 10), device=device)


@pytest.mark.parametrize(("name", "low", "high"), [("K2", 4.0, 22.0), ("K3", 1.0, 8.0)])
def test_cells_kept_in_a_window_have_their_original_features(name, low, high, device):
    data = simulated(name)
    whole = voronoi(data["positions"], data["box"], vertices=name == "K2", device=device)
    ids, positions, window = crop(data["positions"], low, high)
    part = voronoi(positions, window, periodic=False, device=device)
    kept = ~part["edge"]
    assert 0.2 < kept.mean() < 0.9
    assert_allclose(part.table[kept], whole.table[ids[kept]], rtol=1e-6)
    assert np.isnan(part.table[~kept, :10]).all()
    if name == "K2":  # and no more are masked than must be
        radii = np.linalg.norm(whole["vertices"][ids], axis=-1, keepdims=True)
        centres = positions[:, None] + whole["vertices"][ids]
        assert_array_equal(part["edge"], ((centres < radii) | (centres + radii > window)).any(axis=(1, 2)))


def test_a_channel_is_open_along_one_axis_only(device):
    positions, box = triangular()
    cells = voronoi(positions + 0.2, box, periodic=(True, False), device=device)
    y = positions[:, 1]
    assert (
        cells["edge"][(y == y.min()) | (y == y.max())].all() and not cells["edge"][(y > 1.5) & (y < 12)].any()
    )


def test_defect_density_counts_cells_without_six_neighbours(device):
    data = simulated("K2")
    expected = (data["voronoi_neighbors_qhull"] != 6).mean()
    assert_allclose(defect_density(data["positions"][None], data["box"], device=device), [expected])
