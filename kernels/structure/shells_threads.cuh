// A particle's shell descriptors on a GPU. Its 2688 sums in 3D would not fit one thread's registers, so it has a thread
// for each shell. These all visit the same neighbours, and exchange nothing.
#pragma once
#include "structure/shells_terms.cuh"

constexpr int SHARERS = SHELLS;  // threads a particle

// A thread has every 16th radius. A neighbour adds to the nearest of them: the others are eight widths away or more.
FN void radial(const Grid& grid, const float* r, const int* species, int share, float* row) {
  constexpr int OWN = (RADII + SHARERS - 1) / SHARERS;
  float sums[2][OWN] = {};
  grid.for_near(r, r, RANGE, [&](int j, const float*, float r2) {
    if (!(r2 > 0 && r2 < RANGE * RANGE)) return;
    const float beyond = mul_add(r2 * inv_sqrt(r2), 1 / WIDTH, -1.f - share);  // in widths, from its first radius
    const int nearest = round_int(beyond * (1.f / SHARERS)), place = 2 * nearest + species[j];
    const float w = gaussian(beyond - SHARERS * nearest);
    UNROLL for (int k = 0; k < 2 * OWN; k++) sums[k % 2][k / 2] += place == k ? w : 0.f;
  });
  UNROLL for (int k = 0; k < OWN; k++) {
    const int radius = share + SHARERS * k;
    if (radius < RADII) row[radius] = sums[0][k], row[RADII + radius] = sums[1][k];
  }
}

FN void angular(const Grid& grid, const float* r, int shell, float* row) {
  const float reach = angular_reach(row);
  float sums[HARMONICS] = {}, weight = 0;
  grid.for_near(r, r, reach, [&](int, const float* d, float r2) {
    if (!(r2 > 0 && r2 < reach * reach)) return;
    const float inverse = inv_sqrt(r2), w = gaussian(FIRST_SHELL + 1 + shell - r2 * inverse * (1 / WIDTH));
    float u[DIM];
    UNROLL for (int k = 0; k < DIM; k++) u[k] = d[k] * inverse;
    weight += w;
    for_harmonics<DEGREES>(u, w, [&](int h, float a, float b) { sums[h] = mul_add(a, b, sums[h]); });
  });
  write_invariants(weight, [&](int h) { return sums[h]; }, shell, row);
}
