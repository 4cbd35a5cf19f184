// Sorts a run's particles by cell. Cells are narrow along x and at least one reach wide along the other axes,
// so the candidates for a particle's neighbours are a few runs of consecutive slots.
// The order within a cell depends on timing. Nothing that is computed depends on that order.
#pragma once
#include "engine/run.cuh"

// Shares 0 <= i < n among a team's threads, one value or one set of lanes at a time.
#define TEAM_FOR_STEP(team, i, n, step) \
  for (int i = team.begin(n) + thread_index() * step, i##_end = team.end(n); i < i##_end; i += thread_count() * step)
#define TEAM_FOR(team, i, n) TEAM_FOR_STEP(team, i, n, 1)
#define TEAM_FOR_LANES(team, i, n) TEAM_FOR_STEP(team, i, n, W)

FN int cell_along(u32 x, int cells) { return (u64)x * (u32)cells >> 32; }

FN int cell_of(const Point& p, const int* cells) {
  int cell = 0;
  AXES(d) cell = cell * cells[DIM - 1 - d] + cell_along(p.x[DIM - 1 - d], cells[DIM - 1 - d]);
  return cell;
}

// Running totals in place: a Brent-Kung scan of radix 16.
template <class Team> FN void accumulate(Team& team, int* values, int n) {
  constexpr int RADIX = 16;
  int stride = 1;
  for (;; stride *= RADIX) {
    const int count = n / stride;
    TEAM_FOR(team, chunk, (count + RADIX - 1) / RADIX) {
      const int end = chunk * RADIX + RADIX < count ? chunk * RADIX + RADIX : count;
      NO_UNROLL for (int e = chunk * RADIX, sum = 0; e < end; e += 4) {
        int *four = values + (e + 1) * stride - 1, read[4];  // all are read before any is written, so that the loads overlap
        UNROLL for (int k = 0; k < 4; k++) read[k] = e + k < end ? four[k * stride] : 0;
        UNROLL for (int k = 0; k < 4; k++) if (e + k < end) four[k * stride] = sum += read[k];
      }
    }
    team.sync();
    if (count <= RADIX) break;
  }
  while (stride /= RADIX) {
    TEAM_FOR(team, e, n / stride)
      if (e >= RADIX && e % RADIX != RADIX - 1) values[(e + 1) * stride - 1] += values[e / RADIX * RADIX * stride - 1];
    team.sync();
  }
}

template <class Team> FN void sort_by_cell(Team& team, const Run& run, Work& work) {
  const int n = work.launch.n;
  int cells[DIM], total = 1;
  AXES(d) total *= cells[d] = run.cells[d];
  int *start = work.cell_start(), *place = work.count();
  TEAM_FOR(team, c, total + 1) start[c] = 0;
  team.sync();
  TEAM_FOR(team, i, n) {
    const Point p = work.now()[i], anchor = work.anchor()[i];
    place[i] = team.add(start + 1 + cell_of(p, cells), 1);
    AXES(d) if (const int crossed = crossings(anchor.x[d], p.x[d])) work.image(d)[work.field(LABEL)[i] & ID_MASK] += crossed;
  }
  team.sync();
  accumulate(team, start + 1, total);
  TEAM_FOR(team, i, n) {
    const Point p = work.now()[i];
    const int slot = start[cell_of(p, cells)] + place[i];
    work.next()[slot] = p;
    UNROLL for (int row = 0; row < FIELD_ROWS; row++) work.spare(row)[slot] = work.field(row)[i];
  }
  work.side ^= 1;
  team.sync();
  TEAM_FOR_LANES(team, i, n) {
    UNROLL for (int l = 0; l < W; l++) work.anchor()[i + l] = work.now()[i + l];
    UNROLL for (int row = 0; row < FIELD_ROWS; row++) at<U>(work.field(row) + i) = at<U>(work.spare(row) + i);
  }
  if (SIZED) team.sync();  // the lists need the diameters of other threads' particles
}
