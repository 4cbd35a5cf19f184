"""init, plan, simulate, status and verify, as a user types them."""

import os

import pytest
from sweep_support import files, study, study_text
from typer.testing import CliRunner

import hpcsim
from hpcsim.cli.app import app
from hpcsim.store.checkup import Restart
from hpcsim.store.folder import Folder
from hpcsim.sweep import balance, planning, preparation, room
from hpcsim.sweep.progress import Progress
from hpcsim.sweep.wording import duration


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def test_simulate_status_and_verify(tmp_path):
    path, out = tmp_path / "my study.toml", tmp_path / "it's here"
    path.write_text(study_text(gamma="100\nn = [36, 35]"))
    done = command("simulate", path, "-o", out)
    assert done.exit_code == 0, done.output
    assert hpcsim.backends.get().name in done.output
    assert "vacanc" in done.output
    assert (out / "study.toml").read_text() == path.read_text()
    assert "4 done, 0 running, 0 waiting, 0 failed" in command("status", out).output
    assert "32 committed frames in 4 runs match" in command("verify", out).output
    os.truncate(out / "data.h5", (out / "data.h5").stat().st_size - 10)
    damaged = command("verify", out)
    assert damaged.exit_code == 1
    assert "cut short by 10 bytes" in damaged.output


@pytest.mark.parametrize(
    "words", [("status", "."), ("verify", "."), ("plan", "melting-quik"), ("simulate", ".", "-o", "out")]
)
def test_a_mistake_is_a_message(tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    result = command(*words)
    assert result.exit_code in (1, 2)
    assert result.output.startswith("Error: ")
    assert files(tmp_path) == {}


def test_init_never_replaces_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "mixture-quick" in command("init", "--list").output
    assert command("init").exit_code == 0
    text = (tmp_path / "study.toml").read_text()
    assert "# screening = 3.5" in text
    assert "exists already" in command("init", "mixture-quick").output
    assert (tmp_path / "study.toml").read_text() == text


def test_the_plan_of_the_paper():
    plan = hpcsim.plan("melting-paper", trial=False)
    assert (plan.points, plan.frames, plan.seconds) == (196, 1_411_200, None)
    assert plan.disk_bytes == pytest.approx(1_411_200 * 1936 * 2 * (4 + 2), rel=0.01)
    assert 1 == plan.useful_gpus < plan.useful_ranks <= plan.runs


def test_more_gpus_are_advised_only_for_long_work():
    text = hpcsim.study.presets()["mixture-paper"].read_text()
    assert "1 GPU," in str(hpcsim.plan(hpcsim.study.parse(text), trial=False))
    longer = hpcsim.study.parse(text.replace("equilibrate = 50.0", "equilibrate = 100000.0"))
    assert 1 < hpcsim.plan(longer, trial=False).useful_gpus <= 680 / 108 + 1


def test_a_plan_matches_what_is_then_written_and_counts_only_what_is_missing(tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "_TRIAL_SECONDS", 0.01)
    plan = hpcsim.plan(study(frames=500, run="dt = 1e-3"), tmp_path)
    assert plan.particle_steps == 6 * 36 * (20 + 500 * 10)
    assert plan.seconds >= plan.shortest_seconds > 0
    assert (plan.useful_ranks, plan.useful_gpus) == (6, 1)
    assert "estimated from a short trial" in str(plan)
    assert files(tmp_path) == {}
    hpcsim.simulate(study(frames=500, run="dt = 1e-3"), tmp_path, quiet=True)
    assert (tmp_path / "data.h5").stat().st_size == pytest.approx(plan.disk_bytes, rel=0.02)
    assert "none left" in str(hpcsim.plan(study(frames=500, run="dt = 1e-3"), tmp_path))
    more = hpcsim.plan(study(frames=600, run="dt = 1e-3"), tmp_path, trial=False)
    assert more.particle_steps == 6 * 36 * 100 * 10


def test_progress_and_time_left_come_from_the_commits(tmp_path):
    longer = study(frames=18, run="dt = 1e-3")
    hpcsim.simulate(study(run="dt = 1e-3"), tmp_path, quiet=True)
    specs = room.run_specs(longer)
    preparation.prepare(tmp_path, longer, specs, "a device")
    progress = Progress(
        Folder.open(tmp_path), [balance.PendingRun(key, 18, Restart(), 1.0) for key in specs], quiet=True
    )
    reading = progress.read()
    assert (reading.runs, reading.frames, reading.particle_steps) == (0, 48, 6 * 36 * 100)
    assert reading.fraction == pytest.approx(0.5)
    (tmp_path / ".speed").write_text(str(sum(spec.cost(18) for spec in specs.values()) / 600))
    status = hpcsim.status(tmp_path)
    assert (status.counts, status.writer) == ({"waiting": 6}, None)
    assert "Time left: about 5.0 min" in str(status)
    assert [duration(s) for s in (3, 119, 7300, 864000)] == ["3.0 s", "119 s", "2.0 h", "10.0 days"]


def test_status_names_a_run_that_is_still_melting(tmp_path):
    text = study_text(gamma=20, replicas=1, frames=100).replace("n = 36", "n = 1024")
    hpcsim.simulate(
        hpcsim.study.parse(text.replace("0.02", "0").replace("0.01", "0.0002")), tmp_path, quiet=True
    )
    assert "Not in a steady state (equilibrate for longer):\n  gamma=20 replica=0" in str(
        hpcsim.status(tmp_path)
    )
