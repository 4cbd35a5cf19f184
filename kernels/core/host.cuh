// Runs the kernel named by the macro ENTRY on a CPU. Every worker thread calls `launch`, and they share out the blocks.
#pragma once
#include <stdlib.h>
#include <utility>
#include "core/team.cuh"

template <class... A, size_t... K>
static void call(void (*kernel)(A...), void** arguments, std::index_sequence<K...>) {
  kernel(*(A*)arguments[K]...);
}

template <class... A>
static int run_blocks(void (*kernel)(A...), void** arguments, const int* sizes, int* next, int blocks, size_t shared) {
  const int expected[] = {(int)sizeof(A)..., 0};
  for (size_t k = 0; k <= sizeof...(A); k++)
    if (sizes[k] != expected[k]) return k + 1;
  this_block.memory = (char*)aligned_alloc(64, (shared / 64 + 1) * 64);
  if (!this_block.memory) return -1;
  while ((this_block.index = atomic_add(next, 1)) < blocks) call(kernel, arguments, std::index_sequence_for<A...>{});
  free(this_block.memory);
  return 0;
}

// `sizes` ends with 0. Returns 0, the position of an argument of the wrong size, or -1 when memory runs out.
extern "C" __attribute__((visibility("default"))) int launch(void** arguments, const int* sizes, int* next, int blocks,
                                                             size_t shared) {
  return run_blocks(ENTRY, arguments, sizes, next, blocks, shared);
}
