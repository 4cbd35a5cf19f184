// An Ornstein-Uhlenbeck heading: a Gaussian vector with <e^2> = 1 that forgets itself at the rate (DIM - 1) D_r,
// and in 2D also turns at the rate chirality. The step is exact for any dt.
#pragma once
#include "engine/run.cuh"

struct Heading {
  float change, twist, kick;  // change and twist: the parts of exp((i chirality - rate) dt) - 1
  FN Heading(const Rates& rates, float dt) {
    const float decay = (DIM - 1) * rates.rotational_diffusion * dt, angle = rates.chirality * dt;
    const float loss = expm1f(-decay), half_sine = sinf(angle / 2);
    change = loss - 2 * half_sine * half_sine * (1 + loss);
    twist = sinf(angle) * (1 + loss);
    kick = sqrtf(-expm1f(-2 * decay) / DIM);
  }

  static FN void read(const U* words, F* e) { AXES(d) e[d] = from_bits(words[d]); }
  static FN void draw(U* words, const F* g, U) { AXES(d) words[d] = bits(g[d] * sqrtf(1.f / DIM)); }
  FN void advance(U* words, const F* e, const F* g) const {
    AXES(d) {
      F step = mul_add(change, e[d], kick * g[d]);
      if (CHIRAL) step = mul_add(d ? twist : -twist, e[!d], step);
      words[d] = bits(e[d] + step);
    }
  }
};
