// The terms of the shell descriptors of order 0. A neighbour at distance s has the weight
// w = exp(-(s - r)^2 / (2 WIDTH^2)) in the shell of radius r. G is the sum of w; q_l is the Steinhardt invariant of the
// directions, weighted by w.
#pragma once
#include "structure/harmonics.cuh"
#include "structure/shells.cuh"

constexpr float WIDTH = .1f;    // of a shell, and between radii
constexpr float RANGE = 5.5f;   // five widths past the last radius
constexpr int FIRST_SHELL = 9;  // q_l is taken at radius number 9 (r = 1) and the 15 after it
constexpr float EMPTY = 1e-6f;  // q_l is divided by the sum of w, or by this if that is more
constexpr int HARMONICS = HARMONICS_UP_TO<DEGREES>;

// Of a distance in widths. The floor keeps subnormal numbers, which are slow, out of the sums.
FN F gaussian(F x) { return pow2(maximum(x * x * (-.5f * LOG2_E), all_lanes(-60.f))); }

// Neighbours count in q_l as far as their weight is a millionth of the outermost shell's, whose G is in `row`.
FN float angular_reach(const float* row) {
  constexpr int LAST = FIRST_SHELL + SHELLS - 1;
  const float outermost = fmaxf(row[LAST] + row[RADII + LAST], EMPTY);
  return WIDTH * (LAST + 1 + sqrtf(fmaxf(2 * logf(1e6f / outermost), 16.f)));
}

// Writes every q_l of the shells from `first` on, one to a lane, from the sums of w and of w times each harmonic.
// In the plane q_l^2 is the sum over k of a_k a_(l - k) |psi_(l - 2k)|^2, with a_k = C(2k, k) / 4^k.
template <class Sum> FN void write_invariants(F weight, Sum sum_of, int first, float* row) {
  const F scale = 1.f / maximum(weight, all_lanes(EMPTY));
  const auto square = [&](F sum) {
    const F mean = sum * scale;
    return mean * mean;
  };
#if DIM == 2
  float a[DEGREES + 1] = {1};
  F power[DEGREES + 1] = {square(weight)};
  UNROLL for (int m = 1; m <= DEGREES; m++)
    a[m] = a[m - 1] * (2 * m - 1) / (2 * m), power[m] = square(sum_of(2 * m - 2)) + square(sum_of(2 * m - 1));
#endif
  UNROLL for (int l = 1; l <= DEGREES; l++) {
    F q2 = all_lanes(0.f);
#if DIM == 2
    UNROLL for (int k = 0; k <= l; k++) q2 = mul_add(power[l > 2 * k ? l - 2 * k : 2 * k - l], a[k] * a[l - k], q2);
#else
    UNROLL for (int m = 0; m <= 2 * DEGREES; m++)
      if (m <= 2 * l) q2 += square(sum_of(l * l - 1 + m));
#endif
    at<F>(row + 2 * RADII + (l - 1) * SHELLS + first) = q2 * inv_sqrt(q2 + 1e-30f);
  }
}
