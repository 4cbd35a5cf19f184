// A particle's shell descriptors on a CPU core. Lanes run over neighbours where distances and harmonics are computed,
// and over shells where they are summed.
#pragma once
#include "structure/shells_terms.cuh"

constexpr int SHARERS = 1;  // threads a particle

// Each neighbour adds to one window of 16 radii. Windows start at every fourth radius, from number -8, so one of
// them has at least six widths on both sides of the neighbour, and additions never overlap in part.
FN void radial(const Grid& grid, const float* r, const int* species, int, float* row) {
  constexpr int WINDOWS = 17, QUEUE = 16 * W;  // the first stays empty; the last takes what is out of range
  alignas(64) float sums[2 * WINDOWS][16] = {}, starts[QUEUE + W];
  int windows[QUEUE + W], queued = 0;
  const auto flush = [&] {
    for (int q = 0; q < queued; q++) {
      UNROLL for (int b = 0; b < 16; b += W) at<F>(sums[windows[q]] + b) += gaussian(to_float(lane_ids(b)) + starts[q]);
    }
    queued = 0;
  };
  grid.for_runs(r, r, RANGE, [&](int first, int end, const float* offset) {
    for (int j = first; j < end; j += W) {
      F r2 = all_lanes(0.f);
      UNROLL for (int k = 0; k < DIM; k++) {
        const F d = at<F>(grid.at[k] + j) + offset[k];
        r2 = mul_add(d, d, r2);
      }
      const F x = mul_add(r2 * inv_sqrt(r2 + 1e-30f), 1 / WIDTH, -1.f);  // the distance as the number of a radius
      const I window = round_int(((r2 > 0.f) & (r2 < RANGE * RANGE)) ? x * .25f : all_lanes(WINDOWS - 2.f));
      at<F>(starts + queued) = to_float(4 * window - 8) - x;
      at<I>(windows + queued) = window + 1 + WINDOWS * at<const I>(species + j);
      queued += lesser(W + 0, end - j);
      if (queued >= QUEUE) flush();
    }
  });
  flush();
  for (int s = 0; s < 2; s++) {
    float totals[RADII + 2];
    for (int four = 0; 4 * four < RADII; four++) {
      const float(*own)[16] = sums + s * WINDOWS + four;  // the four windows that hold these four radii
      UNROLL for (int b = 0; b < 4; b++)
        totals[4 * four + b] = own[3][b] + own[2][b + 4] + own[1][b + 8] + own[0][b + 12];
    }
    for (int b = 0; b < RADII; b++) row[s * RADII + b] = totals[b];
  }
}

constexpr int GROUP = 32;        // neighbours summed at a time
constexpr int ROWS = 3 * W / 4;  // harmonics whose sums are in registers together

struct Moments {
  alignas(64) float sums[HARMONICS][SHELLS] = {}, weight[SHELLS] = {};
  alignas(64) float vectors[DIM][GROUP] = {};

  // Adds the first `queued` of `vectors` to the sums.
  FN void add(int queued) {
    alignas(64) float table[HARMONICS][GROUP], w[GROUP][SHELLS], distance[GROUP];
    for (int j = 0; j < queued; j += W) {
      F u[DIM];
      UNROLL for (int k = 0; k < DIM; k++) u[k] = at<F>(vectors[k] + j);
      const F r2 = dot(u, u), inverse = inv_sqrt(r2 + 1e-30f);
      UNROLL for (int k = 0; k < DIM; k++) u[k] *= inverse;
      at<F>(distance + j) = r2 * inverse * (1 / WIDTH);
      harmonics<DEGREES>(u, table, j);
    }
    for (int j = 0; j < queued; j++) {
      UNROLL for (int b = 0; b < SHELLS; b += W)
        at<F>(weight + b) += at<F>(w[j] + b) = gaussian(to_float(lane_ids(FIRST_SHELL + 1 + b)) - distance[j]);
    }
    for (int h = 0; h < HARMONICS; h += ROWS) {
      F part[ROWS][SHELLS / W];
      UNROLL for (int i = 0; i < ROWS; i++) {
        UNROLL for (int b = 0; b < SHELLS; b += W) part[i][b / W] = at<F>(sums[h + i] + b);
      }
      for (int j = 0; j < queued; j++) {
        UNROLL for (int i = 0; i < ROWS; i++) {
          UNROLL for (int b = 0; b < SHELLS; b += W)
            part[i][b / W] = mul_add(at<F>(w[j] + b), table[h + i][j], part[i][b / W]);
        }
      }
      UNROLL for (int i = 0; i < ROWS; i++) {
        UNROLL for (int b = 0; b < SHELLS; b += W) at<F>(sums[h + i] + b) = part[i][b / W];
      }
    }
  }
};

FN void angular(const Grid& grid, const float* r, int, float* row) {
  const float reach = angular_reach(row);
  Moments moments;
  int queued = 0;
  grid.for_near(r, r, reach, [&](int, const float* d, float r2) {
    UNROLL for (int k = 0; k < DIM; k++) moments.vectors[k][queued] = d[k];
    queued += (r2 > 0) & (r2 < reach * reach);
    if (queued == GROUP) moments.add(queued), queued = 0;
  });
  moments.add(queued);
  for (int b = 0; b < SHELLS; b += W)
    write_invariants(at<F>(moments.weight + b), [&](int h) { return at<F>(moments.sums[h] + b); }, b, row);
}
