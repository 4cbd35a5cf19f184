// Pair forces from the lists. The potential, compiled in ahead of this file, is
//
//   FN Pair potential(F r2, const F* parameter)
//   FN Pair sized_potential(F r2, const F* parameter, PairSizes sizes)      if particles have diameters
//
// Each term is rounded to a grid before it is added, so that a sum is exact and does not depend on its order.
// Results are therefore the same bits whatever the skin, the sorting, the threads or the time of the last rebuild.
#pragma once
#include "engine/neighbors.cuh"
#include "potentials/pair.cuh"

template <class Index> FN F gather(const float* values, Index index) {
#ifdef __CUDACC__
  return values[index(0)];
#else
#define VALUE(l) values[index(l)]
  return F{EACH_LANE(VALUE)};
#endif
}

// The parameters of the lanes' own species with each other species.
struct PairTable {
  static constexpr int COLUMNS = sizeof(PairType) / sizeof(float);
  F column[COLUMNS][SPECIES];
  FN PairTable(const Run& run, U own) {
    UNROLL for (int c = 0; c < COLUMNS; c++)
      UNROLL for (int other = 0; other < SPECIES; other++) {
        F values[SPECIES];
        UNROLL for (int s = 0; s < SPECIES; s++) values[s] = all_lanes(((const float*)&run.pair[s][other])[c]);
        column[c][other] = for_species(own, values);
      }
  }
  FN F cutoff2(U other) const { return for_species(other, column[0]); }
  FN Pair evaluate(F r2, U other, F cutoff2, PairSizes sizes) const {
    F parameter[PARAMETERS];
    UNROLL for (int k = 0; k < PARAMETERS; k++) parameter[k] = for_species(other, column[3 + k]);
    F shift = for_species(other, column[2]);
#if SIZED
    const Pair pair = sized_potential(r2, parameter, sizes);
    shift = shift != 0.f ? sized_potential(cutoff2, parameter, sizes).energy : F{};
#else
    const Pair pair = potential(r2, parameter);
#endif
    return {pair.force_over_r, pair.energy - shift};
  }
};

// Calls visit(r, r2, pair) for the entries in the lists of the lanes from slot i on. `pair` is zero where a
// lane's list has ended or the neighbour is beyond the cutoff. Returns the number of calls.
template <class Visit> FN int for_pairs(const Run& run, const Work& work, const float* unit, int i, const Points& me, Visit visit) {
  const PairTable table(run, species_of(me));
  const Point* points = work.now();
  const Group* groups = work.list(i);
  const I count = at<I>(work.count() + i);
  int k = 0;
  for (const int end = largest(count); k < end; k += GROUP, groups += TILE) {
#ifdef __CUDACC__
    const Group group[1] = {*groups};  // one wide load
#else
    const Group* group = groups;
#endif
    if (OUTGROWS_CACHE) UNROLL for (int l = 0; l < W; l += 4) prefetch(groups + l + slots_ahead() / GROUP * work.launch.capacity);
    const I left = count - k;
    UNROLL for (int e = 0; e < GROUP; e++) {
      const Points other = gather(points, [&](int l) { return group[l].entry[e]; });
      F r[DIM];
      const F r2 = separation(me, other, unit, r);
      F cutoff2 = table.cutoff2(species_of(other));
      PairSizes sizes = {};
#if SIZED
      sizes.d1 = at<F>(work.diameters() + i);
      sizes.d2 = gather(work.diameters(), [&](int l) { return group[l].entry[e]; });
      sizes.sigma = pair_diameter(sizes.d1, sizes.d2, run.non_additivity);
      cutoff2 *= sizes.sigma * sizes.sigma;
#endif
      const Pair pair = table.evaluate(r2, species_of(other), cutoff2, sizes);
      const auto counts = (r2 < cutoff2) & (left > e);
      visit(r, r2, Pair{counts ? pair.force_over_r : F{}, counts ? pair.energy : F{}});
    }
  }
  return k;
}

// Rounds forces up to a limit by adding a large number: the sum's low bits then count steps of a grid, of which
// 2^22 span 1.25 to 2.5 times the limit. A larger term, or one that is not a number, comes out above the limit.
struct ForceGrid {
  float offset, spacing;
  FN explicit ForceGrid(float limit) {
    const float range = lane(from_bits(bits(all_lanes(2.5f * limit)) & 0x7f800000u), 0);
    offset = 3.f * range;
    spacing = range * 0x1p-22f;
  }
};

FN void pair_force(const Run& run, const Work& work, const float* unit, ForceGrid grid, int i, const Points& me, F* force) {
  U sum[DIM] = {};
  const u32 terms = for_pairs(run, work, unit, i, me, [&](const F* r, F, Pair pair) {
    AXES(d) sum[d] += bits(mul_add(pair.force_over_r, r[d], grid.offset));
  });
  AXES(d) force[d] = to_float((I)(sum[d] - terms * bits(all_lanes(grid.offset)))) * grid.spacing;
}
