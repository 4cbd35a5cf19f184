"""A job on two nodes that meets a fault ends with its cause, or finishes with the frames of one process."""

import pytest
from submitting import MIXTURE, PART_WAY, Submission


def test_a_crashed_node_costs_nothing_committed(slurm, tmp_path):
    study = Submission.on_two_nodes(slurm, tmp_path / "out", MIXTURE, cues={**PART_WAY, "share-rows": ""})
    job, learn = study.submit()
    study.wait_until_held(job)
    slurm.crash("n2")
    study.release()
    slurm.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=silent")  # as SLURM does in minutes
    slurm.boot("n2")
    slurm.run("scontrol", "update", "NodeName=n2", "State=RESUME")
    assert slurm.requeued(job), study.log
    committed = study.frames
    assert 0 < committed < 80
    slurm.restart_now(job)
    study.completes(job, learn)
    assert (study.out / "report.html").exists() and (study.cues / "trees-on-2-ranks").exists()
    assert f"Found {committed} frames" in study.log and f"Made {80 - committed} frames" in study.log
    study.has_the_frames_of_one_process()


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
def test_one_ranks_failed_write_ends_the_job_with_its_cause(slurm, tmp_path, mpi):
    study = Submission.on_two_nodes(slurm, tmp_path / "out", mpi=mpi, cues=PART_WAY)
    (job,) = study.submit()
    _, second = study.wait_until_held(job)
    slurm.run("prlimit", f"--pid={second}", "--fsize=1", on="n2")
    study.release()
    assert slurm.outcome(job) == "FAILED"
    assert "[rank 1 of 2] Error: Cannot write" in study.log and "Traceback" not in study.log, study.log
    assert 0 < study.frames < 80
    study.completes(*study.submit())
    study.has_the_frames_of_one_process()


def test_clocks_that_disagree_neither_hide_a_job_nor_take_its_folder(slurm, tmp_path):
    study = Submission.on_two_nodes(slurm, tmp_path / "out", cues=PART_WAY)
    for host, seconds in {"login": 700, "n1": -700, "n2": -1000}.items():
        (study.cues / f"clock-{host}").write_text(str(seconds))
    (job,) = study.submit()
    study.wait_until_held(job)
    status = slurm.run(*study.cued(), "status", study.out).stdout
    assert f"Being written by SLURM job {job}" in status and "4 running" in status
    second = slurm.run(*study.cued(), "simulate", tmp_path / "study.toml", "-o", study.out, check=False)
    assert second.returncode == 1 and f"being written by SLURM job {job}" in second.stderr
    study.release()
    study.completes(job)
    study.has_the_frames_of_one_process()


def test_a_job_whose_folder_is_moved_says_so_and_no_more(slurm, tmp_path):
    study = Submission.on_two_nodes(slurm, tmp_path / "out", cues=PART_WAY)
    (job,) = study.submit()
    study.wait_until_held(job)
    study.out = study.out.rename(tmp_path / "moved")
    assert slurm.outcome(job) == "FAILED"
    assert "lost its claim" in study.log and "Traceback" not in study.log, study.log
