"""What a process knows before MPI starts: how it was launched, and which MPI library it would use."""

import os
import stat
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from hpcsim.errors import MissingExtra

_STEP_SIZE = "SLURM_STEP_NUM_TASKS"
_MPIEXEC_SIZES = ("OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE")
GET_MPI = (
    "On a cluster, load its MPI module (on a Cray, cray-mpich-abi) or set MPI4PY_LIBMPI to its libmpi; "
    "elsewhere, `pip install mpich`."
)
MATCH_LAUNCHER = (
    "Use `srun --mpi=pmi2` for MPICH, `srun --mpi=pmix` for Open MPI, plain `srun` for a Cray's own MPI, or "
    "the mpiexec that belongs to the library. In a site profile that is `launcher`."
)

# A process of its own, since a library that hangs may hold the interpreter's lock, or may end the process.
_WATCHER = """
import os, select, signal, sys
seconds, late, ended = float(sys.argv[1]), sys.argv[2], sys.argv[3]
watched = os.getppid()
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
os.close(1)
if not select.select([0], [], [], seconds)[0]:
    os.write(2, f"Error: {late}\\n".encode())
    os.kill(watched, signal.SIGKILL)
elif ended:
    os.write(2, f"Error: {ended}\\n".encode())
"""


def launched_tasks(environment: Mapping[str, str]) -> int | None:
    """How many tasks a launcher started: 1 with no launcher, None if the launcher does not say.

    Launchers nest, and each passes its variables on, so the innermost one has to be told from the others.
    """
    task = environment.get("SLURM_TASK_PID", "")
    names: tuple[str, ...]
    if task and _is_batch_script_or_shell(task, environment):
        names, unsized = _MPIEXEC_SIZES, "PALS_RANKID" in environment
    else:
        # Unless srun started this very process, its tasks may be the daemons of an mpiexec.
        names = (_STEP_SIZE, *_MPIEXEC_SIZES) if task == str(os.getpid()) else (*_MPIEXEC_SIZES, _STEP_SIZE)
        unsized = "PALS_RANKID" in environment or "PMIX_RANK" in environment
    sizes = (int(environment[name]) for name in names if environment.get(name, "").isdigit())
    return next(sizes, None if unsized else 1)


def _is_batch_script_or_shell(task: str, environment: Mapping[str, str]) -> bool:
    """Whether this SLURM task runs its commands alone, whatever task count it has inherited."""
    with suppress(OSError):
        # Steps started from a shell of `srun --pty` inherit its variable, but not its terminal.
        below_a_shell = "SLURM_PTY_PORT" in environment and task != str(os.getpid())
        if below_a_shell and os.readlink(f"/proc/{task}/fd/0").startswith("/dev/pts/"):
            return True
        parent = Path(f"/proc/{task}/stat").read_text().rpartition(")")[2].split()[1]
        return b".batch]" in Path(f"/proc/{parent}/cmdline").read_bytes()  # slurmstepd: [JOB.batch]
    return False


@dataclass(frozen=True)
class Library:
    name: str
    version: str
    is_bundled: bool  # by pip or conda, so that the cluster's settings know nothing of it

    @property
    def plugin(self) -> str:
        """The `srun --mpi=` that it speaks, unless a site has built it otherwise."""
        return "pmix" if self.name == "Open MPI" else "pmi2"

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


def library() -> Library:
    """Load the MPI library without starting it. Whoever needs it started then calls `MPI.Init_thread`."""
    try:
        import mpi4py

        mpi4py.rc.initialize, mpi4py.rc.finalize = False, True
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise MissingExtra(f"MPI does not load ({str(error).splitlines()[0]}). {GET_MPI}") from error
    name, version = MPI.get_vendor()
    loaded = Path("/proc/self/maps").read_text(errors="replace")
    return Library(name, ".".join(map(str, version)), f"{os.path.realpath(sys.prefix)}/lib/libmpi" in loaded)


def avoid_local_bridges(mpi: Library) -> None:
    """Open MPI hangs on a network whose address is the same on each node. A site sets up its own build."""
    chosen = "OMPI_MCA_btl_tcp_if_include" in os.environ or os.path.exists(os.path.expanduser("~/.openmpi"))
    if mpi.is_bundled and not chosen:
        os.environ.setdefault("OMPI_MCA_btl_tcp_if_exclude", "127.0.0.1/8,sppp,docker0,virbr0")


def let_errors_out(seconds: float = 10.0) -> None:
    """Wait until the launcher has read standard error. When it ends a job, it drops what is left there."""
    import fcntl  # Windows lacks these two, and must get as far as being told so.
    import termios

    deadline, is_pipe = time.monotonic() + seconds, stat.S_ISFIFO(os.fstat(2).st_mode)
    while is_pipe and any(fcntl.ioctl(2, termios.FIONREAD, bytes(4))) and time.monotonic() < deadline:
        time.sleep(0.01)
    time.sleep(0.1)  # for it to pass the text on


@contextmanager
def watched(seconds: float, late: str, ended: str = "") -> Iterator[None]:
    """Kill this process with the message `late` if the block overruns. If it dies there, say `ended`."""
    command = [sys.executable, "-I", "-S", "-c", _WATCHER, str(seconds), late, ended]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watcher:
        try:
            assert watcher.stdout
            watcher.stdout.read()  # until it is ready: a launcher leaves it no time to start afterwards
            yield
        finally:
            watcher.kill()
