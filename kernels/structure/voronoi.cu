// Voronoi cells, each clipped out of the box by itself, and their features. REAL is double.
//
// A cell is first clipped by the particles within a fixed reach, nearest first. A vertex is final once its empty
// sphere (centred on it, through the particle) holds no particle. That is certain if the sphere lies within the
// reach; otherwise the sphere is searched. So cells are exact however uneven the particles are.
#include "structure/cell.cuh"
#if DIM == 2
#include "structure/polygon.cuh"
#else
#include "structure/polyhedron.cuh"
#endif

constexpr int NEAR = DIM == 2 ? 32 : 64;         // the most particles within the reach
constexpr double REACH = DIM == 2 ? 1.9 : 1.85;  // in mean spacings
enum Feature { NEIGHBORS, VOLUME, SURFACE, OFFSET, NEIGHBOR_MAX, NEIGHBOR_MIN, PAIR_MAX, PAIR_MIN, VERTEX_MAX,
               VERTEX_MIN, TYPE, FEATURES };

// Returns the reach that was used: less than asked for where particles crowd.
FN double clip_near(const Grid& grid, const double* r, double reach, Polytope& cell) {
  double vectors[NEAR][DIM];
  int slots[NEAR], keys[NEAR], order[NEAR], count;
  for (;; reach *= .75) {
    const double reach2 = reach * reach;
    count = 0;
    grid.for_near(r, r, reach, [&](int j, const double* d, double d2) {
      const int c = count & (NEAR - 1);
      UNROLL for (int k = 0; k < DIM; k++) vectors[c][k] = d[k];
      slots[c] = j, count += (d2 < reach2) & (d2 > 0);
    });
    if (count < NEAR) break;
  }
  const double scale = (1 << 20) / (reach * reach);
  for (int c = 0; c < NEAR; c++) keys[c] = 1 << 30;
  for (int c = 0; c < count; c++) keys[c] = (int)(dot(vectors[c], vectors[c]) * scale) * NEAR + c;
  for (int c = 0; c < count; c++) {  // sorting by counting has no branches to mispredict
    int rank = 0;
    for (int other = 0; other < NEAR; other++) rank += keys[other] < keys[c];
    order[rank] = c;
  }
  for (int c = 0; c < count; c++) cell.clip(vectors[order[c]], slots[order[c]]);
  return reach;
}

// Clips by the first particle that a sphere meets as it grows from the particle into the empty sphere of vertex v.
// Returns false if there is none. Growing by steps keeps the search among few particles.
FN bool clip_far(const Grid& grid, const double* r, double reach, int v, Polytope& cell) {
  double p[DIM], centre[DIM], best[DIM];
  cell.get(v, p);
  const double radius = sqrt(dot(p, p));
  for (double part = lesser(reach / radius, 1.);; part = lesser(2 * part, 1.)) {
    UNROLL for (int k = 0; k < DIM; k++) centre[k] = r[k] + part * p[k];
    double met = part;
    int slot = -1;
    grid.for_near(r, centre, part * radius, [&](int j, const double* d, double d2) {
      const double along = dot(d, p);
      if (.5 * d2 >= met * along || cell.beyond(v, d, .5 * d2) <= cell.threshold(d)) return;
      met = .5 * d2 / along, slot = j;
      UNROLL for (int k = 0; k < DIM; k++) best[k] = d[k];
    });
    if (slot >= 0) return cell.clip(best, slot);
    if (!(part < 1)) return false;
  }
}

// What the empty spheres of a cell's vertices reach: a particle beyond it would have been a neighbour.
enum Place { INSIDE, AT_WALL, AT_EDGE };

FN Place build(const Grid& grid, int slot, double reach, Polytope& cell) {
  double r[DIM], low[DIM], high[DIM], p[DIM], size = 0;
  grid.position(slot, r);
  UNROLL for (int k = 0; k < DIM; k++) {
    low[k] = grid.bounded(k) ? -r[k] : -.5 * grid.box[k];
    // A face needs a normal, also for a particle that lies on the wall.
    if (grid.walled(k)) low[k] = lesser(greater(low[k], (1e-9 - 1) * grid.box[k]), -1e-9 * grid.box[k]);
    high[k] = low[k] + grid.box[k], size += grid.box[k];
  }
  cell.start(low, high, slot);
  cell.slack = 1e-14 * size;
  reach = clip_near(grid, r, reach, cell);
  for (int v = 0; v < cell.size && !cell.full; v++) {
    cell.get(v, p);
    if (4 * dot(p, p) < reach * reach || cell.state[v] != Cell::OPEN) continue;
    if (clip_far(grid, r, reach, v, cell)) v = -1;
    else cell.state[v] = Cell::SETTLED;
  }
  if (grid.wraps == (1 << DIM) - 1) return INSIDE;
  Place place = INSIDE;
  for (int v = 0; v < cell.size; v++) {
    cell.get(v, p);
    const double radius = sqrt(dot(p, p));
    UNROLL for (int k = 0; k < DIM; k++) p[k] += r[k];
    if (grid.sticks_out(p, radius)) return AT_EDGE;
    if (grid.meets_wall(p, radius)) place = AT_WALL;
  }
  return place;
}

struct Range {  // of squared distances
  double low = 1e300, high = 0;
  FN void add(double square, bool counts = true) {
    low = lesser(low, counts ? square : 1e300), high = greater(high, counts ? square : 0.);
  }
  FN void write(float* largest_then_smallest) const {
    largest_then_smallest[0] = (float)sqrt(high), largest_then_smallest[1] = (float)sqrt(low);
  }
};

