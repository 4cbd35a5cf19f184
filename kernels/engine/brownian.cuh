// One step of overdamped Langevin dynamics with self-propulsion, at friction 1:
//
//   dr = (F + f e) dt + sqrt(2 T dt) ((1 - m) R_n + m R_n-1)     m = 0: Euler-Maruyama; m = 1/2: Leimkuhler-Matthews
//   e turns by sqrt(2 D_r dt) R about each axis across it
#pragma once
#include "engine/forces.cuh"
#include "core/philox.cuh"

struct alignas(16) StepSize {
  u32 key[2];
  ForceGrid grid;
  float dt, propulsion, kick, last_kick, spin, force_limit2, moved2;
  int halvings;
  float per_length[DIM], unit[DIM];
  FN StepSize(const Run& run, int halvings) : key{run.key[0], run.key[1]}, grid(run.force_limit * (1 << halvings)), halvings(halvings) {
    dt = run.dt / (1 << halvings);
    propulsion = run.propulsion;
    kick = sqrtf(2 * run.temperature * dt) * (1 - run.memory);
    last_kick = sqrtf(2 * run.temperature * dt) * run.memory;
    spin = sqrtf(2 * run.rotational_diffusion * dt) * (DIM == 2 ? 683565275.6f : 1.f);  // 2^32 / 2 pi
    force_limit2 = run.force_limit * run.force_limit * (1 << 2 * halvings);
    moved2 = 0.2499f * run.skin * run.skin;
    AXES(d) unit[d] = run.box[d] * 0x1p-32f;
    AXES(d) per_length[d] = (0x1p32f / (d ? 1 : 1 << SPECIES_BITS)) / run.box[d];
  }
};

static_assert(sizeof(StepSize) <= CONSTANT_BYTES, "the constants must fit their place in shared memory");

FN F dot(const F* a, const F* b) {
  F sum = a[0] * b[0];
  UNROLL for (int d = 1; d < DIM; d++) sum = mul_add(a[d], b[d], sum);
  return sum;
}

FN void read_heading(const Work& work, int i, F* e) {
#if DIM == 2
  turn(at<U>(work.field(HEADING) + i), e[0], e[1]);
#else
  AXES(d) e[d] = from_bits(at<U>(work.field(HEADING + d) + i));
#endif
}

FN void turn_heading(const Work& work, int i, const F* e, float spin, const F* g) {
#if DIM == 2
  at<U>(work.field(HEADING) + i) += (U)round_int(g[0] * spin);
#else
  const F along = dot(e, g);
  F turned[DIM];
  AXES(d) turned[d] = mul_add(spin, mul_add(-along, e[d], g[d]), e[d]);
  const F scale = inv_sqrt(dot(turned, turned));
  AXES(d) at<U>(work.field(HEADING + d) + i) = bits(turned[d] * scale);
#endif
}

struct Outcome { bool stale, blown_up; };  // for one thread's particles

// Writes the next positions. The lists are stale once a particle is half a skin from its anchor.
template <class Team> FN Outcome take_step(Team& team, const Run& run, const Work& work, const StepSize& size, u64 step) {
  const int n = work.launch.n;
  Outcome outcome = {false, false};
  TEAM_FOR_LANES(team, i, n) {
    if (OUTGROWS_CACHE) {
      const int ahead = i + slots_ahead();
      UNROLL for (int row = 0; row < FIELD_ROWS; row++) prefetch(work.field(row) + ahead);
      prefetch(work.anchor() + ahead);
      prefetch(work.count() + ahead);
    }
    Points me = load(work.now() + i);
    F force[DIM], e[DIM], g[NORMALS], travelled[DIM];
    const U label = at<U>(work.field(LABEL) + i);
    normals(size.key, label & ID_MASK, step, size.halvings, g);  // first: its long chain overlaps the pair loop
    pair_force(run, work, size.unit, size.grid, i, me, force);
    const F propulsion = (I)label < 0 ? all_lanes(size.propulsion) : F{};
    read_heading(work, i, e);
    AXES(d) {
      U& last = at<U>(work.field(LAST_NOISE + d) + i);
      const F noise = mul_add(size.kick, g[d], size.last_kick * from_bits(last));
      const F dr = mul_add(mul_add(propulsion, e[d], force[d]), size.dt, noise);
      me.x[d] += (U)round_int(dr * size.per_length[d]) << (d ? 0 : SPECIES_BITS);
      last = bits(g[d]);
    }
    turn_heading(work, i, e, size.spin, g + DIM);
    store(work.next() + i, me);
    const auto real = lane_ids(i) < n;
    outcome.blown_up |= any_lane(real & (dot(force, force) > size.force_limit2));
    outcome.stale |= any_lane(real & (separation(me, load(work.anchor() + i), size.unit, travelled) > size.moved2));
  }
  return outcome;
}
