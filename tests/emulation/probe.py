"""Tiny kernels: one that can go wrong in each way that the emulator should catch, and one block of Philox."""

import numpy as np

from hpcsim import backends

EARLY_RETURN, NO_BARRIER, MISALIGNED = 1, 2, 3
SOURCE = f"""
#include "core/team.cuh"
KERNEL(64) void probe(float* out, int n, int fault) {{
  if (fault == {EARLY_RETURN} && first_in_block()) return;
  float* staged = (float*)(shared_memory() + (fault == {MISALIGNED}));
  BLOCK_FOR(i, n) staged[i] = i;
  if (fault != {NO_BARRIER}) block_sync();
  if (!block_index()) BLOCK_FOR(i, n) out[i] = staged[n - 1 - i];
}}
"""


def launch_probe(blocks=1, together=False, threads=64, shared=32, length=8, fault=0, change=list):
    """Reverse 0 ... 7 through shared memory into an array of `length`. `change` may alter the arguments."""
    backend = backends.get("cuda")
    out = backend.zeros(length, np.float32)
    kernel = backend.kernel("core/team.cuh", "probe", prelude=SOURCE, together=together)
    kernel(blocks, *change([out, np.int32(8), np.int32(fault)]), threads=threads, shared=shared)
    return backend.to_host(out)


ONE_BLOCK = """
#include "core/philox.cuh"
KERNEL(32) void one_block(const u32* in, u32* out) {
  U counter[4];
  for (int k = 0; k < 4; k++) counter[k] = U{} + in[k];
  philox(counter, in[4], in[5]);
  for (int k = 0; k < 4; k++) for (int l = 0; l < W; l++) out[4 * l + k] = lane(counter[k], l);
}
"""


def philox_in_every_lane(counter, key, device):
    backend = backends.get(device)
    out = backend.zeros((backend.width, 4), np.uint32)
    kernel = backend.kernel("core/philox.cuh", "one_block", prelude=ONE_BLOCK, DIM=2)
    kernel(1, backend.to_device(counter + key, np.uint32), out, threads=1)
    return backend.to_host(out).tolist()
