"""Starting ranks on two nodes, rightly and wrongly, and `doctor`'s rehearsal."""

import shlex
import sys

import pytest
from private_slurm import NODES, wait_for
from submitting import MIXTURE, Submission, python

SRUN = ("srun", "--nodes=2", "--kill-on-bad-exit=1")
SIZE = "from hpcsim import parallel; print('size', parallel.world().size)"


def test_a_launcher_that_does_not_connect_the_ranks_fails_and_nothing_is_learned(slurm, tmp_path):
    study = Submission.on_two_nodes(slurm, tmp_path / "a\\b 5%j", MIXTURE, launcher=["srun", "--mpi=none"])
    simulate, learn = study.submit()
    assert (slurm.outcome(simulate), slurm.outcome(learn)) == ("FAILED", "CANCELLED")
    assert "srun --mpi=pmi2" in study.log and not (study.out / "data.h5").exists()


# SLURM kills what a dead task leaves behind, and on a busy machine that can overtake the watchdog's advice.
# So each task lasts until its watchdog has closed standard error. Nor does one end the other: a killed step
# loses the output that is still on its way.
LINGERING = ("--kill-on-bad-exit=0", "bash", "-o", "pipefail", "-c", '{ "$@" 2>&1 >&3 | cat >&2; } 3>&1', "-")


def test_a_library_that_dies_of_the_wrong_plugin_is_followed_by_advice(slurm):
    process = slurm.run(*SRUN, "--mpi=pmix", *LINGERING, python("mpich"), "-c", SIZE, check=False)
    assert process.returncode and "`srun --mpi=pmi2` for MPICH" in process.stderr


def test_one_ranks_error_ends_a_rank_on_another_node_that_is_busy_outside_mpi(slurm):
    code = """
import signal
from hpcsim import errors, parallel
with parallel.abort_on_error():
    if parallel.world().is_root:
        signal.pause()
    raise errors.DataError("the disk is full")
"""
    process = slurm.run(*SRUN, "--mpi=pmi2", python("mpich"), "-c", code, check=False)
    assert process.returncode and "[rank 1 of 2] Error: the disk is full" in process.stderr


def test_an_interactive_shell_and_its_batch_jobs_are_alone_but_its_steps_are_not(slurm, tmp_path):
    size = shlex.join([python("openmpi"), "-c", SIZE])
    lines = [
        f"{size} >shell",
        f"srun --overlap --mpi=pmix {size} >step",
        f"sbatch --output=batch --wrap={shlex.quote(size)}",
    ]
    (tmp_path / "typed").write_text("\n".join(lines))
    shell = "srun --nodes=2 --pty bash -c '[[ ! -t 0 ]] || . typed'"
    slurm.run("script", "--quiet", "--return", "--command", shell, "/dev/null", cwd=tmp_path)  # a terminal
    wait_for(lambda: not slurm.run("squeue", "--noheader").stdout)
    seen = {name: (tmp_path / name).read_text() for name in ("shell", "step", "batch")}
    assert seen == {"shell": "size 1\n", "step": "size 2\n" * 2, "batch": "size 1\n"}


@pytest.mark.parametrize("bridge", ["docker0", "br-1234"])
def test_open_mpi_avoids_dockers_bridge_and_ends_with_advice_on_another(slurm, bridge):
    same_address = f"ip link add {bridge} up type veth peer name end && ip link set end up"
    for node in NODES:
        slurm.run("sh", "-c", f"{same_address} && ip address add 172.17.0.1/16 dev {bridge}", on=node)
    hurry = "from hpcsim import parallel; parallel._CONTACT_LIMIT = 2; " if bridge != "docker0" else ""
    process = slurm.run(*SRUN, "--mpi=pmix", *LINGERING, python("openmpi"), "-c", hurry + SIZE, check=False)
    for node in NODES:
        slurm.run("ip", "link", "delete", bridge, on=node)
    if bridge == "docker0":
        assert process.stdout == "size 2\n" * 2, process.stderr
    else:
        # Now and then Open MPI gives up first, and has SLURM kill the whole step at once.
        endings = ("OMPI_MCA_btl_tcp_if_include", "Job step aborted")
        assert process.returncode and any(ending in process.stderr for ending in endings), process.stderr


def test_a_gpu_allocation_never_falls_back_to_the_cpu(slurm, tmp_path):
    (tmp_path / "cupy.py").write_text("raise ImportError('no driver')")
    (tmp_path / "study.toml").write_text(MIXTURE)
    command = ["srun", "--gres=gpu:1", sys.executable, "-m", "hpcsim"]
    options = {"cwd": tmp_path, "check": False, "HPCSIM_DEVICE": "auto"}
    process = slurm.run(*command, "simulate", "study.toml", "-o", "out", **options)
    assert process.returncode and "No usable NVIDIA GPU" in process.stderr and not (tmp_path / "out").exists()
    assert "problem  GPU" in slurm.run(*command, "doctor", "--for", "simulate", **options).stdout


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
def test_submit_queues_a_rehearsal_that_leaves_only_its_log(slurm, tmp_path, mpi):
    tables = "[melting]\n[mixture]" if mpi == "mpich" else "[mixture]"
    sweep = "[[sweep]]\nf = [30, 40, 50, 60]\n"
    text = MIXTURE.replace("f = 60\n", "").replace("[mixture]", sweep + tables)
    study = Submission.on_two_nodes(slurm, tmp_path / "out", text, mpi)
    study.completes(*study.submit("--rehearse"))
    assert "ranks: 2, nodes: 2" in study.log and "by mpio writes" in study.log
    assert "2 ranks trained one model" in study.log
    assert ("2 ranks by gloo over eth0" in study.log) == ("melting" in tables)
    assert [path.name for path in study.out.iterdir()] == ["slurm"]


def test_doctor_names_a_folder_that_the_nodes_do_not_share(slurm):
    hurried = (
        "from hpcsim.store import lease; lease._APPEARS_WITHIN = 0; import hpcsim.__main__ as m; m.main()"
    )
    doctor = [python("mpich"), "-c", hurried, "doctor", "/run/tmp/out", "--for", "simulate"]
    process = slurm.run(*SRUN, "--mpi=pmi2", *doctor, check=False)
    assert process.returncode and "n2 does not see" in process.stdout and "all nodes share" in process.stdout
