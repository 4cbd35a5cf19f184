"""A pytest plugin under which the engine's kernels are compiled for Arm, and run by qemu.

    PYTHONPATH=tests/emulation pytest -p arm tests/physics/test_pair_forces.py

The arrays lie in a file that Python and the emulated program both map.
"""

import math
import mmap
import os
import struct
import subprocess
import tempfile
import weakref
from pathlib import Path

import numpy as np

from hpcsim import backends
from hpcsim.backends import compiler, sources
from hpcsim.backends.cpu import CpuBackend

TOOLS = COMPILER, EMULATOR = "aarch64-linux-gnu-g++", "qemu-aarch64"
SIZE = 2**33  # of the file, which takes memory only where it is in use

SERVER = """
#include <stdio.h>
#include <sys/mman.h>

int main() {
  void* memory = mmap(nullptr, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, DESCRIPTOR, 0);
  fwrite(&memory, sizeof memory, 1, stdout);
  fflush(stdout);
  struct { i64 blocks, shared; Launch launch; } request;
  while (fread(&request, sizeof request, 1, stdin)) {
    void* arguments[] = {&request.launch};
    int sizes[] = {sizeof(Launch), 0}, next = 0;
    putchar(launch(arguments, sizes, &next, request.blocks, request.shared));
    fflush(stdout);
  }
}
"""


class ArmBackend(CpuBackend):
    def __init__(self):
        super().__init__(1)
        self.width, self.launches = 4, 0
        self._folder = tempfile.TemporaryDirectory()
        self._file = os.memfd_create("arrays")
        os.ftruncate(self._file, SIZE)
        self._memory, self._used = mmap.mmap(self._file, SIZE), 0

    def zeros(self, shape, dtype):
        count = math.prod(np.atleast_1d(shape))
        array = np.frombuffer(self._memory, dtype, count, self._used)
        size = (array.nbytes // mmap.PAGESIZE + 1) * mmap.PAGESIZE
        weakref.finalize(array, self._memory.madvise, mmap.MADV_REMOVE, self._used, size)
        self._used += size
        return array.reshape(shape)

    empty = zeros

    def to_device(self, array, dtype=None):
        array = np.asarray(array, dtype)
        copy = self.zeros(array.shape, array.dtype)
        copy[...] = array
        return copy

    def to_host(self, array, bulk=False):
        return np.array(array)

    def _compile(self, source, name, together):
        if name != "advance":
            return super()._compile(source, name, together)
        assert not together, "the emulated program has one thread"
        host = sources.read("core/host.cuh").replace('#include "core/team.cuh"', f"#define ENTRY {name}")
        macros = [f"-DSIZE={SIZE}", f"-DDESCRIPTOR={self._file}"]
        program = Path(tempfile.mkdtemp(dir=self._folder.name)) / name
        flags = [*compiler.FLAGS.split(), *compiler.GCC_FLAGS, *macros, "-static", "-o", program]
        subprocess.run(
            [COMPILER, *flags, "-x", "c++", "-"], input=(source + host + SERVER).encode(), check=True
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        server = subprocess.Popen([EMULATOR, program], pass_fds=[self._file], **pipes)
        weakref.finalize(self, server.communicate)
        (theirs,) = struct.unpack("Q", server.stdout.read(8))
        ours = np.frombuffer(self._memory, np.uint8, 1).ctypes.data

        def launch(blocks, argument, threads=1, shared=0):
            argument = argument.copy()
            for field in argument.dtype.names:
                if argument[field].dtype == np.uint64 and argument[field]:  # a pointer
                    argument[field] = int(argument[field]) - ours + theirs
            server.stdin.write(struct.pack("qq", blocks, shared) + argument.tobytes())
            assert server.stdout.read(1) == b"\0"
            self.launches += 1

        return launch


def pytest_configure():
    backend = ArmBackend()
    backends.get = lambda device="auto": backend


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"{backends.get().launches} launches on Arm")
