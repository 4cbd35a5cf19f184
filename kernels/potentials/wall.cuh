// A flat wall, at the distance h from the centre of a particle with the radius R. For h < R its force is
//
//   stiffness (R - h) R / h
//
// That is a spring on contact, which allows a long step, but no load can push the centre through it.
#pragma once
#include "potentials/pair.cuh"

struct Repulsion { F force, energy; };

FN Repulsion wall(F h, F radius, float stiffness) {
  const F overlap = maximum(radius - h, F{}), excess = overlap * reciprocal(h);
  const F energy = stiffness * radius * (radius * logarithm(1.f + excess) - overlap);
  return {stiffness * radius * excess, overlap > 0.f ? energy : F{}};
}
