// Histograms of pair distances, plain or weighted by the product of the two particles' values.
#include "structure/pairs.cuh"

constexpr float UNIT = 1 << 24;  // Products are summed as integers, so the order of the sum does not matter.

// Adds each pair closer than `radius` once to `counts` (frames, bins). Given `values`, whose vectors are at most 1
// long, it adds their dot product times UNIT to `sums`, and skips pairs with a NaN.
// Takes 4 (bins + 1) bytes of shared memory, or three times that with values. The last bin collects the rest.
KERNEL(128) void pair_histogram(GRID_ARGUMENTS, float radius, int bins, int components, const float* values,
                                u64* counts, u64* sums) {
  THIS_TILE;
  u64* local_sums = (u64*)shared_memory();
  int* local_counts = (int*)(local_sums + (values ? bins + 1 : 0));
  BLOCK_FOR(b, bins + 1) {
    local_counts[b] = 0;
    if (values) local_sums[b] = 0;
  }
  block_sync();
  values = by_slot(values, grid, n, components);

  // Pairs are queued, so that roots are taken on full vectors and the counting loop is long.
  constexpr int QUEUE = W == 1 ? 1 : 512;
  float squares[QUEUE + W], products[QUEUE + W];
  int queued = 0;
  const float scale = bins / radius;
  const auto flush = [&] {
    int bin[QUEUE + W];
    for (int q = 0; q < queued; q++) {
      const int inside = (int)lesser(sqrtf(squares[q]) * scale, bins - 1.f);
      bin[q] = squares[q] < radius * radius ? inside : bins;
    }
    for (int q = 0; q < queued; q++) {
      if (W == 1 && bin[q] == bins) continue;
      block_add(local_counts + bin[q], 1);
      if (values) block_add(local_sums + bin[q], (u64)(i64)products[q]);
    }
    queued = 0;
  };
  BLOCK_FOR(t, tile_size) {
    const int slot = tile_start + t;
    float r[DIM];
    grid.position(slot, r);
    for_lanes(grid, r, radius, slot + 1, [&](int j, int used, F r2) {
      if (values) {
        F product = all_lanes(0.f);
        for (int c = 0; c < components; c++) {
          const float* row = values + (i64)c * (n + SPARE);
          product += at<const F>(row + j) * row[slot];
        }
        r2 = product == product ? r2 : all_lanes(1e30f);
        at<F>(products + queued) = product == product ? product * UNIT : all_lanes(0.f);
      }
      at<F>(squares + queued) = r2;
      if ((queued += used) >= QUEUE) flush();
    });
  }
  flush();
  block_sync();
  BLOCK_FOR(b, bins) {
    if (!local_counts[b]) continue;
    atomic_add(counts + (i64)grid.frame * bins + b, (u64)local_counts[b]);
    if (values) atomic_add(sums + (i64)grid.frame * bins + b, local_sums[b]);
  }
}
