// The vocabulary of lanes.cuh on a CPU: portable vector extensions, with x86 and Arm instructions where they are faster.
#pragma once
#include "core/team.cuh"

#if defined(__AVX512DQ__)
#define LANES 16
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#define LANES 8
#define X86(name) _mm256_##name
#else
#define LANES 4
#endif
#ifdef X86
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

constexpr int W = LANES;
typedef float F __attribute__((vector_size(4 * W), aligned(4), may_alias));
typedef int I __attribute__((vector_size(4 * W), aligned(4), may_alias));
typedef u32 U __attribute__((vector_size(4 * W), aligned(4), may_alias));
typedef long long Wide __attribute__((vector_size(4 * W), aligned(4), may_alias));  // W / 2 pairs of lanes

// EACH_LANE(f) is the list f(0), f(1), ... f(W - 1), and HALF_OF_LANES(f, from) is W / 2 of them.
#define TWO_LANES(f, l) f(l), f((l + 1))
#define FOUR_LANES(f, l) TWO_LANES(f, l), TWO_LANES(f, (l + 2))
#if LANES == 16
#define HALF_OF_LANES(f, l) FOUR_LANES(f, l), FOUR_LANES(f, (l + 4))
#elif LANES == 8
#define HALF_OF_LANES FOUR_LANES
#else
#define HALF_OF_LANES TWO_LANES
#endif
#define EACH_LANE(f) HALF_OF_LANES(f, 0), HALF_OF_LANES(f, (LANES / 2))

// Lane l takes lane pattern(l) of a and b, counted one after the other.
#ifdef __clang__
#define SHUFFLE(a, b, pattern) __builtin_shufflevector(a, b, EACH_LANE(pattern))
#else
#define SHUFFLE(a, b, pattern) __builtin_shuffle(a, b, U{EACH_LANE(pattern)})
#endif

// The same shuffle in each quad, or group of four lanes. 0 to 3 stand for the lanes of a, and 4 to 7 for those of b.
constexpr int lane_in_quads(int l, int choice) { return l / 4 * 4 + choice % 4 + choice / 4 * W; }
template <int... CHOICE> FN U in_quads(U a, U b) {
  constexpr int choice[] = {CHOICE...};
#define CHOSEN(l) lane_in_quads(l, choice[l % 4])
  return (U)SHUFFLE((F)a, (F)b, CHOSEN);  // x86 has more shuffles of floats than of integers
}

// Quad k takes the 16 bytes at address(k).
template <class Address> FN U load_quads(Address address) {
  auto quad = [&](int k) { return (const float*)address(k); };
#if LANES == 16
  __m512 quads = _mm512_castps128_ps512(_mm_loadu_ps(quad(0)));
  quads = _mm512_insertf32x4(quads, _mm_loadu_ps(quad(1)), 1);
  quads = _mm512_insertf32x4(quads, _mm_loadu_ps(quad(2)), 2);
  return (U)_mm512_insertf32x4(quads, _mm_loadu_ps(quad(3)), 3);
#elif LANES == 8
  return (U)_mm256_loadu2_m128(quad(1), quad(0));
#else
  return *(const U*)quad(0);
#endif
}

// A template argument loses its attributes, so they are put back.
template <class V> struct Unaligned { typedef V Type __attribute__((aligned(2), may_alias)); };
template <class V, class T> FN typename Unaligned<V>::Type& at(T* p) { return *(typename Unaligned<V>::Type*)p; }
template <class V> FN auto lane(V v, int l) { return v[l]; }
FN F all_lanes(float x) { return x - F{}; }
FN F all_lanes(F x) { return x; }
FN I lane_ids(int i) { return I{EACH_LANE()} + i; }
FN U bits(F a) { return (U)a; }
FN F from_bits(U a) { return (F)a; }
FN F to_float(I a) { return __builtin_convertvector(a, F); }

template <class A, class B, class C> FN F mul_add(A a, B b, C c) {
#if defined(X86) && defined(__FMA__)
  return X86(fmadd_ps)(all_lanes(a), all_lanes(b), all_lanes(c));
#elif defined(__aarch64__)
  return vfmaq_f32(all_lanes(c), all_lanes(a), all_lanes(b));
#else
  return all_lanes(a) * b + c;
#endif
}

// c + x (rest[0] + x (rest[1] + ...))
FN F polynomial(F, float c) { return all_lanes(c); }
template <class... Rest> FN F polynomial(F x, float c, Rest... rest) { return mul_add(polynomial(x, rest...), x, c); }

#ifdef X86
FN F minimum(F a, F b) { return X86(min_ps)(a, b); }
FN F maximum(F a, F b) { return X86(max_ps)(a, b); }
FN I round_int(F a) { return (I)X86(cvtps_epi32)(a); }
#else
FN F minimum(F a, F b) { return a < b ? a : b; }
FN F maximum(F a, F b) { return a > b ? a : b; }
#ifdef __aarch64__
FN I round_int(F a) { return vcvtnq_s32_f32(a); }
#else
FN I round_int(F a) { I r; UNROLL for (int l = 0; l < W; l++) r[l] = (int)__builtin_lrintf(a[l]); return r; }
#endif
#endif

