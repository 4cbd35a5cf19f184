"""A real SLURM with two nodes, which only its own clients can reach.

The login node and the nodes `n1` and `n2` each have their own network, name, processes, shared memory,
/etc/hosts and /run, and share all other files. A bridge on the login node joins them, and there is no route
out. As Debian sets it up, each one finds its own name at 127.0.1.1. A node ends with its first process, which
ends with the tests.
"""

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import launch
import psutil
from needs import need

PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter")
SEARCH_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
NAMESPACES = ("--net", "--uts", "--ipc", "--mount", "--pid")
ADDRESSES = {"login": "10.9.0.10", "n1": "10.9.0.1", "n2": "10.9.0.2"}
NODES = ("n1", "n2")
ENDED = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL")

CONFIGURATION = """
ClusterName=private
SlurmctldHost=login(10.9.0.10)
SlurmUser=root
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm
TmpFS=/run/tmp
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
MessageTimeout=60
KillWait=5
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
GresTypes=gpu
NodeName=n[1-2] NodeAddr=10.9.0.[1-2] CPUs=16 RealMemory=64000 Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES MaxTime=1-0 State=UP
PartitionName=closed Nodes=ALL MaxTime=INFINITE State=DOWN
"""

# Each line from the tests is a cue: the node's cable is in; and, at the end of the input, the node is to end.
BOOT = """
set -e
hostname "$0"
mount --bind "$0.hosts" /etc/hosts
mount --bind nsswitch.conf /etc/nsswitch.conf
mount -t sysfs none /sys
mount -t tmpfs none /dev/shm
mount -t tmpfs none /run
mkdir /run/munge /run/slurm /run/tmp
cp -a /dev/null /run/gpu0 && cp -a /dev/null /run/gpu1
munged --force --key-file="$PWD/munge.key" --log-file=/run/munge/log --seed-file=/run/munge/seed
echo waiting
exec >&2
read -r _
ip link set lo up
ip address add "$1/24" dev eth0
ip link set eth0 address "$2" up
if [[ $0 == login ]]; then slurmctld -D & else slurmd -D -b & fi
read -r _
"""


def wait_for(condition, timeout=400):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"nothing happened in {timeout} s"
        time.sleep(0.2)
    return value


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self._machines = {}  # name -> the unshare that holds it

    def run(self, *command, on="login", check=True, cwd=launch.ROOT, **variables):
        """Run a command on one of the cluster's machines."""
        (first,) = psutil.Process(self._machines[on].pid).children()
        process = subprocess.run(
            ["nsenter", f"--target={first.pid}", *NAMESPACES, "env", f"--chdir={cwd}", *map(str, command)],
            env=self._environment(variables),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=400,
        )
        assert not check or process.returncode == 0, process.stdout + process.stderr
        return process

    def field(self, job, name="State"):
        """One of squeue's fields, also of a job that has ended."""
        table = self.run("squeue", "-h", "--states=all", f"--jobs={job}", f"--Format={name}:200")
        return table.stdout.strip()

    def outcome(self, job):
        wait_for(lambda: self.field(job) in ENDED)
        return self.field(job)

    def requeued(self, job):
        """Whether a running job goes back into the queue rather than ending."""
        wait_for(lambda: self.field(job) in ("PENDING", *ENDED))
        return self.field(job) == "PENDING"

    def restart_now(self, job, *updates):
        """Skip the two minutes that a requeued job waits.

        Its last steps must be gone first: as they end they remove sockets whose names the new steps reuse.
        And a node refuses a job in the second in which it ended it.
        """
        steps = ("sh", "-c", f"grep -ls 'slurmstepd: .{job}[.]' /proc/[0-9]*/cmdline")
        wait_for(lambda: not any(self.run(*steps, on=node, check=False).stdout for node in NODES))
        self.run("scontrol", "update", f"JobId={job}", "StartTime=now+2", *updates)

    def boot(self, name):
        hosts = {**ADDRESSES, name: "127.0.1.1", "localhost": "127.0.0.1"}
        (self.folder / f"{name}.hosts").write_text("".join(f"{at} {host}\n" for host, at in hosts.items()))
        address = ADDRESSES[name]
        hardware = f"02:00:00:00:00:{address.rpartition('.')[2]:0>2}"  # the same after a crash
        isolated = ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc"]
        with (self.folder / f"{name}.log").open("a") as log:
            self._machines[name] = machine = subprocess.Popen(
                [*isolated, "bash", "-c", BOOT, name, address, hardware],
                cwd=self.folder,
                env=self._environment({}),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        assert machine.stdout.readline(), Path(log.name).read_text()
        if name == "login":
            self.run("ip", "link", "add", "eth0", "type", "bridge")
        else:  # Only the network is entered, so that the node's process can be named.
            login = ["nsenter", f"--target={self._machines['login'].pid}", "--net"]
            cable = f"ip link add {name} master eth0 up type veth peer name eth0 netns {machine.pid}"
            subprocess.run([*login, *cable.split()], env=self._environment({}), check=True)
        machine.stdin.write(b"\n")
        machine.stdin.flush()

    def crash(self, name):
        """The node falls silent, and all of its processes end."""
        self.run("ip", "link", "delete", name)
        self._machines.pop(name).communicate()

    def wait_until_idle(self):
        states = ("sinfo", "-h", "--partition=main", "--format=%D %T")
        wait_for(lambda: self.run(*states, check=False).stdout.strip() == f"{len(NODES)} idle")

    def shut_down(self):
        while self._machines:
            self._machines.popitem()[1].communicate()

    def _environment(self, variables):
        """Nothing of a real cluster's settings gets in."""
        foreign = (
            "SLURM",
            "SBATCH_",
            "SRUN_",
            "SQUEUE_",
            "PMI",
            "OMPI_",
            "UCX_",
            "FI_",
            "HYDRA_",
            "HPCSIM_SITE",
        )
        kept = {key: value for key, value in launch.environment().items() if not key.startswith(foreign)}
        own = {"SLURM_CONF": str(self.folder / "slurm.conf"), "PATH": SEARCH_PATH, "TMPDIR": "/run/tmp"}
        open_mpi = {
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_mpi_yield_when_idle": "1",
            "PMIX_MCA_psec": "^munge",  # which conda's PMIx lacks, and warns of
        }
        return {**kept, **own, **open_mpi, **{key: str(value) for key, value in variables.items()}}


@contextlib.contextmanager
def started(folder):
    missing = [name for name in PROGRAMS if not shutil.which(name, path=SEARCH_PATH)]
    need(not missing, f"needs SLURM: {', '.join(missing)} not found; see .ci/run")
    allowed = subprocess.run(["unshare", *NAMESPACES, "--fork", "true"], capture_output=True).returncode == 0
    need(allowed, "needs root, to start SLURM in namespaces of its own")

    (folder / "slurm.conf").write_text(CONFIGURATION)
    (folder / "gres.conf").write_text("Name=gpu File=/run/gpu[0-1] Flags=nvidia_gpu_env\n")
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # unused, but a new /sys hides the kind
    (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
    (folder / "munge.key").touch(mode=0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    cluster = Cluster(folder)
    try:
        for name in ADDRESSES:
            cluster.boot(name)
        cluster.wait_until_idle()
        yield cluster
    finally:
        cluster.shut_down()
