"""Particles are drawn where they are, as large as they are, and in the colour that the key gives them."""

import numpy as np
import pytest
from figure_checks import pixels
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb

import hpcsim
from hpcsim import models
from hpcsim.errors import InputError
from hpcsim.trajectory import ArrayRun
from hpcsim.views import Colouring, discs, draw_frame, figure
from hpcsim.views.colours import colouring_of
from hpcsim.views.sizes import diameters_of
from hpcsim.views.style import ORANGE, RED, SKY

BLACK = np.array([[0, 0, 0, 255]], np.uint8)


class Picture:
    def __init__(self, run, **options):
        made, self.axes = figure(width=4, height=4)
        draw_frame(self.axes, run, **options)
        self.pixels = pixels(made)
        self.scale = np.diff(self.axes.transData.transform([(0, 0), (1, 1)])[:, 0])[0]

    def at(self, x, y):
        column, row = self.axes.transData.transform((x, y)).astype(int)
        return self.pixels[row, column]

    def shows(self, colour, x, y):
        return np.abs(self.at(x, y) - 255 * np.array(to_rgb(colour))).max() < 4

    @property
    def coloured_area(self):
        return (np.ptp(self.pixels, axis=2) > 50).sum() / self.scale**2


@pytest.fixture(params=["shapes", "painted"])
def either_way(request, monkeypatch):
    if request.param == "painted":
        monkeypatch.setattr(discs, "_MOST_SHAPES", 0)


def triangular(columns=10, rows=10):
    x, y = np.meshgrid(np.arange(columns), np.arange(rows))
    height = np.sqrt(3) / 2
    sites = np.stack([x + y % 2 / 2 + 0.1, (y + 0.1) * height], axis=-1).reshape(-1, 2)
    return sites, np.array([columns, rows * height])


@given(st.floats(0.2, 14), st.floats(15, 17), st.floats(15, 17))
def test_a_painted_disc_has_its_area_and_its_centre(radius, x, y):
    cover = discs.paint(np.array([[x, y, radius]]), BLACK, (34, 32))[..., 3] / 255
    rows, columns = np.indices(cover.shape) + 0.5
    assert cover.sum() == pytest.approx(np.pi * radius**2, rel=0.02, abs=0.45)
    assert [np.average(at, weights=cover) for at in (columns, rows)] == pytest.approx([x, y], abs=0.25)


def test_discs_far_smaller_than_a_pixel_cover_their_packing_fraction():
    centres = (np.indices((300, 300)).reshape(2, -1).T + 0.5) / 10
    many = np.column_stack([centres, np.full(len(centres), 0.04)])
    cover = discs.paint(many, BLACK.repeat(len(many), axis=0), (30, 30))[3:-3, 3:-3, 3] / 255
    assert cover == pytest.approx(np.pi * 0.4**2, abs=0.01)


def test_discs_have_their_own_diameters_and_species(either_way):
    run = ArrayRun([[[2, 3], [7, 5]]], [10, 8], types=[0, 1])
    run.diameters = np.array([2.0, 4.0])
    picture = Picture(run)
    assert picture.shows(SKY, 2.85, 3) and picture.shows("white", 3.1, 3)
    assert picture.shows(ORANGE, 7, 6.8) and picture.shows("white", 7, 7.1)
    assert picture.coloured_area == pytest.approx(5 * np.pi, rel=0.03)


@pytest.mark.parametrize(("periodic", "share"), [(True, 1), ((True, False), 0.5), (False, 0.25)])
def test_a_disc_in_the_corner_comes_back_only_across_periodic_edges(periodic, share, either_way):
    picture = Picture(ArrayRun([[[0.0, 0.0]]], [10, 10], periodic=periodic), diameter=6)
    assert picture.coloured_area == pytest.approx(share * 9 * np.pi, rel=0.04)


def test_a_window_shows_its_part_alone(either_way):
    run = ArrayRun([[[4, 5], [8, 8]]], [10, 10])
    picture = Picture(run, diameter=2, window=(4, 7, 3, 7))
    assert picture.scale > 90 and picture.coloured_area == pytest.approx(np.pi / 2, rel=0.03)


def test_walls_are_drawn_where_there_are_walls():
    run = ArrayRun([[[5, 5]]], [10, 10], periodic=(True, False))
    run.walls = (1,)
    picture = Picture(run, diameter=1)
    assert max(picture.at(5, 0).max(), picture.at(5, 10).max()) < 70
    assert min(picture.at(0, 5).min(), picture.at(10, 5).min()) > 100


def test_near_spheres_hide_far_ones_and_a_slab_holds_the_middle():
    from hpcsim.views.frames import _CAMERA

    near, far = 5 - 3 * _CAMERA[2], 5 + 3 * _CAMERA[2]
    for types in ([0, 1], [1, 0]):
        run = ArrayRun([np.array([near, far])[types]], [10, 10, 10], types=types)
        red, _, blue = Picture(run, diameter=2).at(*(_CAMERA[:2] @ near + (-0.3, 0.3)))
        assert blue > 2 * red
    layers = ArrayRun([[[2, 2, 0.5], [5, 5, 5.2], [8, 8, 9.5]]], [10, 10, 10])
    picture = Picture(layers, diameter=2, slab=True)
    assert picture.shows(SKY, 5, 5) and picture.coloured_area == pytest.approx(np.pi, rel=0.04)


def test_particles_that_were_not_seen_are_left_out():
    run = ArrayRun([[[3, 3], [np.nan, np.nan]]], [10, 10], periodic=False, active=[True, False])
    picture = Picture(run, diameter=2, color="activity")
    assert picture.shows(RED, 3, 3) and picture.coloured_area == pytest.approx(np.pi, rel=0.05)


