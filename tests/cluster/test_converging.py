"""A study with a tolerance, as a job."""

import json

from submitting import Submission, assert_same_frames

import hpcsim
import mlrun

STUDY = """
[model]
kind = "yukawa"
n = 100
[[sweep]]
gamma = { from = 60, to = 600 }
[run]
frames = 40
[melting]
tolerance = 0.15
compare = []
criterion = false
epochs = 1
"""


def test_a_job_that_is_requeued_in_a_later_round_reaches_the_transition_of_one_process(slurm, tmp_path):
    study = Submission.on_two_nodes(slurm, tmp_path / "out", STUDY, cues={"hold": 1, "round": 2})
    simulate, learn = study.submit()
    study.wait_until_held(simulate)
    slurm.run("scancel", "--batch", "--signal=USR1", simulate)
    assert slurm.requeued(simulate) and "Stopped by SIGUSR1" in study.log, study.log
    assert "Round 1" in study.log and not hpcsim.Dataset(study.out).finished
    study.release()
    slurm.restart_now(simulate)

    alone = mlrun.refine(hpcsim.study.parse(STUDY), tmp_path / "alone", "cpu")
    study.completes(simulate, learn)
    (found,) = json.loads((study.out / "results.json").read_text())["melting"]["transitions"]
    assert found["converged"] and [found] == [each.model_dump() for each in alone.surveys[0].transitions()]
    assert_same_frames(hpcsim.Dataset(study.out), hpcsim.Dataset(tmp_path / "alone"))
    assert "<html" in (study.out / "report.html").read_text()
