// Any potential between particles of unequal size: u(r / sigma)
#pragma once
#include "potentials/pair.cuh"

FN Pair sized_potential(F r2, const F* parameter, PairSizes sizes) {
  const F shrink2 = reciprocal(sizes.sigma * sizes.sigma);
  const Pair pair = potential(r2 * shrink2, parameter);
  return {pair.force_over_r * shrink2, pair.energy};
}
