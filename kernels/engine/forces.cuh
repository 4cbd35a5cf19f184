// Pair forces from the lists. The potential, compiled in ahead of this file, is
//
//   FN Pair potential(F r2, const F* parameter)
//   FN Pair sized_potential(F r2, const F* parameter, PairSizes sizes)      if particles have diameters
//
// Each term is rounded to a grid before it is added, so that a sum is exact and does not depend on its order.
// Results are therefore the same bits whatever the skin, the sorting, the threads or the time of the last rebuild.
#pragma once
#include "engine/neighbors.cuh"
#include "engine/reactions.cuh"
#include "potentials/pair.cuh"

template <class Address> FN F gather_floats(Address value) {
#ifdef __CUDACC__
  return *value(0);
#else
#define VALUE(l) *value(l)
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

// Calls visit(r, r2, pair, neighbors) for the entries in the lanes' lists, from list i on.
// `pair` is zero where a lane's list has ended or the neighbour is beyond the cutoff. Returns the number of calls.
template <class Visit> FN int for_pairs(const Run& run, const Work& work, const float* unit, int i, const Points& me, Visit visit) {
  const PairTable table(run, species_of(me));
  const Point* points = work.now();
  ListReader reader(work.list(i));
  const I count = at<I>(work.count() + i);
  int k = 0;
  for (const int end = largest(count); k < end;) {
    if (OUTGROWS_CACHE)  // one prefetch for each four groups, which fill a cache line
      UNROLL for (int g = 0; g < BATCH / GROUP * W; g += 4) prefetch(reader.groups + g + slots_ahead() / GROUP * work.launch.capacity);
    const int batch = reader.take(end - k);
    F r[BATCH][DIM], r2[BATCH], diameter[BATCH], force_over_r[BATCH], energy[BATCH];  // what nothing reads is not computed
    U species[BATCH];
    I left = count - k;
    auto fetch = [&](int e) {
      const Points other = gather(reader.neighbors(e).in(points));
      r2[e] = separation(me, other, unit, r[e]);
      if (SPECIES > 1) species[e] = species_of(other);
      if (SIZED) diameter[e] = gather_floats(reader.neighbors(e).in(work.diameters()));
    };
    auto evaluate = [&](int e) {
      const U other = SPECIES > 1 ? species[e] : U{};
      F cutoff2 = table.cutoff2(other);
      PairSizes sizes = {};
      if (SIZED) {
        sizes.d1 = at<F>(work.diameters() + i);
        sizes.d2 = diameter[e];
        sizes.sigma = pair_diameter(sizes.d1, sizes.d2, run.non_additivity);
        cutoff2 *= sizes.sigma * sizes.sigma;
      }
      const Pair pair = table.evaluate(r2[e], other, cutoff2, sizes);
      const auto counts = (r2[e] < cutoff2) & (left > 0);
      left -= 1;
      force_over_r[e] = counts ? pair.force_over_r : F{};
      energy[e] = counts ? pair.energy : F{};
    };
    auto deliver = [&](int e) { visit(r[e], r2[e], Pair{force_over_r[e], energy[e]}, reader.neighbors(e)); };
    if constexpr (IN_STAGES) {
      for (int e = 0; e < batch; e++) fetch(e);
      for (int e = 0; e < batch; e++) evaluate(e);
      for (int e = 0; e < batch; e++) deliver(e);
    } else {
      UNROLL for (int e = 0; e < BATCH; e++) fetch(e), evaluate(e), deliver(e);
    }
    k += batch;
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

// The sum of the terms in the lanes' own lists, in steps of the grid. With half lists, it also hands on the reactions.
FN Points sum_of_terms(const Run& run, const Work& work, const float* unit, ForceGrid grid, int i, const Points& me) {
  const U zero = bits(all_lanes(grid.offset));
  const ForceSums sums(work);
  Points sum = {};
  const u32 terms = for_pairs(run, work, unit, i, me, [&](const F* r, F, Pair pair, Neighbors neighbors) {
    AXES(d) sum.x[d] += bits(mul_add(pair.force_over_r, r[d], grid.offset));
    if (!HALF_LISTS || (W == 1 && lane(pair.force_over_r, 0) == 0)) return;
    Points reaction;  // rounded afresh: two opposite terms beyond the limit must not cancel
    AXES(d) reaction.x[d] = bits(mul_add(-pair.force_over_r, r[d], grid.offset)) - zero;
    sums.add(neighbors, reaction);
  });
  AXES(d) sum.x[d] -= terms * zero;
  return sum;
}

// With half lists, all pairs are visited before any particle moves.
template <class Team> FN void sum_pair_forces(Team& team, const Run& run, const Work& work, const float* unit, ForceGrid grid) {
  TEAM_FOR_LANES(team, i, work.launch.n) {
    const Neighbors own = owners(work, i);
    ForceSums(work).add(own, sum_of_terms(run, work, unit, grid, i, gather(own.in(work.now()))));
  }
  team.sync();
}

FN void pair_force(const Run& run, const Work& work, const float* unit, ForceGrid grid, int i, const Points& me, F* force) {
  const Points sum = HALF_LISTS ? ForceSums(work).read(i) : sum_of_terms(run, work, unit, grid, i, me);
  if (HALF_LISTS) ForceSums(work).clear(i);
  AXES(d) force[d] = to_float((I)sum.x[d]) * grid.spacing;
}
