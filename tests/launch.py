"""Start Python on several MPI ranks, with the stock h5py or with one that has the mpio driver."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from needs import need

ROOT = Path(__file__).parent.parent


def python(mpio=False):
    """The interpreter to start: this one, or the one that HPCSIM_MPIO_PYTHON names."""
    if not mpio:
        return sys.executable
    named = os.environ.get("HPCSIM_MPIO_PYTHON")
    need(named, "needs an MPI build of h5py: see .ci/parallel-hdf5")
    return named


def command(ranks, mpio=False):
    """The start of a command line for `ranks` interpreters, under the mpiexec that belongs to their MPI."""
    interpreter = python(mpio)
    mpiexec = shutil.which("mpiexec", path=f"{Path(interpreter).parent}{os.pathsep}{os.environ['PATH']}")
    need(mpiexec, "needs mpiexec: pip install mpich")
    return [mpiexec, "-n", str(ranks), interpreter]


def environment(**extra):
    """This environment with the checkout on the path, and MPI kept to shared memory and loopback."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    local = {"UCX_TLS": "self,sm", "FI_TCP_IFACE": "lo", "FI_SOCKETS_IFACE": "lo", "HYDRA_IFACE": "lo"}
    in_a_container = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return {**os.environ, "PYTHONPATH": path, **local, **in_a_container, **extra}


def run(ranks, *arguments, mpio=False, timeout=500, **variables):
    """Run `python *arguments` on `ranks` ranks and return the finished process, with its output as text."""
    return subprocess.run(
        [*command(ranks, mpio), *map(str, arguments)],
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
