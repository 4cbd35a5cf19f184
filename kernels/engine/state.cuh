// Moves a run between its work arrays and what outlasts a launch: its state, and frames.
#pragma once
#include "engine/brownian.cuh"

// The last step's noise is drawn again, so a state does not hold it.
template <class Team> FN void load_state(Team& team, const Run& run, const Work& work, const u32* state, u64 step, int halvings) {
  const int n = work.launch.n;
  team.sync();
  TEAM_FOR(team, i, n) {
    Point p = {};
    AXES(d) p.x[d] = state[(STORED_POSITION + d) * n + i];
    AXES(d) work.image(d)[i] = state[(STORED_IMAGE + d) * n + i];
    UNROLL for (int row = 0; row < CARRIED_ROWS; row++) work.field(CARRIED + row)[i] = state[(STORED_CARRIED + row) * n + i];
    work.now()[i] = work.anchor()[i] = p;
    work.field(LABEL)[i] = i | state[STORED_ACTIVE * n + i] << 31;
  }
  TEAM_FOR_LANES(team, i, n) {
    if (HALF_LISTS) ForceSums(work).clear(i);
    F g[NORMALS];
    normals(run.key, (U)lane_ids(i), step - 1, halvings, g);
    AXES(d) at<U>(work.field(LAST_NOISE + d) + i) = bits(g[d]);
  }
}

constexpr int MAX_IMAGE = 2000000000;  // leaves a margin before the count wraps

// Stores the state, and the coordinates of a frame unless `frame` is negative. Returns whether an image count
// of this thread's particles is past what a frame can hold.
template <class Team> FN bool store_state(Team& team, const Run& run, const Work& work, u32* state, i64 frame) {
  const Launch& launch = work.launch;
  const int n = launch.n;
  bool too_far = false;
  TEAM_FOR(team, i, n) {
    const Point p = work.now()[i], anchor = work.anchor()[i];
    const int id = work.field(LABEL)[i] & ID_MASK;
    AXES(d) {
      const int image = work.image(d)[id] + crossings(anchor.x[d], p.x[d]);
      state[(STORED_POSITION + d) * n + id] = p.x[d];
      state[(STORED_IMAGE + d) * n + id] = image;
      if (frame < 0) continue;
      launch.positions[(frame * n + id) * DIM + d] = (p.x[d] >> 8) * (run.box[d] * 0x1p-24f);  // stays below the edge
      launch.images[(frame * n + id) * DIM + d] = image;
      too_far |= image > MAX_IMAGE || image < -MAX_IMAGE;
    }
    UNROLL for (int row = 0; row < CARRIED_ROWS; row++) state[(STORED_CARRIED + row) * n + id] = work.field(CARRIED + row)[i];
  }
  if (frame >= 0 && launch.headings) TEAM_FOR_LANES(team, i, n) {
    U heading[HEADING_WORDS];
    F e[DIM];
    read_heading(work, i, heading, e);
    for (int l = 0; l < W && i + l < n; l++)
      AXES(d) launch.headings[(frame * n + (work.field(LABEL)[i + l] & ID_MASK)) * DIM + d] = lane(e[d], l);
  }
  return too_far;
}

// Sums of multiples of 2^-30 in double precision: exact, and so free of their order, up to 8e6.
struct ExactSum {
  double sum[W] = {};
  static FN double rounded(float term) { return ((double)term + 0x1.8p22) - 0x1.8p22; }
  FN void add(F term) {
    UNROLL for (int l = 0; l < W; l++) sum[l] += rounded(lane(term, l));
  }
};

// Adds the high part of a value, which is rarely there, to a total. Returns the low part, for the caller to collect.
FN u64 add_high_part(Total& total, double value) {
  const double high = rint(value * 0x1p-16);
  if (high != 0) atomic_add(&total.high, (u64)(i64)high);
  return (i64)rint((value - high * 0x1p16) * 0x1p22);
}

// What a pair adds to the sums of one of its particles.
enum Measured { ENERGY, VIRIAL, FORCE, MEASURED = FORCE + DIM };
FN void pair_terms(const Run& run, const F* r, F r2, Pair pair, F* terms) {
  terms[ENERGY] = 0.5f * pair.energy * run.per_energy;
  terms[VIRIAL] = 0.5f * pair.force_over_r * r2 * run.per_energy;
  AXES(d) terms[FORCE + d] = pair.force_over_r * r[d] * run.per_energy;
}

