// The harmonics of unit vectors u, one to a lane. Needs DIM.
#pragma once
#include "core/lanes.cuh"

template <int DEGREES> constexpr int HARMONICS_UP_TO = DIM == 2 ? 2 * DEGREES : DEGREES * (DEGREES + 2);

// In 2D: cos and sin of m phi. In 3D: the 2 l + 1 real harmonics of each degree l, from row l^2 - 1, scaled so that
// their products for two directions add up to the Legendre polynomial of the angle between them.
// Calls visit(row, a, b), where a b is that row's harmonic times `weight`.
template <int DEGREES, class Visit> FN void for_harmonics(const F* u, F weight, Visit visit) {
  F c = weight, s = all_lanes(0.f);
  UNROLL for (int m = 0; m <= DEGREES; m++) {
    if (m > 0) {
      const float norm = DIM == 2 || m == 1 ? 1.f : sqrtf((2.f * m - 1) / (2.f * m));
      const F turned = (c * u[0] - s * u[1]) * norm;
      s = (c * u[1] + s * u[0]) * norm, c = turned;
    }
#if DIM == 2
    if (m > 0) visit(2 * m - 2, all_lanes(1.f), c), visit(2 * m - 1, all_lanes(1.f), s);
#else
    F p = all_lanes(1.f), before = all_lanes(0.f);
    UNROLL for (int l = 1; l <= DEGREES; l++) {
      if (l < m) continue;
      if (l > m) {
        const float norm = 1 / sqrtf((float)(l * l - m * m));
        const float lower = sqrtf((float)((l - 1) * (l - 1) - m * m));
        const F raised = mul_add(u[2] * ((2 * l - 1) * norm), p, before * (-lower * norm));
        before = p, p = raised;
      }
      visit(l * l - 1 + 2 * m, p, c);
      if (m > 0) visit(l * l - 2 + 2 * m, p, s);
    }
#endif
  }
}

// Writes them to the columns from j on of a table.
template <int DEGREES, int GROUP> FN void harmonics(const F* u, float (*table)[GROUP], int j) {
  for_harmonics<DEGREES>(u, all_lanes(1.f), [&](int row, F a, F b) { at<F>(table[row] + j) = a * b; });
}
