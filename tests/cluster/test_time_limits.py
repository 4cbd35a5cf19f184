"""Jobs on two nodes that are warned of their time limit, requeue themselves, and end in the right report."""

import json

from submitting import MELTING, MIXTURE, PART_WAY, Submission


def report(study):
    assert "<html" in (study.out / "report.html").read_text()
    results = json.loads((study.out / "results.json").read_text())
    assert results["ranks"] == 2
    return results


def test_slurms_own_warning_stops_a_simulation_which_resumes_and_is_learned(slurm, tmp_path):
    out = tmp_path / 'it\'s a "run" $(date) 100%j'
    cues = {**PART_WAY, "share-rows": ""}
    study = Submission.on_two_nodes(slurm, out, MIXTURE, "openmpi", cues, time="60", warning=3000)
    simulate, learn = study.submit()
    study.wait_until_held(simulate)
    slurm.run("scontrol", "update", f"JobId={simulate}", "TimeLimit=30")  # SLURM looks twice a minute.
    assert slurm.requeued(simulate) and "Stopped by SIGUSR1" in study.log, study.log
    assert 0 < study.frames < 80
    assert (slurm.field(learn), slurm.field(learn, "Reason")) == ("PENDING", "Dependency")
    assert study.submit() == [simulate, learn]

    study.release()
    slurm.restart_now(simulate, "TimeLimit=120")
    study.completes(simulate, learn)
    assert "mixture" in report(study) and (study.cues / "trees-on-2-ranks").exists()
    study.has_the_frames_of_one_process()


def test_a_network_that_is_warned_saves_its_training_and_resumes(slurm, tmp_path):
    text = MELTING + "compare = []\ncriterion = false\nepochs = 4\n"
    study = Submission.on_two_nodes(slurm, tmp_path / "out", text, "openmpi", cues={"training": ""})
    simulate, learn = study.submit()
    study.completes(simulate)
    study.wait_until_held(learn)
    slurm.run("scancel", "--batch", "--signal=USR1", learn)
    assert slurm.requeued(learn) and "The work so far is saved" in study.log, study.log
    assert not (study.out / "report.html").exists()
    study.release("training")
    slurm.restart_now(learn)
    study.completes(learn)
    assert "resuming at step" in study.log and "melting" in report(study)
