// Gaussian noise as a pure function of (run, particle, step): Philox4x32-10 (Salmon and others, SC11) and Box-Muller.
//
//   key       the run's identity
//   counter   particle id, low and high word of the step, halvings of the time step
//   normals   0 .. DIM - 1 move the particle, the others turn its heading
#pragma once
#include "core/lanes.cuh"

constexpr int NORMALS = DIM == 2 ? 4 : 6;

FN void philox(U c[4], u32 k0, u32 k1) {
  UNROLL for (int round = 0; round < 10; round++) {
    U high0, low0, high2, low2;
    mul_wide(c[0], 0xD2511F53u, high0, low0);
    mul_wide(c[2], 0xCD9E8D57u, high2, low2);
    c[0] = high2 ^ c[1] ^ (k0 + round * 0x9E3779B9u);
    c[2] = high0 ^ c[3] ^ (k1 + round * 0xBB67AE85u);
    c[1] = low2;
    c[3] = low0;
  }
}

// The radius takes the top 23 bits of its word, so no value exceeds 5.8.
FN void normal_pair(U radius_bits, U angle, F& a, F& b) {
  const F uniform = from_bits((radius_bits >> 9) | 0x3f800000u) - (1.f - 0x1p-24f);
  const F square = maximum(-1.38629436f * log_2(uniform), all_lanes(1e-12f)), radius = square * inv_sqrt(square);
  turn(angle, a, b);
  a *= radius;
  b *= radius;
}

// Returns one of SPARE_VALUES equally likely numbers, from bits that no normal uses.
constexpr u32 SPARE_VALUES = 512;
FN U normals(const u32* key, U particle, u64 step, int halvings, F* g) {
  U c[4] = {particle, U{} + (u32)step, U{} + (u32)(step >> 32), U{} + (u32)halvings};
  philox(c, key[0], key[1]);
#if DIM == 2
  normal_pair(c[0], c[1], g[0], g[1]);
  normal_pair(c[2], c[3], g[2], g[3]);
#else
  // One block serves three pairs: the angles take 16 to 18 bits that no radius uses.
  normal_pair(c[0], c[3] << 16, g[0], g[1]);
  normal_pair(c[1], c[3] & 0xffff0000u, g[2], g[3]);
  normal_pair(c[2], (c[0] << 23) | ((c[1] << 23) >> 9), g[4], g[5]);
#endif
  return c[2] % SPARE_VALUES;
}
