"""A real transition from a random start, through the command line, and its criterion on other data."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import hpcsim
import mlrun
from hpcsim.cli.app import app
from hpcsim.errors import DataError
from hpcsim.models import Custom
from hpcsim.trajectory import ArrayRun
from mlrun import results

STORED = Path(__file__).parents[1] / "data/formats/v2"
STUDY = """
[model]
kind = "yukawa"
n = 400
[[sweep]]
gamma = [100, 130, 160, 190, 220, 250, 280, 310]
[run]
replicas = 2
start = "random"
equilibrate = 25.0
frames = 40
frame_interval = 0.25
[melting]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    study = tmp_path_factory.mktemp("melting") / "study.toml"
    study.write_text(STUDY)
    done = CliRunner().invoke(app, ["run", str(study), "-o", str(study.parent / "out")])
    assert done.exit_code == 0 and "orientational order" in done.stdout, done.output
    return study.parent / "out"


def probability(folder, frames, box, **keywords):
    return mlrun.predict(folder / "models/criterion", ArrayRun(frames, box, **keywords)).probability


def test_the_transition_lies_where_psi6_rises(folder):
    melting = results.read(folder)["melting"]
    (found,) = melting["transitions"]
    psi6 = {gamma: [] for gamma in melting["confusion"][0]["points"]}
    for run in hpcsim.Dataset(folder):
        psi6[run.params["gamma"]].append(run.observable("psi6").mean())
    assert max(np.mean(psi6[gamma]) for gamma in psi6 if gamma < found["low"] - 15) < 0.2
    assert min(np.mean(psi6[gamma]) for gamma in psi6 if gamma > found["high"] + 15) > 0.4
    # The bulk melts near 217 (Hartmann and others), and so small a box holds its crystal a little longer.
    assert 175 < found["low"] < found["value"] < found["high"] < 245
    assert melting["phases"] == ["liquid", "solid"] and found["where"] == {"f": 0}
    assert 'id="melting-order"' in (folder / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def dipoles():
    """Liquid and solid frames of another potential, N and box."""
    frames = []
    for strength in (5, 25):
        simulation = hpcsim.Simulation(Custom(n=900, potential="a / r**3", a=strength, cutoff=3), seed=1)
        frames.append([simulation.advance(1500) or simulation.positions for _ in range(4)])
    return np.array(frames), simulation.box


def test_the_criterion_reads_another_system_and_a_cameras_view_of_it(folder, dipoles):
    (liquid, solid), box = dipoles
    assert probability(folder, liquid, box).max() < 0.1 and probability(folder, solid, box).min() > 0.9
    random, turn = np.random.default_rng(0), np.array([[0.8, 0.6], [-0.6, 0.8]])
    for frames, expected in ((liquid, 0), (solid, 1)):
        seen = (frames - box / 2) @ turn + random.normal(0, 0.03, frames.shape)
        seen[np.linalg.norm(seen, axis=2) > 10] = np.nan
        found = probability(folder, 7.3 * (seen + 10), [146, 146], periodic=False)
        assert found == pytest.approx(expected, abs=0.1)


def test_the_criterion_tells_the_particles_of_two_coexisting_phases_apart(folder, dipoles, tmp_path):
    (liquid, solid), box = dipoles
    frame = np.concatenate([liquid[-1], solid[-1] + [box[0], 0]])
    run = ArrayRun(frame[None], box * [2, 1])
    answer = mlrun.predict(folder / "models/criterion", run, tmp_path / "each.csv", particles=True)
    inside = np.abs(answer["x"] % box[0] - box[0] / 2) < box[0] / 2 - 5
    assert np.mean((answer.probability > 0.5)[inside] == (answer["particle"] >= 900)[inside]) > 0.97
    assert len((tmp_path / "each.csv").read_text().splitlines()) == 1801 and (tmp_path / "each.png").is_file()


def test_other_kinds_of_matter_get_no_answer(folder):
    random, cells = np.random.default_rng(0), np.indices((12, 12)).reshape(2, -1, 1).T
    ring = np.arange(6) * np.pi / 3
    cluster = np.concatenate([[[0, 0]], np.column_stack([np.cos(ring), np.sin(ring)])])
    honeycomb = np.array([[0, 0], [1, 0], [1.5, 0.866], [2.5, 0.866]])
    others = {
        "square": (cells, [12, 12]),
        "clusters": (7 * cells + cluster[:, None] + random.uniform(-1, 1, cells.shape), [84, 84]),
        "honeycomb": (cells * [3, 1.732] + honeycomb[:, None], [36, 12 * 1.732]),
        "ideal gas": (random.random((500, 2)), [1, 1]),
        "3D": (random.random((500, 3)), [1, 1, 1]),
    }
    for name, (sites, box) in others.items():
        sites = sites.reshape(1, -1, len(box))
        assert np.isnan(
            probability(folder, (sites + random.normal(0, 0.04, sites.shape)) % box, box)
        ).all(), name


def test_one_flipped_bit_in_the_weights_is_noticed_and_learning_mends_it(folder, tmp_path, dipoles):
    copy = shutil.copytree(folder, tmp_path / "copy")
    weights = copy / "models/criterion/weights.safetensors"
    sound = weights.read_bytes()
    weights.write_bytes(sound[:-9] + bytes([sound[-9] ^ 1]) + sound[-8:])
    with pytest.raises(DataError, match="checksum"):
        probability(copy, dipoles[0][0], dipoles[1])
    mlrun.learn(copy, settings={"compare": []})
    assert weights.read_bytes() == sound


def test_results_and_a_criterion_of_format_2_open_without_torch(tmp_path):
    shutil.copy(STORED / "results/results.json", tmp_path)
    script = """
import sys, hpcsim, mlrun, mlrun.report
mlrun.report.write(sys.argv[1])
start = hpcsim.Simulation(hpcsim.models.Yukawa(n=144, gamma=600), device="cpu")
start.advance(500)
print(mlrun.predict(sys.argv[2], start.positions[None], box=start.box).probability[0])
assert "torch" not in sys.modules
"""
    command = [sys.executable, "-c", script, tmp_path, STORED / "criterion"]
    assert float(subprocess.run(command, check=True, capture_output=True).stdout) > 0.9
    assert json.loads((tmp_path / "results.json").read_text())["melting"]["transitions"]
    assert "95% interval" in (tmp_path / "report.html").read_text(encoding="utf-8")
