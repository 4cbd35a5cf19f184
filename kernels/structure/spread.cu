// Spreads particles over a periodic mesh, for the non-uniform Fourier transform of hpcsim/structure/waves.py.
#include "core/lanes.cuh"
#include "structure/grid.cuh"

constexpr int TAPS = 6;          // mesh points along an axis that a particle is spread over
constexpr float UNIT = 1 << 30;  // Weights are summed as integers, so the order of the sum does not matter.

// The weights of the TAPS points from `offset` mesh steps on: the exponential of a semicircle.
FN void window(float offset, float sharpness, float* weights) {
  for (int tap = 0; tap < TAPS; tap += W) {
    const F x = (to_float(lane_ids(tap)) + offset) * (2.f / TAPS), height2 = maximum(1.f - x * x, all_lanes(1e-20f));
    at<F>(weights + tap) = pow2((height2 * inv_sqrt(height2) - 1.f) * (1.44269504f * sharpness));
  }
}

// One block for each frame from `first` on. `sizes` are the mesh's points along each axis, and `scales` its points
// per unit length. `meshes` starts as zeros, and its last axis is the last of space.
KERNEL(1024) void spread(GRID_ARGUMENTS, int first, const int* sizes, const double* scales, float sharpness,
                         u64* meshes) {
  const Grid grid = GRID_OF(first + block_index());
  i64 points = 1;
  UNROLL for (int k = 0; k < DIM; k++) points *= sizes[k];
  u64* mesh = meshes + block_index() * points;
  BLOCK_FOR(slot, grid.count) {
    float weights[DIM][TAPS + W];
    int index[DIM][TAPS];
    UNROLL for (int k = 0; k < DIM; k++) {
      const double steps = grid.at[k][slot] * scales[k];
      const int lowest = round_down(steps) + 1 - TAPS / 2;
      window((float)(lowest - steps), sharpness, weights[k]);
      UNROLL for (int tap = 0; tap < TAPS; tap++) {
        const int point = lowest + tap;
        index[k][tap] = point < 0 ? point + sizes[k] : point >= sizes[k] ? point - sizes[k] : point;
      }
    }
    for (int a = 0; a < TAPS; a++) {
      for (int b = 0; b < (DIM == 2 ? 1 : TAPS); b++) {
        const i64 line = DIM == 2 ? index[0][a] : (i64)index[0][a] * sizes[1] + index[1][b];
        const float weight = UNIT * weights[0][a] * (DIM == 2 ? 1 : weights[1][b]);
        u64* row = mesh + line * sizes[DIM - 1];
        UNROLL for (int c = 0; c < TAPS; c++)
          block_add(row + index[DIM - 1][c], (u64)(int)(weight * weights[DIM - 1][c]));
      }
    }
  }
}
