"""What one rank finds on its own machine."""

from __future__ import annotations

import ctypes
import os
import platform
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from importlib import metadata, util
from pathlib import Path
from typing import Literal

import h5py
import numpy as np

import hpcsim
from hpcsim import backends, launching, parallel
from hpcsim.backends import compiler, cuda
from hpcsim.errors import DeviceError, HpcsimError, require
from hpcsim.files import nearest_existing
from hpcsim.store import disk, sinks

Verdict = Literal["ok", "absent", "problem"]  # absent: optional, and not here
Finding = tuple[Verdict, str]

# In a process of its own, since a broken library can end the one that loads it.
_ASK_MPI = "from hpcsim import launching; mpi = launching.library(); print(mpi.plugin, mpi)"


def probes(folder: Path, parts: Sequence[str]) -> dict[str, Callable[[], Finding]]:
    """What one rank can try alone, for a job of these parts. With none, for any job."""
    every = {
        "hpcsim": _hpcsim,
        "CPU": _cpu,
        "GPU": _gpu,
        "MPI": _mpi,
        "parallel HDF5": _hdf5,
        "file system": lambda: _file_system(folder, shared=not parts or "simulate" in parts),
        "LightGBM": _lightgbm,
        "torch": lambda: _torch(needed="melting" in parts),
        "SLURM": _slurm,
    }
    if parts and "melting" not in parts:
        del every["torch"]
    return every


def whereabouts() -> str:
    gpu = f"GPU {backends.get('cuda').index}" if _has_gpu() else "no GPU"
    return f"{socket.gethostname()}, {gpu}, threads: {parallel.world().threads}"


def _hpcsim() -> Finding:
    return "ok", f"{hpcsim.__version__}, Python {platform.python_version()}, {sys.executable}"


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
        if backends.required() == "cuda" or (cards and backends.required() != "cpu"):
            raise
        why = f" {error}" if cuda.is_expected() else ""
        return "absent", f"No NVIDIA GPU here, so work runs on the CPU.{why}"
    backend = _try_kernel("cuda")
    return "ok", f"GPU {backend.index}: {backend.name}, {disk.in_units(backend.free_memory())} free"


def _mpi() -> Finding:
    world = parallel.world()
    if world.comm is not None:
        return "ok", f"{launching.library()}, ranks: {world.size}, nodes: {world.nodes}"
    plugin, _, library = _output(sys.executable, "-c", _ASK_MPI).strip().partition(" ")
    if not library:
        return "absent", f"Only several ranks need it. {launching.GET_MPI}"
    return "ok", f"{library}. Rehearse a job with `mpiexec -n 2 hpcsim doctor` or `srun --mpi={plugin} ...`."


def _hdf5() -> Finding:
    version = f"h5py {h5py.__version__} with HDF5 {h5py.version.hdf5_version}"
    if h5py.get_config().mpi:
        return "ok", f"{version} has the mpio driver"
    return "absent", f"{version} is serial, which does for one node, Lustre and GPFS. See environment.yml."


def _file_system(path: Path, shared: bool) -> Finding:
    kind, existing = disk.file_system(path), nearest_existing(path)
    try:
        with tempfile.TemporaryFile(dir=existing) as file:
            disk.write_at(file.fileno(), bytes(4096), 0)
            os.fdatasync(file.fileno())
    except OSError as error:
        return "problem", f"Cannot write in {existing}: {error.strerror}. Choose another folder for the data."
    if shared:  # This refuses ranks on several nodes that cannot write into one file here.
        sinks.choose_writer(path, parallel.world())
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


def _torch(needed: bool) -> Finding:
    """Importing torch takes seconds, and is worth them only to see whether it can use a GPU."""
    on_gpu = backends.required() != "cpu" and _has_gpu()
    spec = util.find_spec("torch")
    if spec and spec.submodule_search_locations and spec.origin and not on_gpu:
        return "ok", metadata.version("torch")
    try:
        torch = require("torch", extra="networks")
    except HpcsimError as error:
        return "problem" if needed else "absent", f"{error} (only [melting] uses it)"
    if not on_gpu:
        return "ok", torch.__version__
    from mlrun.learners.ranks import torch_device

    return "ok", f"{torch.__version__} computes on {torch_device('cuda')}"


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
