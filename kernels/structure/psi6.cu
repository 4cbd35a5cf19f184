// Bond order in the plane: q6(i) is the mean of exp(6 i theta) over the six nearest neighbours.
#include "structure/grid.cuh"
#include "structure/input.cuh"

// `q6` is complex, (frames, n). Particles that are absent, or have fewer than six neighbours, are not written.
KERNEL(128) void psi6(GRID_ARGUMENTS, float* q6) {
  THIS_TILE;
  if (!grid.wraps && grid.count < 7) return;
  const float first_radius = 1.7f * grid.spacing();
  BLOCK_FOR(t, tile_size) {
    float r[2], r2[6], x[6], y[6];  // the nearest so far, in order
    grid.position(tile_start + t, r);
    int found = 0;
    for (float radius = first_radius; found < 6 && radius < 1e18f; radius *= 1.5f) {
      found = 0;
      UNROLL for (int k = 0; k < 6; k++) r2[k] = radius * radius, x[k] = y[k] = 0;
      grid.for_neighbors(r, radius, [&](int, const float* d, float d2) {
        found++;
        UNROLL for (int k = 5; k >= 0; k--) {
          const int j = k > 0 ? k - 1 : 0;
          const bool moves = k > 0 && d2 < r2[j], enters = d2 < r2[k];
          x[k] = moves ? x[j] : enters ? d[0] : x[k];
          y[k] = moves ? y[j] : enters ? d[1] : y[k];
          r2[k] = moves ? r2[j] : enters ? d2 : r2[k];
        }
      });
    }
    // A wall leaves room for fewer than six. Those of the next shell, which would make up the number, do not count.
    const float farthest2 = grid.walls && grid.meets_wall(r, sqrtf(r2[5])) ? 2 * r2[1] : r2[5];
    float real = 0, imaginary = 0, bonds = 0;
    UNROLL for (int k = 0; k < 6; k++) {
      if (r2[k] > farthest2) continue;
      const float inverse = 1 / r2[k];
      const float c = (x[k] * x[k] - y[k] * y[k]) * inverse, s = 2 * x[k] * y[k] * inverse;  // exp(2 i theta)
      real += c * (c * c - 3 * s * s);
      imaginary += s * (3 * c * c - s * s);
      bonds++;
    }
    float* out = q6 + 2 * (grid.base + grid.ids[tile_start + t]);
    out[0] = real / bonds, out[1] = imaginary / bonds;
  }
}

// |mean q6|^2. One block a frame, with 2 PARTS doubles of shared memory: the sum has one fixed order.
constexpr int PARTS = 64;
KERNEL(64) void psi6_order(GRID_ARGUMENTS, const float* q6, double* order) {
  const Grid grid = GRID_OF(block_index());
  double* sums = (double*)shared_memory();
  BLOCK_FOR(part, PARTS) {
    double real = 0, imaginary = 0;
    for (int s = part; s < grid.count; s += PARTS) {
      const float* q = q6 + 2 * (grid.base + grid.ids[s]);
      real += q[0], imaginary += q[1];
    }
    sums[2 * part] = real, sums[2 * part + 1] = imaginary;
  }
  block_sync();
  if (first_in_block()) {
    double real = 0, imaginary = 0;
    for (int part = 0; part < PARTS; part++) real += sums[2 * part], imaginary += sums[2 * part + 1];
    order[grid.frame] = grid.count ? (real * real + imaginary * imaginary) / grid.count / grid.count : not_a_number();
  }
}
