// Numbers for each particle that do not depend on orientation, units, N or the box. One block a frame.
//
// Each particle gets a row of fields from its own bonds. A ring replaces every row by the mean of itself and its
// bonded neighbours' rows, so m rings average over about sqrt(m) spacings. The invariants are the sizes of the
// fields after some of the rings. The row of an edge particle stays 0, and so drops out of the means.
#include "structure/bonds.cuh"
#include "structure/layers.cuh"

enum Field { KNOWN, LOG_SPACING, COORDINATION, SPREAD, UNLIKE, NEAR, FAR = NEAR + 2, Q4 = FAR + 2,
             Q6 = Q4 + ORDER_4, FIELDS = Q6 + ORDER_6,
             FILLING = COORDINATION, LOG_CROWD = SPREAD };  // in the place of two that are spent by then
constexpr int ROW = DIM == 2 ? 16 : 32;  // FIELDS, in whole vectors
static_assert(FIELDS <= ROW, "a row must hold the fields");

// As in hpcsim/structure/surroundings.py. Each scale is a column of Q4_OUT, Q6_OUT and DENSITY_OUT.
enum Scale { OWN, SHORT, MEDIUM, LONG, SCALES };
enum Column { Q4_OUT = 0, Q6_OUT = SCALES, DENSITY_OUT = 2 * SCALES, FILLING_OUT = 3 * SCALES, NEAR_OUT, FAR_OUT,
              DEFECT_OUT, SPREAD_OUT, UNLIKE_OUT, COLUMNS };

// A particle is at an edge if the others within REACH spacings lie more than LOPSIDED of that to one side of it.
// That finds the rim of a field of any shape, whatever window is drawn around it. Where nothing is unseen, only a wall
// makes an edge.
FN bool at_edge(const Grid& grid, const float* r, float spacing) {
  constexpr float REACH = DIM == 2 ? 4.f : 3.f, LOPSIDED = DIM == 2 ? .15f : .1f;
  const float radius = REACH * spacing;
  if (!grid.open_axes() && !grid.meets_wall(r, radius)) return false;
  float total = 0, centre[DIM] = {};
  grid.for_neighbors(r, radius, [&](int, const float* d, float r2) {
    const float weight = 1 - r2 / (radius * radius);
    total += weight;
    UNROLL for (int k = 0; k < DIM; k++) centre[k] += weight * d[k] / radius;
  });
  return dot(centre, centre) > LOPSIDED * LOPSIDED * total * total;
}

FN void write_scale(const float* row, int scale, float density, float* out) {
  out[Q4_OUT + scale] = size_of(row + Q4, ORDER_4), out[Q6_OUT + scale] = size_of(row + Q6, ORDER_6);
  out[DENSITY_OUT + scale] = density;
}

// What a particle keeps of its bonds for the rings.
struct Links {
  int count, slot[MOST_BONDS];
  float weight[MOST_BONDS];
};

FN void own_fields(const Grid& grid, int slot, const int* species, Bonds& bonds, Links& links, float* row) {
  float r[DIM];
  grid.position(slot, r);
  bonds.find(grid, r);
  for (int f = 0; f < ROW; f++) row[f] = 0;
  links.count = bonds.count;
  if (at_edge(grid, r, bonds.spacing)) return;

  float total = 1e-6f, squares = 0, unlike = 0;
  for (int b = 0; b < bonds.count; b++) {
    const float weight = bonds.weight[b], stretch = bonds.length[b] / bonds.spacing - 1;
    links.slot[b] = bonds.slot[b], links.weight[b] = weight;
    total += weight, squares += weight * stretch * stretch;
    unlike += weight * (species[grid.ids[bonds.slot[b]]] != species[grid.ids[slot]]);
  }
  bonds.mean_harmonics(row + Q4);
  row[KNOWN] = 1, row[LOG_SPACING] = logf(bonds.spacing / grid.spacing()), row[COORDINATION] = total;
  row[SPREAD] = sqrtf(squares / total), row[UNLIKE] = unlike / total;
}

