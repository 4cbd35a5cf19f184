// A few large runs: each takes `team_blocks` blocks, which must all be running at once. The bits are replica.cu's.
#include "engine/simulate.cuh"

struct GridTeam {
  Progress& progress;
  int block, blocks;
  u32 barriers;

  // Shares are whole tiles, so that no two blocks write one set of lanes.
  FN int share(int n) const { return ((u32)(n + 31) / 32 + blocks - 1) / blocks * 32; }
  FN int begin(int n) const { return block * share(n); }
  FN int end(int n) const { return begin(n) + share(n) < n ? begin(n) + share(n) : n; }
  FN bool leads() const { return block == 0 && first_in_block(); }
  FN void sync() { any(false); }
  FN int add(int* p, int v) { return atomic_add(p, v); }

  // Odd and even barriers have a flag each: a fast block may raise the next before a slow one has read this one.
  FN bool any(bool flag) {
    flag = block_any(flag);
    barriers++;
    if (first_in_block()) {
      u32* raised = progress.raised + barriers % 2;
      if (flag) atomic_max(raised, barriers);
      fence();
      u32 arrived = atomic_add(&progress.arrived, 1u) + 1;
      for (; (int)(arrived - barriers * blocks) < 0; arrived = atomic_add(&progress.arrived, 0u)) yield_core();
      fence();
      flag = atomic_add(raised, 0u) == barriers;
    }
    return block_any(flag);
  }
};

KERNEL(THREADS, 1) void advance(const Launch launch) {
  const int index = block_index() / launch.team_blocks;
  simulate(GridTeam{launch.progress[index], block_index() % launch.team_blocks, launch.team_blocks, 0}, launch, index);
}
