// Enough of CUDA C++ to run the GPU flavour of a kernel on host threads, one for each thread of a block.
// It orders memory no more than a GPU does, so that ThreadSanitizer sees a missing barrier or fence.
#include <limits.h>
#include <linux/futex.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define __CUDACC__
#define __global__
#define __device__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(n)
#define __shared__ thread_local
#define block_memory (*emulated_shared_memory)
thread_local char (*emulated_shared_memory)[];
static thread_local struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

enum Fault { NONE, UNEVEN_BARRIERS, SHARED_OVERRUN };
struct Abandon {};  // thrown out of a kernel after a fault

// Barriers alternate between two sets of words: with one set, a thread that woke late would be ordered after
// what a quicker one did next.
struct Block { unsigned arrived[2], raised[2], exited[2], opened; char* memory; };
static thread_local Block* block;
static thread_local unsigned barriers;
static thread_local int* fault;

template <class T> T peek(const T* p) { return __atomic_load_n(p, __ATOMIC_RELAXED); }
template <class T> void poke(T* p, T v) { __atomic_store_n(p, v, __ATOMIC_RELAXED); }

inline bool barrier(bool flag, bool exiting = false) {
  const unsigned count = ++barriers, side = count % 2;
  if (flag) poke(block->raised + side, count);
  if (exiting) poke(block->exited + side, count);
  if (__atomic_add_fetch(block->arrived + side, 1, __ATOMIC_RELEASE) % blockDim.x == 0) {
    poke(&block->opened, count);
    syscall(SYS_futex, &block->opened, FUTEX_WAKE_PRIVATE, INT_MAX);
  }
  const timespec patience = {0, 100000000};
  while (peek(&block->opened) < count) {
    if (peek(fault)) throw Abandon();
    syscall(SYS_futex, &block->opened, FUTEX_WAIT_PRIVATE, count - 1, &patience);
  }
  __atomic_load_n(block->arrived + side, __ATOMIC_ACQUIRE);
  if (!exiting && peek(block->exited + side) == count) {
    poke<int>(fault, UNEVEN_BARRIERS);
    throw Abandon();
  }
  return peek(block->raised + side) == count;
}

template <class T, class Change> T update(T* p, Change change) {
  T old, changed;
  __atomic_load(p, &old, __ATOMIC_RELAXED);
  do changed = change(old);
  while (!__atomic_compare_exchange(p, &old, &changed, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return old;
}

// A GPU's conversions saturate, and turn NaN into 0.
inline int saturate(float a) { return a != a ? 0 : a >= 0x1p31f ? INT_MAX : a <= -0x1p31f ? INT_MIN : (int)a; }

}  // namespace emulator

inline void __syncthreads() { emulator::barrier(false); }
inline int __syncthreads_or(int flag) { return emulator::barrier(flag); }

// ThreadSanitizer ignores fences, so each fence is ordered after those before it instead.
inline void __threadfence() {
  static int fences;
  __atomic_fetch_add(&fences, 1, __ATOMIC_ACQ_REL);
}

template <class T> T atomicAdd(T* p, T v) {
  if (v == 0) {  // perhaps a wait for another block, which needs the core
    if (emulator::peek(emulator::fault)) throw emulator::Abandon();
    sched_yield();
  }
  return emulator::update(p, [=](T old) { return old + v; });
}
template <class T> T atomicMax(T* p, T v) { return emulator::update(p, [=](T old) { return old < v ? v : old; }); }
template <class T> T atomicMin(T* p, T v) { return emulator::update(p, [=](T old) { return old < v ? old : v; }); }

inline unsigned __float_as_uint(float a) { return __builtin_bit_cast(unsigned, a); }
inline float __uint_as_float(unsigned a) { return __builtin_bit_cast(float, a); }
inline int __float_as_int(float a) { return __builtin_bit_cast(int, a); }
inline float __int_as_float(int a) { return __builtin_bit_cast(float, a); }
inline int __float2int_rn(float a) { return emulator::saturate(rintf(a)); }
inline float __fdividef(float a, float b) { return a / b; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned __funnelshift_l(unsigned low, unsigned high, int by) { return high << by | low >> (32 - by); }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned choice) {
  unsigned out = 0;
  for (int k = 0; k < 4; k++) out |= (((unsigned long long)high << 32 | low) >> 8 * (choice >> 4 * k & 7) & 0xff) << 8 * k;
  return out;
}
template <class T> T __ldg(const T* p) { return *p; }
// The C library reserves these names.
#define rsqrtf(a) (1.f / sqrtf(a))
#define __ffs __builtin_ffs
#define __popc __builtin_popcount
#define __expf expf
#define __logf logf
#define __log2f log2f
#define __sincosf sincosf
