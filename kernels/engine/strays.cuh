// A stray is a particle that is over half a skin from its anchor. Without strays the lists are complete. With a few they
// nearly always still are, and on a CPU it is cheaper to make sure of that than to build them again.
#pragma once
#include "engine/forces.cuh"

constexpr bool CHECKS_STRAYS = W > 1 && !SIZED;
constexpr int PARTICLES_A_STRAY = 64;  // With more strays than that, checking them at each step costs more than it saves.

// Whether a particle is within the cutoff of another one that may have been out of reach when the lists were built.
FN bool meets_a_stranger(const Run& run, const Work& work, const CellSearch& search, const float* unit, int i) {
  const Point *now = work.now(), *anchors = work.anchor();
  const Points me = in_all_lanes(now[i]), my_anchor = in_all_lanes(anchors[i]);
  const PairType* pair = run.pair[lane(species_of(me), 0)];
  F cutoff2[SPECIES], reach2[SPECIES], r[DIM];
  UNROLL for (int s = 0; s < SPECIES; s++) cutoff2[s] = all_lanes(pair[s].cutoff2), reach2[s] = all_lanes(0.9999f * pair[s].reach2);
  I found = {};
  search.around(now[i], false, [&](int from, int to) {
    for (int j = from; j < to; j += W) {
      const Points other = load(now + j);
      const auto within = separation(me, other, unit, r) < for_species(species_of(other), cutoff2);
      const auto unlisted = separation(my_anchor, load(anchors + j), unit, r) >= for_species(species_of(other), reach2);
      found |= within & unlisted & (lane_ids(j) < to);
    }
  });
  return any_lane(found);
}

// Whether the lists must be built again, as far as this thread's particles tell. The cells hold the anchors, so a search
// finds all partners only while no particle is a whole skin from its own.
template <class Team> FN bool strays_spoil_lists(Team& team, const Run& run, const Work& work, const float* unit, float stray2) {
  const int n = work.launch.n;
  const CellSearch search(run, work);
  int allowed = (team.end(n) - team.begin(n)) / PARTICLES_A_STRAY;
  TEAM_FOR_LANES(team, i, n) {
    F travelled[DIM];
    const F distance2 = separation(load(work.now() + i), load(work.anchor() + i), unit, travelled);
    if (any_lane((lane_ids(i) < n) & (distance2 > stray2)))
      for (int l = 0; l < W && i + l < n; l++) {
        if (lane(distance2, l) <= stray2) continue;
        if (allowed-- == 0 || lane(distance2, l) > 4 * stray2 || meets_a_stranger(run, work, search, unit, i + l)) return true;
      }
  }
  return false;
}
