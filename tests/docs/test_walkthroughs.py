"""The tutorial and the how-to pages work when followed from top to bottom, with smaller studies."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import launch
import pytest
from typer.testing import CliRunner

from hpcsim.cli.app import app
from hpcsim.study.source import presets
from mlrun import results

STEP = re.compile(
    r"(?:(?P<verb>Save this as|end of) `(?P<file>[^`]+)`[^\n]*\n\n)?^```(?P<kind>\w+)\n(?P<text>.*?)^```",
    re.MULTILINE | re.DOTALL,
)
SMALL_MELTING = {
    r"\nn = 1936": "\nn = 64",
    r"gamma = \[200, .*": "gamma = [20, 40, 80, 420, 600, 800]",
    r"equilibrate = 80\.0": "equilibrate = 3.0",
    r"frames = 250": "frames = 20",
    r"\n\[melting\]\n(?!epochs)": "\n[melting]\nepochs = 1\n",
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(page, smaller=None, done=()):
    """Do what a page says, but for the commands that are `done`, and return what was printed.

    Before each command, the patterns of `smaller` are replaced in every study file of the folder.
    """
    printed = ""
    for step in STEP.finditer((launch.ROOT / "docs" / page).read_text(encoding="utf-8")):
        if step["file"]:
            with open(step["file"], "a" if step["verb"] == "end of" else "w") as file:
                file.write("\n" + step["text"])
        elif step["kind"] == "python":
            exec(step["text"], {})
        elif step["kind"] == "sh":
            for line in step["text"].splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "hpcsim"
                if arguments[0] not in done:
                    for study in Path().glob("*.toml"):
                        study.write_text(shrunk(study.read_text(), smaller or {}))
                    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
                    assert result.exit_code == 0, (line, result.output)
                    printed += result.output
    return printed


def shrunk(text, smaller):
    for pattern, replacement in smaller.items():
        text = re.sub(pattern, replacement, text)
    return text


def test_the_tutorial():
    # A file wins over the preset of its name.
    Path("melting-quick").write_text(shrunk(presets()["melting-quick"].read_text(), SMALL_MELTING))
    shutil.copy(launch.ROOT / "tests/cluster/mixture.toml", "mixture-quick")
    printed = follow("tutorial.md", SMALL_MELTING)
    assert "Transitions, with 95% intervals" in printed and "mine.py:area_spread" in printed
    assert results.read("out/melting-quick")["data"]["runs"] == 2 * (6 + 2)
    made = ["snapshots.png", "crystal.gsd", "out/melting-quick/measure.csv", "out/mixture-quick/report.html"]
    assert [name for name in made if not Path(name).is_file()] == []


def test_a_typed_potential_converges():
    follow(
        "own-potential.md",
        {r"n = 400": "n = 64", r"4\.0": "3.0", r"tolerance = 0.03": "tolerance = 0.25\nepochs = 1"},
    )
    (transition,) = results.read("out/dipoles")["melting"]["transitions"]
    assert transition["converged"] and "orientational order" in transition["changes"]


def test_the_camera_table_gets_its_active_fraction():
    """The stored model is the one that the page trains, so this also keeps format 2 of the trees open."""
    model = "out/mixture-quick/models/voronoi-no-species-f100-fraction0.008"
    shutil.copytree(launch.ROOT / "tests/data/formats/v2/trees", model)
    printed = follow("camera.md", done=["run"])
    low, high = re.search(r"95% interval ([\d.]+)% to ([\d.]+)%", printed).groups()
    assert 0 < float(low) < 5 < float(high) < 40
    with open("scored.csv", newline="") as file:
        assert next(csv.reader(file))[4:] == ["probability", "edge", "out_of_domain"]
