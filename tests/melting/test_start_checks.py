"""A study that names no start has each transition checked from the others."""

from typer.testing import CliRunner

import hpcsim
import mlrun
from hpcsim import study
from hpcsim.cli.app import app
from hpcsim.errors import SimulationError

QUICK = "[melting]\ncompare = []\ncriterion = false\nepochs = 1\n"
PLANE = """
[model]
kind = "yukawa"
n = 100
[[sweep]]
gamma = [50, 80, 120, 320, 450, 600]
[run]
replicas = 2
equilibrate = 20.0
frames = 20
frame_interval = 0.5
"""
SPACE = """
[model]
kind = "custom"
potential = "1 / r**12"
cutoff = 1.6
dim = 3
n = 500
[[sweep]]
density = [0.8, 0.9, 1.15, 1.25]
[run]
replicas = 2
equilibrate = 0.8
frames = 10
frame_interval = 0.03
"""


def test_starts_agree_on_a_crystal_in_the_plane_and_the_data_set_is_as_asked(tmp_path):
    (found,) = mlrun.run(study.parse(PLANE + QUICK), tmp_path, "cpu")["melting"]["transitions"]
    assert found["starts"] == "agree" and len(hpcsim.Dataset(tmp_path)) == 12
    assert mlrun.learn(tmp_path, "cpu")["melting"]["transitions"] == [found]


def test_a_superheated_lattice_does_not_pass_for_the_transition(tmp_path):
    melting = mlrun.run(study.parse(SPACE + QUICK), tmp_path, "cpu")["melting"]
    (found,) = melting["transitions"]
    assert found["starts"] == "disagree" and not found["converged"]
    assert "set a tolerance" in melting["sweeps"][0]["advice"]


def test_checks_that_fail_do_not_cost_the_results(tmp_path, monkeypatch):
    def simulate(asked, folder, *arguments, real=hpcsim.simulate, **keywords):
        if folder.name == "other-starts":
            raise SimulationError("4 runs failed")
        return real(asked, folder, *arguments, **keywords)

    monkeypatch.setattr(hpcsim, "simulate", simulate)
    (found,) = mlrun.run(study.parse(PLANE + QUICK), tmp_path, "cpu")["melting"]["transitions"]
    assert found["starts"] == "unchecked"


def test_a_named_start_is_taken_as_it_is(tmp_path):
    (found,) = mlrun.run(study.parse(f'{PLANE}start = "lattice"\n{QUICK}'), tmp_path, "cpu")["melting"][
        "transitions"
    ]
    assert found["starts"] == "unchecked" and not (tmp_path / "other-starts").exists()


def test_simulate_makes_the_checks_for_a_later_learn_and_still_makes_a_study_too_small_to_learn(tmp_path):
    for name, text in (("whole", PLANE), ("small", PLANE.replace("80, 120, 320, 450, ", ""))):
        (tmp_path / f"{name}.toml").write_text(text + QUICK)
        done = CliRunner().invoke(
            app, ["simulate", str(tmp_path / f"{name}.toml"), "-o", str(tmp_path / name)]
        )
        assert done.exit_code == 0, done.output
    assert mlrun.learn(tmp_path / "whole")["melting"]["transitions"][0]["starts"] == "agree"
