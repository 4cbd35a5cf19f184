// What a potential returns for a squared distance. It knows nothing of neighbours, cutoffs or species.
#pragma once
#include "core/lanes.cuh"

struct Pair { F force_over_r, energy; };  // -u'(r) / r and u(r)
struct PairSizes { F sigma, d1, d2; };    // the diameters of a pair, and of its two particles
struct Push { F force[DIM], energy; };    // -grad U and U, of an external potential

// For typed potentials. The logarithm of a negative number is not a number, which stops the run.
FN F logarithm(F x) { return x > 0.f ? log_2(x) * 0.693147181f : from_bits(U{} + 0x7fc00000u); }

FN F wave(F turns, bool sine) {
  F c, s;
  turn((U)round_int((turns - to_float(round_int(turns))) * 0x1p31f) << 1, c, s);
  return sine ? s : c;
}
