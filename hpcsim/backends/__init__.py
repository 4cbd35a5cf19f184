"""Devices that run the text in `kernels/`."""

import functools
import logging
import os

from hpcsim import parallel
from hpcsim.backends import cuda
from hpcsim.backends.base import Array, Backend, Kernel
from hpcsim.backends.cpu import CpuBackend
from hpcsim.backends.cuda import CudaBackend
from hpcsim.errors import DeviceError, InputError

__all__ = ["Array", "Backend", "Kernel", "get", "required"]


def get(device: str = "auto") -> Backend:
    """This rank's "cpu" or "cuda". Where nothing is `required`, "auto" is a GPU if there is one."""
    return _open(required(device))


def required(device: str = "auto") -> str:
    """The device that the caller names, or HPCSIM_DEVICE does, or SLURM has allocated; otherwise "auto"."""
    if device == "auto":
        device = os.environ.get("HPCSIM_DEVICE") or "auto"
    allocated = os.environ.get("SLURM_GPUS_ON_NODE", "0") not in ("", "0")
    return "cuda" if device == "auto" and allocated else device


@functools.cache
def _open(device: str) -> Backend:
    world = parallel.world()
    if device == "cpu":
        return CpuBackend(world.threads, world.local_size)
    if device == "cuda":
        return CudaBackend(world.local_rank)
    if device != "auto":
        raise InputError(f"Unknown device {device!r}: choose auto, cpu or cuda.")
    try:
        return _open("cuda")
    except DeviceError as error:
        if cuda.is_expected() and world.local_rank == 0:
            logging.getLogger("hpcsim").warning("hpcsim is running on the CPU. %s", error)
        return _open("cpu")
