// Checks each frame and sorts its particles into the cells of grid.cuh. One block a frame.
// Within a cell particles stand in the order of their ids, so no result depends on the order of atomics.
#include "structure/grid.cuh"
#include "structure/input.cuh"

enum Fault { DUPLICATE = 1, CROWDED, OUTSIDE, NOT_FINITE };
constexpr int MOST_IN_A_CELL = 16384;

// Keeps one fault a frame, the same one whatever the order of the threads.
FN void report(u64* fault, Fault kind, int i, int j) { atomic_max(fault, (u64)kind << 60 | (u64)i << 30 | (u64)j); }

// Rows of cells are `row_width` mean spacings wide. There are never more cells than particles.
FN void choose_cells(const double* box, int count, float row_width, int* shape) {
  double volume = 1;
  for (int k = 0; k < DIM; k++) volume *= box[k];
  int left = greater(count, 1);
  const double width = row_width * (DIM == 2 ? sqrt(volume / left) : cbrt(volume / left));
  for (int k = DIM - 1; k > 0; k--) {
    shape[k] = (int)greater(1., lesser(box[k] / width + .5, (double)left));
    left /= shape[k];
  }
  shape[0] = left;
}

// Particle i, wrapped into the box. Returns its fault, or 0.
FN int wrap(const Input& input, const Grid& grid, int i, Real* r) {
  int fault = 0;
  UNROLL for (int k = 0; k < DIM; k++) {
    const double edge = input.box[k];
    double x = input.coordinate(i, k);
    if (!(x >= 0 && x < edge)) {
      if (x - x != 0) fault = NOT_FINITE;
      else if (!grid.bounded(k)) x -= edge * floor(x / edge);
      else if (x < -1e-6 * edge || x > edge + 1e-6 * edge) fault = greater(fault, (int)OUTSIDE);
      x = lesser(greater(x, 0.), edge);
    }
    r[k] = (Real)x < grid.box[k] || grid.bounded(k) ? (Real)x : 0;
  }
  return fault;
}

// Replaces each value by the sum up to and including it. Takes one int of shared memory a thread.
FN void running_sum(int* values, int length) {
  int* totals = (int*)shared_memory();
  const int share = (length + thread_count() - 1) / thread_count();
  const int first = lesser(thread_index() * share, length), end = lesser(first + share, length);
  int sum = 0;
  for (int i = first; i < end; i++) sum += values[i];
  totals[thread_index()] = sum;
  block_sync();
  sum = 0;
  for (int t = 0; t < thread_index(); t++) sum += totals[t];
  for (int i = first; i < end; i++) values[i] = sum += values[i];
  block_sync();
}

// `scratch` holds 2 n ints a frame. A frame with a fault gets a count of 0, so that searches skip it.
KERNEL(1024) void sort(GRID_ARGUMENTS, INPUT_ARGUMENTS, float row_width, int* scratch, u64* faults) {
  const int frame = block_index();
  const Input input = INPUT_OF(frame);
  int* shape = shapes + 4 * (i64)frame;
  if (first_in_block()) shape[3] = 0, faults[frame] = 0;
  block_sync();
  int present = 0;
  BLOCK_FOR(i, input.rows) present += !input.absent(i);
  block_add(shape + 3, present);
  block_sync();
  if (first_in_block()) {
    choose_cells(input.box, shape[3], row_width, shape);
    for (int k = 0; k < DIM; k++) edges[(i64)frame * DIM + k] = input.box[k];
  }
  block_sync();

  const Grid grid = GRID_OF(frame);
  int *cell_of = scratch + 2 * grid.base, *unordered = cell_of + n, cells = 1;
  UNROLL for (int k = 0; k < DIM; k++) cells *= grid.cells[k];
  BLOCK_FOR(c, cells + 1) grid.starts[c] = 0;
  BLOCK_FOR(j, SPARE) {
    UNROLL for (int k = 0; k < DIM; k++) grid.at[k][grid.count + j] = 0;
  }
  block_sync();

  bool failed = false;
  BLOCK_FOR(i, input.rows) {
    Real r[DIM];
    cell_of[i] = -1;
    if (input.absent(i)) continue;
    if (const int fault = wrap(input, grid, i, r)) {
      report(faults + frame, (Fault)fault, i, 0), failed = true;
      continue;
    }
    int c = 0;
    UNROLL for (int k = DIM - 1; k >= 0; k--)
      c = c * grid.cells[k] + lesser((int)(r[k] * grid.scale[k]), grid.cells[k] - 1);
    cell_of[i] = c;
    if (block_add(grid.starts + c, 1) == MOST_IN_A_CELL)
      report(faults + frame, CROWDED, 0, MOST_IN_A_CELL), failed = true;
  }

  if (!block_any(failed)) {
    running_sum(grid.starts, cells + 1);  // the cells' ends, which filling counts down to their starts
    BLOCK_FOR(i, input.rows) {
      if (cell_of[i] >= 0) unordered[block_add(grid.starts + cell_of[i], -1) - 1] = i;
    }
    block_sync();
    BLOCK_FOR(s, grid.count) {
      const int i = unordered[s], first = grid.starts[cell_of[i]], end = grid.starts[cell_of[i] + 1];
      int slot = first;
      for (int t = first; t < end; t++) slot += unordered[t] < i;
      Real r[DIM];
      wrap(input, grid, i, r);
      grid.ids[slot] = i;
      UNROLL for (int k = 0; k < DIM; k++) grid.at[k][slot] = r[k];
    }
    block_sync();
    BLOCK_FOR(s, grid.count) {
      for (int t = s + 1, end = grid.starts[cell_of[grid.ids[s]] + 1]; t < end && !failed; t++) {
        failed = true;
        UNROLL for (int k = 0; k < DIM; k++) failed &= grid.at[k][s] == grid.at[k][t];
        if (failed) report(faults + frame, DUPLICATE, grid.ids[s], grid.ids[t]);
      }
    }
  }
  if (block_any(failed) && first_in_block()) shape[3] = 0;
}
