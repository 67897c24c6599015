"""Emissions of counts, whose log-likelihood is linear in the counts.

Poisson:      x . log(rates) - sum(rates) - sum(log x!)
Multinomial:  x . log(p) + log(sum(x))! - sum(log x!)

So a chunk's log-likelihoods are one matrix product, and its statistics are another. A missing
Poisson column drops out of each sum. Missing multinomial columns are pooled into one, which holds
whatever is left of the trials; if that number is not known, the row is wholly missing.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, M_PI, isnan, lgamma, log

from hmmc._core.arrays cimport doubles, reserve
from hmmc._core.chain cimport CHUNK
from hmmc._core.checks cimport as_floats, as_rows
from hmmc._core.rows cimport add, fill, take_logs
from hmmc._core.source cimport Source
from hmmc._core.tile cimport PANEL, Product, tile_product
from hmmc._core.vector cimport LANES, choose, less, splat, vec, vectors, vlog, vmax

cnp.import_array()

cdef enum:
    TABULATED = 2048

cdef double[TABULATED] LOG_FACTORIALS = [lgamma(n + 1) for n in range(TABULATED)]
cdef double LOG_ZERO = -1e280  # finite, so that a count of 0 times it is 0
cdef double MAX_COUNT = 2.0**53


cdef inline double log_factorial(double n) noexcept nogil:
    if n < TABULATED:
        return LOG_FACTORIALS[<Py_ssize_t>n]
    return (n + 0.5) * log(n) - n + 0.5 * log(2 * M_PI) + (1 - 1 / (30 * n * n)) / (12 * n)  # Stirling


cdef inline bint is_count(double x) noexcept nogil:
    return 0 <= x <= MAX_COUNT and x == <long long>x


cdef class Counts(Source):
    """`rates` is (n_states, n_columns). `trials`, for a multinomial, is NaN if rows may have any total.

    The columns of `totals` are each count's sum, the posterior mass, and for a Poisson the mass with
    which each column was missing.
    """

    cdef cnp.ndarray array
    cdef const double* x
    cdef Py_ssize_t dims
    cdef bint poisson
    cdef double trials
    cdef double* rates  # a row for each column, as are the logs
    cdef double* logs
    cdef double* constant

    def __cinit__(self, rates, X, trials=None):
        cdef cnp.ndarray table = as_floats(rates, "rates")
        cdef Py_ssize_t n_states, d, j
        n_states, self.dims = np.shape(table)
        self.array = as_rows(X, self.dims)
        self.set_shape(cnp.PyArray_DIM(self.array, 0), n_states)
        self.x, self.poisson = doubles(self.array), trials is None
        self.trials = np.nan if trials is None else trials
        cdef Py_ssize_t width = self.width, size = self.dims * width
        self.n_statistics, self.n_scratch = 2 * size + width, (CHUNK + 1) * (self.dims + 1) + LANES
        self.n_scratch -= self.n_scratch % LANES
        self.cost = width + self.dims * (1 + width / 25.0)
        self.rates = reserve(self.memory, 2 * size + width)
        self.logs, self.constant = self.rates + size, self.rates + 2 * size
        fill(self.rates, 0, size)
        fill(self.constant, -INFINITY, width)
        for j in range(n_states):
            self.constant[j] = 0
            for d in range(self.dims):
                self.rates[d * width + j] = doubles(table)[j * self.dims + d]
                self.constant[j] -= self.rates[d * width + j] if self.poisson else 0
        take_logs(self.logs, self.rates, size)
        for j in range(size // LANES):
            vectors(self.logs)[j] = vmax(vectors(self.logs)[j], splat(LOG_ZERO))

    def explain_fault(self):
        X = self.array
        wrong = ~np.isnan(X) & ((X < 0) | (X > MAX_COUNT) | (X != np.floor(X)))
        if wrong.any():
            row = wrong.any(axis=1).argmax()
            return f"row {row} of X holds {X[wrong][0]:g}; counts must be whole and not negative"
        totals = np.nansum(X, axis=1)
        row = np.argmax((totals > self.trials) | (X.sum(axis=1) < self.trials))
        return f"row {row} of X sums to {totals[row]:g}, but n_trials is {self.trials:g}"

    cdef bint read(self, Py_ssize_t time, Py_ssize_t n, double* counts, double* offsets) noexcept nogil:
        """Copy rows with 0 for NaN, and the terms that no state affects. Returns whether any had gaps."""
        cdef Py_ssize_t dims = self.dims, t, d
        cdef const double* x = self.x + time * dims
        cdef double value, total, offset
        cdef bint gap, any_gap = False
        for t in range(n):
            total, offset, gap = 0, 0, False
            for d in range(t * dims, (t + 1) * dims):
                value = x[d]
                if not is_count(value):
                    if not isnan(value):
                        self.faulty = True
                    value, gap = 0, True
                counts[d] = value
                total += value
                offset -= log_factorial(value)
            any_gap |= gap
            if self.poisson:
                pass
            elif total > self.trials or (total < self.trials and not gap):
                self.faulty = True
            elif not gap:
                offset += log_factorial(total)
            elif isnan(self.trials):
                offset = 0
                for d in range(t * dims, (t + 1) * dims):
                    counts[d] = 0
            else:
                offset += log_factorial(self.trials) - log_factorial(self.trials - total)
            offsets[t] = offset
        return any_gap

    cdef inline double unseen(self, const double* counts) noexcept nogil:
        """The trials that fell in a row's missing columns."""
        cdef Py_ssize_t d
        cdef double left = self.trials
        for d in range(self.dims):
            left -= counts[d]
        return left if left > 0 else 0

    cdef inline vec missing_rate(self, Py_ssize_t time, Py_ssize_t j) noexcept nogil:
        """The sum of the rates of a row's missing columns."""
        cdef Py_ssize_t d
        cdef vec total = splat(0)
        for d in range(self.dims):
            if isnan(self.x[time * self.dims + d]):
                total += vectors(self.rates + d * self.width)[j]
        return total

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, width = self.width, t, j
        cdef double* offsets = scratch + n * dims
        cdef bint any_gap = self.read(time, n, scratch, offsets)
        cdef double unseen
        cdef vec value
        tile_product(Product(
            left=scratch, left_row=dims, left_inner=1, right=self.logs, right_inner=width,
            right_panel=PANEL * LANES, initial=self.constant, initial_row=0, out=out, out_row=width,
            rows=n, inner=dims, vectors=width // LANES, weights=NULL, second_weights=NULL, second_out=NULL,
        ))
        for t in range(n):
            unseen = self.unseen(scratch + t * dims) if any_gap else 0
            for j in range(width // LANES):
                value = vectors(out + t * width)[j] + splat(offsets[t])
                if any_gap and self.poisson:
                    value += self.missing_rate(time + t, j)
                elif unseen:
                    value += splat(unseen) * vlog(self.missing_rate(time + t, j))
                value = choose(less(value, splat(LOG_ZERO / 2)), splat(-INFINITY), value)
                vectors(out + t * width)[j] = value

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, width = self.width, t, d, j
        cdef bint any_gap = self.read(time, n, scratch, scratch + n * dims)
        cdef const double* posterior
        cdef double unseen
        tile_product(Product(
            left=scratch, left_row=1, left_inner=dims, right=posteriors, right_inner=width,
            right_panel=PANEL * LANES, initial=statistics, initial_row=width, out=statistics, out_row=width,
            rows=dims, inner=n, vectors=width // LANES, weights=NULL, second_weights=NULL, second_out=NULL,
        ))
        for t in range(n):
            posterior = posteriors + t * width
            add(statistics + dims * width, posterior, width)
            unseen = self.unseen(scratch + t * dims) if any_gap else 0
            for d in range(dims if any_gap else 0):
                if not isnan(self.x[(time + t) * dims + d]):
                    continue
                if self.poisson:
                    add(statistics + (dims + 1 + d) * width, posterior, width)
                for j in range(width // LANES if unseen else 0):  # its expected share of the unseen trials
                    vectors(statistics + d * width)[j] += (
                        vectors(posterior)[j] * splat(unseen) * vectors(self.rates + d * width)[j]
                        / vmax(self.missing_rate(time + t, j), splat(1e-300))
                    )
