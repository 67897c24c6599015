/* exp and log of vectors, each within two units in the last place.
 *
 * One vector's steps each wait on the last, so a batch of them takes every step together.
 */
#ifndef HMMC_ELEMENTARY_H
#define HMMC_ELEMENTARY_H

#include "vector.h"

/* log 2 in two parts; the first is short, so its product with an exponent is exact. */
#define LOG2_HEAD 0x1.62e42fee00000p-1
#define LOG2_TAIL 0x1.a39ef35793c76p-33

enum { EXP_BATCH = 4, LOG_BATCH = 8 };

#define EACH_OF(count) UNROLLED for (int i = 0; i < (count); i++)

/* exp x = 2^n exp r with |r| <= log(2) / 2. For x <= 709; below -708 the result is zero. */
INLINE void exp_batch(vec *out, const vec *x, int count) {
    /* A Chebyshev fit of (exp r - 1 - r) / r^2, lowest power first. */
    static const double c[] = {
        0.5000000000000001,     0.16666666666666669,    0.04166666666662413,    0.008333333333330062,
        0.0013888888917213717,  0.00019841269863053618, 2.4801521295954376e-05, 2.7557268459997064e-06,
        2.7620088445409746e-07, 2.510038549551032e-08};
    const double rounder = 0x1.8p52 + 1023; /* adding it leaves n + 1023 in the low bits */
    vec r[EXP_BATCH], r2[EXP_BATCH], series[EXP_BATCH], power[EXP_BATCH];
    EACH_OF(count) {
        vec rounded = x[i] * 1.4426950408889634 + rounder, n = rounded - rounder;
        r[i] = x[i] - n * LOG2_HEAD - n * LOG2_TAIL;
        power[i] = (vec)((bits)rounded << 52);
    }
    EACH_OF(count) r2[i] = r[i] * r[i], series[i] = c[9] * r[i] + c[8];
    UNROLLED for (int k = 6; k >= 0; k -= 2) /* in pairs of terms, which halves the chain of steps */
        EACH_OF(count) series[i] = series[i] * r2[i] + (c[k + 1] * r[i] + c[k]);
    EACH_OF(count)
        out[i] = (vec)(~less(x[i], splat(-708)) & (mask)((series[i] * r2[i] + r[i]) * power[i] + power[i]));
}

/* log x = n log 2 + 2 atanh s, with s = (m - 1) / (m + 1) and m near 1. For finite x >= 0, denormals too. */
INLINE void log_batch(vec *out, const vec *x, int count) {
    /* A minimax fit of (2 atanh s - 2 s) / s^3 in s^2, lowest power first. */
    static const double c[] = {
        0.6666666666666734,  0.39999999999414676, 0.28571428742387667, 0.22222198573180676,
        0.18183564326299334, 0.153140505479511,   0.14795949738457517};
    const uint64_t root_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000, fraction = (1ULL << 52) - 1;
    vec n[LOG_BATCH], f[LOG_BATCH], s[LOG_BATCH], s2[LOG_BATCH], series[LOG_BATCH];
    EACH_OF(count) {
        mask tiny = less(x[i], splat(0x1p-1000));
        bits shifted = (bits)(x[i] * choose(tiny, splat(0x1p100), splat(1))) + (one - root_half);
        n[i] = (vec)(shifted >> 52 | (bits)splat(0x1p52));
        n[i] -= choose(tiny, splat(0x1p52 + 1123), splat(0x1p52 + 1023));
        f[i] = (vec)((shifted & fraction) + root_half) - 1;
        s[i] = f[i] / (f[i] + 2);
    }
    EACH_OF(count) s2[i] = s[i] * s[i], series[i] = splat(c[6]);
    UNROLLED for (int k = 5; k >= 0; k--) EACH_OF(count) series[i] = series[i] * s2[i] + c[k];
    EACH_OF(count) {
        vec result = n[i] * LOG2_HEAD + (f[i] + (n[i] * LOG2_TAIL - s[i] * (f[i] - series[i] * s2[i])));
        out[i] = choose(equal(x[i], splat(0)), splat(-INFINITY), result);
    }
}

INLINE vec vexp(vec x) { return exp_batch(&x, &x, 1), x; }
INLINE vec vlog(vec x) { return log_batch(&x, &x, 1), x; }

/* Of any number of vectors, perhaps in place. */
static inline void exp_all(vec *out, const vec *x, ptrdiff_t count) {
    ptrdiff_t j = 0;
    for (; j + EXP_BATCH <= count; j += EXP_BATCH) exp_batch(out + j, x + j, EXP_BATCH);
    for (; j < count; j++) out[j] = vexp(x[j]);
}

static inline void log_all(vec *out, const vec *x, ptrdiff_t count) {
    ptrdiff_t j = 0;
    for (; j + LOG_BATCH <= count; j += LOG_BATCH) log_batch(out + j, x + j, LOG_BATCH);
    for (; j < count; j++) out[j] = vlog(x[j]);
}

#endif
