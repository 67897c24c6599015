/* The textbook recursions, in numbers of 19 digits that each carry an exponent of their own.
   Nothing underflows, so nothing is scaled, floored or cut into pieces. */
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

/* digits * exp(1024 * power), with the digits within exp(±512) or zero. */
typedef struct { long double digits; int64_t power; } Wide;

/* The moves into, or out of, state j are those from `firsts[j]` to `firsts[j + 1]`. */
typedef struct { const int64_t *firsts, *others; const long double *chances; } Moves;

#define UP 5.218545434367434201121209534E+444L
#define ROOT_UP 2.284413586539756640378751517E+222L
#define NO_POWER (INT64_MIN / 4)

static inline Wide wide(long double digits, int64_t power) {
    if (digits == 0) return (Wide){0, NO_POWER};
    for (; digits >= ROOT_UP; power++) digits /= UP;
    for (; digits < 1 / ROOT_UP; power--) digits *= UP;
    return (Wide){digits, power};
}

/* exp(1024 * power). Even beside a denormal chance, what this drops is below exp(-2000) of the rest. */
static inline long double unit(int64_t power) {
    static const long double units[] = {0, 1 / (UP * UP * UP), 1 / (UP * UP), 1 / UP, 1, UP, UP * UP};
    return units[power < -4 ? 0 : power + 4];
}

static inline Wide times(Wide a, Wide b) { return wide(a.digits * b.digits, a.power + b.power); }
static inline Wide inverse(Wide a) { return wide(1 / a.digits, -a.power); }
static inline double logarithm(Wide a) { return logl(a.digits) + 1024.0L * a.power; }

/* A probability, which is zero only if it is impossible. */
static inline double narrow(Wide a) { return a.power == 0 ? (double)a.digits : a.digits ? DBL_MIN : 0; }

static inline Wide exponential(long double x) {
    if (isinf(x)) return wide(0, 0);
    int64_t power = (double)x / 1024;
    return wide(expl(x - 1024.0L * power), power);
}

/* The sum, or the largest, of chance * values[other] over the moves of state j. */
static inline Wide combine(Moves moves, int64_t j, const Wide *values, int largest) {
    int64_t power = NO_POWER, first = moves.firsts[j], last = moves.firsts[j + 1];
    long double digits = 0;
    for (int64_t m = first; m < last; m++)
        if (values[moves.others[m]].power > power) power = values[moves.others[m]].power;
    for (int64_t m = first; m < last; m++) {
        const Wide *value = values + moves.others[m];
        long double term = moves.chances[m] * value->digits;
        if (value->power != power) term *= unit(value->power - power);
        digits = !largest ? digits + term : term > digits ? term : digits;
    }
    return wide(digits, power);
}

/* Returns the first step that is impossible, or -1. In `into`, state n is an end that every state enters.
   `counts` has an entry for each of `out_of`. `summary` gets the log-likelihood, and the best path's. */
int64_t solve(int64_t n_steps, int64_t n, const double *start, const Moves *into, const Moves *out_of,
              const long double *logs, double *filtered, double *posteriors, long double *counts,
              double *summary) {
    Wide *alphas = malloc(2 * n_steps * n * sizeof(Wide)), *emitted = alphas + n_steps * n;
    Wide best[2][n], onward[n], beta[n], total = {0, 0};
    for (int64_t t = 0; t < n_steps; t++) {
        Wide *alpha = alphas + t * n, *b = emitted + t * n;
        for (int64_t j = 0; j < n; j++) {
            b[j] = exponential(logs[t * n + j]);
            alpha[j] = times(b[j], t ? combine(*into, j, alpha - n, 0) : wide(start[j], 0));
            best[t % 2][j] = t ? times(b[j], combine(*into, j, best[1 - t % 2], 1)) : alpha[j];
        }
        total = combine(*into, n, alpha, 0);
        if (total.digits == 0) return free(alphas), t;
        for (int64_t j = 0; j < n; j++) filtered[t * n + j] = narrow(times(alpha[j], inverse(total)));
    }
    summary[0] = logarithm(total), summary[1] = logarithm(combine(*into, n, best[1 - n_steps % 2], 1));

    for (int64_t j = 0; j < n; j++) beta[j] = inverse(total);
    for (int64_t t = n_steps - 1; t >= 0; t--) {
        for (int64_t j = 0; j < n; j++) {
            posteriors[t * n + j] = narrow(times(alphas[t * n + j], beta[j]));
            onward[j] = times(emitted[t * n + j], beta[j]);
        }
        for (int64_t i = 0; t && i < n; i++) {
            const Wide *from = alphas + (t - 1) * n + i;
            beta[i] = combine(*out_of, i, onward, 0);
            for (int64_t m = out_of->firsts[i]; m < out_of->firsts[i + 1]; m++) {
                const Wide *to = onward + out_of->others[m];
                counts[m] += from->digits * out_of->chances[m] * to->digits * unit(from->power + to->power);
            }
        }
    }
    return free(alphas), -1;
}

/* Continues a path from its first state. Each row of `cumulative` ends in 1. */
void walk(int64_t n_steps, int64_t n, const double *cumulative, const double *uniforms, int64_t *path) {
    for (int64_t t = 1; t < n_steps; t++)
        for (path[t] = 0; cumulative[path[t - 1] * n + path[t]] <= uniforms[t];) path[t]++;
}