def test_sizes_come_from_the_model_or_else_from_the_neighbours():
    sites, box = triangular()
    run = ArrayRun([2.5 * sites], 2.5 * box, types=np.arange(100) % 2)
    assert diameters_of(run) == pytest.approx(2.5)
    run.model = models.KobAndersen()
    assert diameters_of(run)[:2] == pytest.approx([1, 0.88])
    soft = {"potential": "(1 - r / cutoff)**2", "cutoff": 1.0, "cutoff_bb": 1.4, "density": 0.6}
    run.model = models.Custom(**soft, fraction_b=0.5, fraction_c=0.1, cutoff_cc=0)
    assert diameters_of(run)[:2] == pytest.approx([1, 1.4], rel=1e-4)
    run.model = models.Custom(**soft | {"cutoff_bb": 2.0}, fraction_b=0.05)  # B reaches past its neighbours
    assert diameters_of(run)[:2] == pytest.approx([1, 2], rel=1e-4)
    run.model, run.diameters = models.KobAndersen(), np.full(100, 1.1)
    assert diameters_of(run)[:2] == pytest.approx([1.1, 0.968])
    run.model = models.Yukawa(polydispersity=0.1, external="exp(-x**2 / sigma**2)", sigma=5.0)
    assert diameters_of(run) == pytest.approx(1.1)


SIZED = {
    "sigma": {
        "potential": "(sigma / r)**12",
        "sigma": 1.0,
        "sigma_bb": 1.4,
        "cutoff": 2.5,
        "fraction_b": 0.5,
    },
    "own": {"potential": "(sigma / r)**12 - 1.1**-12", "cutoff": 1.1, "polydispersity": 0.1},
}


@pytest.mark.parametrize(("name", "suffix"), [("sigma", "gsd"), ("sigma", "xyz"), ("own", "gsd")])
def test_a_run_is_drawn_at_the_same_sizes_after_export_and_import(tmp_path, name, suffix):
    model = models.Custom(n=100, density=0.5, **SIZED[name])
    run = ArrayRun(np.random.default_rng(0).random((1, 100, 2)) * model.box, model.box, types=model.types)
    run.model, run.diameters = model, model.particle_diameters
    (path,) = hpcsim.export(run, tmp_path / f"a.{suffix}", values=[])
    expected = np.array([1, 1.4])[run.types] if name == "sigma" else run.diameters
    for each in (run, hpcsim.read(path), hpcsim.import_files([path], tmp_path / "copy").dataset[0]):
        assert diameters_of(each) == pytest.approx(expected)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_species_without_sizes_are_told_apart_where_they_touch_and_only_there(share):
    rng = np.random.default_rng(1)
    types = (rng.random(900) < share).astype(int)
    sizes = np.array([1, 1.4])[types].reshape(30, 30)
    along = (sizes + rng.uniform(0, 0.05, sizes.shape)).cumsum(axis=1) - sizes / 2  # rows of touching discs
    positions = np.stack([along, 3 * np.indices(sizes.shape)[0]], axis=2).reshape(1, -1, 2)
    assert diameters_of(ArrayRun(positions, [50, 90], types=types)) == pytest.approx(sizes.ravel(), abs=0.05)
    assert not np.ptp(diameters_of(ArrayRun(rng.random((1, 900, 2)), [1, 1], types=types)))


def test_colours_of_a_crystal():
    sites, box = triangular()
    turned = ArrayRun([sites[:, ::-1]], box[::-1], headings=np.tile([0, 1], (1, 100, 1)))

    def values(name):
        return colouring_of(turned, name).of(turned, 0)

    assert values("order") == pytest.approx(1, abs=1e-4)
    assert np.abs(values("orientation")) == pytest.approx(30, abs=0.01)
    assert values("heading") == pytest.approx(90)
    assert values("density") == pytest.approx(100 / box.prod(), rel=0.15)
    assert {colouring_of(turned, "defects").classes[int(k)][0] for k in values("defects")} == {"6"}


def test_defects_are_the_cells_without_six_sides():
    from scipy.spatial import Delaunay

    points = np.random.default_rng(1).random((300, 2)) * 10
    tiled = np.concatenate([points + (x, y) for x in (0, -10, 10) for y in (0, -10, 10)])
    sides = np.diff(Delaunay(tiled).vertex_neighbor_vertices[0])[:300]
    run = ArrayRun([points], [10, 10])
    colouring = colouring_of(run, "defects")
    names = [colouring.classes[int(k)][0] for k in colouring.of(run, 0)]
    assert names == ["≤ 5" if k < 6 else "6" if k == 6 else "≥ 7" for k in sides]


@pytest.mark.parametrize(
    ("dim", "options", "message"),
    [
        (2, {"color": "oder"}, "order"),
        (2, {"color": "heading"}, "headings = true"),
        (2, {"color": "activity"}, "--active"),
        (2, {"color": np.zeros(3)}, "each of the 20 particles"),
        (2, {"color": Colouring("", lambda *_: np.arange(20), classes=[("a", RED)])}, "from 0 to 19"),
        (2, {"frame": 1}, "no frame 1"),
        (2, {"diameter": float("nan")}, "above 0"),
        (2, {"slab": True}, "is in 2D"),
        (2, {"window": (3, 1, 0, 1)}, "each pair rising"),
        (3, {"color": "defects"}, "is for 2D"),
    ],
)
def test_what_cannot_be_drawn_is_named(dim, options, message):
    run = ArrayRun(np.random.default_rng(0).random((1, 20, dim)) * 5, [5] * dim)
    with pytest.raises(InputError, match=message):
        draw_frame(figure()[1], run, **options)
