// With half lists a pair is visited once, and the force on the neighbour is added to that particle's sum in memory.
// The sums are integers, so the order of the additions does not matter. They are zero between steps.
//
// A list then need not lie at its particle's slot. owners(work, i) are the particles of the lists from i on.
#pragma once
#include "engine/lists.cuh"

#ifdef __CUDACC__

struct ForceSums {
  struct Sum { u32 x[3]; }* sums;  // an odd length spreads a warp's additions over all banks of shared memory
  FN explicit ForceSums(const Work& work) : sums(work.array<Sum, SUMS>()) {}
  FN void add(Neighbors to, const Points& terms) const { AXES(d) block_add(to.in(sums)(0)->x + d, terms.x[d]); }
  FN void clear(int i) const { AXES(d) sums[i].x[d] = 0; }
  FN Points read(int i) const {
    Points out;
    AXES(d) out.x[d] = sums[i].x[d];
    return out;
  }
};

FN Neighbors owners(const Work&, u32 i) { return {i}; }
FN void sort_lists_by_length(const Work&) {}

#else

struct ForceSums {
  Point* sums;
  FN explicit ForceSums(const Work& work) : sums(work.array<Point, SUMS>()) {}
  FN void add(Neighbors to, const Points& terms) const { scatter_add(to.in(sums), terms); }
  FN void clear(int i) const { store(sums + i, {}); }
  FN Points read(int i) const { return load(sums + i); }
};

FN Neighbors owners(const Work& work, int i) { return {work.array<Group, OWNERS>()[i].entry}; }

// Lanes idle once their own list has ended, so lists of like length are put side by side: a counting sort in each window.
FN void sort_lists_by_length(const Work& work) {
  constexpr int WINDOW = 256, CLASSES = 128;
  for (int first = 0; first < work.launch.n; first += WINDOW) {
    const int size = work.launch.n - first < WINDOW ? work.launch.n - first : WINDOW;
    int *count = work.count() + first, lengths[WINDOW], longest = 0;
    for (int k = 0; k < size; k++) {
      lengths[k] = count[k];
      longest = count[k] > longest ? count[k] : longest;
    }
    auto class_of = [&](int k) { return longest - lengths[k] < CLASSES ? longest - lengths[k] : CLASSES - 1; };
    int next_place[CLASSES + 1] = {};
    for (int k = 0; k < size; k++) next_place[class_of(k) + 1]++;
    for (int c = 1; c < CLASSES; c++) next_place[c] += next_place[c - 1];

    Group* target[WINDOW];
    for (int k = 0; k < size; k++) {
      const int place = next_place[class_of(k)]++;
      count[place] = lengths[k];
      work.array<Group, OWNERS>()[first + place].entry[0] = (first + k) * ENTRY_SCALE;
      target[k] = work.list(first + place);
    }
    for (int g = 0; g * GROUP < longest; g++) {
      Group groups[WINDOW];
      for (int k = 0; k < size; k += TILE) UNROLL for (int l = 0; l < TILE; l++) groups[k + l] = work.list(first + k)[g * TILE + l];
      for (int k = 0; k < size; k++) target[k][g * TILE] = groups[k];
    }
  }
}

#endif
