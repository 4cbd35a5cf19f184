// Clusters as a forest: each particle points to a higher-numbered one of its cluster, and the highest to itself.
//
// Pointers only ever rise, so threads need no locks, and the roots do not depend on who came first.
#include "structure/pairs.cuh"

FN int parent_of(int* parents, int i) { return atomic_max(parents + i, 0); }

// On the way, every other particle is hung from its grandparent, which keeps the paths short.
FN int root_of(int* parents, int i) {
  for (int parent; (parent = parent_of(parents, i)) != i;) {
    const int grandparent = parent_of(parents, parent);
    if (grandparent == parent) return parent;
    atomic_max(parents + i, grandparent);
    i = grandparent;
  }
  return i;
}

// Returns the joint root. If another thread has just given the lower root a parent, that parent is joined in turn.
FN int unite(int* parents, int a, int b) {
  while ((a = root_of(parents, a)) != (b = root_of(parents, b))) {
    const int lower = lesser(a, b);
    b = greater(a, b), a = atomic_max(parents + lower, b);
    if (a == lower) break;
  }
  return b;
}

// Joins pairs closer than `cutoff` times their mean diameter, which is 1 without `diameters`. `parents` is
// (frames, n), and starts with each particle's own number.
KERNEL(128) void join(GRID_ARGUMENTS, float cutoff, const float* diameters, float largest, int* parents) {
  THIS_TILE;
  diameters = by_slot(diameters, grid, n), parents += grid.base;
  // Contacts are queued, so that the search does not wait on the branches of the joining.
  constexpr int QUEUE = W == 1 ? 1 : 256;
  struct { int slot, first; u32 lanes; } queue[QUEUE];
  int queued = 0;
  const auto flush = [&] {
    for (int q = 0; q < queued; q++) {
      int root = grid.ids[queue[q].slot];
      for (u32 left = queue[q].lanes; left; left &= left - 1)
        root = unite(parents, root, grid.ids[queue[q].first + first_lane(left)]);
    }
    queued = 0;
  };
  BLOCK_FOR(t, tile_size) {
    const int slot = tile_start + t;
    const float own = diameters ? diameters[slot] : 1;
    float r[DIM];
    grid.position(slot, r);
    for_lanes(grid, r, .5f * cutoff * (own + largest), slot + 1, [&](int j, int, F r2) {
      const F contact = diameters ? .5f * cutoff * (own + at<const F>(diameters + j)) : all_lanes(cutoff);
      queue[queued] = {slot, j, true_lanes(r2 < contact * contact)};
      if ((queued += queue[queued].lanes != 0) == QUEUE) flush();
    });
  }
  flush();
}

// Writes each particle's root to `labels`, and counts it in the root's entry of `sizes`.
KERNEL(128) void label(GRID_ARGUMENTS, int* parents, int* labels, int* sizes) {
  THIS_TILE;
  BLOCK_FOR(t, tile_size) {
    const int i = grid.ids[tile_start + t], root = root_of(parents + grid.base, i);
    labels[grid.base + i] = root;
    atomic_add(sizes + grid.base + root, 1);
  }
}