// Counts of a frame's narrow gaps between vertices, of those among them that were taken as real, and of gaps up to
// ten times as wide.
enum Census { NARROW_GAPS, NARROW_AND_REAL, NEARLY_NARROW, CENSUS_COLUMNS };

// Squares have the order of their bits. Compilers put a minimum of integers into vectors, but not one of doubles.
union Square { double value; i64 bits; };

// Distances from the particle to the vertices, and between distinct ones. `nearest2` is that to the nearest neighbour.
FN void vertex_features(const Polytope& cell, Resolution resolution, double nearest2, float* features, int* census) {
  const double same2 = resolution.width2(nearest2), narrow2 = Resolution::NARROW * Resolution::NARROW * nearest2;
  double points[DIM][CAPACITY], p[DIM];
  int count = 0, found[CENSUS_COLUMNS] = {};
  for (int v = 0; v < cell.size; v++) {
    UNROLL for (int k = 0; k < DIM; k++) points[k][count] = cell.vertex[k][v];
    count += cell.state[v] != Cell::GONE;
  }
  const auto gap2_of = [&](int a, int b) {
    double gap[DIM];
    UNROLL for (int k = 0; k < DIM; k++) gap[k] = points[k][a] - points[k][b];
    return dot(gap, gap);
  };
  Range radii, pairs;
  for (int a = 0; a < count; a++) {
    UNROLL for (int k = 0; k < DIM; k++) p[k] = points[k][a];
    radii.add(dot(p, p));
    if (DIM == 3 && a) {  // Most vertices have no narrow gap, and need only this loop without branches.
      Square low = {1e300}, high = {0};
      for (int b = 0; b < a; b++) {
        const Square gap2 = {gap2_of(a, b)};
        low.bits = lesser(low.bits, gap2.bits), high.bits = greater(high.bits, gap2.bits);
      }
      if (low.value > greater(same2, 100 * narrow2)) {
        pairs.add(low.value), pairs.add(high.value);
        continue;
      }
    }
    for (int b = 0; b < a; b++) {
      const double gap2 = gap2_of(a, b);
      pairs.add(gap2, gap2 > same2);
      if (gap2 > 100 * narrow2) continue;
      found[gap2 > narrow2 ? NEARLY_NARROW : NARROW_GAPS]++;
      found[NARROW_AND_REAL] += gap2 > same2 && gap2 <= narrow2;
    }
  }
  radii.write(features + VERTEX_MAX), pairs.write(features + PAIR_MAX);
  UNROLL for (int c = 0; c < CENSUS_COLUMNS; c++) if (found[c]) atomic_add(census + c, found[c]);
}

// Rows of edge cells and absent particles are not written. `precision` is that of the positions, relative to the
// box. The lists, `width` entries a particle, may be null. `needs` gets the longest list, and 1 if a cell was full.
// `rounded_lattices` and `census` have a row a frame.
KERNEL(128) void voronoi(GRID_ARGUMENTS, double precision, const u8* rounded_lattices, int* census, float* table,
                         float* centroids, bool* at_wall, int width, int* neighbor_ids, float* neighbor_vectors,
                         float* face_areas, float* vertices, int* needs) {
  THIS_TILE;
  const double reach = REACH * grid.spacing();
  const double rounding = precision * greater(greater(grid.box[0], grid.box[1]), grid.box[DIM - 1]);
  const Resolution resolution = {rounding, rounded_lattices[grid.frame] != 0};
  Polytope cell;
  Shape shape;
  int longest = 0;
  BLOCK_FOR(t, tile_size) {
    const Place place = build(grid, tile_start + t, reach, cell);
    if (cell.full) atomic_max(needs + 1, 1);
    if (cell.full || place == AT_EDGE) continue;
    cell.measure(shape);

    const i64 row = grid.base + grid.ids[tile_start + t];
    int neighbors = 0, listed = 0;
    double surface = 0;
    Range distances;
    cell.for_faces([&](int f, int v) {
      surface += shape.area[f];
      const double distance2 = dot(cell.normal[f], cell.normal[f]);
      const bool resolved = shape.width2[f] > resolution.width2(distance2);
      const bool wall = f < 2 * DIM && grid.walled(f / 2);
      distances.add(distance2, resolved && !wall);
      if (listed < width && resolved) {
        const i64 entry = row * width + listed;
        if (neighbor_ids) neighbor_ids[entry] = wall ? -1 : grid.ids[cell.neighbor[f]];
        if (face_areas) face_areas[entry] = (float)shape.area[f];
        UNROLL for (int k = 0; k < DIM; k++) {
          if (neighbor_vectors) neighbor_vectors[entry * DIM + k] = (float)cell.normal[f][k];
          if (vertices) vertices[entry * DIM + k] = (float)cell.vertex[k][v];
        }
      }
      listed += resolved, neighbors += resolved && !wall;
    });
    longest = greater(longest, listed), at_wall[row] = place == AT_WALL;

    float* features = table + row * FEATURES;
    features[NEIGHBORS] = neighbors, features[VOLUME] = (float)shape.volume, features[SURFACE] = (float)surface;
    features[OFFSET] = (float)(sqrt(dot(shape.moment, shape.moment)) / shape.volume);
    UNROLL for (int k = 0; k < DIM; k++) centroids[row * DIM + k] = (float)(shape.moment[k] / shape.volume);
    distances.write(features + NEIGHBOR_MAX);
    vertex_features(cell, resolution, distances.low, features, census + grid.frame * CENSUS_COLUMNS);
  }
  if (width) atomic_max(needs, longest);
}
