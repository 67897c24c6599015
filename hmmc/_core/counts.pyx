"""Emissions of counts, whose log-likelihood is linear in the counts.

Poisson:      x . log(rates) - sum(rates) - sum(log x!)
Multinomial:  x . log(p) + log(sum(x))! - sum(log x!)

So a chunk's log-likelihoods are one matrix product, and its statistics are another. A missing
Poisson column drops out of each sum. Missing multinomial columns are pooled into one, which holds
whatever is left of the trials; if that number is not known, the row is wholly missing.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, M_PI, isnan, lgamma, log

from hmmc._core.arrays cimport doubles, reserve
from hmmc._core.batches cimport as_doubles, entries_at
from hmmc._core.checks cimport as_floats, as_rows
from hmmc._core.product cimport Strided, add_product
from hmmc._core.rows cimport fill, take_logs
from hmmc._core.source cimport Source
from hmmc._core.strips cimport STRIP, is_wide, read_strip, strip_steps
from hmmc._core.vector cimport (
    LANES, choose, equal, hmax, less, mask, prefetch, splat, vec, vectors, vlog, vmax, vmin,
)

cnp.import_array()

cdef enum:
    TABULATED = 2048

cdef double[TABULATED] LOG_FACTORIALS = [lgamma(n + 1) for n in range(TABULATED)]
cdef double LOG_ZERO = -1e280  # finite, so that a count of 0 times it is 0
cdef double MAX_COUNT = 2.0**53

# Some steps of the data, as strips.
ctypedef struct Steps:
    vec* counts  # of each column, with 0 where it is missing
    vec* gaps  # 1 there, and 0 elsewhere; written only if there is `any_gap`
    vec totals[STRIP]
    vec unseen[STRIP]  # the trials that fell in missing columns
    vec largest
    bint any_gap


cdef inline vec log_factorial(vec n, bint all_tabulated) noexcept nogil:
    cdef vec found = entries_at(LOG_FACTORIALS, vmin(n, splat(TABULATED - 1)))
    if all_tabulated:
        return found
    cdef vec inverse = splat(1) / n
    cdef vec stirling = (n + splat(0.5)) * vlog(n) - n + splat(0.5 * log(2 * M_PI))
    stirling += (splat(1.0 / 12) - inverse * inverse * splat(1.0 / 360)) * inverse
    return choose(less(n, splat(TABULATED)), found, stirling)


cdef inline vec whole_part(vec x) noexcept nogil:
    """x itself only if it is a count."""
    cdef vec held = vmin(vmax(x, splat(0)), splat(MAX_COUNT)), big = splat(MAX_COUNT / 2)
    return choose(less(held, big), (held + big) - big, held)


cdef inline Strided by_step(const vec* strips) noexcept nogil:
    return Strided(<const double*>strips, 1, STRIP * LANES)


cdef inline Strided by_column(const vec* strips) noexcept nogil:
    return Strided(<const double*>strips, STRIP * LANES, 1)


@cython.final
cdef class Counts(Source):
    """`rates` is (n_states, n_columns). `trials`, for a multinomial, is NaN if rows may have any total.

    The columns of `totals` are each count's sum, the posterior mass, and for a Poisson the mass with
    which each column was missing. For a multinomial, those last times the rates are the unseen counts.
    """

    cdef cnp.ndarray array
    cdef const double* x
    cdef Py_ssize_t dims
    cdef bint poisson, integers  # the latter, if `x` is really int64
    cdef double trials
    cdef double* rates  # a row for each column, as are the logs
    cdef double* logs
    cdef double* constant

    def __cinit__(self, rates, X, trials=None):
        cdef cnp.ndarray table = as_floats(rates, "rates")
        cdef Py_ssize_t n_states, d, j
        n_states, self.dims = np.shape(table)
        self.integers = (
            cnp.PyArray_CheckExact(X) and cnp.PyArray_TYPE(X) == cnp.NPY_INT64 and cnp.PyArray_ISCARRAY_RO(X)
            and X.shape[1:] == (self.dims,)
        )
        self.array = X if self.integers else as_rows(X, self.dims)
        self.set_shape(cnp.PyArray_DIM(self.array, 0), n_states)
        self.x, self.poisson = doubles(self.array), trials is None
        self.trials = np.nan if trials is None else trials
        cdef Py_ssize_t width = self.width, size = self.dims * width
        self.n_statistics, self.n_scratch = 2 * size + width, (2 * self.dims + width) * STRIP * LANES + width
        self.cost = width + self.dims * (0.5 + width / 50.0)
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
        X = self.array.astype(float)
        wrong = ~np.isnan(X) & ((X < 0) | (X > MAX_COUNT) | (X != np.floor(X)))
        if wrong.any():
            row = wrong.any(axis=1).argmax()
            return f"row {row} of X holds {X[wrong][0]:g}; counts must be whole and not negative"
        totals = np.nansum(X, axis=1)
        row = np.argmax((totals > self.trials) | (X.sum(axis=1) < self.trials))
        return f"row {row} of X sums to {totals[row]:g}, but n_trials is {self.trials:g}"

    cdef inline void read(
        self, Steps* steps, Py_ssize_t time, Py_ssize_t n, vec* scratch, int count
    ) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, d, v
        cdef vec totals[STRIP]
        cdef vec value, largest = splat(0), odd = splat(0)
        steps.counts, steps.gaps = scratch, scratch + dims * STRIP
        prefetch(self.x + time * dims, 8 * n * dims, min(8 * n * dims, 2048))
        read_strip(scratch, self.x + time * dims, n, dims, count)
        for v in range(count):
            totals[v] = steps.unseen[v] = splat(0)
        for d in range(dims):
            for v in range(count):
                value = as_doubles(scratch[d * STRIP + v]) if self.integers else scratch[d * STRIP + v]
                scratch[d * STRIP + v] = value
                odd = choose(equal(whole_part(value), value), odd, splat(1))
                totals[v], largest = totals[v] + value, vmax(largest, value)
        for v in range(count):
            steps.totals[v] = totals[v]
        steps.largest, steps.any_gap = largest, hmax(odd) > 0
        if steps.any_gap:
            self.read_gaps(steps, count)
        elif not isnan(self.trials):
            for v in range(count):
                odd = choose(equal(totals[v], splat(self.trials)), odd, splat(1))
            if hmax(odd):
                self.faulty = True

    cdef void read_gaps(self, Steps* steps, int count) noexcept nogil:
        """Go over the steps again, since some value is missing or is no count."""
        cdef Py_ssize_t d, v
        cdef vec value, total, gappy, left, faults = splat(0)
        cdef mask counted
        steps.largest = splat(0)
        for v in range(count):
            total = gappy = splat(0)
            for d in range(self.dims):
                value = steps.counts[d * STRIP + v]
                counted = equal(whole_part(value), value)
                faults = choose(counted, faults, choose(equal(value, value), splat(1), faults))
                value = steps.counts[d * STRIP + v] = choose(counted, value, splat(0))
                steps.gaps[d * STRIP + v] = choose(counted, splat(0), splat(1))
                total, gappy = total + value, vmax(gappy, steps.gaps[d * STRIP + v])
                steps.largest = vmax(steps.largest, value)
            if not isnan(self.trials):
                left = splat(self.trials) - total
                steps.unseen[v], total = vmax(left, splat(0)) * gappy, splat(self.trials)
                faults = choose(equal(steps.unseen[v], left), faults, splat(1))
            elif not self.poisson:
                total *= splat(1) - gappy
                for d in range(self.dims):
                    steps.counts[d * STRIP + v] *= splat(1) - gappy
            steps.totals[v] = total
        if hmax(faults):
            self.faulty = True

    cdef inline void find_offsets(self, vec* offsets, const Steps* steps, int count) noexcept nogil:
        """The terms that no state affects."""
        cdef Py_ssize_t d, v
        cdef bint small = hmax(steps.largest) < TABULATED
        for v in range(count):
            offsets[v] = splat(0)
            if not self.poisson:
                offsets[v] = log_factorial(steps.totals[v], self.trials < TABULATED)
            if not self.poisson and steps.any_gap:
                offsets[v] -= log_factorial(steps.unseen[v], self.trials < TABULATED)
        for d in range(self.dims):
            for v in range(count):
                offsets[v] -= log_factorial(steps.counts[d * STRIP + v], small)

    cdef double* missing_rates(self, const Steps* steps, Py_ssize_t n) noexcept nogil:
        """A row for each step, of the sums of the rates of its missing columns."""
        cdef Py_ssize_t width = self.width
        cdef double* zeros = <double*>(steps.gaps + self.dims * STRIP)
        fill(zeros, 0, width)
        add_product(zeros + width, zeros, 0, by_step(steps.gaps), self.rates, n, self.dims, width, width)
        return zeros + width

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t width = self.width, size, t, j
        cdef Steps steps
        cdef vec offsets[STRIP]
        cdef vec value
        cdef const double* missing = NULL
        cdef double unseen
        while n:
            size = strip_steps(n)
            if is_wide(size):
                self.read(&steps, time, size, vectors(scratch), STRIP)
                self.find_offsets(offsets, &steps, STRIP)
            else:
                self.read(&steps, time, size, vectors(scratch), 1)
                self.find_offsets(offsets, &steps, 1)
            add_product(
                out, self.constant, 0, by_step(steps.counts), self.logs, size, self.dims, width, width
            )
            if steps.any_gap:
                missing = self.missing_rates(&steps, size)
            for t in range(size if steps.any_gap else 0):
                unseen = (<double*>steps.unseen)[t]
                for j in range(width // LANES if self.poisson or unseen else 0):
                    value = vectors(missing + t * width)[j]
                    vectors(out + t * width)[j] += value if self.poisson else splat(unseen) * vlog(value)
            for j in range(width // LANES):
                for t in range(size):
                    value = vectors(out + t * width)[j] + splat((<double*>offsets)[t])
                    value = choose(less(value, splat(LOG_ZERO / 2)), splat(-INFINITY), value)
                    vectors(out + t * width)[j] = value
            time, n, out = time + size, n - size, out + size * width

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, width = self.width, size, t, j
        cdef double* missed = statistics + (dims + 1) * width
        cdef double* shares
        cdef Steps steps
        cdef vec mass
        while n:
            size = strip_steps(n)
            if is_wide(size):
                self.read(&steps, time, size, vectors(scratch), STRIP)
            else:
                self.read(&steps, time, size, vectors(scratch), 1)
            add_product(
                statistics, statistics, width, by_column(steps.counts), posteriors, dims, size, width, width
            )
            for j in range(width // LANES):
                mass = splat(0)
                for t in range(size):
                    mass += vectors(posteriors + t * width)[j]
                vectors(statistics + dims * width)[j] += mass
            if steps.any_gap:
                shares = <double*>posteriors if self.poisson else self.missing_rates(&steps, size)
                for t in range(0 if self.poisson else size):
                    for j in range(t * width // LANES, (t + 1) * width // LANES):
                        mass = vectors(posteriors)[j] * splat((<double*>steps.unseen)[t])
                        vectors(shares)[j] = mass / vmax(vectors(shares)[j], splat(1e-280))
                add_product(missed, missed, width, by_column(steps.gaps), shares, dims, size, width, width)
            time, n, posteriors = time + size, n - size, posteriors + size * width
