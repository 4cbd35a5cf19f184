// Many small runs at once: one block each.
#include "engine/simulate.cuh"

struct BlockTeam {
  FN int begin(int) const { return 0; }
  FN int end(int n) const { return n; }
  FN bool leads() const { return first_in_block(); }
  FN void sync() { block_sync(); }
  FN bool any(bool flag) { return block_any(flag); }
  FN int add(int* p, int v) { return block_add(p, v); }
};

KERNEL(THREADS, 1) void advance(const Launch launch) { simulate(BlockTeam{}, launch, block_index()); }
