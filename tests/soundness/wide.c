/* The textbook recursions, in numbers of 19 digits that each carry an exponent of their own.
   Nothing underflows, so nothing is scaled, floored or cut into pieces. */
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

/* digits * exp(1024 * power), with the digits within exp(±512) or zero. */
typedef struct { long double digits; int64_t power; } Wide;
typedef struct { int64_t from, to; double chance; } Move;

#define UP 5.218545434367434201121209534E+444L
#define ROOT_UP 2.284413586539756640378751517E+222L
static const Wide ZERO = {0, INT64_MIN / 4}, ONE = {1, 0};

static inline Wide wide(long double digits, int64_t power) {
    if (digits == 0) return ZERO;
    for (; digits >= ROOT_UP; power++) digits /= UP;
    for (; digits < 1 / ROOT_UP; power--) digits *= UP;
    return (Wide){digits, power};
}

static inline Wide times(Wide a, Wide b) { return wide(a.digits * b.digits, a.power + b.power); }
static inline Wide scaled(Wide a, double factor) { return wide(a.digits * factor, a.power); }
static inline Wide inverse(Wide a) { return wide(1 / a.digits, -a.power); }
static inline double logarithm(Wide a) { return logl(a.digits) + 1024.0L * a.power; }

static inline Wide larger(Wide a, Wide b) {
    return (a.power == b.power ? a.digits > b.digits : a.power > b.power) ? a : b;
}

static inline Wide plus(Wide a, Wide b) {
    if (a.power == b.power) return wide(a.digits + b.digits, a.power);
    if (a.power == b.power + 1) return wide(a.digits + b.digits / UP, a.power);
    if (b.power == a.power + 1) return wide(b.digits + a.digits / UP, b.power);
    return larger(a, b);
}

static inline Wide exponential(long double x) {
    if (x == -INFINITY) return ZERO;
    int64_t power = x / 1024;
    return wide(expl(x - 1024.0L * power), power);
}

/* A probability, which is zero only if it is impossible. */
static inline double narrow(Wide a) { return a.power == 0 ? (double)a.digits : a.digits ? DBL_MIN : 0; }

/* Returns the first step that is impossible, or -1. `counts` has an entry for each move, and `summary` gets
   the log-likelihood and the log-probability of the best path. */
int64_t solve(int64_t n_steps, int64_t n, const double *start, int64_t n_moves, const Move *moves,
              const long double *logs, double *filtered, double *posteriors, long double *counts,
              double *summary) {
    Wide *alphas = malloc(2 * n_steps * n * sizeof(Wide)), *emitted = alphas + n_steps * n;
    Wide best[n], next[n], beta[n], total = ZERO, top = ZERO;
    for (int64_t t = 0; t < n_steps; t++) {
        Wide *alpha = alphas + t * n, *b = emitted + t * n;
        for (int64_t j = 0; j < n; j++) alpha[j] = next[j] = t ? ZERO : scaled(ONE, start[j]);
        for (const Move *m = moves; t && m < moves + n_moves; m++) {
            alpha[m->to] = plus(alpha[m->to], scaled(alpha[m->from - n], m->chance));
            next[m->to] = larger(next[m->to], scaled(best[m->from], m->chance));
        }
        total = ZERO;
        for (int64_t j = 0; j < n; j++) {
            b[j] = exponential(logs[t * n + j]);
            best[j] = times(next[j], b[j]);
            total = plus(total, alpha[j] = times(alpha[j], b[j]));
        }
        if (total.digits == 0) return free(alphas), t;
        for (int64_t j = 0; j < n; j++) filtered[t * n + j] = narrow(times(alpha[j], inverse(total)));
    }
    for (int64_t j = 0; j < n; j++) top = larger(top, best[j]), beta[j] = inverse(total);
    summary[0] = logarithm(total), summary[1] = logarithm(top);

    for (int64_t t = n_steps - 1; t >= 0; t--) {
        for (int64_t j = 0; j < n; j++) {
            posteriors[t * n + j] = narrow(times(alphas[t * n + j], beta[j]));
            next[j] = times(emitted[t * n + j], beta[j]), beta[j] = ZERO;
        }
        for (const Move *m = moves; t && m < moves + n_moves; m++) {
            Wide onward = scaled(next[m->to], m->chance);
            beta[m->from] = plus(beta[m->from], onward);
            counts[m - moves] += narrow(times(alphas[(t - 1) * n + m->from], onward));
        }
    }
    return free(alphas), -1;
}

/* Continues a path from its first state. Each row of `cumulative` ends in 1. */
void walk(int64_t n_steps, int64_t n, const double *cumulative, const double *uniforms, int64_t *path) {
    for (int64_t t = 1; t < n_steps; t++)
        for (path[t] = 0; cumulative[path[t - 1] * n + path[t]] <= uniforms[t];) path[t]++;
}