// With half lists, sums the first `rows` terms of all pairs for each slot.
template <class Team> FN void measure_half_lists(Team& team, const Run& run, const Work& work, const float* unit, int rows) {
  TEAM_FOR(team, i, work.launch.n) for (int row = 0; row < rows; row++) work.measured(row)[i] = 0;
  team.sync();
  TEAM_FOR_LANES(team, i, work.launch.n) {
    const Neighbors own = owners(work, i);
    ExactSum sums[MEASURED];
    for_pairs(run, work, unit, i, gather(own.in(work.now())), [&](const F* r, F r2, Pair pair, Neighbors neighbors) {
      F terms[MEASURED];
      pair_terms(run, r, r2, pair, terms);
      for (int row = 0; row < rows; row++) {
        sums[row].add(terms[row]);
        const F reaction = row < FORCE ? terms[row] : -terms[row];
        for (int l = 0; l < W; l++) block_add(neighbors.in(work.measured(row))(l), ExactSum::rounded(lane(reaction, l)));
      }
    });
    for (int row = 0; row < rows; row++)
      for (int l = 0; l < W; l++) block_add(own.in(work.measured(row))(l), sums[row].sum[l]);
  }
  team.sync();
}

template <int FROM, int TO> FN void sum_over_pairs(const Run& run, const Work& work, const float* unit, int i, ExactSum* sums) {
  if (HALF_LISTS) {
    UNROLL for (int row = FROM; row < TO; row++) UNROLL for (int l = 0; l < W; l++) sums[row].sum[l] = work.measured(row)[i + l];
    return;
  }
  for_pairs(run, work, unit, i, load(work.now() + i), [&](const F* r, F r2, Pair pair, Neighbors) {
    F terms[MEASURED];
    pair_terms(run, r, r2, pair, terms);
    UNROLL for (int row = FROM; row < TO; row++) sums[row].add(terms[row]);
  });
}

// Energy, virial and the force on the walls in a frame, and each particle's force and energy if the launch asks for them.
template <class Team> FN void measure(Team& team, const Run& run, const Work& work, i64 frame) {
  const Launch& launch = work.launch;
  float unit[DIM];
  AXES(d) unit[d] = run.box[d] * 0x1p-32f;
  Totals& totals = launch.totals[frame];
  u64 low_energy = 0, low_virial = 0, low_wall_force = 0;
  if (HALF_LISTS) measure_half_lists(team, run, work, unit, launch.forces ? MEASURED : FORCE);
  TEAM_FOR_LANES(team, i, launch.n) {
    ExactSum sums[MEASURED], wall_force;
    Push push;
    sum_over_pairs<ENERGY, FORCE>(run, work, unit, i, sums);
    if (HAS_LANDSCAPE) {
      wall_force.add(feel_landscape(run, work, unit, i, load(work.now() + i), push) * run.per_energy);
      sums[ENERGY].add(push.energy * run.per_energy);
    }
    for (int l = 0; l < W && i + l < launch.n; l++) {
      low_energy += add_high_part(totals.energy, sums[ENERGY].sum[l]);
      low_virial += add_high_part(totals.virial, sums[VIRIAL].sum[l]);
      if (WALLS) low_wall_force += add_high_part(totals.wall_force, wall_force.sum[l]);
    }
    if (!launch.forces) continue;
    sum_over_pairs<FORCE, MEASURED>(run, work, unit, i, sums);  // in a pass of their own, which needs fewer registers
    if (HAS_LANDSCAPE) AXES(d) sums[FORCE + d].add(push.force[d] * run.per_energy);
    for (int l = 0; l < W && i + l < launch.n; l++) {
      double* out = launch.forces + (frame * launch.n + (work.field(LABEL)[i + l] & ID_MASK)) * (DIM + 1);
      AXES(d) out[d] = sums[FORCE + d].sum[l];
      out[DIM] = sums[ENERGY].sum[l];
    }
  }
  atomic_add(&totals.energy.low, low_energy);
  atomic_add(&totals.virial.low, low_virial);
  if (WALLS) atomic_add(&totals.wall_force.low, low_wall_force);
}