FN void ring(const float* own, const float* rows, const Links& links, float* mean) {
  F sums[ROW / W];
  UNROLL for (int f = 0; f < ROW; f += W) sums[f / W] = at<const F>(own + f);
  for (int b = 0; own[KNOWN] > 0 && b < links.count; b++) {
    const float* other = rows + (i64)links.slot[b] * ROW;
    UNROLL for (int f = 0; f < ROW; f += W) sums[f / W] = mul_add(at<const F>(other + f), links.weight[b], sums[f / W]);
  }
  const float scale = own[KNOWN] > 0 ? 1 / lane(sums[0], KNOWN) : 0;
  UNROLL for (int f = 0; f < ROW; f += W) at<F>(mean + f) = sums[f / W] * scale;
}

// The mean of a field over the known rows, summed in one fixed order. Takes 2 PARTS doubles of shared memory.
constexpr int PARTS = 64;
FN float frame_mean(const float* rows, int count, int field) {
  double* sums = (double*)shared_memory();
  block_sync();
  BLOCK_FOR(part, PARTS) {
    double known = 0, total = 0;
    for (i64 s = part; s < count; s += PARTS) known += rows[s * ROW + KNOWN], total += rows[s * ROW + field];
    sums[2 * part] = known, sums[2 * part + 1] = total;
  }
  block_sync();
  double known = 1e-9, total = 0;
  for (int part = 0; part < PARTS; part++) known += sums[2 * part], total += sums[2 * part + 1];
  return (float)(total / known);
}

// `all_rows` is (frames, 2, n, ROW), with 16 floats to spare. Edge and absent particles are not written to `table`.
KERNEL(256) void invariants(GRID_ARGUMENTS, const int* species, Links* all_links, float* all_rows, float* table) {
  const Grid grid = GRID_OF(block_index());
  if (grid.count <= (grid.wraps ? 0 : SHELL)) return;
  Links* links = all_links + grid.base;
  float* rows = all_rows + (-(i64)all_rows >> 2 & 15) + 2 * grid.base * ROW;  // on a cache line
  float* other = rows + (i64)n * ROW;

  const auto rings = [&](int count) {
    for (int turn = 0; turn < count; turn++) {
      block_sync();
      BLOCK_FOR(s, grid.count) ring(rows + (i64)s * ROW, rows, links[s], other + (i64)s * ROW);
      float* const spent = rows;
      rows = other, other = spent;
    }
  };
  // A thread has the same slots in every loop, so it may use their rows without a barrier.
  const auto for_known = [&](auto visit) {
    BLOCK_FOR(s, grid.count) {
      if (rows[(i64)s * ROW + KNOWN] > 0) visit(s, rows + (i64)s * ROW, table + (grid.base + grid.ids[s]) * COLUMNS);
    }
  };

  Bonds bonds = {};
  BLOCK_FOR(s, grid.count) own_fields(grid, s, species + grid.base, bonds, links[s], rows + (i64)s * ROW);
  const float usual = frame_mean(rows, grid.count, LOG_SPACING);
  const auto density = [&](const float* row) { return DIM * (usual - row[LOG_SPACING]); };
  for_known([&](int, const float* row, float* out) {
    write_scale(row, OWN, density(row), out), out[DEFECT_OUT] = row[COORDINATION];
  });

  rings(1);
  for_known([&](int, const float* row, float* out) {
    write_scale(row, SHORT, density(row), out), out[DEFECT_OUT] = fabsf(out[DEFECT_OUT] - row[COORDINATION]);
    out[SPREAD_OUT] = row[SPREAD], out[UNLIKE_OUT] = row[UNLIKE];
  });

  rings(3);
  for_known([&](int, const float* row, float* out) { write_scale(row, MEDIUM, density(row), out); });

  rings(12);  // The spacing is now known well enough to keep the phase of far layers.
  for_known([&](int s, float* row, float*) {
    const Surroundings found(grid, s, expf(row[LOG_SPACING]) * grid.spacing(), expf(usual) * grid.spacing());
    found.near.write(row + NEAR), found.far.write(row + FAR);
    row[FILLING] = found.near.filling(), row[LOG_CROWD] = logf(sum_of(found.crowd));
  });

  rings(4);
  const float usual_crowd = frame_mean(rows, grid.count, LOG_CROWD);
  for_known([&](int, const float* row, float* out) {
    write_scale(row, LONG, row[LOG_CROWD] - usual_crowd, out);
    out[NEAR_OUT] = size_of(row + NEAR, 2), out[FAR_OUT] = size_of(row + FAR, 2), out[FILLING_OUT] = row[FILLING];
  });
}
