"""`doctor`: what this machine offers hpcsim, and how to get what it lacks."""

from __future__ import annotations

import ctypes
import os
import platform
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path
from typing import Literal

import h5py
import numpy as np

import hpcsim
from hpcsim import backends, parallel
from hpcsim.backends import compiler, cuda
from hpcsim.errors import DeviceError, HpcsimError, require
from hpcsim.files import nearest_existing, real_path
from hpcsim.store import disk, sinks

Verdict = Literal["ok", "absent", "problem"]  # absent: optional, and not here
Finding = tuple[Verdict, str]

# In a process of its own and without MPI_Init, which can end a process or be forbidden on a login node.
_ASK_MPI = """
import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
name, version = MPI.get_vendor()
print(name, ".".join(map(str, version)))
"""


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Verdict
    detail: str


def doctor(folder: str | os.PathLike[str] = ".") -> tuple[Check, ...]:
    """Try each thing that hpcsim uses, with data going to `folder`. Under MPI, every rank calls this."""
    world, path = parallel.world(), real_path(folder)
    probes: dict[str, Callable[[], Finding]] = {
        "hpcsim": lambda: (
            "ok",
            f"{hpcsim.__version__}, Python {platform.python_version()}, {sys.executable}",
        ),
        "CPU": _cpu,
        "GPU": _gpu,
        "MPI": _mpi,
        "parallel HDF5": _hdf5,
        "file system": lambda: _file_system(path),
        "LightGBM": _lightgbm,
        "torch": _torch,
        "SLURM": _slurm,
    }
    mine = [_check(name, probe) for name, probe in probes.items()]
    if world.size == 1:
        return tuple(mine)
    gpu = f"GPU {backends.get('cuda').index}" if _has_gpu() else "no GPU"
    everyone = world.allgather((mine, f"{socket.gethostname()}, {gpu}, threads: {world.threads}"))
    checks = list(everyone[0][0])
    for rank, (theirs, where) in enumerate(everyone):
        checks.append(Check(f"rank {rank}", "ok", where))
        problems = (check for check in theirs if check.verdict == "problem" and check not in everyone[0][0])
        checks += [Check(f"rank {rank}: {check.name}", check.verdict, check.detail) for check in problems]
    return tuple(checks)


def _check(name: str, probe: Callable[[], Finding]) -> Check:
    try:
        return Check(name, *probe())
    except Exception as error:  # A broken installation fails in any way, and the other checks still count.
        return Check(name, "problem", str(error) or type(error).__name__)


def _try_kernel(device: str) -> backends.Backend:
    """Compile a kernel and run it on a triangular lattice, where |psi6| = 1."""
    from hpcsim import structure

    rows, columns = np.divmod(np.arange(36), 6)
    lattice = np.column_stack([columns + rows % 2 / 2, rows * np.sqrt(3) / 2])
    order = np.abs(structure.psi6(lattice, [6, 3 * np.sqrt(3)], device=device))
    if not np.allclose(order, 1, atol=1e-4):
        raise HpcsimError(f"A test kernel gives |psi6| = {order.min():.4f} on a perfect lattice, not 1.")
    return backends.get(device)


def _cpu() -> Finding:
    backend = _try_kernel("cpu")
    version = _output(compiler.command()[0], "--version").splitlines()[0]
    return "ok", f"{backend.name}, threads: {backend.units}; {version} compiles the kernels"


def _has_gpu() -> bool:
    try:
        return backends.get("cuda").kind == "cuda"
    except DeviceError:
        return False


def _gpu() -> Finding:
    cards = [line for line in _output("nvidia-smi", "--list-gpus").splitlines() if line.startswith("GPU")]
    try:
        backends.get("cuda")
    except DeviceError as error:
        if cards:
            raise
        why = f" {error}" if cuda.is_expected() else ""
        return "absent", f"No NVIDIA GPU here, so work runs on the CPU.{why}"
    backend = _try_kernel("cuda")
    return "ok", f"GPU {backend.index}: {backend.name}, {disk.in_units(backend.free_memory())} free"


def _mpi() -> Finding:
    world = parallel.world()
    library = _output(sys.executable, "-c", _ASK_MPI).strip()
    if not library:
        return "absent", "Only several ranks need it. Load your cluster's MPI module, or `pip install mpich`."
    if world.size > 1:
        return "ok", f"{library}, ranks: {world.size}, nodes: {world.nodes}"
    plugin = "pmix" if library.startswith("Open MPI") else "pmi2"
    return (
        "ok",
        f"{library}. Try the launcher with `mpiexec -n 2 hpcsim doctor` or `srun --mpi={plugin} ...`.",
    )


def _hdf5() -> Finding:
    version = f"h5py {h5py.__version__} with HDF5 {h5py.version.hdf5_version}"
    if h5py.get_config().mpi:
        return "ok", f"{version} has the mpio driver"
    return "absent", f"{version} is serial, which does for one node, Lustre and GPFS. See environment.yml."


def _file_system(path: Path) -> Finding:
    kind, existing = disk.file_system(path), nearest_existing(path)
    try:
        with tempfile.TemporaryFile(dir=existing) as file:
            disk.write_at(file.fileno(), bytes(4096), 0)
            os.fdatasync(file.fileno())
    except OSError as error:
        return "problem", f"Cannot write in {existing}: {error.strerror}. Choose another folder for the data."
    sinks.choose_writer(path, parallel.world())  # refuses ranks on several nodes that cannot share this file
    sharing = "; several nodes can share a file on it" if kind in disk.COHERENT else ""
    return "ok", f"{path} is on {kind}, {disk.in_units(disk.free_bytes(path))} free{sharing}"


def _lightgbm() -> Finding:
    """Its library fails to load without OpenMP. Importing the whole package would take seconds."""
    spec = util.find_spec("lightgbm")
    if spec and spec.origin and (library := Path(spec.origin).parent / "lib" / "lib_lightgbm.so").exists():
        ctypes.CDLL(str(library))
    else:  # conda keeps the library elsewhere
        import lightgbm  # noqa: F401
    return "ok", metadata.version("lightgbm")


def _torch() -> Finding:
    """Importing torch takes seconds, and is worth them only to see whether it can use a GPU."""
    spec = util.find_spec("torch")
    if spec and spec.submodule_search_locations and spec.origin and not _has_gpu():
        return "ok", metadata.version("torch")
    try:
        torch = require("torch", extra="networks")
    except HpcsimError as error:
        return "absent", f"{error} (only [melting] uses it)"
    if _has_gpu() and not torch.cuda.is_available():
        return "problem", f"{torch.__version__} cannot use the GPU. Install a build for this driver's CUDA."
    return "ok", torch.__version__


def _slurm() -> Finding:
    # Even `sbatch --version` looks for a controller where it finds no configuration.
    if sbatch := shutil.which("sbatch"):
        return "ok", sbatch
    return "absent", "No sbatch on the PATH. Only `hpcsim submit` needs it."


def _output(*command: str) -> str:
    """What a command prints; nothing if it is absent or fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
