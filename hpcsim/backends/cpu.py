"""Kernels on the cores of a CPU, compiled by the host compiler."""

import ctypes
import platform
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from hpcsim.backends import compiler, memory, sources
from hpcsim.backends.base import Backend, Kernel


class CpuBackend(Backend):
    kind = "cpu"
    xp = np
    max_threads = 1
    shared_limit = 0  # a core's caches do that job

    def __init__(self, threads: int, sharers: int = 1) -> None:
        """Use `threads` cores of a node whose memory `sharers` processes share."""
        super().__init__()
        self.units, self._sharers = threads, sharers
        self._compiler = compiler.command()
        macros = compiler.target_macros(self._compiler)
        self.width = 16 if "__AVX512DQ__" in macros else 8 if "__AVX2__" in macros else 4
        model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        self.name = f"{model[1] if model else platform.machine()} CPU, {self.width} SIMD lanes"

    def free_memory(self) -> int:
        return memory.available() // self._sharers

    def _compile(self, source: str, name: str, together: bool) -> Kernel:
        host = sources.read("core/host.cuh").replace('#include "core/team.cuh"', f"#define ENTRY {name}")
        entry = compiler.load(source + host, self._compiler).launch
        entry.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_int, ctypes.c_size_t]

        def launch(blocks: int, *args: Any, threads: int = 256, shared: int = 0) -> None:
            values = [_as_value(argument) for argument in args]
            addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            sizes = (ctypes.c_int * (len(values) + 1))(*map(ctypes.sizeof, values))
            call = (addresses, sizes, ctypes.pointer(ctypes.c_int(0)), blocks, shared)
            workers = blocks if together else min(blocks, self.units)
            if workers > 1:
                with ThreadPoolExecutor(workers - 1) as pool:
                    others = [pool.submit(entry, *call) for _ in range(workers - 1)]
                    codes = [entry(*call), *(other.result() for other in others)]
            else:
                codes = [entry(*call)]
            if min(codes) < 0:
                raise MemoryError(f"no memory for the {shared} bytes that kernel {name} works in")
            if max(codes):
                raise TypeError(f"argument {max(codes)} of kernel {name} is missing or of the wrong size")

        return launch


def _as_value(argument: Any) -> Any:
    """The bytes that a kernel receives for an argument: an address, or a scalar's own."""
    if argument is None:
        return ctypes.c_void_p()
    if isinstance(argument, np.generic):
        return ctypes.create_string_buffer(argument.tobytes(), argument.nbytes)
    if isinstance(argument, np.ndarray) and argument.flags.c_contiguous:
        return ctypes.c_void_p(argument.ctypes.data)
    raise TypeError(f"kernels take contiguous arrays, None or NumPy scalars, not this {type(argument)}")
