"""`predict` takes whatever `read` takes, and answers with the file's own steps and ids."""

import csv

import numpy as np
import pytest
from dumps import AWKWARD
from typer.testing import CliRunner

import hpcsim
import mlrun
from hpcsim.cli.app import app

DATA = AWKWARD.parent
MODEL = DATA / "formats/v1/trees"


def test_a_dump_under_the_name_of_a_table():
    assert len(mlrun.predict(MODEL, AWKWARD / "dump0.txt").probability) == 36


def test_steps_and_ids_before_and_after_import(tmp_path):
    hpcsim.import_files(AWKWARD / "ids.dump", tmp_path / "out")
    for source in (AWKWARD / "ids.dump", tmp_path / "out"):
        prediction = mlrun.predict(MODEL, source)
        assert set(prediction["frame"]) == {5000} and prediction["particle"].tolist() == [*range(1, 36), 900]


def test_pieces_are_one_run_on_the_command_line(tmp_path):
    words = ["predict", MODEL, *AWKWARD.glob("per-frame.*"), "-o", tmp_path / "out.csv"]
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    with (tmp_path / "out.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header[0] == "frame" and [row[0] for row in rows[::2]] == ["0", "100", "200"]


@pytest.mark.parametrize(("option", "joined"), [([], True), (["--no-join"], False)])
def test_joining_is_announced_and_can_be_declined(tmp_path, option, joined):
    words = ["predict", MODEL, *AWKWARD.glob("per-frame.*"), "-o", tmp_path / "out.csv", *option]
    assert (
        "3 files are pieces of one run" in CliRunner().invoke(app, list(map(str, words))).output
    ) == joined
    assert (tmp_path / "out.csv").read_text().startswith("frame," if joined else "run,")


def test_a_table_in_two_files_is_one_run(saved):
    files = [saved(f"frame,track,x,y\n{t},7,1,1.{t}\n{t},9,5,5\n", f"{t}.csv") for t in (3, 4)]
    prediction = mlrun.predict(MODEL, files)
    assert "run" not in prediction.columns
    assert prediction["frame"].tolist() == [3, 3, 4, 4] and prediction["particle"].tolist() == [7, 9, 7, 9]


@pytest.mark.parametrize(
    ("name", "frames"), [("split-track.csv", [0, 0, 1, 1, 1]), ("blank-rows.csv", [0, 0, 0, 1, 1])]
)
def test_every_row_of_an_untidy_table_comes_back(name, frames):
    assert mlrun.predict(MODEL, AWKWARD / name)["frame"].tolist() == frames


def test_a_bad_row_gets_no_answer_and_changes_no_other(saved, tmp_path):
    with np.load(DATA / "reference/K2.npz") as file:
        rows = [f"7,{k},{x},{y}\n" for k, (x, y) in enumerate(file["positions"] % file["box"])]
    clean = mlrun.predict(MODEL, saved("frame,track,x,y\n" + "".join(rows))).probability
    answered = rows[np.flatnonzero(np.isfinite(clean))[0]]
    rows += ["7,5000,,\n", "7,5001,#N/A,3\n", answered]
    table, out = saved("Bild,Spur,x,y\n" + "".join(rows)), tmp_path / "out.csv"
    words = ["predict", MODEL, table, "--columns", "frame=Bild,track=Spur", "-o", out]
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    with out.open() as file:
        found = [float(row["probability"] or "nan") for row in csv.DictReader(file)]
    np.testing.assert_allclose(found, [*clean, *[np.nan] * 3], rtol=1e-4)
