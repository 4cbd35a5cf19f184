// With half lists a pair is visited once, and the force on the neighbour is added to that particle's sum in memory.
// The sums are integers, so the order of the additions does not matter. They are zero between steps.
#pragma once
#include "engine/lists.cuh"

struct ForceSums {
#ifdef __CUDACC__
  struct Sum { u32 x[3]; }* sums;  // an odd length spreads a warp's additions over all banks of shared memory
  FN explicit ForceSums(const Work& work) : sums(work.array<Sum, SUMS>()) {}
  FN void add(Neighbors neighbors, const Points& terms) const { AXES(d) block_add(neighbors.in(sums)(0)->x + d, terms.x[d]); }
  FN void add_own(int i, const Points& terms) const { add({(u32)i}, terms); }
  FN void clear(int i) const { AXES(d) sums[i].x[d] = 0; }
  FN Points read(int i) const {
    Points out;
    AXES(d) out.x[d] = sums[i].x[d];
    return out;
  }
#else
  Point* sums;
  FN explicit ForceSums(const Work& work) : sums(work.array<Point, SUMS>()) {}
  FN void add(Neighbors neighbors, const Points& terms) const { scatter_add(neighbors.in(sums), terms); }
  FN void add_own(int i, Points terms) const {
    const Points before = read(i);
    AXES(d) terms.x[d] += before.x[d];
    store(sums + i, terms);
  }
  FN void clear(int i) const { store(sums + i, {}); }
  FN Points read(int i) const { return load(sums + i); }
#endif
};
