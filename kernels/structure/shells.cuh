// The layout that the shell descriptors' kernels share. REAL is float.
//
// One order of a particle is a row: G of species A and of B at 50 radii, then q_l for l = 1 ... 12 at 16 radii each.
// Rows are kept in the order of the grid's slots, so that neighbours are close in memory.
#pragma once
#include "core/lanes.cuh"
#include "structure/grid.cuh"

constexpr int RADII = 50, SHELLS = 16, DEGREES = 12, ORDERS = 3;
constexpr int COLUMNS = 2 * RADII + DEGREES * SHELLS, STRIDE = 304;
constexpr float LOG2_E = 1.44269504f;

// A buffer of rows has 16 floats to spare, so that rows can start on cache lines.
FN float* row_of(float* buffer, i64 slot) { return buffer + (-(i64)buffer >> 2 & 15) + slot * STRIDE; }

// `out_rows` (frames, n) gives each particle's row of the result, or -1 if it is not wanted.
FN float* result_of(const Grid& grid, int slot, const i64* out_rows, float* out, int order) {
  const i64 row = out_rows[grid.base + grid.ids[slot]];
  return row < 0 ? nullptr : out + (row * ORDERS + order) * COLUMNS;
}
