"""Tables with few tracks, no tracks, unknown column names and bad rows, before and after import."""

import numpy as np
import pytest
from dumps import AWKWARD
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import hpcsim
from hpcsim.cli.app import app
from hpcsim.errors import DataError, InputError
from hpcsim.formats import read_tracks
from hpcsim.observables import diffusion, msd


def film(header, frames=4):
    """Particle k of 3 moves k to the right in each frame."""
    rows = [f"{t},{k},{10 * k + k * t},{5 * k}\n" for t in range(frames) for k in (1, 2, 3)]
    return f"{header},x,y\n" + "".join(rows)


@pytest.mark.parametrize("name", ["few-tracks.csv", "one-at-a-time.csv"])
def test_drift_removal_leaves_the_motion_of_few_tracks(opened, name):
    run = opened(AWKWARD / name)
    assert_allclose(msd(run).values[:3], [1, 4, 9], rtol=1e-5)
    assert diffusion(run) > 0.9


def test_imagej_manual_tracking(opened, saved):
    for encoding in ("utf-8", "cp1252"):
        run = opened(saved((AWKWARD / "manual-tracking.csv").read_text("utf-8").encode(encoding)))
        assert (run.frames, run.ids.tolist()) == (4, [1, 2, 3])
        assert_allclose(msd(run, remove_drift=False).values, [1, 4, 9], rtol=1e-5)


@pytest.mark.parametrize(
    "header", ["step,track_no", "timestep,ParticleID", "frame_no,Track #", "ImageNumber,trajectory_id"]
)
def test_other_trackers_column_names(saved, header):
    run = hpcsim.read(saved(film(header)))
    assert (run.frames, run.ids.tolist()) == (4, [1, 2, 3])


def test_a_step_beside_a_time_is_not_the_frame(saved):
    assert hpcsim.read(saved("t,step,x,y\n0,0.3,1,1\n0,0.4,2,2\n")).frames == 1


@pytest.mark.parametrize("frames", [2, 4])
@pytest.mark.parametrize("header", ["Bild,Spur", "Bild,track"])
def test_a_film_with_unknown_names_is_not_taken_for_one_frame(opened, saved, header, frames):
    path = saved(film(header, frames))
    with pytest.raises(InputError, match="'Bild'.*--columns 'frame=Bild'"):
        opened(path)
    run = opened(path, columns={"frame": "Bild", "track": header[5:]})
    assert (run.frames, run.ids.tolist()) == (frames, [1, 2, 3])


def test_images_named_in_a_column_are_not_taken_for_one_frame(saved):
    with pytest.raises(InputError, match="'file' could number the frames"):
        hpcsim.read(saved("file,x,y\n" + "".join(f"img{k // 2}.tif,{k},1\n" for k in range(6))))


def test_flags_and_measurements_of_one_frame_are_not_taken_for_frames(saved):
    rng = np.random.default_rng(0)
    columns = rng.random(99), rng.random(99), rng.integers(2, size=99), rng.binomial(12, 0.5, 99), range(99)
    rows = "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
    assert hpcsim.read(saved("x,y,truth,neighbours,spot\n" + rows)).n == 99
    assert hpcsim.read(saved(film("kind,size")), columns={"frame": None}).n == 12


def test_an_unknown_column_of_tracks_is_named(saved):
    with pytest.raises(DataError, match="'cell'.*--columns 'track=NAME'"):
        msd(hpcsim.read(saved(film("frame,cell"))))


def test_columns_are_assigned_on_the_command_line(saved, tmp_path):
    words = ["import", str(saved(film("a,b").replace("x,y", "col,row"))), "-o", str(tmp_path / "out")]
    assert "'col', 'row'" in CliRunner().invoke(app, words).output
    assert "no column 'c'" in CliRunner().invoke(app, [*words, "--columns", "x=col,y=row,frame=c"]).output
    result = CliRunner().invoke(app, [*words, "--columns", "x=col,y=row,frame=a,track=b"])
    assert "4 frames, N = 3" in result.output


def test_detections_without_tracks_have_no_paths(opened, saved):
    run = opened(
        saved("frame,x,y\n" + "".join(f"{t},{(k + t) % 3},{k}\n" for t in range(5) for k in range(3)))
    )
    assert (run.frames, run.n, run.tracked) == (5, 3, False)
    for measure in (msd, diffusion):
        with pytest.raises(DataError, match="no tracks|no ids"):
            measure(run)


def test_unlinked_detections_beside_tracks_have_no_paths(opened, saved):
    rows = "".join(f"{t},1,A,{t},0\n{t},,{'AB'[t % 2]},{9 * (t % 3)},5\n" for t in range(6))
    run = opened(saved("frame,track,type,x,y\n" + rows))
    assert (run.ids.tolist(), run.types.tolist()) == ([1, -1, -1], [0, 0, 1])
    assert_allclose(msd(run).values, [1, 4, 9, 16, 25], rtol=1e-5)


def test_trackpy_repeats_its_index_after_subtracting_drift(saved):
    text = "frame,particle,y,x,frame,particle\n0,7,1.5,2.5,0,7.0\n1,7,1.0,2.0,1,7.0\n"
    assert read_tracks(saved(text)).track.tolist() == [7, 7]
    with pytest.raises(InputError, match="'particle' and differ on line 3"):
        read_tracks(saved(text.replace("1,7.0", "1,8.0")))


def test_a_row_without_a_position_is_left_out(opened, tmp_path):
    assert np.isfinite(opened(AWKWARD / "blank-rows.csv").positions[:]).sum() == 8
    assert "line 4" in hpcsim.import_files(AWKWARD / "blank-rows.csv", tmp_path / "out").notes[0]


def test_a_track_is_followed_until_it_splits(opened):
    run = opened(AWKWARD / "split-track.csv")
    assert np.isfinite(run.positions[:, :, 0]).sum(axis=1).tolist() == [2, 3]
    assert_allclose(msd(run).values, [1], rtol=1e-5)


def test_two_films_in_one_table_are_refused(saved):
    with pytest.raises(InputError, match="one film in a file"):
        read_tracks(saved(film("frame,track") + film("frame,track").replace("5\n", "6\n")))


def test_a_camera_jitters_and_steps_do_not(opened, saved):
    rows = "".join(f"{k},{t},1,{k},0\n" for k, t in enumerate([0, 31, 68, 99, 133]))
    curve = msd(opened(saved("frame,time,track,x,y\n" + rows)))
    assert_allclose([curve.values, curve.samples], [[1, 4, 9, 16], [4, 3, 2, 1]], rtol=1e-5)
    for name in ("step", "time"):
        rows = "".join(f"{t},1,{t},0\n" for t in (0, 1000, 2010, 3000))
        curve = msd(opened(saved(f"{name},track,x,y\n" + rows)))
        assert_allclose(curve.values, curve.times**2, rtol=1e-5)


def test_a_long_table_is_read_across_its_chunks(saved):
    values = np.random.default_rng(0).normal(0, 100, (25_000, 2))
    lines = [f"{k // 100},{x!r},{y!r}\n" for k, (x, y) in enumerate(values.tolist())]
    lines.insert(22_000, "frame,x,y\n\n# the second reel, and last, of two\n")
    assert_allclose(read_tracks(saved("frame,x,y\n" + "".join(lines))).positions, values, atol=1e-12)
