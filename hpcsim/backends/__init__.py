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

__all__ = ["Array", "Backend", "Kernel", "get"]


def get(device: str = "auto") -> Backend:
    """This rank's "cpu" or "cuda". "auto" is the variable HPCSIM_DEVICE, or else a GPU where there is one."""
    return _open(os.environ.get("HPCSIM_DEVICE", "auto") if device == "auto" else device)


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
