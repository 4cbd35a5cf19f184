// Shell descriptors of order 0. A neighbour at distance s has the weight w = exp(-(s - r)^2 / (2 WIDTH^2)) in the
// shell of radius r. G is the sum of w; q_l is the Steinhardt invariant of the directions, weighted by w.
// Lanes run over neighbours where distances and harmonics are computed, and over shells where they are summed.
#include "structure/harmonics.cuh"
#include "structure/input.cuh"
#include "structure/shells.cuh"

constexpr float WIDTH = .1f;    // of a shell, and between radii
constexpr float RANGE = 5.5f;   // five widths past the last radius
constexpr int FIRST_SHELL = 9;  // q_l is taken at radius number 9 (r = 1) and the 15 after it
constexpr float EMPTY = 1e-6f;  // q_l is divided by the sum of w, or by this if that is more

// Of a distance in widths. The floor keeps subnormal numbers, which are slow, out of the sums.
FN F gaussian(F x) { return pow2(maximum(x * x * (-.5f * LOG2_E), all_lanes(-60.f))); }

// Each neighbour adds to one window of 16 radii. Windows start at every fourth radius, from number -8, so one of
// them has at least six widths on both sides of the neighbour, and additions never overlap in part.
FN void radial(const Grid& grid, const float* r, const int* species, float* row) {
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

constexpr int HARMONICS = HARMONICS_UP_TO<DEGREES>;
constexpr int GROUP = W == 1 ? 8 : 32;         // neighbours summed at a time
constexpr int ROWS = W == 1 ? 4 : 3 * W / 4;  // harmonics whose sums are in registers together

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

  // In the plane q_l^2 is the sum over k of a_k a_(l - k) |psi_(l - 2k)|^2, with a_k = C(2k, k) / 4^k.
  FN void invariants(float* q) {
    for (int b = 0; b < SHELLS; b += W) {
      const F scale = 1.f / maximum(at<F>(weight + b), all_lanes(EMPTY));
      const auto square = [&](const float* sum) {
        const F mean = at<const F>(sum + b) * scale;
        return mean * mean;
      };
#if DIM == 2
      float a[DEGREES + 1] = {1};
      F power[DEGREES + 1] = {square(weight)};
      UNROLL for (int m = 1; m <= DEGREES; m++)
        a[m] = a[m - 1] * (2 * m - 1) / (2 * m), power[m] = square(sums[2 * m - 2]) + square(sums[2 * m - 1]);
#endif
      UNROLL for (int l = 1; l <= DEGREES; l++) {
        F q2 = all_lanes(0.f);
#if DIM == 2
        UNROLL for (int k = 0; k <= l; k++) q2 = mul_add(power[l > 2 * k ? l - 2 * k : 2 * k - l], a[k] * a[l - k], q2);
#else
        for (int h = l * l - 1; h < l * (l + 2); h++) q2 += square(sums[h]);
#endif
        at<F>(q + (l - 1) * SHELLS + b) = q2 * inv_sqrt(q2 + 1e-30f);
      }
    }
  }
};

// Neighbours count as far as their weight is a millionth of the outermost shell's, which `radial` has found.
FN void angular(const Grid& grid, const float* r, float* row) {
  constexpr int LAST = FIRST_SHELL + SHELLS - 1;
  const float outermost = fmaxf(row[LAST] + row[RADII + LAST], EMPTY);
  const float reach = WIDTH * (LAST + 1 + sqrtf(fmaxf(2 * logf(1e6f / outermost), 16.f)));
  Moments moments;
  int queued = 0;
  grid.for_near(r, r, reach, [&](int, const float* d, float r2) {
    UNROLL for (int k = 0; k < DIM; k++) moments.vectors[k][queued] = d[k];
    queued += (r2 > 0) & (r2 < reach * reach);
    if (queued == GROUP) moments.add(queued), queued = 0;
  });
  moments.add(queued);
  moments.invariants(row + 2 * RADII);
}

// `species` (frames, n), with SPARE more at the end, is 0 or 1 for each slot. A particle whose range reaches past an
// open edge gets NaN, which averaging then hands on to all that depend on it.
KERNEL(128) void shells(GRID_ARGUMENTS, const int* species, float* rows, const i64* out_rows, float* out) {
  THIS_TILE;
  BLOCK_FOR(t, tile_size) {
    float r[DIM], *row = row_of(rows, grid.base + tile_start + t);
    grid.position(tile_start + t, r);
    if (grid.sticks_out(r, RANGE)) {
      for (int c = 0; c < COLUMNS; c++) row[c] = not_a_number();
    } else {
      radial(grid, r, species + grid.base, row);
      angular(grid, r, row);
    }
    for (int c = COLUMNS; c < STRIDE; c++) row[c] = 0;
    if (float* result = result_of(grid, tile_start + t, out_rows, out, 0))
      for (int c = 0; c < COLUMNS; c++) result[c] = row[c];
  }
}
