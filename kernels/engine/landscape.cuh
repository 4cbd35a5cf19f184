// What acts on each particle by itself: walls, and an external potential. The latter is compiled in ahead of this file:
//
//   FN Push external(const F* x, const F* edge, F diameter, const F* parameter)
//
// Along an axis with walls, run.box is twice the edge. Particles keep to its lower half, so cells and lists need
// not know of walls, and a particle that has passed through either one has the top bit of its coordinate set.
#pragma once
#include "engine/neighbors.cuh"
#include "potentials/wall.cuh"

constexpr bool HAS_LANDSCAPE = WALLS || EXTERNAL;
FN bool has_walls(int axis) { return WALLS >> axis & 1; }

// Returns the force with which the lanes from slot i on press on the walls.
FN F feel_landscape(const Run& run, const Work& work, const float* unit, int i, const Points& me, Push& push) {
  const F diameter = SIZED ? from_bits(at<U>(work.field(DIAMETER) + i)) : all_lanes(1.f);
#if EXTERNAL
  F x[DIM], edge[DIM], parameter[EXTERNAL_PARAMETERS];
  AXES(d) x[d] = to_float((I)(me.x[d] >> 1)) * (2 * unit[d]);
  AXES(d) edge[d] = all_lanes(run.box[d] / (has_walls(d) ? 2 : 1));
  UNROLL for (int k = 0; k < EXTERNAL_PARAMETERS; k++) parameter[k] = by_species(species_of(me), run.external[k]);
  push = external(x, edge, diameter, parameter);
#else
  AXES(d) push.force[d] = F{};
  push.energy = F{};
#endif
  F pressing = {};
  AXES(d) if (has_walls(d)) {
    const auto lower = me.x[d] < 0x40000000u;
    const F h = to_float((I)(lower ? me.x[d] : 0x80000000u - me.x[d])) * unit[d];
    const Repulsion nearest = wall(h, 0.5f * diameter, run.wall_stiffness);
    push.force[d] += lower ? nearest.force : -nearest.force;
    push.energy += nearest.energy;
    pressing += nearest.force;
  }
  return pressing;
}

FN auto is_not_a_number(F value) { return (bits(value) << 1) > 0xff000000u; }

FN auto through_a_wall(const Points& me) {
  U any = {};
  AXES(d) if (has_walls(d)) any |= me.x[d];
  return (I)any < 0;
}
