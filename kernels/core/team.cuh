// Blocks of threads, on both targets. On a CPU a block is one thread, and its shared memory is a private buffer.
//
//   KERNEL(threads) void name(...)   an entry point, launched with at most `threads` threads a block
//   KERNEL(threads, 1) ...           the same, and one block may take all of a multiprocessor's registers
//   FN                               a function or method that kernels call; always inlined
//   UNROLL, NO_UNROLL                before a loop with a constant count; before one that should stay a loop
//   block_index()                    this block among those of the launch
//   thread_index(), thread_count()   this thread within its block
//   BLOCK_FOR(i, n)                  shares 0 <= i < n among the block's threads
//   block_sync(), block_any(flag)    a barrier; a barrier that tells whether any thread raised its flag
//   block_add(p, v)                  an addition that is atomic within the block; returns the old value
//   atomic_add, atomic_max           atomic across the launch; return the old value
//   fence(), yield_core()            orders memory across blocks; goes in a loop that waits for another block
//   prefetch(p)                      starts to fetch memory that is needed soon; p may lie past the end
//   opaque(x)                        x, hidden from the optimiser, which would otherwise work it out again in inner loops
//   shared_memory()                  the bytes asked for at launch, not cleared
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#ifdef __CUDACC__

#define FN __device__ __forceinline__
#define KERNEL(...) extern "C" __global__ __launch_bounds__(__VA_ARGS__)
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
extern __shared__ __align__(16) char block_memory[];
FN char* shared_memory() { return block_memory; }
FN int block_index() { return blockIdx.x; }
FN int thread_index() { return threadIdx.x; }
FN int thread_count() { return blockDim.x; }
FN void block_sync() { __syncthreads(); }
FN bool block_any(bool flag) { return __syncthreads_or(flag); }
FN void fence() { __threadfence(); }
FN void yield_core() {}
template <class T> FN T block_add(T* p, T v) { return atomicAdd(p, v); }
template <class T> FN T atomic_add(T* p, T v) { return atomicAdd(p, v); }
template <class T> FN T atomic_max(T* p, T v) { return atomicMax(p, v); }

#else

#include <math.h>
#include <sched.h>
#define FN inline __attribute__((always_inline))
#define KERNEL(...) static inline
#define UNROLL _Pragma("GCC unroll 16")
#define NO_UNROLL _Pragma("GCC unroll 1")
static thread_local struct { int index; char* memory; } this_block;  // set by host.cuh
FN char* shared_memory() { return this_block.memory; }
FN int block_index() { return this_block.index; }
FN int thread_index() { return 0; }
FN int thread_count() { return 1; }
FN void block_sync() {}
FN bool block_any(bool flag) { return flag; }
FN void fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
FN void yield_core() { sched_yield(); }
template <class T> FN T block_add(T* p, T v) { T old = *p; *p = old + v; return old; }
template <class T> FN T atomic_add(T* p, T v) { return __atomic_fetch_add(p, v, __ATOMIC_ACQ_REL); }
template <class T> FN T atomic_max(T* p, T v) {
  T old = __atomic_load_n(p, __ATOMIC_ACQUIRE);
  while (old < v && !__atomic_compare_exchange_n(p, &old, v, true, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {}
  return old;
}

#endif

#define BLOCK_FOR(i, n) for (int i = thread_index(); i < (n); i += thread_count())
#ifdef __CUDA_ARCH__
FN void prefetch(const void* p) { asm volatile("prefetch.L2 [%0];" ::"l"(p)); }
#else
FN void prefetch(const void* p) { __builtin_prefetch(p); }
#endif
FN int opaque(int x) { asm("" : "+r"(x)); return x; }
FN bool first_in_block() { return thread_index() == 0; }
