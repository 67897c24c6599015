/* Doubles taken apart into exponent and mantissa, and put together again. */
#ifndef HMMC_EXPONENTS_H
#define HMMC_EXPONENTS_H

#include "vector.h"

/* 2^(n + lift) for whole n, or zero if that is below the normal range. n may be minus infinity. */
INLINE vec power_of_two(vec n, int lift) {
    return (vec)((bits)(vmax(n, splat(-1023 - lift)) + (0x1p52 + 1023 + lift)) << 52);
}

/* A positive normal x is mantissa_of(x) * 2^exponent_of(x), with the mantissa in [1, 2). */
INLINE vec exponent_of(vec x) { return (vec)((bits)x >> 52 | (bits)splat(0x1p52)) - (0x1p52 + 1023); }
INLINE vec mantissa_of(vec x) { return (vec)(((bits)x & ((1ULL << 52) - 1)) | (bits)splat(1)); }

/* The nearest whole number, for |x| below 2^51. */
INLINE vec nearest_whole(vec x) { return (x + 0x1.8p52) - 0x1.8p52; }

#endif
