"""`hpcsim show`, and how things display in a notebook."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from figure_checks import faults
from needs import need_module
from PIL import Image, ImageSequence
from typer.testing import CliRunner

import hpcsim
import mlrun
from hpcsim.cli.app import app
from hpcsim.trajectory import ArrayRun

DATA = Path(__file__).parents[1] / "data"
STUDY = """
[model]
kind = "yukawa"
n = 100
[[sweep]]
f = [0, 2, 4]
gamma = [50, 400]
[run]
replicas = 2
equilibrate = 0.02
frames = 4
frame_interval = 0.01
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    hpcsim.simulate(hpcsim.study.parse(STUDY), folder, quiet=True)
    return folder


def command(*words):
    return CliRunner().invoke(app, ["show", *map(str, words)])


def crossing(frames):
    """One particle that goes from left to right."""
    return ArrayRun([[[x, 5]] for x in np.linspace(2, 8, frames)], [10, 10])


def middle_of_the_blue(picture):
    picture = np.asarray(picture, int)
    return np.nonzero(picture[..., 2] - picture[..., 0] > 60)[1].mean()


def test_a_sweep_is_a_grid_of_its_state_points(folder):
    figure = hpcsim.show(folder, color="order")
    titles = [axes.get_title("left").replace("$", "") for axes in figure.axes]
    assert titles == [rf"f = {f}, \Gamma = {gamma}" for gamma in (50, 400) for f in (0, 2, 4)]
    assert figure.axes[0].get_gridspec().get_geometry() == (2, 3) and faults(figure) == []


