"""`submit` against a real SLURM: what it queues, and what it refuses."""

import json
import sys
from pathlib import Path

import launch
import private_slurm
import pytest
from submitting import MIXTURE, SIMULATE_ONLY, Submission, jobs

import hpcsim


def test_submitting_twice_queues_once(slurm, tmp_path):
    comment = 'it\'s "text" # $HOME'
    study = Submission(slurm, tmp_path / "out", MIXTURE, partition="closed", options=[f"--comment={comment}"])
    first, again = study.submit(), study.attempt()
    assert len(first) == 2 and jobs(again) == first and again.stdout.count("in the queue already") == 2
    assert slurm.field(first[0], "Comment") == comment

    study.study = MIXTURE.replace("seed = 1", "seed = 2")
    other = study.attempt()
    assert other.returncode == 2 and "a different study" in other.stderr
    assert (study.out / "slurm" / "study.toml").read_text() == MIXTURE
    assert sorted(slurm.run("squeue", "--noheader", "--format=%A").stdout.split()) == sorted(first)
    slurm.run("scancel", *first)


@pytest.mark.parametrize(
    ("study", "site", "message"),
    [
        (MIXTURE, {"partition": "closed", "learn.cores_per_rank": 64}, "Nothing was queued"),
        (MIXTURE, {"simulate.time": "2-0"}, "simulate job would never start"),
        (SIMULATE_ONLY, {"nodes": 2}, "cannot safely write one file"),
        (SIMULATE_ONLY, {"python": "/no/python"}, "cannot be run"),
        (SIMULATE_ONLY.replace("frames = 20", "frames = 100000000").replace("= 4", "= 4000"), {}, "is free"),
    ],
    ids=["cores", "time", "serial h5py", "python", "disk"],
)
def test_a_job_that_is_bound_to_fail_is_not_queued(slurm, tmp_path, study, site, message):
    process = Submission(slurm, tmp_path / "out", study, **site).attempt()
    assert process.returncode and message in process.stderr and "Traceback" not in process.stderr
    assert slurm.run("squeue", "--noheader").stdout == ""


def test_a_job_that_one_of_its_partitions_allows_is_not_hopeless(slurm, tmp_path):
    (job,) = Submission(slurm, tmp_path / "out", partition="closed,main", time="2-0").submit()
    private_slurm.wait_for(lambda: slurm.field(job, "Reason") == "PartitionTimeLimit")  # that of main
    judge = f"from hpcsim.slurm import commands; commands.refuse_if_hopeless('simulate', {job})"
    process = slurm.run(sys.executable, "-c", judge, check=False)
    slurm.run("scancel", job)
    assert process.returncode == 0, process.stderr


def test_a_missing_slurm_and_a_study_in_the_way_are_explained(slurm, tmp_path):
    study = Submission(slurm, tmp_path / "out")
    assert "login node" in slurm.run("env", f"PATH={tmp_path}", *study.command(), check=False).stderr
    assert not study.out.exists()
    study.out.mkdir()
    (study.out / "study.toml").write_text("# my own")
    assert "would be replaced" in study.attempt().stderr and not (study.out / "slurm").exists()


def test_a_job_takes_nothing_over_from_the_job_that_submits_it(slurm, tmp_path):
    """The launcher's wrapper stands for a module: only what the script exports can make it work."""
    (tmp_path / "wrapper").write_text('[[ $FROM_A_MODULE && ! $SLURM_MEM_PER_CPU ]] && "$@"')
    study = Submission.on_two_nodes(
        slurm,
        tmp_path / "out",
        mpi="openmpi",
        account="mine",
        memory="1G",
        setup=["export FROM_A_MODULE=1"],
        launcher=["srun", "bash", str(tmp_path / "wrapper")],
    )
    habits = {"ACCOUNT": "other", "EXPORT": "NONE", "ARRAY_INX": "1-3", "JOB_NAME": "x", "MEM_PER_CPU": "50"}
    outer = ["srun", "--ntasks=1", "--mpi=pmi2", "--mem-per-cpu=200", "--cpus-per-task=3", "--cpu-bind=none"]
    variables = {f"SBATCH_{name}": value for name, value in habits.items()}
    (job,) = jobs(slurm.run(*outer, *study.command(), **variables))
    study.completes(job)
    assert slurm.field(job, "Account") == "mine" and "2 ranks" in study.log
    assert study.log.count("starts on n[1-2]") == 1
    study.has_the_frames_of_one_process()


def test_a_printed_script_works_by_hand_with_mpiexec(slurm, tmp_path):
    mpiexec = launch.command(2, mpio=True)[0]
    study = Submission.on_two_nodes(slurm, tmp_path / "out", launcher=[mpiexec, "-iface", "eth0"])
    (tmp_path / "job.sbatch").write_text(study.attempt("--dry-run").stdout)
    job = slurm.run("sbatch", "--parsable", "job.sbatch", cwd=tmp_path).stdout.strip()
    state, text = slurm.outcome(job), (tmp_path / "simulate.log").read_text()
    assert state == "COMPLETED" and "2 ranks" in text and "mpio" in text, text
    assert hpcsim.Dataset(study.out).complete

    study.study = MIXTURE.replace("seed = 1", "seed = 2")
    process = study.attempt()
    assert process.returncode == 2 and "contradicts" in process.stderr


def test_the_scaling_job_measures_every_rank_count_and_plots(slurm, tmp_path):
    command = ["sbatch", "--parsable", "--ntasks=2", f"--output={tmp_path}/log", "jobs/scaling.sbatch"]
    command += ["--quick", "--runs=1", f"--folder={tmp_path}"]
    path = f"{Path(sys.executable).parent}:{private_slurm.SEARCH_PATH}"
    job = slurm.run(*command, PATH=path, HPCSIM_RESULTS=str(tmp_path)).stdout.strip()
    assert slurm.outcome(job) == "COMPLETED", (tmp_path / "log").read_text()
    rows = json.loads((tmp_path / "scaling.json").read_text())["rows"]
    sizes = [(row["scaling"], row["ranks"], row["runs"]) for row in rows]
    assert sizes == [("strong", 1, 2), ("strong", 2, 2), ("weak", 1, 1), ("weak", 2, 2)]
    assert (tmp_path / "scaling.png").read_bytes().startswith(b"\x89PNG")
