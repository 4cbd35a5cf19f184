// Arithmetic on lanes. A lane is one thread on a GPU and one SIMD slot on a CPU.
//
//   W                                lanes a thread: 1 on a GPU; 4, 8 or 16 on a CPU
//   F, I, U                          W floats, ints, unsigned ints; with operators, comparisons and `mask ? a : b`
//   at<F>(p), lane(v, l)             W consecutive values in memory; one lane of a value
//   all_lanes(x), lane_ids(i)        x in every lane; i, i + 1, ...
//   bits, from_bits                  the same 32 bits as another type
//   to_float, round_int              conversions
//   mul_add(a, b, c)                 a b + c; nothing else is fused, so that rounding is the same in every loop
//   mul_wide(a, b, high, low)        a 64-bit product
//   minimum, maximum
//   inv_sqrt, reciprocal, pow2, log_2    to a relative error of a few 1e-7; log_2 needs a positive argument
//   turn(a, cos, sin)                of the angle 2 pi a / 2^32
//   any_lane(mask), largest(v)       across the lanes of a thread
#pragma once
#include "core/team.cuh"

#ifdef __CUDACC__
constexpr int W = 1;
typedef float F;
typedef int I;
typedef u32 U;
template <class V> FN V lane(V v, int) { return v; }
template <class V, class T> FN V& at(T* p) { return *(V*)p; }
FN F all_lanes(float x) { return x; }
FN I lane_ids(int i) { return i; }
FN U bits(F a) { return __float_as_uint(a); }
FN F from_bits(U a) { return __uint_as_float(a); }
FN F to_float(I a) { return (float)a; }
FN I round_int(F a) { return __float2int_rn(a); }
FN F mul_add(F a, F b, F c) { return fmaf(a, b, c); }
FN void mul_wide(U a, u32 b, U& high, U& low) { u64 p = (u64)a * b; high = p >> 32; low = p; }
FN F minimum(F a, F b) { return fminf(a, b); }
FN F maximum(F a, F b) { return fmaxf(a, b); }
FN F inv_sqrt(F a) { return rsqrtf(a); }
FN F reciprocal(F a) { return __fdividef(1.f, a); }
FN F pow2(F a) { return exp2f(a); }
FN F log_2(F a) { return __log2f(a); }
FN void turn(U a, F& c, F& s) { __sincosf(to_float((I)a) * 1.46291808e-9f, &s, &c); }
FN bool any_lane(bool mask) { return mask; }
FN int largest(I a) { return a; }
#else
#include "core/simd.cuh"
#endif