FN void mul_wide(U a, u32 b, U& high, U& low) {
#ifdef X86
#define UPPER_HALVES(l) (l % 2 ? W + l : l + 1)
#define ODD_LANES(l) (l | 1)
  const Wide factor = (Wide)(U{} + b), odd = (Wide)SHUFFLE(a, a, ODD_LANES);
  high = SHUFFLE((U)X86(mul_epu32)((Wide)a, factor), (U)X86(mul_epu32)(odd, factor), UPPER_HALVES);
#elif defined(__aarch64__)
  high = vuzp2q_u32((uint32x4_t)vmull_n_u32(vget_low_u32(a), b), (uint32x4_t)vmull_high_n_u32(a, b));
#else
  UNROLL for (int l = 0; l < W; l++) high[l] = (u64)a[l] * b >> 32;
#endif
  low = a * b;
}

FN F inv_sqrt(F a) {
#ifdef X86
#if LANES == 16
  const F r = _mm512_rsqrt14_ps(a);
#else
  const F r = _mm256_rsqrt_ps(a);
#endif
  return mul_add(-0.5f * r, mul_add(a * r, r, -1.f), r);
#elif defined(__aarch64__)
  return 1.f / vsqrtq_f32(a);
#else
  UNROLL for (int l = 0; l < W; l++) a[l] = sqrtf(a[l]);
  return 1.f / a;
#endif
}

FN F reciprocal(F a) {
#if LANES == 16
  const F r = _mm512_rcp14_ps(a);
  return mul_add(r, mul_add(-a, r, 1.f), r);
#else
  return 1.f / a;
#endif
}

// The polynomials are minimax fits: 2^x on [0, 1]; log2(1 + x) / x for 1 + x within sqrt 2 of 1; sqrt 2 (sin, cos) of pi x.
FN F pow2_of_fraction(F x) { return polynomial(x, 0.999999925f, 0.693153073f, 0.240153618f, 0.0558263166f, 0.00898934187f, 0.00187757594f); }

FN F pow2(F a) {
#if LANES == 16
  return _mm512_scalef_ps(pow2_of_fraction(_mm512_reduce_ps(a, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)), a);
#else
  a = minimum(maximum(a, all_lanes(-125.f)), all_lanes(127.f));
  const F whole = (a - 0.5f) + 12582912.f;  // adding 1.5 * 2^23 rounds, and leaves the integer in the low bits
  return from_bits(bits(pow2_of_fraction(a - (whole - 12582912.f))) + (bits(whole) << 23));
#endif
}

FN F log_2(F a) {
  const I exponent = (I)(bits(a) - 0x3f3504f3u) >> 23;  // 0x3f3504f3 is 1 / sqrt 2
  const F x = from_bits(bits(a) - ((U)exponent << 23)) - 1.f;
  const F ratio = polynomial(x, 1.44269492f, -0.721352488f, 0.480931158f, -0.360263448f, 0.286868984f, -0.248323107f, 0.235708859f, -0.14973131f);
  return mul_add(x, ratio, to_float(exponent));
}

FN void turn(U a, F& c, F& s) {
  const F x = to_float((I)a) * 0x1p-32f, x2 = x * x;
  const F half_sin = x * polynomial(x2, 4.44288283f, -7.30824115f, 3.60628896f, -0.845763618f, 0.10920579f);
  s = half_sin * polynomial(x2, 1.4142135f, -6.978851f, 5.73946138f, -1.88356409f, 0.310700156f);
  c = mul_add(-half_sin, half_sin, 1.f);
}

// The sign bit of each lane, which a comparison sets where it holds.
FN u32 lane_bits(I mask) {
#if LANES == 16
  return _mm512_movepi32_mask((Wide)mask);
#elif LANES == 8
  return _mm256_movemask_ps((F)mask);
#elif defined(__aarch64__)
  return vaddvq_s32((mask >> 31) & I{1, 2, 4, 8});
#else
  mask >>= 31;
  return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
#endif
}
FN bool any_lane(I mask) { return lane_bits(mask); }

FN int largest(I a) {
#if LANES == 16
  return _mm512_reduce_max_epi32((Wide)a);
#elif LANES == 8
  __m128i most = _mm_max_epi32(_mm256_castsi256_si128((Wide)a), _mm256_extracti128_si256((Wide)a, 1));
  most = _mm_max_epi32(most, _mm_unpackhi_epi64(most, most));
  return _mm_cvtsi128_si32(_mm_max_epi32(most, _mm_srli_epi64(most, 32)));
#elif defined(__aarch64__)
  return vmaxvq_s32(a);
#else
  int most = a[0];
  UNROLL for (int l = 1; l < W; l++) most = a[l] > most ? a[l] : most;
  return most;
#endif
}
