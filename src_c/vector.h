/* One vector of doubles, as wide as the instruction set being compiled for. */
#ifndef HMMC_VECTOR_H
#define HMMC_VECTOR_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* Defining LANES by hand gives plain C at that width, to test it where the hardware is absent. */
#if defined(LANES)
#elif defined(__AVX512F__)
#define LANES 8
#define NATIVE(operation) _mm512_##operation##_pd
#elif defined(__AVX2__)
#define LANES 4
#define NATIVE(operation) _mm256_##operation##_pd
#elif defined(__x86_64__)
#define LANES 2
#define NATIVE(operation) _mm_##operation##_pd
#elif defined(__aarch64__)
#define LANES 2
#define NATIVE(operation) v##operation##q_f64
#else
#define LANES 2
#endif

#ifdef HMMC_SANITIZE /* a check on each access of each unrolled copy is very slow to compile */
#define INLINE static inline
#define UNROLLED
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#endif

/* Aligned as a double is, so any double pointer may be read as a vector. */
typedef double vec __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef int64_t mask __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef uint64_t bits __attribute__((vector_size(8 * LANES), aligned(8), may_alias));

INLINE vec splat(double x) { return x - (vec){0}; }
INLINE vec splat_integer(int64_t n) { return (vec)(n + (mask){0}); } /* for `choose` and `store` only */
INLINE vec load(const double *from) { return *(const vec *)from; }
INLINE void store(double *to, vec x) { *(vec *)to = x; }
INLINE vec *vectors(const double *row) { return (vec *)row; }
INLINE double lane(vec x, int index) { return x[index]; }

INLINE vec load_strided(const double *from, ptrdiff_t stride) {
    vec x;
    UNROLLED for (int i = 0; i < LANES; i++) x[i] = from[i * stride];
    return x;
}

INLINE mask less(vec a, vec b) { return (mask)(a < b); }
INLINE mask equal(vec a, vec b) { return (mask)(a == b); }
INLINE vec choose(mask where, vec yes, vec no) { return (vec)((where & (mask)yes) | (~where & (mask)no)); }

INLINE mask lane_indices(void) {
    static const int64_t indices[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return *(const mask *)indices;
}

INLINE vec lane_numbers(void) { return __builtin_convertvector(lane_indices(), vec); }

/* With a NaN operand these differ among processors. */
#ifdef NATIVE
INLINE vec vmax(vec a, vec b) { return NATIVE(max)(a, b); }
INLINE vec vmin(vec a, vec b) { return NATIVE(min)(a, b); }
#else
INLINE vec vmax(vec a, vec b) { return choose(less(b, a), a, b); }
INLINE vec vmin(vec a, vec b) { return choose(less(a, b), a, b); }
#endif

/* a + b, by the multiply-add units where there are any: the adders are busy with the max. */
INLINE vec add_beside_max(vec a, vec b) {
#if defined(NATIVE) && defined(__FMA__)
    vec one = splat(1);
    __asm__("" : "+v"(one)); /* or the compiler would drop the product */
    return a * one + b;
#else
    return a + b;
#endif
}

INLINE vec shuffle(vec x, mask from) {
#if defined(__clang__)
    vec moved;
    UNROLLED for (int i = 0; i < LANES; i++) moved[i] = x[from[i]];
    return moved;
#else
    return __builtin_shuffle(x, from);
#endif
}

/* Lane i trades places with lane i ^ distance. */
INLINE vec butterfly(vec x, int distance) { return shuffle(x, lane_indices() ^ distance); }

/* Lane `index` in each of the first `size` lanes. Within a pair, that is a much quicker shuffle. */
INLINE vec spread(vec x, int index, int size) {
    return shuffle(x, (lane_indices() & (size <= 2 ? ~1 : 0)) + index);
}

/* Reductions that leave their result in every lane. */
INLINE vec max_across(vec x) {
    UNROLLED for (int distance = 1; distance < LANES; distance *= 2) x = vmax(x, butterfly(x, distance));
    return x;
}

INLINE vec sum_across(vec x) {
    UNROLLED for (int distance = 1; distance < LANES; distance *= 2) x += butterfly(x, distance);
    return x;
}

INLINE double hmax(vec x) { return max_across(x)[0]; }
INLINE double hmin(vec x) { return -max_across(-x)[0]; }
INLINE double hsum(vec x) { return sum_across(x)[0]; }

#endif
