"""`run`, `learn` and `score`, as users call them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from synthetic_phases import crystal, gas, settings, sweep
from typer.testing import CliRunner

import hpcsim
import mlrun
from hpcsim import store, study
from hpcsim.cli.app import app
from hpcsim.errors import DataError
from mlrun import results

STORED = Path(__file__).parents[1] / "data/formats/v1/results"
STUDY = """
[model]
kind = "yukawa"
n = 36
[[sweep]]
f = 4
gamma = {gamma}
[run]
replicas = 2
equilibrate = 3.0
frames = 60
frame_interval = 0.2
[melting]
pixels = 16
hidden = [48]
learning_rate = 4e-3
"""


def command(*words):
    return CliRunner().invoke(app, [str(word) for word in words])


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported") / "data"
    store.add_runs(folder, sweep([gas] * 3 + [crystal] * 4))
    mlrun.learn(folder, settings=settings(compare=["psi6"], structure=True).model_dump())
    return folder


def test_run_goes_from_a_study_to_a_transition_and_a_report(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY.format(gamma=[16, 48, 144, 432, 800, 1400]))
    done = command("run", tmp_path / "study.toml", "-o", tmp_path / "out", "--set", "compare=[diffusion]")
    assert done.exit_code == 0, done.output
    assert "f = 4: gamma = 288 +- 144" in done.stdout

    melting = results.read(tmp_path / "out")["melting"]
    assert [(entry["f"], entry["gamma"], entry["error"]) for entry in melting["confusion"]] == [(4, 288, 144)]
    assert melting["paper"] is None  # too small a system to be the paper's
    (diffusion,) = melting["evaluation"]
    assert diffusion["best"]["score"] == melting["ceiling"]
    assert [snapshot["phase"] for snapshot in melting["snapshots"]] == ["liquid", "liquid", "solid", "solid"]
    assert (tmp_path / "out/report.html").is_file() and (tmp_path / "out/models/criterion").is_dir()


@pytest.mark.parametrize("verb", ["plan", "run", "submit"])
def test_a_study_that_cannot_be_learnt_is_refused_before_any_work(verb, tmp_path):
    mixture = STUDY.format(gamma=[100]).partition("[melting]")[0] + "[mixture]"
    for text, reason in ((STUDY.format(gamma=[20, 40, 60]), "4 or more values"), (mixture, "one class only")):
        (tmp_path / "study.toml").write_text(text)
        options = ["--dry-run"] if verb == "submit" else []
        done = command(verb, tmp_path / "study.toml", "-o", tmp_path / "out", *options)
        assert done.exit_code == 2 and reason in done.stderr and not (tmp_path / "out").exists()


def test_a_few_more_points_may_join_a_folder_that_has_enough(tmp_path):
    hpcsim.simulate(study.parse(STUDY.format(gamma=[20, 40, 60])), tmp_path)
    assert hpcsim.plan(study.parse(STUDY.format(gamma=[80])), tmp_path, trial=False).runs == 2


def test_a_range_that_is_all_liquid_has_no_transition(tmp_path):
    liquid = study.parse(STUDY.format(gamma=[20, 40, 60, 80, 100, 120]))
    (entry,) = mlrun.run(liquid, tmp_path, settings={"compare": []})["melting"]["confusion"]
    assert entry["gamma"] is None and entry["summary"].startswith("no transition found")


@pytest.mark.parametrize(
    ("setting", "hint"), [("netwrok=paper", "did you mean 'network'"), ("species=false", "to [mixture]")]
)
def test_a_wrong_setting_is_refused_before_simulating(tmp_path, setting, hint):
    done = command("run", "melting-quick", "-o", tmp_path / "out", "--set", setting)
    assert done.exit_code == 2 and hint in done.stderr
    assert not (tmp_path / "out").exists()


def test_structure_is_stored_for_every_point(imported):
    points = results.read(imported)["melting"]["structure"]
    assert [point["value"] for point in points] == list(range(1, 8))
    assert np.mean(points[0]["g"][-50:]) == pytest.approx(1, abs=0.1)
    assert max(points[-1]["g"]) > 4


def test_score_ranks_a_users_functions_among_the_built_in_ones(imported, tmp_path):
    (tmp_path / "mine.py").write_text("def parity(run):\n    return run.params['x'] % 2\n")
    before = (imported / "results.json").read_bytes()
    done = command("score", imported, f"{tmp_path}/mine.py:parity")
    assert done.exit_code == 0, done.output
    _, first, second = done.stdout.splitlines()
    assert first.split()[0] == "psi6" and "parity" in second and "repeated crossing" in second
    assert (imported / "results.json").read_bytes() == before

    psi6, own = mlrun.score(imported, lambda run: run.params["x"])
    assert own["best"]["score"] == psi6["best"]["score"] and 3 < own["best"]["threshold"] < 4


def test_score_takes_the_observables_of_measure_but_no_curve(imported):
    ranking = {entry["name"]: entry for entry in mlrun.score(imported, ["psi6", "defects"])}
    table = hpcsim.measure(imported, "defects", frames=24)
    assert (
        set(ranking) == {"psi6", "defects"} and 3 < ranking["defects"]["best"]["transitions"][0]["value"] < 4
    )
    assert ranking["defects"]["curves"][0]["values"] == pytest.approx(table["defects"].tolist())
    assert "is a curve" in command("score", imported, "radial_distribution").stderr


def test_score_refuses_data_that_has_grown_since_it_was_learnt(imported, tmp_path):
    store.add_runs(tmp_path / "more", sweep([gas] * 3 + [crystal] * 4, frames=41))
    shutil.copy(imported / "results.json", tmp_path / "more")
    with pytest.raises(DataError, match="has changed"):
        mlrun.score(tmp_path / "more", lambda run: run.params["x"])


def test_score_starts_without_the_slow_libraries():
    script = (
        "import sys, mlrun; mlrun.score(sys.argv[1]); "
        "assert not {'torch', 'scipy.signal', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, STORED], check=True)


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("def f(run): return 1 / 0", "mine.py:f", "ZeroDivisionError"),
        ("def f(run): return run.box", "mine.py:f", "one number"),
        ("def f(run", "mine.py:f", "SyntaxError"),
        ("", "mine.py:f", "no function 'f'"),
        ("", "other.py:f", "no file"),
        ("", "mine.py", "file.py:function"),
    ],
)
def test_score_explains_a_faulty_function(text, name, message, imported, tmp_path):
    (tmp_path / "mine.py").write_text(text)
    done = command("score", imported, tmp_path / name)
    assert done.exit_code == 2 and message in done.stderr and "Traceback" not in done.stderr


def test_results_of_format_1_still_open_and_newer_ones_are_refused(tmp_path):
    assert results.read(STORED)["melting"]["confusion"][0]["x"] == 2.5
    assert mlrun.score(STORED)[0]["name"] == "psi6"
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    for text, message in ((json.dumps({"format": 3}), "format 3"), ('{"format": 1, "mel', "damaged")):
        (tmp_path / "results.json").write_text(text)
        with pytest.raises(DataError, match=message):
            results.read(tmp_path)


def test_the_paper_preset_is_the_data_set_of_appendix_c():
    paper = study.load("melting-paper")
    assert len(paper.points) == 196
    assert len(paper.points) * paper.run.replicas * paper.run.frames == 1_411_200


def test_one_method_keeps_the_results_of_the_other_until_the_data_changes(imported, tmp_path):
    folder = shutil.copytree(imported, tmp_path / "data")
    stored, mixture = results.read(folder), results.read(STORED.parent / "mixture-results")["mixture"]
    chosen = settings(compare=["psi6"], structure=True).model_dump()
    results.write(folder, stored | {"mixture": mixture})
    assert (
        mlrun.learn(folder, settings=chosen, method="melting")["mixture"]["accuracy"] == mixture["accuracy"]
    )
    results.write(folder, stored | {"mixture": mixture, "data": stored["data"] | {"frames": 1}})
    assert "mixture" not in mlrun.learn(folder, settings=chosen, method="melting")


def test_paths_with_a_tilde_mean_the_home_folder(imported, tmp_path, monkeypatch):
    home = shutil.copytree(imported, tmp_path / "home" / "data").parent
    (home / "data/results.json").unlink()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    mlrun.learn("~/data", settings=settings(compare=["psi6"], criterion=True).model_dump())
    assert (home / "data/results.json").is_file()
    assert mlrun.score("~/data")[0]["name"] == "psi6"
    mlrun.predict("~/data/models/criterion", "~/data", "~/phases.csv")
    assert (home / "phases.csv").is_file()
    assert not (tmp_path / "~").exists()
