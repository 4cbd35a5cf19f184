// What the host and the engine's kernels agree on. hpcsim/engine/tables.py mirrors these structures.
//
// Macros: DIM; SPECIES; PARAMETERS, the potential's count; ENTRY_BITS, the width of a list entry;
// IN_SHARED, how many of the work arrays lie in shared memory; THREADS, the most that a block has;
// HALF_LISTS, whether a pair stands in only one of its particles' lists, which needs a team of one block.
// Each of WALLS (a bit an axis), EXTERNAL, SIZED, CHIRAL, TUMBLES and BY_SPECIES compiles a feature in.
//
// hpcsim/engine/fields.py declares a particle's fields, and gives each one's first row: STORED_HEADING and so on in
// a state, and HEADING and so on in the work arrays. The CARRIED_ROWS from STORED_CARRIED and CARRIED on are in both.
#pragma once
#include "core/box.cuh"

enum Status { FINE = 0, BLOWN_UP = 1, LIST_FULL = 2, OUT_OF_IMAGES = 3 };

// With diameters, the cutoff counts in the pair's, and energy_shift only tells whether there is a shift.
struct PairType { float cutoff2, reach2, energy_shift, parameter[PARAMETERS]; };

struct Run {
  u32 key[2];
  float box[DIM];
  float dt, temperature;
  Rates rates;        // a float for each of RATES in hpcsim/models/propulsion.py
  float wall_stiffness, non_additivity;
  float memory;       // weight of the last step's noise: 0 for Euler, 1/2 for Leimkuhler-Matthews
  float force_limit;  // a larger force on a particle means that the run has blown up
  float per_energy;   // a power of two, by which what is measured is multiplied before it is summed
  float reach, skin;  // the largest cutoff plus the skin; the skin
  float propulsion[SPECIES], external[EXTERNAL_PARAMETERS][SPECIES];
  int cells[DIM];
  PairType pair[SPECIES][SPECIES];
};

// A run is taken from stop to stop. Its state is stored at each, and a retry starts from the last.
struct Stop {
  u64 step;
  i64 frame;  // the output slot to fill there, or -1
  int row;    // of `Launch::runs`, on the way there. In a ramp each stop has its own.
  int stale;  // whether that row has another box or cutoff than the last, so that the lists are out of date
};

struct Progress {
  u64 step;
  int stop, stops;                   // the next stop, and how many there are
  int min_halvings, max_halvings;    // of the time step, on the way to one stop
  int retries, deepest;              // halvings in all, and the most since the last frame
  int status, longest_list, rebuilds;
  int blown_attempt;
  u32 arrived, raised[2], unused;    // the barrier of a team of several blocks
  int kept, side;                    // whether the work arrays still hold the run at `step`, and `Work::side`
};

// A sum over particles, on a grid of 2^-22: high 2^16 + low 2^-22, both in two's complement. One word would wrap at 2e12.
struct Total { u64 high, low; };
struct Totals { Total energy, virial, wall_force; u64 halvings; };

// A particle's label is its id, with the top bit set if it is active.
constexpr u32 ID_MASK = 0x7fffffffu;

// Shared memory begins with the constants of a step, which would otherwise take a quarter of a thread's registers.
constexpr int CONSTANT_BYTES = 128;

// Work arrays, in the order in which they earn a place in shared memory.
enum WorkArray { POINTS, SUMS, CELLS, FIELDS, ANCHORS, COUNTS, LISTS, SPARE, IMAGES, OWNERS, MEASURED_SUMS, WORK_ARRAYS };
FN constexpr bool in_shared(int array) { return array < IN_SHARED; }

struct Launch {
  const Run* runs;
  Progress* progress;
  const Stop* stops;  // [run][max_stops]
  u32* states;        // [run][STATE_ROWS][n]
  char* scratch;      // [run][scratch_bytes], zeroed when allocated
  float* positions;   // [frame][n][DIM]
  int* images;        // the same
  float* headings;    // the same, or null
  Totals* totals;     // [frame], zeroed
  double* forces;     // [frame][n][DIM + 1], force and energy; or null
  i64 scratch_bytes, offset[WORK_ARRAYS];
  int n, padded, capacity, max_stops;  // particles; the length of a work row; entries a list
  int team_blocks, unused;
};

FN F dot(const F* a, const F* b) {
  F sum = a[0] * b[0];
  UNROLL for (int d = 1; d < DIM; d++) sum = mul_add(a[d], b[d], sum);
  return sum;
}

// A list is stored in groups of entries, interleaved over a tile of particles, so that a warp or a SIMD unit
// reads consecutive bytes.
#if ENTRY_BITS == 16
typedef u16 Entry;
#else
typedef u32 Entry;
#endif
constexpr int GROUP = 4, TILE = W == 1 ? 32 : W;
constexpr bool OUTGROWS_CACHE = ENTRY_BITS == 32;
FN int slots_ahead() { return W == 1 ? thread_count() : 2 * W; }  // to the particles whose data is prefetched
struct alignas(GROUP * sizeof(Entry)) Group { Entry entry[GROUP]; };

// One run's work arrays. They are indexed by slot, a particle's place in cell order, except for the images.
struct Work {
  const Launch& launch;
  char* scratch;
  int side;  // which half of POINTS holds the current positions

  template <class T, int ARRAY> FN T* array() const {
    return in_shared(ARRAY) ? (T*)(shared_memory() + (int)launch.offset[ARRAY]) : (T*)(scratch + launch.offset[ARRAY]);
  }
  FN Point* now() const { return (Point*)(array<char, POINTS>() + opaque(side * launch.padded * (int)sizeof(Point))); }
  FN Point* next() const { return array<Point, POINTS>() + (side ^ 1) * launch.padded; }
  FN int* cell_start() const { return array<int, CELLS>(); }
  FN u32* field(int row) const { return array<u32, FIELDS>() + row * (i64)launch.padded; }  // 64 bits: one addition a row
  FN const float* diameters() const { return (const float*)field(DIAMETER); }
  FN Point* anchor() const { return array<Point, ANCHORS>(); }  // positions when the lists were built
  FN int* count() const { return array<int, COUNTS>(); }
  FN Group* list(u32 i) const { return array<Group, LISTS>() + (i / TILE * (TILE / GROUP * launch.capacity) + i % TILE); }
  FN double* measured(int row) const { return array<double, MEASURED_SUMS>() + row * launch.padded; }  // see state.cuh
  FN u32* spare(int row) const { return array<u32, SPARE>() + row * launch.padded; }
  FN int* image(int axis) const { return array<int, IMAGES>() + axis * launch.padded; }  // of the anchors, by id
};
