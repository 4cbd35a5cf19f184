// Frames as the caller gave them: float or double positions, and one box for all or one each. Needs DIM.
#pragma once
#include "core/team.cuh"

#define INPUT_ARGUMENTS \
  const void *positions, int wide, const int *counts, const double *boxes, double box_x, double box_y, double box_z
#define INPUT_OF(frame) Input(frame, n, periodic, positions, wide, counts, boxes, box_x, box_y, box_z)

FN float not_a_number() { return sqrtf(-1.f); }

struct Input {
  const void* data;
  i64 first;
  int rows;  // those in use
  bool doubles, has_open_edge;
  double box[3];

  FN Input(int frame, int n, int periodic, INPUT_ARGUMENTS)
      : data(positions), first((i64)frame * n), rows(counts && counts[frame] < n ? counts[frame] : n),
        doubles(wide), has_open_edge(periodic != (1 << DIM) - 1), box{box_x, box_y, box_z} {
    if (boxes) {
      UNROLL for (int k = 0; k < DIM; k++) box[k] = boxes[(i64)frame * DIM + k];
    }
  }

  FN double coordinate(int i, int k) const {
    const i64 at = (first + i) * DIM + k;
    return doubles ? ((const double*)data)[at] : ((const float*)data)[at];
  }

  // In an open window, a row with a NaN is a particle that was not seen in this frame.
  FN bool absent(int i) const {
    bool missing = false;
    UNROLL for (int k = 0; k < DIM; k++) missing |= coordinate(i, k) != coordinate(i, k);
    return has_open_edge && missing;
  }
};
