"""Camera tables, as programs write them and as people save them."""

import csv

import numpy as np
import pytest

import hpcsim
from hpcsim.errors import InputError
from hpcsim.formats import read_tracks

TRACKPY = ",y,x,mass,frame,particle\n0,2.5,1.25,9.5,0,7.0\n1,4.5,3.25,8.5,0,9.0\n2,2.75,1.5,9.5,1,7.0\n"
POSITIONS = [[1.25, 2.5], [3.25, 4.5], [1.5, 2.75]]
TRACKMATE = """LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME
Label,Spot ID,Track ID,X,Y,Z,T,Frame
Label,Spot ID,Track ID,X,Y,Z,T,Frame
,,,(micron),(micron),(micron),(sec),
ID0,0,5,1.0,2.0,0.0,0.08333,2
ID1,1,,3.0,4.0,0.0,0.04167,1
ID2,2,5,1.5,2.5,0.0,0.00000,0
ID3,3,5,1.25,2.25,0.0,0.04167,1
"""
SAVED_AS = {
    "as written": TRACKPY,
    "BOM and CRLF": "\ufeff" + TRACKPY.replace("\n", "\r\n"),
    "CR": TRACKPY.replace("\n", "\r"),
    "decimal commas": TRACKPY.replace(",", ";").replace(".", ","),
    "tabs": TRACKPY.replace(",", "\t"),
    "blanks": "i" + TRACKPY.replace(",", "  "),
    "title": "Film 3: x and y, in px\n\n" + TRACKPY,
    "capitals and units": TRACKPY.replace("y,x,mass,frame,particle", "Y (µm), X [µm] ,Mass,FRAME,Track ID"),
    "blank rows": TRACKPY.replace("\n1,", "\n,,,,,\n\n1,") + "\n\n",
    "a header from numpy": "# i" + TRACKPY.replace(",", " "),
    "commas in a name": TRACKPY.replace(",", "\t").replace("mass", "mass, raw"),
    "bars in a name": TRACKPY.replace(",", ",\t").replace("mass", "|v|"),
    "quoted": "".join(
        ",".join(f'"{cell}"' for cell in row.split(",")) + "\n" for row in TRACKPY.splitlines()
    ),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_the_same_result_however_it_was_saved(saved, tmp_path, way):
    tracks = read_tracks(saved(SAVED_AS[way]))
    tracks.write(tmp_path / "out.csv", {"probability": np.array([0.5, np.nan, 1.0])})
    for each in (tracks, read_tracks(tmp_path / "out.csv")):
        assert (each.positions.tolist(), each.frame.tolist(), each.track.tolist()) == (
            POSITIONS,
            [0, 0, 1],
            [7, 9, 7],
        )
    assert ("0,5" if way == "decimal commas" else "0.5") in (tmp_path / "out.csv").read_text().split(
        "probability"
    )[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TRACKPY.replace("3.25", "(3.25)"), r"line 3 has '\(3.25\)' for x"),
        (TRACKPY.replace("3.25", "inf"), "line 3 has 'inf' for x"),
        (TRACKPY.replace("8.5,0", "8.5,"), "line 3 has '' for frame"),
        (TRACKPY.replace("8.5,0", "8.5,0.5"), "line 3.*whole number"),
        (TRACKPY.replace("9.0", "7"), "lines 2 and 3 have the same track"),
        (TRACKPY.replace(".", ","), "line 2 has 10 cells"),
        (TRACKPY.replace("3.25", '"1,003"'), "decimals or thousands"),
        ('x,y\n"1,003",5\n', "decimals or thousands"),
        (TRACKPY.replace("mass", "X"), "2 columns are named 'x'"),
        (TRACKPY.replace("frame", "picture"), "Name the column of frames"),
        (TRACKPY.encode("utf-16"), "UTF-8"),
        ("x,y\n", "no rows"),
    ],
)
def test_refusals_name_the_line_or_the_cause(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_tracks(saved(text))


def test_trackmate(saved):
    run = hpcsim.read(saved(TRACKMATE), box=(10, 10))
    assert (run.dim, run.periodic, run.counts.tolist(), run.track_ids.tolist()) == (2, False, [1, 2, 1], [5])
    np.testing.assert_allclose(np.diff(run.times), 0.041665)
    np.testing.assert_array_equal(run.positions[:, :, 0], [[1.5, np.nan], [1.25, 3], [1, np.nan]])
    assert np.isnan(run.unwrapped[:, 1]).all()


def test_writing_keeps_every_row_and_cell(saved, tmp_path):
    original = TRACKMATE.replace("micron", "µm").replace("LABEL", "edge").encode("cp1252")
    path = saved(original)
    read_tracks(path).write(path, {"probability": np.array([0.25, np.nan, 1, 0]), "edge": np.arange(4) == 1})
    rows = list(csv.reader(path.read_text("cp1252").splitlines()))
    assert [row[:-2] for row in rows] == list(csv.reader(original.decode("cp1252").splitlines()))
    added = [["probability", "edge_2"], *[["", ""]] * 3, ["0.25", "0"], ["", "1"], ["1", "0"], ["0", "0"]]
    assert [row[-2:] for row in rows] == added


def test_missing_frames_do_not_count_as_zero(saved):
    """x = t, seen at frames 0, 1 and 4."""
    run = hpcsim.read(saved("frame,particle,x,y\n0,1,0,0\n1,1,1,0\n4,1,4,0\n"))
    curve = hpcsim.observables.msd(run, times=[1, 2, 3, 4], remove_drift=False)
    np.testing.assert_allclose(curve.values, [1, np.nan, 9, 16])


def test_a_window_must_hold_the_detections(saved):
    assert read_tracks(saved(TRACKPY), (0, 640, 0, 424)).origin.tolist() == [0, 0]
    with pytest.raises(InputError, match="must hold all detections"):
        read_tracks(saved(TRACKPY), (0, 2, 0, 424))


def test_a_compressed_name_gets_a_compressed_table(saved, tmp_path):
    read_tracks(saved(TRACKPY)).write(tmp_path / "out.csv.gz", {"edge": np.zeros(3, bool)})
    assert read_tracks(tmp_path / "out.csv.gz").positions.tolist() == POSITIONS


def test_a_trackpy_table_saved_with_its_index_has_the_frame_twice(tmp_path):
    path = tmp_path / "tracks.csv"
    text = "frame,y,x,frame,particle\n0,1.5,2.5,0,7\n3,1.0,2.0,3,7\n"
    path.write_text(text)
    tracks = read_tracks(path)
    assert (tracks.frame.tolist(), tracks.positions.tolist()) == ([0, 3], [[2.5, 1.5], [2.0, 1.0]])
    path.write_text(text.replace(",3,7", ",4,7"))
    with pytest.raises(InputError, match="differ on line 3"):
        read_tracks(path)
