/* exp and log of a vector, each within two units in the last place. */
#ifndef HMMC_ELEMENTARY_H
#define HMMC_ELEMENTARY_H

#include "vector.h"

/* log 2 in two parts; the first is short, so its product with an exponent is exact. */
#define LOG2_HEAD 0x1.62e42fee00000p-1
#define LOG2_TAIL 0x1.a39ef35793c76p-33

/* exp x = 2^n exp r with |r| <= log(2) / 2. For x <= 709; below -708 the result is zero. */
INLINE vec vexp(vec x) {
    /* A Chebyshev fit of (exp r - 1 - r) / r^2, lowest power first. */
    static const double c[] = {
        0.5000000000000001,     0.16666666666666669,    0.04166666666662413,    0.008333333333330062,
        0.0013888888917213717,  0.00019841269863053618, 2.4801521295954376e-05, 2.7557268459997064e-06,
        2.7620088445409746e-07, 2.510038549551032e-08};
    const double rounder = 0x1.8p52 + 1023; /* adding it leaves n + 1023 in the low bits */
    vec rounded = x * 1.4426950408889634 + rounder;
    vec n = rounded - rounder;
    vec r = x - n * LOG2_HEAD - n * LOG2_TAIL, r2 = r * r;
    vec series = c[9] * r + c[8]; /* in pairs of terms, which halves the chain of dependent steps */
    UNROLLED for (int i = 6; i >= 0; i -= 2) series = series * r2 + (c[i + 1] * r + c[i]);
    vec power = (vec)((bits)rounded << 52);
    return (vec)(~less(x, splat(-708)) & (mask)((series * r2 + r) * power + power));
}

/* log x = n log 2 + 2 atanh((m - 1) / (m + 1)) with m near 1. For finite x >= 0, denormals too. */
INLINE vec vlog(vec x) {
    const uint64_t root_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000, fraction = (1ULL << 52) - 1;
    mask tiny = less(x, splat(0x1p-1000));
    bits shifted = (bits)(x * choose(tiny, splat(0x1p100), splat(1))) + (one - root_half);
    vec n = (vec)(shifted >> 52 | (bits)splat(0x1p52));
    n -= choose(tiny, splat(0x1p52 + 1123), splat(0x1p52 + 1023));
    vec f = (vec)((shifted & fraction) + root_half) - 1;
    vec s = f / (f + 2), s2 = s * s, series = splat(2.0 / 21);
    UNROLLED for (int i = 19; i >= 3; i -= 2) series = series * s2 + 2.0 / i;
    vec result = n * LOG2_HEAD + (f + (n * LOG2_TAIL - s * (f - series * s2)));
    return choose(equal(x, splat(0)), splat(-INFINITY), result);
}

#endif