def test_several_frames_stand_in_a_row_with_their_times(folder):
    (run,) = hpcsim.Dataset(folder).select(f=2, gamma=50, replica=1)
    figure = hpcsim.show(folder, where={"f": 2, "gamma": 50, "replica": 1}, frames="1::2")
    assert [axes.get_xlabel() for axes in figure.axes] == [f"$t$ = {t:g}" for t in run.times[1::2]]
    centres = figure.axes[1].collections[0].get_offsets()
    assert {tuple(point) for point in run.positions[3].tolist()} <= set(map(tuple, centres.tolist()))


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.gif", b"GIF89a")])
def test_the_command_writes_and_replaces_nothing_unasked(name, start, folder, tmp_path):
    words = folder, "--where", "f=4,gamma=400", "--color", "defects", "--dpi", 60, "-o", tmp_path / name
    assert command(*words).exit_code == 0 and (tmp_path / name).read_bytes().startswith(start)
    (tmp_path / name).write_text("mine")
    assert "--overwrite" in command(*words).output and (tmp_path / name).read_text() == "mine"
    assert command(*words, "--overwrite").exit_code == 0 and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--where", "f=3"), "f is one of 0, 2, 4"),
        (("--where", "gama=50"), "gamma"),
        (("--frames", "9"), "none of the 4 frames"),
        (("--fps", "0"), "fps must lie"),
        (("--dpi", "1e6"), "dpi must lie"),
        (("--model", "nowhere"), "is not a model"),
        (("-o", "a.avi"), ".gif or .mp4"),
    ],
)
def test_mistakes_are_named_and_leave_no_file(words, message, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = command(folder, "-o", "a.gif", *words)
    assert result.exit_code == 2 and message in result.output and not list(tmp_path.iterdir())


def test_too_many_panels_are_refused():
    with pytest.raises(hpcsim.errors.InputError, match="make a movie"):
        hpcsim.show(crossing(60), frames=":")


@pytest.mark.parametrize(
    "name", ["files/lammps_custom_image_3d.dump", "files/hoomd_2d.gsd", "camera/field.csv"]
)
def test_other_programs_files_are_shown(name):
    assert faults(hpcsim.show(DATA / name, color="order")) == []


def test_long_names_stay_within_their_panels():
    runs = [
        ArrayRun([[[1, 1]]], [2, 2], name=f"/a/long/way/to/some/folder/with spaces/run_{k}.dump")
        for k in range(4)
    ]
    figure = hpcsim.show(runs)
    for axes in figure.axes:
        (title,) = (text for text in axes.get_children() if "dump" in getattr(text, "get_text", str)())
        assert title.get_window_extent().width < 1.05 * axes.bbox.width
    assert faults(figure) == []


@pytest.mark.parametrize("box", [(500, 2), (2, 500)])
def test_a_narrow_channel_fits(box):
    run = ArrayRun(np.random.default_rng(0).random((1, 500, 2)) * box, box)
    assert faults(hpcsim.show(run, color="order")) == []


def test_a_gif_shows_each_frame_alone_at_its_pace(tmp_path):
    movie = hpcsim.show(crossing(5), tmp_path / "a.gif", diameter=2, fps=10, dpi=60)
    with Image.open(movie) as gif:
        steps = np.diff([middle_of_the_blue(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)])
        assert gif.info["duration"] == 100 and steps == pytest.approx([0.15 * gif.width] * 4, rel=0.1)
    assert "data:image/gif" in movie._repr_html_()


def test_an_mp4_shows_each_frame(tmp_path):
    ffmpeg = need_module("imageio_ffmpeg")
    reader = ffmpeg.read_frames(str(hpcsim.show(crossing(5), tmp_path / "a.mp4", diameter=2, dpi=61).path))
    width, height = next(reader)["size"]
    places = [
        middle_of_the_blue(np.frombuffer(frame, np.uint8).reshape(height, width, 3)) for frame in reader
    ]
    assert np.diff(places) == pytest.approx([0.15 * width] * 4, rel=0.1)


def test_a_movie_that_ffmpeg_gives_up_on_replaces_nothing(tmp_path, monkeypatch):
    need_module("imageio_ffmpeg")
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", "false")
    (tmp_path / "a.mp4").write_text("mine")
    with pytest.raises(hpcsim.errors.DataError, match="FFmpeg"):
        hpcsim.show(crossing(5), tmp_path / "a.mp4", overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_simulation_is_shown_as_it_stands():
    simulation = hpcsim.Simulation(hpcsim.models.Yukawa(n=100, f=4))
    simulation.advance(10)
    centres = hpcsim.show(simulation, color="heading").axes[0].collections[0].get_offsets()
    assert set(map(tuple, simulation.positions.tolist())) <= set(map(tuple, centres.tolist()))


def test_a_longer_movie_takes_no_more_memory(tmp_path):
    peaks = []
    for frames in (2, 4, 40):  # The first warms the caches.
        run = ArrayRun(np.random.default_rng(0).random((frames, 20_000, 2)), [1, 1])
        tracemalloc.start()
        hpcsim.show(run, tmp_path / f"{frames}.gif", diameter=0.005, dpi=50)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_a_models_colours_are_its_predictions():
    with np.load(DATA / "reference/K2.npz") as file:
        run = ArrayRun(file["positions"][None] % file["box"], file["box"])
    model = DATA / "formats/v1/trees"
    colouring = mlrun.colouring(model)
    np.testing.assert_allclose(colouring.of(run, 0), mlrun.predict(model, run).probability, rtol=1e-5)
    assert colouring.label == "probability of being active" and np.nanstd(colouring.of(run, 0)) > 0


def test_a_notebook_shows_runs_and_data_sets_and_keeps_text_as_text(folder):
    dataset = hpcsim.Dataset(folder)
    assert "12, with 48 frames" in dataset._repr_html_() and ">0, 2, 4<" in dataset._repr_html_()
    assert "100 in 2D" in dataset[0]._repr_html_() and "data:image/png" in dataset[0]._repr_html_()
    odd = ArrayRun([[[1, 1]]], [2, 2], name="<script>$\\frac{$", params={"<b>": "$x"})
    assert "<script>" not in odd._repr_html_() and "&lt;b&gt; = $x" in odd._repr_html_()
    assert hpcsim.show([odd, odd])._repr_png_()[0].startswith(b"\x89PNG")
