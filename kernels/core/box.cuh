// Positions in fixed point: 2^32 units a box edge, so that wrapping and the minimum image come from overflow.
// The lowest bits of x hold the species, which therefore arrives with every position that is fetched.
#pragma once
#include "core/lanes.cuh"

constexpr int SPECIES_BITS = SPECIES > 2 ? 2 : SPECIES - 1;
constexpr int POINT_WORDS = DIM == 2 ? 2 : 4;
struct alignas(4 * POINT_WORDS) Point { u32 x[POINT_WORDS]; };
struct Points { U x[DIM]; };  // one a lane
#define AXES(d) UNROLL for (int d = 0; d < DIM; d++)

FN U species_of(const Points& p) { return p.x[0] & ((1u << SPECIES_BITS) - 1); }

FN Points in_all_lanes(const Point& p) {
  Points out;
  AXES(d) out.x[d] = U{} + p.x[d];
  return out;
}

// The shortest vector from b to a, and its squared length. `unit` is the length of one unit along each axis.
FN F separation(const Points& a, const Points& b, const float* unit, F* r) {
  AXES(d) r[d] = to_float((I)(a.x[d] - b.x[d])) * unit[d];
  F r2 = r[0] * r[0];
  UNROLL for (int d = 1; d < DIM; d++) r2 = mul_add(r[d], r[d], r2);
  return r2;
}

// -1, 0 or 1: the box edges crossed on the short way between two coordinates.
FN int crossings(u32 from, u32 to) { return ((i64)from + (int)(to - from)) >> 32; }

// gather(point) takes the point at the address point(l) into lane l; load and store move W consecutive points.
#ifdef __CUDACC__

template <class Address> FN Points gather(Address point) { return in_all_lanes(Point(*point(0))); }
FN Points load(const Point* p) { return in_all_lanes(Point(*p)); }
FN void store(Point* p, const Points& value) {
  Point out = {};
  AXES(d) out.x[d] = value.x[d];
  *p = out;
}

#else

// Shuffles are cheapest within each quad of lanes. `unzip` and `zip` use only those, so the POINT_WORDS vectors of whole
// points that they take and give are in the order of the quads: place k of vector v holds the point of lane_of(v, k).
constexpr int POINTS_A_QUAD = 4 / POINT_WORDS, POINTS_A_VECTOR = W / POINT_WORDS;
constexpr int lane_of(int v, int k) { return k / POINTS_A_QUAD * 4 + v * POINTS_A_QUAD + k % POINTS_A_QUAD; }

// The lane in which `unzip` leaves the point l of W consecutive ones, and the reverse.
constexpr int lane_of_point(int l) { return lane_of(l / POINTS_A_VECTOR, l % POINTS_A_VECTOR); }
constexpr int point_of_lane(int l) { return l % 4 / POINTS_A_QUAD * POINTS_A_VECTOR + l / 4 * POINTS_A_QUAD + l % POINTS_A_QUAD; }

#if DIM == 2
FN Points unzip(const U* v) { return {{in_quads<0, 2, 4, 6>(v[0], v[1]), in_quads<1, 3, 5, 7>(v[0], v[1])}}; }

FN void zip(const Points& p, U* v) {
  v[0] = in_quads<0, 4, 1, 5>(p.x[0], p.x[1]);
  v[1] = in_quads<2, 6, 3, 7>(p.x[0], p.x[1]);
}

template <class Address> FN U fetch_points(Address point, int v) {
  typedef double Pairs __attribute__((vector_size(4 * W)));
#define FETCH(k) *(const double*)point(lane_of(v, k))
  return (U)Pairs{HALF_OF_LANES(FETCH, 0)};
}
#else
FN Points unzip(const U* v) {
  const U xy[2] = {in_quads<0, 4, 1, 5>(v[0], v[1]), in_quads<0, 4, 1, 5>(v[2], v[3])};
  const U z[2] = {in_quads<2, 6, 3, 7>(v[0], v[1]), in_quads<2, 6, 3, 7>(v[2], v[3])};
  return {{in_quads<0, 1, 4, 5>(xy[0], xy[1]), in_quads<2, 3, 6, 7>(xy[0], xy[1]), in_quads<0, 1, 4, 5>(z[0], z[1])}};
}

// The fourth word of a point, which nothing reads, repeats the third.
FN void zip(const Points& p, U* v) {
  const U xy[2] = {in_quads<0, 4, 1, 5>(p.x[0], p.x[1]), in_quads<2, 6, 3, 7>(p.x[0], p.x[1])};
  v[0] = in_quads<0, 1, 4, 4>(xy[0], p.x[2]);
  v[1] = in_quads<2, 3, 5, 5>(xy[0], p.x[2]);
  v[2] = in_quads<0, 1, 6, 6>(xy[1], p.x[2]);
  v[3] = in_quads<2, 3, 7, 7>(xy[1], p.x[2]);
}

template <class Address> FN U fetch_points(Address point, int v) {
  return load_quads([&](int k) { return point(lane_of(v, k)); });
}
#endif

template <class Address> FN Points gather(Address point) {
  U vectors[POINT_WORDS];
  UNROLL for (int v = 0; v < POINT_WORDS; v++) vectors[v] = fetch_points(point, v);
  return unzip(vectors);
}

FN Points load(const Point* p) {
  Points out = unzip((const U*)p);
  AXES(d) out.x[d] = SHUFFLE(out.x[d], out.x[d], lane_of_point);
  return out;
}

FN void store(Point* p, Points value) {
  AXES(d) value.x[d] = SHUFFLE(value.x[d], value.x[d], point_of_lane);
  zip(value, (U*)p);
}

// Adds lane l of `value` to the point at point(l), one lane after another, so an address may repeat.
template <class Address> FN void scatter_add(Address point, const Points& value) {
  typedef u32 Words __attribute__((vector_size(sizeof(Point)), may_alias));
  U vectors[POINT_WORDS];
  zip(value, vectors);
  UNROLL for (int v = 0; v < POINT_WORDS; v++)
    UNROLL for (int k = 0; k < POINTS_A_VECTOR; k++) {
      Words words;
      __builtin_memcpy(&words, (const Point*)(vectors + v) + k, sizeof words);
      *(Words*)point(lane_of(v, k)) += words;
    }
}

#endif
