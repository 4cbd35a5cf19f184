// A heading of length 1, which turns by sqrt(2 D_r dt) R about each axis across it, and in 2D by chirality dt.
// In 2D it is held as an angle in fixed point.
#pragma once
#include "engine/run.cuh"

struct Heading {
  float spin, twist;
  FN Heading(const Rates& rates, float dt) {
    constexpr float PER_RADIAN = DIM == 2 ? 683565275.6f : 1.f;  // 2^32 / 2 pi
    spin = sqrtf(2 * rates.rotational_diffusion * dt) * PER_RADIAN;
    if (CHIRAL) twist = rates.chirality * dt * PER_RADIAN;
  }

#if DIM == 2
  static FN void read(const U* words, F* e) { turn(words[0], e[0], e[1]); }
  static FN void draw(U* words, const F*, U uniform) { words[0] = uniform; }
  FN void advance(U* words, const F*, const F* g) const { words[0] += (U)round_int(CHIRAL ? mul_add(g[0], spin, twist) : g[0] * spin); }
#else
  static FN void read(const U* words, F* e) { AXES(d) e[d] = from_bits(words[d]); }
  static FN void draw(U* words, const F* g, U) { point_along(words, g); }
  FN void advance(U* words, const F* e, const F* g) const {
    const F along = dot(e, g);
    F turned[DIM];
    AXES(d) turned[d] = mul_add(spin, mul_add(-along, e[d], g[d]), e[d]);
    point_along(words, turned);
  }
  static FN void point_along(U* words, const F* vector) {
    const F scale = inv_sqrt(dot(vector, vector));
    AXES(d) words[d] = bits(vector[d] * scale);
  }
#endif
};
