// Verlet lists: for each particle, the slots of all others within the cutoff of their pair plus the skin.
// A half list has only those that lie ahead along x, which leaves all lists about equally long.
#pragma once
#include "engine/cells.cuh"
#include "engine/lists.cuh"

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
  float width, inside;  // of a cell; the coordinate's distance from its cell's lower edge
  FN Nearby(u32 x, int cells, float cell_width)
      : first(cells < 3 ? 0 : cell_along(x, cells) - 1), count(cells < 3 ? cells : 3), cells(cells), width(cells < 3 ? 0 : cell_width),
        inside(x * (u32)cells * 0x1p-32f * width) {}
  FN int operator[](int k) const { return first + k < 0 ? cells - 1 : first + k == cells ? 0 : first + k; }
  FN float distance(int k) const { return k == 0 ? inside : k == 2 ? width - inside : 0; }
};

// Tells which slots belong in a particle's list. Lengths count in the units of x, which spares a multiplication.
struct Candidates {
  const Run& run;
  const Work& work;
  float per_length, unit[DIM];
  int own;
  Points me;
  F diameter, range[SPECIES];  // to each species: the squared reach, or with diameters the cutoff

  FN Candidates(const Run& run, const Work& work) : run(run), work(work), per_length(0x1p32f / run.box[0]) {
    AXES(d) unit[d] = run.box[d] / run.box[0];
  }
  FN void centre_on(int slot, const Point& point) {
    own = slot;
    me = in_all_lanes(point);
    if (SIZED) diameter = all_lanes(work.diameters()[slot]);
    const PairType* pair = run.pair[lane(species_of(me), 0)];
    UNROLL for (int s = 0; s < SPECIES; s++) {
      if (SIZED) range[s] = all_lanes(pair[s].cutoff2 ? sqrtf(pair[s].cutoff2) : -1e30f);  // negative if the pair is turned off
      else range[s] = all_lanes(pair[s].reach2 * per_length * per_length);
    }
  }
  FN F reach2(int j, U species) const {
    if (!SIZED) return for_species(species, range);
    const F sigma = pair_diameter(diameter, at<F>(work.diameters() + j), run.non_additivity);
    const F reach = maximum(mul_add(for_species(species, range), sigma, run.skin), F{}) * per_length;
    return reach * reach;
  }
  // Negative in the lanes, from slot j on, that belong in the list.
  FN I near(const Point* points, int j) const {
    const Points other = load(points + j);
    F excess = -reach2(j, species_of(other));
    AXES(d) {
      const F whole = to_float((I)(me.x[d] - other.x[d])), r = d ? whole * unit[d] : whole;
      excess = mul_add(r, r, excess);
    }
    // The slots decide which is ahead in a pair that is level, or half an edge apart.
    const U ahead = me.x[0] - other.x[0] + (U)((own - lane_ids(j)) >> 31);
    return (I)(HALF_LISTS ? bits(excess) & ahead : bits(excess));
  }
};

// Finds the slots whose anchors may lie within reach of a point.
struct CellSearch {
  const Work& work;
  int columns, rows, layers;
  float row_width, layer_width, reach, per_length;
  bool whole_rows;
  FN CellSearch(const Run& run, const Work& work)
      : work(work), columns(run.cells[0]), rows(run.cells[1]), layers(DIM == 3 ? run.cells[DIM - 1] : 1), row_width(run.box[1] / rows),
        layer_width(run.box[DIM - 1] / layers), reach(run.reach), per_length(0x1p32f / run.box[0]),
        whole_rows(2.01f * (reach / run.box[0] + 1.f / columns) >= 1.f) {}

  // Calls visit(from, to) for each range of them.
  template <class Visit> FN void around(const Point& point, bool only_ahead, Visit visit) const {
    const Nearby ys(point.x[1], rows, row_width), zs(point.x[DIM - 1], layers, layer_width);
    for (int z = 0; z < zs.count; z++)
      for (int y = 0; y < ys.count; y++) {
        // A row further off has less of its length in reach. A warp would gain little, as it waits for its slowest thread.
        const float off2 = ys.distance(y) * ys.distance(y) + zs.distance(z) * zs.distance(z), left2 = reach * reach - off2;
        const float length = W > 1 && DIM == 3 ? sqrtf(left2 > 0 ? left2 : 0) : reach;
        const u32 span = whole_rows ? 0 : (u32)(length * per_length);
        const int left = whole_rows ? 0 : cell_along(point.x[0] - (only_ahead ? 0 : span), columns);
        const int right = whole_rows ? columns : cell_along(point.x[0] + span, columns) + 1;
        const bool wraps = right <= left;
        const int* start = work.cell_start() + (zs[z] * rows + ys[y]) * columns;
        visit(start[left], start[wraps ? columns : right]);
        if (wraps) visit(start[0], start[right]);
      }
  }
};

// Returns the length of the longest list that this thread made.
template <class Team> FN int build_lists(Team& team, const Run& run, const Work& work) {
  const Point* points = work.now();
  const CellSearch search(run, work);
  Candidates candidates(run, work);
  auto near = [&](int j) { return candidates.near(points, j); };
  ListWriter writer(work.launch.capacity);
  int longest = 0;
  TEAM_FOR(team, i, work.launch.n) {
    const Point own = points[i];
    candidates.centre_on(i, own);
    writer.begin(work.list(i), i);
    search.around(own, HALF_LISTS, [&](int from, int to) { writer.add(from, to, near); });
    const int count = work.count()[i] = writer.finish(near);
    longest = count > longest ? count : longest;
  }
  return longest;
}
