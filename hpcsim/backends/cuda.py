"""Kernels on an NVIDIA GPU, as CuPy RawKernels."""

import glob
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import util
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcsim.backends import compiler
from hpcsim.backends.base import Array, Backend, Kernel
from hpcsim.errors import DeviceError

OPTIONS = ("--std=c++17", "--fmad=false")  # CuPy adds --ftz=true
_NEEDS = (
    'It needs an NVIDIA driver and CuPy: in the hpcsim checkout, run pip install ".[cuda13]", or '
    "\".[cuda12]\" for a V100 or a driver before 580. Or choose the device 'cpu'."
)


def is_expected() -> bool:
    """Whether this machine has CuPy or an NVIDIA card, and the user has not hidden its GPUs."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return bool(sys.modules.get("cupy") or util.find_spec("cupy") or glob.glob("/dev/nvidia[0-9]*"))


def _cause(error: Exception) -> str:
    text = " ".join(str(error).split())[:300]
    return text if isinstance(error, DeviceError) else f"{type(error).__name__}: {text}"


class CudaBackend(Backend):
    kind = "cuda"
    width = 1

    def __init__(self, local_rank: int = 0) -> None:
        """Take the GPU that belongs to this rank among those of its node."""
        super().__init__()
        if "CUPY_CACHE_DIR" not in os.environ and not os.access(os.path.expanduser("~"), os.W_OK):
            os.environ.setdefault("CUPY_CACHE_IN_MEMORY", "1")
        try:
            self._open(local_rank)
        except Exception as error:  # A broken installation fails in any way.
            raise DeviceError(f"No usable NVIDIA GPU ({_cause(error)}). {_NEEDS}") from None

    def _open(self, local_rank: int) -> None:
        import cupy

        if getattr(cupy.cuda.runtime, "is_hip", False) is True:
            raise DeviceError("this CuPy is built for AMD's ROCm, which hpcsim does not support")
        if not (count := cupy.cuda.runtime.getDeviceCount()):
            raise DeviceError("CUDA sees no device")
        self.xp = cupy
        self.index = local_rank % count
        cupy.cuda.Device(self.index).use()
        properties = cupy.cuda.runtime.getDeviceProperties(self.index)
        self.name = properties["name"].decode()
        self.units = properties["multiProcessorCount"]
        self.max_threads = properties["maxThreadsPerBlock"]
        self.shared_limit = properties["sharedMemPerBlockOptin"]

    def free_memory(self) -> int:
        return int(self.xp.cuda.runtime.memGetInfo()[0] + self.xp.get_default_memory_pool().free_bytes())

    def to_host(self, array: Array, bulk: bool = False) -> NDArray[Any]:
        # A copy to ordinary memory would do this waiting inside the driver, and hold up all other threads.
        self.xp.cuda.get_current_stream().synchronize()
        if not (bulk and array.size):
            return np.asarray(self.xp.asnumpy(array))
        pinned = self.xp.cuda.alloc_pinned_memory(array.nbytes)
        out = np.frombuffer(pinned, array.dtype, array.size).reshape(array.shape)
        array.get(out=out)
        return out

    @contextmanager
    def queue(self) -> Iterator[None]:
        with self.xp.cuda.Device(self.index), self.xp.cuda.Stream.ptds:
            yield

    def _compile(self, source: str, name: str, together: bool) -> Kernel:
        kernel = self.xp.RawKernel(source, name, options=OPTIONS, enable_cooperative_groups=together)
        in_cupys_cache = compiler.cache_path(source, self.name).with_suffix(".cuda")  # an empty marker
        try:
            with compiler.turn_to_make(in_cupys_cache):
                kernel.compile()
                with suppress(OSError):
                    in_cupys_cache.touch()
        except Exception as error:  # such as a missing NVRTC, or one too new for the card or the driver
            raise DeviceError(
                f"CUDA cannot compile for the {self.name} ({_cause(error)}). {_NEEDS}"
            ) from error
        kernel.max_dynamic_shared_size_bytes = self.shared_limit - kernel.shared_size_bytes

        def launch(blocks: int, *args: Any, threads: int = 256, shared: int = 0) -> None:
            if blocks:
                shape = (min(threads, self.max_threads),)
                kernel((blocks,), shape, tuple(map(_as_value, args)), shared_mem=shared)

        return launch


def _as_value(argument: Any) -> Any:
    if argument is None:
        return np.uint64(0)
    # CuPy passes a structure by value when it is given as a NumPy array of one element.
    return np.array([argument]) if isinstance(argument, np.void) else argument
