// One step of overdamped Langevin dynamics with self-propulsion, at friction 1:
//
//   dr = (F + f e) dt + sqrt(2 T dt) ((1 - m) R_n + m R_n-1)     m = 0: Euler-Maruyama; m = 1/2: Leimkuhler-Matthews
//
// F comes from pairs and the landscape, and f e from the swimmer.
#pragma once
#include "engine/forces.cuh"
#include "engine/landscape.cuh"
#include "propulsion/swimmer.cuh"

struct alignas(16) StepSize {
  u32 key[2];
  ForceGrid grid;
  float kick, last_kick, force_limit2, moved2;
  int halvings;
  float dt, per_length[DIM], unit[DIM];  // in this order, the pair loop gets `unit` with one aligned load
  Swimmer swimmer;
  FN StepSize(const Run& run, int halvings)
      : key{run.key[0], run.key[1]}, grid(run.force_limit * (1 << halvings)), halvings(halvings), dt(run.dt / (1 << halvings)), swimmer(run, dt) {
    kick = sqrtf(2 * run.temperature * dt) * (1 - run.memory);
    last_kick = sqrtf(2 * run.temperature * dt) * run.memory;
    force_limit2 = run.force_limit * run.force_limit * (1 << 2 * halvings);
    moved2 = 0.2499f * run.skin * run.skin;
    AXES(d) unit[d] = run.box[d] * 0x1p-32f;
    AXES(d) per_length[d] = (0x1p32f / (d ? 1 : 1 << SPECIES_BITS)) / run.box[d];
  }
};

static_assert(sizeof(StepSize) <= CONSTANT_BYTES, "the constants must fit their place in shared memory");

struct Outcome { bool stale, blown_up; };  // for one thread's particles

// Writes the next positions. The lists may be stale once a particle is half a skin from its anchor.
template <class Team> FN Outcome take_step(Team& team, const Run& run, const Work& work, const StepSize& size, u64 step) {
  const int n = work.launch.n;
  Outcome outcome = {false, false};
  TEAM_FOR_LANES(team, i, n) {
    if (OUTGROWS_CACHE) {
      const int ahead = i + slots_ahead();
      UNROLL for (int row = 0; row < FIELD_ROWS; row++) prefetch(work.field(0) + (u32)(row * work.launch.padded + ahead));
      prefetch(work.anchor() + ahead);
      prefetch(work.count() + ahead);
    }
    Points me = load(work.now() + i);
    F force[DIM], e[DIM], g[NORMALS], travelled[DIM];
    const U label = at<U>(work.field(LABEL) + i);
    const U spare = normals(size.key, label & ID_MASK, step, size.halvings, g);  // first: its long chain overlaps the pair loop
    pair_force(run, work, size.unit, size.grid, i, me, force);
    if (HAS_LANDSCAPE) {
      Push push;
      feel_landscape(run, work, size.unit, i, me, push);
      AXES(d) force[d] += push.force[d];
    }
    U heading[HEADING_WORDS];
    read_heading(work, i, heading, e);
    const F propulsion = size.swimmer.propulsion(label, species_of(me));
    AXES(d) {
      U& last = at<U>(work.field(LAST_NOISE + d) + i);
      const F noise = mul_add(size.kick, g[d], size.last_kick * from_bits(last));
      const F dr = mul_add(mul_add(propulsion, e[d], force[d]), size.dt, noise);
      me.x[d] += (U)round_int(dr * size.per_length[d]) << (d ? 0 : SPECIES_BITS);
      last = bits(g[d]);
    }
    size.swimmer.heading.advance(heading, e, g + DIM);
    size.swimmer.tumble(heading, spare, size.key, label & ID_MASK, step, size.halvings);
    UNROLL for (int h = 0; h < HEADING_WORDS; h++) at<U>(work.field(HEADING + h) + i) = heading[h];
    store(work.next() + i, me);
    const auto real = lane_ids(i) < n;
    outcome.blown_up |= any_lane(real & (dot(force, force) > size.force_limit2));
    if (HAS_LANDSCAPE) outcome.blown_up |= any_lane(real & (is_not_a_number(dot(force, force)) | through_a_wall(me)));
    outcome.stale |= any_lane(real & (separation(me, load(work.anchor() + i), size.unit, travelled) > size.moved2));
  }
  return outcome;
}
