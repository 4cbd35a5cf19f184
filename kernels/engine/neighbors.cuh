// Verlet lists: for each particle, the slots of all others within the cutoff of their pair plus the skin.
#pragma once
#include "engine/cells.cuh"

// Collects one particle's list. `add` takes the slots of a range, but for its own, in whose lanes near(slot) holds;
// it may look at a few slots past the end. Past the capacity it only counts. `finish` fills up the last group.
#ifdef __CUDACC__

struct ListWriter {
  Group* list;
  int capacity, own, count;
  FN void put(u32 k, int slot) {
    if (k < capacity) list[k / GROUP * TILE].entry[k % GROUP] = slot;
  }
  // Tests 32 slots before it stores any, so that the threads of a warp test in step.
  template <class Near> FN void add(int from, int to, Near near) {
    for (; from < to; from += 32) {
      const int length = to - from < 32 ? to - from : 32;
      u32 found = 0;
      _Pragma("unroll 1") for (int k = 0; k < length; k += 4) {
        u32 four = 0;
        UNROLL for (int e = 0; e < 4; e++) if (near(from + k + e)) four |= 1 << e;
        found |= four << k;
      }
      found &= ~0u >> (32 - length) & ~((u32)(own - from) < 32 ? 1u << (own - from) : 0);
      for (; found; found &= found - 1) put(count++, from + __ffs(found) - 1);
    }
  }
  FN void finish() {
    _Pragma("unroll 1") for (u32 k = count; k % GROUP; k++) put(k, own);
  }
};

#else

struct ListWriter {
  Group* list;
  int capacity, own, count;
  int* row = (int*)(shared_memory() + CONSTANT_BYTES);  // where the list gathers first
  template <class Near> FN void add(int from, int to, Near near) {
    for (int j = from; j < to; j += W) {
      const I slots = lane_ids(j);
      pack(slots, lane_bits(near(j) & (slots < to) & (slots != own)));
    }
  }
  FN void pack(I slots, u32 chosen) {
    int* end = row + (count < capacity ? count : capacity);
#if LANES == 16
    at<I>(end) = (I)_mm512_mask_compress_epi32((Wide)slots, chosen, (Wide)slots);
#else
    struct Packings {  // for each choice of lanes, those lanes in order
      alignas(64) int lanes[1 << W][W] = {};
      constexpr Packings() {
        for (int choice = 0; choice < 1 << W; choice++)
          for (int l = 0, k = 0; l < W; l++)
            if (choice >> l & 1) lanes[choice][k++] = l;
      }
    };
    static constexpr Packings packings;
    at<I>(end) = *(const I*)packings.lanes[chosen] + slots[0];
#endif
    count += __builtin_popcount(chosen);
  }
  FN void finish() {
    typedef int Slots __attribute__((vector_size(4 * GROUP), aligned(4), may_alias));
    typedef Entry Entries __attribute__((vector_size(sizeof(Group)), may_alias));
    const int kept = count < capacity ? count : capacity;
    at<I>(row + kept) = I{} + own;
    for (int g = 0; g * GROUP < kept; g++) at<Entries>(list + g * TILE) = __builtin_convertvector(at<Slots>(row + g * GROUP), Entries);
  }
};

#endif

// values[species], lane by lane.
FN F for_species(U species, const F* values) {
  F value = values[0];
  UNROLL for (u32 s = 1; s < SPECIES; s++) value = species == s ? values[s] : value;
  return value;
}

FN F by_species(U species, const float* values) {
  F in_lanes[SPECIES];
  UNROLL for (int s = 0; s < SPECIES; s++) in_lanes[s] = all_lanes(values[s]);
  return for_species(species, in_lanes);
}

FN F pair_diameter(F d1, F d2, float non_additivity) {
  return (d1 + d2) * mul_add(from_bits(bits(d1 - d2) & 0x7fffffffu), -0.5f * non_additivity, 0.5f);
}

// The cells next to a coordinate's own, each once: `count` of them from `first` on, wrapping round.
struct Nearby {
  int first, count, cells;
  FN Nearby(u32 x, int cells) : first(cells < 3 ? 0 : cell_along(x, cells) - 1), count(cells < 3 ? cells : 3), cells(cells) {}
  FN int operator[](int k) const { return first + k < 0 ? cells - 1 : first + k == cells ? 0 : first + k; }
};

// Returns the length of the longest list that this thread made.
template <class Team> FN int build_lists(Team& team, const Run& run, const Work& work) {
  const Point* points = work.now();
  const int columns = run.cells[0], rows = run.cells[1], layers = DIM == 3 ? run.cells[DIM - 1] : 1;
  const bool whole_rows = 2.01f * (run.reach / run.box[0] + 1.f / columns) >= 1.f;
  const u32 span = whole_rows ? 0 : (u32)(run.reach / run.box[0] * 0x1p32f);
  float unit[DIM];
  AXES(d) unit[d] = run.box[d] * 0x1p-32f;
  int longest = 0;
  ListWriter writer = {nullptr, work.launch.capacity};
  TEAM_FOR(team, i, work.launch.n) {
    const Point own = points[i];
    const Points me = in_all_lanes(own);
    const PairType* pair = run.pair[lane(species_of(me), 0)];
#if SIZED
    const F own_diameter = all_lanes(work.diameters()[i]);
    F cutoff[SPECIES];  // negative where a pair is turned off
    UNROLL for (int s = 0; s < SPECIES; s++) cutoff[s] = all_lanes(pair[s].cutoff2 ? sqrtf(pair[s].cutoff2) : -1e30f);
#else
    F reach2[SPECIES];
    UNROLL for (int s = 0; s < SPECIES; s++) reach2[s] = all_lanes(pair[s].reach2);
#endif
    writer.list = work.list(i);
    writer.count = 0;
    writer.own = i;
    auto near = [&](int j) {
      const Points other = load(points + j);
      F r[DIM];
#if SIZED
      const F sigma = pair_diameter(own_diameter, at<F>(work.diameters() + j), run.non_additivity);
      const F reach = maximum(mul_add(for_species(species_of(other), cutoff), sigma, run.skin), F{});
      return separation(me, other, unit, r) < reach * reach;
#else
      return separation(me, other, unit, r) < for_species(species_of(other), reach2);
#endif
    };
    const int left = whole_rows ? 0 : cell_along(own.x[0] - span, columns);
    const int right = whole_rows ? columns : cell_along(own.x[0] + span, columns) + 1;
    const bool wraps = right <= left;
    const Nearby ys(own.x[1], rows), zs(own.x[DIM - 1], layers);
    for (int z = 0; z < zs.count; z++)
      for (int y = 0; y < ys.count; y++) {
        const int* start = work.cell_start() + (zs[z] * rows + ys[y]) * columns;
        writer.add(start[left], start[wraps ? columns : right], near);
        if (wraps) writer.add(start[0], start[right], near);
      }
    writer.finish();
    work.count()[i] = writer.count;
    longest = writer.count > longest ? writer.count : longest;
  }
  return longest;
}
