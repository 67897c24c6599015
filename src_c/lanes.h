/* Moving values among lanes, and into them. */
#ifndef HMMC_LANES_H
#define HMMC_LANES_H

#include "vector.h"

/* Lanes of `a` and then of `b`, numbered on end. */
INLINE vec shuffle_two(vec a, vec b, mask from) {
#if defined(__clang__)
    vec moved;
    UNROLLED for (int i = 0; i < LANES; i++) moved[i] = from[i] < LANES ? a[from[i]] : b[from[i] - LANES];
    return moved;
#else
    return __builtin_shuffle(a, b, from);
#endif
}

/* Each round swaps one bit of the vector's number with the same bit of the lane's. */
INLINE void transpose_square(vec *square) {
    UNROLLED for (int bit = 1; bit < LANES; bit *= 2) {
        mask from = lane_indices() + (lane_indices() & bit) * (LANES / bit - 1);
        UNROLLED for (int i = 0; i < LANES; i++) {
            if (i & bit) continue;
            vec a = square[i], b = square[i + bit];
            square[i] = shuffle_two(a, b, from), square[i + bit] = shuffle_two(a, b, from + bit);
        }
    }
}

/* Of lanes that really hold int64. */
INLINE vec as_doubles(vec integers) { return __builtin_convertvector((mask)integers, vec); }

/* The entries at some places, which are whole and not negative. */
INLINE vec entries_at(const double *table, vec places) {
    typedef int32_t narrow __attribute__((vector_size(4 * LANES)));
    narrow at = __builtin_convertvector(places, narrow);
    vec found;
    UNROLLED for (int i = 0; i < LANES; i++) found[i] = table[at[i]];
    return found;
}

#endif
