// Shell descriptors of order 0: first G, then q_l. SHARERS threads share a particle.
#include "structure/input.cuh"
#include "structure/shells_terms.cuh"
#ifdef __CUDACC__
#include "structure/shells_threads.cuh"
#else
#include "structure/shells_lanes.cuh"
#endif

// `species` (frames, n), with SPARE more at the end, is 0 or 1 for each slot.
KERNEL(128) void shell_densities(GRID_ARGUMENTS, const int* species, float* rows) {
  THIS_TILE;
  BLOCK_FOR(t, tile_size * SHARERS) {
    const int slot = tile_start + t / SHARERS;
    float r[DIM];
    grid.position(slot, r);
    if (!grid.sticks_out(r, RANGE))
      radial(grid, r, species + grid.base, t % SHARERS, row_of(rows, grid.base + slot));
  }
}

// A particle whose range reaches past an open edge gets NaN, which averaging then hands on to all that depend on it.
KERNEL(128) void shell_orders(GRID_ARGUMENTS, float* rows, const i64* out_rows, float* out) {
  THIS_TILE;
  BLOCK_FOR(t, tile_size * SHARERS) {
    const int slot = tile_start + t / SHARERS, share = t % SHARERS;
    const int first = (2 * RADII + share) % SHARERS;  // From here on, its columns include the q_l that it computes.
    float r[DIM], *row = row_of(rows, grid.base + slot);
    grid.position(slot, r);
    if (grid.sticks_out(r, RANGE)) {
      for (int c = first; c < COLUMNS; c += SHARERS) row[c] = not_a_number();
    } else {
      angular(grid, r, share, row);
    }
    for (int c = COLUMNS + share; c < STRIDE; c += SHARERS) row[c] = 0;
    if (float* result = result_of(grid, slot, out_rows, out, 0))
      for (int c = first; c < COLUMNS; c += SHARERS) result[c] = row[c];
  }
}
