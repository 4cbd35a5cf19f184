// Self-propulsion f e. A kind of swimmer is a `Heading`, which knows nothing of where its words are kept:
//
//   Heading(rates, dt)         the constants of a step
//   read(words, e)             the vector e
//   advance(words, e, g)       one step, from DIM normals
//   draw(words, g, uniform)    a new heading after a tumble, from DIM normals or 32 random bits
//
// The host includes one kind's file before this one: see hpcsim/engine/swimmers.py.
#pragma once
#include "core/philox.cuh"
#include "engine/neighbors.cuh"

enum Stream { TUMBLE_CHANCE = 1 << 8, TUMBLE_HEADING = 2 << 8 };  // added to the halvings in Philox's counter

// A tumble must pass two lots. The first takes the bits that the step's noise leaves over, and nearly always fails,
// so that further random numbers are rarely drawn.
struct Tumbles {
  u32 first_lot;
  float second_lot;
  FN Tumbles(const Rates& rates, float dt) {
    if (!TUMBLES) return;
    const float wins = -expm1f(-rates.tumble_rate * dt) * SPARE_VALUES;
    first_lot = (u32)ceilf(wins);
    second_lot = first_lot ? wins / first_lot * 0x1p31f : 0;
  }
};

struct Swimmer {
  float strength[BY_SPECIES ? SPECIES : 1];
  Heading heading;
  Tumbles tumbles;
  FN Swimmer(const Run& run, float dt) : heading(run.rates, dt), tumbles(run.rates, dt) {
    UNROLL for (int s = 0; s < (BY_SPECIES ? SPECIES : 1); s++) strength[s] = run.propulsion[s];
  }

  FN F propulsion(U label, U species) const {
    return (I)label < 0 ? (BY_SPECIES ? by_species(species, strength) : all_lanes(strength[0])) : F{};
  }

  FN void tumble(U* words, U spare, const u32* key, U id, u64 step, int halvings) const {
    const auto passed = spare < tumbles.first_lot;
    if (!TUMBLES || !any_lane(passed)) return;
    U random[4] = {id, U{} + (u32)step, U{} + (u32)(step >> 32), U{} + (u32)(halvings + TUMBLE_CHANCE)};
    philox(random, key[0], key[1]);
    const auto tumbling = passed & (to_float((I)(random[0] >> 1)) < tumbles.second_lot);
    F g[NORMALS];
    normals(key, id, step, halvings + TUMBLE_HEADING, g);
    U drawn[HEADING_WORDS];
    Heading::draw(drawn, g, random[1]);
    UNROLL for (int h = 0; h < HEADING_WORDS; h++) words[h] = tumbling ? drawn[h] : words[h];
  }
};

FN void read_heading(const Work& work, int i, U* words, F* e) {
  UNROLL for (int h = 0; h < HEADING_WORDS; h++) words[h] = at<U>(work.field(HEADING + h) + i);
  Heading::read(words, e);
}
