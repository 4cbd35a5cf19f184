// Writing and reading the neighbour lists, whose layout is in run.cuh. This is the part that differs between the targets.
//
// A ListWriter collects one particle's list:
//   begin(list, own)
//   add(from, to, near)    takes those slots of the range, but for its own, in whose lanes near(slot) is negative.
//                          It may look at a few slots past the end. Past the capacity it only counts.
//   finish(near)           fills up the last group, and returns the count
//
// A ListReader goes through the lists of a thread's lanes, in batches:
//   take(left)             moves on to the next batch and returns its length, which may be more than is left
//   neighbors(e)           entry e of the batch. `.in(array)` makes a function from a lane to its neighbour's address.
#pragma once
#include "engine/run.cuh"

// A CPU overlaps the turns of short loops better than those of a long one. Reactions make the pair loop so long that
// it pays to take a batch of entries through it in stages. Otherwise a batch is one group, and stays in registers.
constexpr bool IN_STAGES = HALF_LISTS && W > 1;
constexpr int BATCH = IN_STAGES ? 16 : GROUP;

#ifdef __CUDACC__

struct ListWriter {
  Entry* entries;
  int capacity, own, count;
  FN explicit ListWriter(int capacity) : capacity(capacity) {}
  FN void begin(Group* list, int slot) { entries = (Entry*)list, own = slot, count = 0; }
  FN void put(u32 k, int slot) { entries[k + k / GROUP * (TILE - 1) * GROUP] = slot; }

  // Tests 32 slots before it stores any, so that the threads of a warp test in step.
  template <class Near> FN void add(int from, int to, Near near) {
    for (; from < to; from += 32) {
      const int length = to - from < 32 ? to - from : 32;
      u32 found = 0;
      NO_UNROLL for (int j = from + (length - 1) / 4 * 4; j >= from; j -= 4)
        UNROLL for (int e = 3; e >= 0; e--) found = __funnelshift_l(near(j + e), found, 1);  // shifts the sign bit in
      found &= ~0u >> (32 - length) & ~((u32)(own - from) < 32 ? 1u << (own - from) : 0);
      u32 k = count;
      count += __popc(found);
      if (count <= capacity) NO_UNROLL for (; found; found &= found - 1) put(k++, from + __ffs(found) - 1);
    }
  }
  template <class Near> FN int finish(Near) {
    if (count < capacity) NO_UNROLL for (u32 k = count; k % GROUP; k++) put(k, own);
    return count;
  }
};

struct Neighbors {
  u32 slot;
  template <class T> FN auto in(T* array) const { return [found = array + slot](int) { return found; }; }
};

// From global memory each group is loaded a turn early, unless it is too wide for the registers. It is kept in whole
// words, as taking it apart would wait for the load.
struct ListReader {
  static constexpr bool READS_AHEAD = !in_shared(LISTS) && ENTRY_BITS == 16;
  struct alignas(Group) Words { u32 word[sizeof(Group) / 4]; } current, next;
  const Group* groups;
  FN explicit ListReader(const Group* groups) : groups(groups) {
    if (READS_AHEAD) next = *(const Words*)groups;
  }
  FN int take(int left) {
    current = READS_AHEAD ? next : *(const Words*)groups;
    if (!READS_AHEAD || left > GROUP) groups += TILE;
    if (READS_AHEAD) next = *(const Words*)groups;
    return BATCH;
  }
  FN Neighbors neighbors(int e) const { return {ENTRY_BITS == 32 ? current.word[e] : __byte_perm(current.word[e / 2], 0, e % 2 ? 0x4432 : 0x4410)}; }
};

#else

// An entry is a slot times this, because an x86 address can multiply an index by 8 at most.
constexpr int ENTRY_SCALE = sizeof(Point) / 8;

// Ranges are short and uneven, and a loop over each would end in a mispredicted branch. So `add` only queues a
// range's vectors of slots, and one loop tests them all.
struct ListWriter {
  static constexpr int QUEUE = 64;
  Group* list;
  int capacity, own, count, queued;
  int* row = (int*)(shared_memory() + CONSTANT_BYTES);  // where the list gathers first
  int *starts = row + capacity + W, *ends = starts + QUEUE + W;
  FN explicit ListWriter(int capacity) : capacity(capacity) {}
  FN void begin(Group* groups, int slot) { list = groups, own = slot, count = queued = 0; }

  template <class Near> FN void add(int from, int to, Near near) {
    do {
      if (queued > QUEUE) test_queue(near);
      at<I>(starts + queued) = lane_ids(0) * W + from;
      at<I>(ends + queued) = I{} + to;
      const int vectors = (u32)(to - from + W - 1) / W;
      queued += vectors < W ? vectors : W;
    } while ((from += W * W) < to);
  }
  template <class Near> FN void test_queue(Near near) {
    for (int q = 0; q < queued; q++) {
      const I slots = lane_ids(starts[q]), chosen = near(starts[q]) & (slots - ends[q]);
      pack(slots, starts[q], lane_bits(HALF_LISTS ? chosen : chosen & (slots != own)));  // nothing is ahead of itself
    }
    queued = 0;
  }
  FN void pack(I slots, int first, u32 chosen) {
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
    at<I>(end) = *(const I*)packings.lanes[chosen] + first;
#endif
    count += __builtin_popcount(chosen);
  }
  template <class Near> FN int finish(Near near) {
    typedef int Slots __attribute__((vector_size(4 * GROUP), aligned(4), may_alias));
    typedef Entry Entries __attribute__((vector_size(sizeof(Group)), may_alias));
    test_queue(near);
    const int kept = count < capacity ? count : capacity;
    at<I>(row + kept) = I{} + own;
    for (int g = 0; g * GROUP < kept; g++) at<Entries>(list + g * TILE) = __builtin_convertvector(at<Slots>(row + g * GROUP) * ENTRY_SCALE, Entries);
    return count;
  }
};

struct Neighbors {
  const Entry* entries;
  template <class T> FN auto in(T* array) const {
    return [array, entries = entries](int l) { return (T*)((char*)array + entries[l * GROUP] * (sizeof(T) / ENTRY_SCALE)); };
  }
};

struct ListReader {
  const Group *groups, *current;
  FN explicit ListReader(const Group* groups) : groups(groups) {}
  FN int take(int left) {
    current = groups;
    groups += BATCH / GROUP * TILE;
    return IN_STAGES && left < BATCH ? left : BATCH;
  }
  FN Neighbors neighbors(u32 e) const { return {current[e / GROUP * TILE].entry + e % GROUP}; }
};

#endif
