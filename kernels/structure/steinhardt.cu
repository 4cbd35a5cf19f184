// Steinhardt's bond order in 3D, over a fixed number of nearest neighbours.
#include "structure/bonds.cuh"

enum Field { Q4 = 0, Q6 = ORDER_4, KNOWN = Q6 + ORDER_6, INVERSE_Q6, ROW };
enum Column { Q4_OUT, Q6_OUT, Q4_AVERAGED, Q6_AVERAGED, ALIGNED, COLUMNS };  // as in hpcsim/structure/order.py

// Writes each slot's harmonics to `rows` (frames, n, ROW), which starts as zeros, and its neighbours' slots to
// `links`. The row stays zero where the ball that holds the neighbours crosses a wall or an open edge.
KERNEL(128) void bond_harmonics(GRID_ARGUMENTS, int neighbors, int* links, float* rows) {
  THIS_TILE;
  if (!grid.wraps && grid.count <= neighbors) return;
  const float first_radius = cbrtf(.24f * (neighbors + 8)) * grid.spacing();  // holds about 8 to spare
  Bonds bonds = {};
  Neighbors<2 * ROOM> met = {};
  for (int b = 0; b < ROOM; b++) bonds.weight[b] = bonds.length[b] = 1;
  bonds.spacing = 1;
  BLOCK_FOR(t, tile_size) {
    const i64 slot = grid.base + tile_start + t;
    float r[DIM];
    grid.position(tile_start + t, r);
    bonds.count = 0;
    for (float radius = first_radius; bonds.count < neighbors; radius *= 1.3f) bonds.gather(grid, r, radius, met);
    bonds.count = neighbors;
    for (int b = 0; b < neighbors; b++)
      bonds.length[b] = sqrtf(bonds.length[b]), links[slot * neighbors + b] = bonds.slot[b];
    if (grid.crosses(~grid.wraps, r, bonds.length[neighbors - 1])) continue;
    float* row = rows + slot * ROW;
    bonds.mean_harmonics(row);
    row[KNOWN] = 1, row[INVERSE_Q6] = 1 / greater(size_of(row + Q6, ORDER_6), 1e-6f);
  }
}

// ALIGNED is the share of a particle's known neighbours whose q6m, as unit vectors, have a dot product with its own
// above `threshold`.
KERNEL(128) void steinhardt(GRID_ARGUMENTS, int neighbors, const int* links, const float* rows, float threshold,
                            float* table) {
  THIS_TILE;
  BLOCK_FOR(t, tile_size) {
    const i64 slot = grid.base + tile_start + t;
    const float* own = rows + slot * ROW;
    if (!own[KNOWN]) continue;
    float sums[ROW], aligned = 0;
    UNROLL for (int f = 0; f < ROW; f++) sums[f] = own[f];
    for (int b = 0; b < neighbors; b++) {
      const float* other = rows + (grid.base + links[slot * neighbors + b]) * ROW;
      float overlap = 0;
      for (int f = 0; f < ROW; f++) sums[f] += other[f];
      UNROLL for (int f = Q6; f < Q6 + ORDER_6; f++) overlap += own[f] * other[f];
      aligned += other[KNOWN] * (overlap * own[INVERSE_Q6] * other[INVERSE_Q6] > threshold);
    }
    float* out = table + (grid.base + grid.ids[tile_start + t]) * COLUMNS;
    out[Q4_OUT] = size_of(own + Q4, ORDER_4), out[Q4_AVERAGED] = size_of(sums + Q4, ORDER_4) / sums[KNOWN];
    out[Q6_OUT] = size_of(own + Q6, ORDER_6), out[Q6_AVERAGED] = size_of(sums + Q6, ORDER_6) / sums[KNOWN];
    out[ALIGNED] = aligned / greater(sums[KNOWN] - 1, 1.f);
  }
}
