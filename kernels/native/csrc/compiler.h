/* What differs between compilers and processors. */
#ifndef OPREG_COMPILER_H
#define OPREG_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define ON_X86 1
#include <emmintrin.h>
#endif

#define CACHE_LINE 64
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

/* Read and written only through the `shared_` macros, which are sequentially consistent. */
typedef volatile int64_t Shared;

#if defined(__GNUC__) || defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define WITH_VECTOR_TYPES 1
#define RESTRICT __restrict__
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PREFETCH(address) __builtin_prefetch((const void *)(address))
#define shared_load(cell) __atomic_load_n(cell, __ATOMIC_SEQ_CST)
#define shared_swap(cell, value) __atomic_exchange_n(cell, value, __ATOMIC_SEQ_CST)
#define shared_add(cell, value) __atomic_fetch_add(cell, value, __ATOMIC_SEQ_CST)
#else
#include <intrin.h>
#define INLINE static __forceinline
#define RESTRICT __restrict
#define UNLIKELY(condition) (condition)
#ifdef ON_X86
#define PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define PREFETCH(address) ((void)(address))
#endif
#define shared_load(cell) _InterlockedCompareExchange64(cell, 0, 0)
#define shared_swap(cell, value) _InterlockedExchange64(cell, value)
#define shared_add(cell, value) _InterlockedExchangeAdd64(cell, value)
#endif
#define shared_store(cell, value) ((void)shared_swap(cell, value))

/* Unasked, GCC unrolls a short loop into scalars. This needs -fopenmp-simd, but no OpenMP library. */
#if defined(__GNUC__) && !defined(__clang__)
#define VECTOR_LOOP _Pragma("omp simd")
#define UNROLLED _Pragma("GCC unroll 8")
#else
#define UNROLLED
#define VECTOR_LOOP
#endif

/* The reductions are compiled a second time for AVX2, and chosen at run time. */
#if defined(ON_X86) && defined(__GNUC__)
#define WITH_AVX2 __attribute__((target("avx2")))
#endif

/* The engines that run tapes are written with GCC's vector types, and compiled once for each instruction set. */
#if defined(WITH_VECTOR_TYPES) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define WITH_ENGINES 1
#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define FULLY_UNROLLED PRAGMA(GCC unroll 16)
#define TWICE_UNROLLED PRAGMA(GCC unroll 2)
#endif

/* GCC on Windows cannot align the stack for wide vectors. */
#if defined(WITH_ENGINES) && defined(ON_X86) && !(defined(_WIN32) && !defined(__clang__))
#define WITH_X86_ENGINES 1
#ifdef __clang__
#define BEGIN_TARGET(features) PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#else
#define BEGIN_TARGET(features) PRAGMA(GCC push_options) PRAGMA(GCC target(features))
#define END_TARGET PRAGMA(GCC pop_options)
#endif
#endif

#endif
