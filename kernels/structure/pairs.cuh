// The particles within a radius of one, a vector of lanes at a time. REAL is float.
// The radius is at most half the box, so no particle is met twice.
#pragma once
#include "core/lanes.cuh"
#include "structure/grid.cuh"

constexpr float PI = 3.14159265f;

FN float sum_of(F lanes) {
  float parts[W];
  at<F>(parts) = lanes;
  UNROLL for (int half = W / 2; half > 0; half /= 2) {
    UNROLL for (int l = 0; l < half; l++) parts[l] += parts[l + half];
  }
  return parts[0];
}

// One bit for each lane in which a comparison holds, and the first of those lanes.
#ifdef __CUDACC__
FN u32 true_lanes(bool mask) { return mask; }
FN int first_lane(u32) { return 0; }
#else
FN u32 true_lanes(I mask) { return lane_bits(mask); }
FN int first_lane(u32 lanes) { return __builtin_ctz(lanes); }
#endif

// A frame's part of an array that `Grid.by_slot` of hpcsim/structure/grid.py made; null for null.
FN const float* by_slot(const float* values, const Grid& grid, int n, int components = 1) {
  return values ? values + (i64)grid.frame * components * (n + SPARE) : nullptr;
}

// Calls visit(j, used, r2) so as to cover the slots from `from` on in the ball around r. r2 holds the squared
// distances to the `used` slots from j on, and is beyond any radius in the other lanes.
template <class Visit> FN void for_lanes(const Grid& grid, const float* r, float radius, int from, Visit visit) {
  grid.for_runs(r, r, radius, [&](int first, int end, const float* offset) {
    for (int j = greater(first, from); j < end; j += W) {
      F r2 = all_lanes(0.f);
      UNROLL for (int k = 0; k < DIM; k++) {
        const F d = at<const F>(grid.at[k] + j) + offset[k];
        r2 += d * d;
      }
      visit(j, lesser(W + 0, end - j), lane_ids(j) < end ? r2 : all_lanes(1e30f));
    }
  });
}
