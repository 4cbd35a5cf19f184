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

// gather(points, index) takes points[index(l)] into lane l; load and store move W consecutive points.
#ifdef __CUDACC__

template <class Index> FN Points gather(const Point* points, Index index) { return in_all_lanes(Point(points[index(0)])); }
FN Points load(const Point* p) { return in_all_lanes(Point(*p)); }
FN void store(Point* p, const Points& value) {
  Point out = {};
  AXES(d) out.x[d] = value.x[d];
  *p = out;
}

#else

#define EVEN(l) (2 * l)
#define ODD(l) (2 * l + 1)
#define ZIP_LOW(l) (l / 2 + l % 2 * W)
#define ZIP_HIGH(l) (ZIP_LOW(l) + W / 2)

#if DIM == 2
FN Points unzip(const U* v) { return {{SHUFFLE(v[0], v[1], EVEN), SHUFFLE(v[0], v[1], ODD)}}; }

template <class Index> FN Points gather(const Point* points, Index index) {
  typedef double Pairs __attribute__((vector_size(4 * W)));
#define FETCH(l) *(const double*)(points + index(l))
  const U v[2] = {(U)Pairs{HALF_OF_LANES(FETCH, 0)}, (U)Pairs{HALF_OF_LANES(FETCH, (W / 2))}};
  return unzip(v);
}

FN void store(Point* p, const Points& value) {
  at<U>(p) = SHUFFLE(value.x[0], value.x[1], ZIP_LOW);
  at<U>(p + W / 2) = SHUFFLE(value.x[0], value.x[1], ZIP_HIGH);
}
#else
FN Points unzip(const U* v) {
  const U xz[2] = {SHUFFLE(v[0], v[1], EVEN), SHUFFLE(v[2], v[3], EVEN)}, y[2] = {SHUFFLE(v[0], v[1], ODD), SHUFFLE(v[2], v[3], ODD)};
  return {{SHUFFLE(xz[0], xz[1], EVEN), SHUFFLE(y[0], y[1], EVEN), SHUFFLE(xz[0], xz[1], ODD)}};
}

template <class Index> FN Points gather(const Point* points, Index index) {
  U v[4];
  UNROLL for (int q = 0; q < 4; q++) {
    auto fetch = [&](int k) { return (const float*)(points + index(q * (W / 4) + k)); };
#if LANES == 16
    __m512 four = _mm512_castps128_ps512(_mm_loadu_ps(fetch(0)));
    four = _mm512_insertf32x4(four, _mm_loadu_ps(fetch(1)), 1);
    four = _mm512_insertf32x4(four, _mm_loadu_ps(fetch(2)), 2);
    v[q] = (U)_mm512_insertf32x4(four, _mm_loadu_ps(fetch(3)), 3);
#elif LANES == 8
    v[q] = (U)_mm256_loadu2_m128(fetch(1), fetch(0));
#else
    v[q] = *(const U*)fetch(0);
#endif
  }
  return unzip(v);
}

FN void store(Point* p, const Points& value) {
  const U xz[2] = {SHUFFLE(value.x[0], value.x[2], ZIP_LOW), SHUFFLE(value.x[0], value.x[2], ZIP_HIGH)};
  const U y[2] = {SHUFFLE(value.x[1], U{}, ZIP_LOW), SHUFFLE(value.x[1], U{}, ZIP_HIGH)};
  UNROLL for (int h = 0; h < 2; h++) {
    at<U>(p + h * (W / 2)) = SHUFFLE(xz[h], y[h], ZIP_LOW);
    at<U>(p + h * (W / 2) + W / 4) = SHUFFLE(xz[h], y[h], ZIP_HIGH);
  }
}
#endif

FN Points load(const Point* p) { return unzip((const U*)p); }

#endif
