"""Gaussian emissions, with states across the lanes of a vector.

With the covariance factored as L diag(v) L', the exponent is sum(z^2 / v), where L z = x - mean.
Each state's own mean is subtracted first, and statistics are moments about it, so an offset in the
data costs no digits. A diagonal covariance is the case L = I.

A row with missing columns is factored anew with its observed columns first. That gives their
marginal density, and leaves behind the conditional mean and covariance of the others for EM.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, M_PI, fabs, isinf, isnan, log, sqrt

from hmmc._core.arrays cimport doubles, reserve
from hmmc._core.checks cimport as_floats, as_rows
from hmmc._core.moments cimport add_moments, add_to, entry_of, factor, log_densities, triangle
from hmmc._core.rows cimport all_finite
from hmmc._core.source cimport Source
from hmmc._core.vector cimport LANES, choose, equal, lane_numbers, less, load, splat, vec, vectors, vlog

cnp.import_array()

cdef double LOG_TWO_PI = log(2 * M_PI)
cdef double LEAST_VARIANCE = 1e-305  # its inverse must be finite


cdef class Gaussians(Source):
    """`covars` is (n_states, n_columns) variances or (n_states, n_columns, n_columns) matrices.

    The columns of `totals` are the posterior mass; the first moments; the second moments, as a diagonal
    or a lower triangle; and for variances, the mass of the rows in which each column alone was missing.
    Moments are about the means, or about `origins` if those are given.
    """

    cdef cnp.ndarray array
    cdef const double* x
    cdef Py_ssize_t dims, n_entries
    cdef bint full, has_gaps
    # Each has a block of vectors for every LANES states.
    cdef vec* means
    cdef vec* origins
    cdef vec* covariances
    cdef vec* factors

    def __cinit__(self, means, covars, X, origins=None):
        cdef cnp.ndarray centres = as_floats(means, "means_"), spreads = as_floats(covars, "covars_")
        shape = (<object>centres).shape
        self.full = cnp.PyArray_NDIM(spreads) == 3
        if len(shape) != 2 or 0 in shape or (<object>spreads).shape != shape + shape[1:] * self.full:
            raise ValueError(f"covars_ of shape {np.shape(spreads)} do not suit means_ of shape {shape}")
        self.dims = shape[1]
        self.array = as_rows(X, self.dims)
        if not all_finite(doubles(centres), cnp.PyArray_SIZE(centres)):
            raise ValueError("means_ holds NaN or infinity")
        if not all_finite(doubles(spreads), cnp.PyArray_SIZE(spreads)):
            raise ValueError("covars_ holds NaN or infinity")
        self.set_shape(cnp.PyArray_DIM(self.array, 0), shape[0])
        self.x = doubles(self.array)
        self.n_entries = triangle(self.dims) if self.full else self.dims
        self.n_statistics = (1 + self.dims + self.n_entries + (0 if self.full else self.dims)) * self.width
        self.n_scratch = (5 * self.dims + self.n_entries) * LANES
        self.cost = self.width * (1 + (self.dims + self.n_entries) / 25.0)
        self.pack(doubles(centres), doubles(spreads))
        self.factor_all()
        self.origins = self.means
        if origins is not None:
            self.origins = <vec*>reserve(self.memory, self.dims * self.width)
            centres = as_floats(np.broadcast_to(origins, shape), "origins")
            self.pack_rows(self.origins, doubles(centres))

    cdef void pack_rows(self, vec* out, const double* rows) noexcept:
        cdef Py_ssize_t dims = self.dims, state, d
        cdef const double* row
        for state in range(self.width):  # padding repeats the last state
            row = rows + min(state, self.n_states - 1) * dims
            for d in range(dims):
                (<double*>(out + state // LANES * dims + d))[state % LANES] = row[d]

    cdef int pack(self, const double* means, const double* covars) except -1:
        cdef Py_ssize_t dims = self.dims, width = self.width, state, d, e
        cdef double* packed = reserve(self.memory, (dims + 2 * self.n_entries + 1) * width)
        cdef double* entry
        cdef const double* matrix
        self.means = <vec*>packed
        self.covariances = <vec*>(packed + dims * width)
        self.factors = <vec*>(packed + (dims + self.n_entries) * width)
        self.pack_rows(self.means, means)
        for state in range(width):
            entry = <double*>(self.covariances + state // LANES * self.n_entries) + state % LANES
            matrix = covars + min(state, self.n_states - 1) * dims * (dims if self.full else 1)
            for d in range(dims):
                for e in range(d if self.full else 0):
                    if fabs(matrix[d * dims + e] - matrix[e * dims + d]) > 1e-5 * (
                        sqrt(fabs(matrix[d * dims + d])) * sqrt(fabs(matrix[e * dims + e]))
                    ):
                        raise ValueError(f"covars_ of state {state} must be symmetric")
                    entry[0] = matrix[d * dims + e]
                    entry += LANES
                entry[0] = matrix[d * dims + d] if self.full else matrix[d]
                entry += LANES
        return 0

    cdef int factor_all(self) except -1:
        cdef Py_ssize_t block, d, i
        cdef vec* factors
        cdef vec* pivot
        cdef vec* variance
        cdef vec constant
        for block in range(self.width // LANES):
            factors, constant = self.factors + block * (self.n_entries + 1) + 1, self.padding(block)
            for i in range(self.n_entries):
                factors[i] = self.covariances[block * self.n_entries + i]
            if self.full:
                factor(factors, self.dims, self.dims)
            for d in range(self.dims):
                pivot = factors + (triangle(d) + d if self.full else d)
                variance = self.covariances + block * self.n_entries + (pivot - factors)
                for i in range(LANES):  # a pivot within rounding of zero is a singular matrix
                    if not (<double*>pivot)[i] >= max(LEAST_VARIANCE, 1e-15 * (<double*>variance)[i]):
                        raise ValueError(
                            f"covars_ of state {block * LANES + i} must be "
                            + ("positive definite; add a little to its diagonal" if self.full else "positive")
                        )
                constant -= splat(0.5) * (vlog(pivot[0]) + splat(LOG_TWO_PI))
                pivot[0] = splat(-0.5) / pivot[0]
            self.factors[block * (self.n_entries + 1)] = constant
        return 0

    cdef inline vec padding(self, Py_ssize_t block) noexcept nogil:
        return choose(less(lane_numbers(), splat(self.n_states - block * LANES)), splat(0), splat(-INFINITY))

    def explain_fault(self):
        row = np.isinf(self.array).any(axis=1).argmax()
        return f"row {row} of X holds an infinity; use NaN for a missing value"

    cdef inline Py_ssize_t count_complete(self, const double* x, Py_ssize_t n) noexcept nogil:
        """How many of n rows come before the first with a gap."""
        cdef Py_ssize_t t = 0
        if not self.has_gaps or all_finite(x, n * self.dims):
            return n
        while t < n and all_finite(x + t * self.dims, self.dims):
            t += 1
        return t

    cdef Py_ssize_t order_columns(self, const double* x, Py_ssize_t* order) noexcept nogil:
        """List the observed columns and then the missing ones. Returns the number observed."""
        cdef Py_ssize_t d, n_observed = 0, first_missing = self.dims
        for d in range(self.dims):
            if isinf(x[d]):
                self.faulty = True
            if isnan(x[d]) or isinf(x[d]):
                first_missing -= 1
                order[first_missing] = d
            else:
                order[n_observed] = d
                n_observed += 1
        return n_observed

    cdef vec marginalise(
        self, const double* x, Py_ssize_t block, const Py_ssize_t* order, Py_ssize_t n_observed,
        Py_ssize_t size, vec* z, vec* matrix,
    ) noexcept nogil:
        """The observed columns' log density. For missing ones below `size`, z is mean - E[x]."""
        cdef const vec* covariances = self.covariances + block * self.n_entries
        cdef const vec* means = self.means + block * self.dims
        cdef vec variance, log_density = self.padding(block)
        cdef Py_ssize_t d, e
        if self.full:
            for d in range(size):
                for e in range(d + 1):
                    matrix[triangle(d) + e] = covariances[entry_of(order[d], order[e])]
            factor(matrix, size, n_observed)
        for d in range(size):
            z[d] = splat(x[order[d]]) - means[order[d]] if d < n_observed else splat(0)
            for e in range(min(d, n_observed) if self.full else 0):
                z[d] -= matrix[triangle(d) + e] * z[e]
            if d < n_observed:
                variance = matrix[triangle(d) + d] if self.full else covariances[order[d]]
                log_density -= splat(0.5) * (z[d] / variance * z[d] + vlog(variance) + splat(LOG_TWO_PI))
        return choose(equal(log_density, log_density), log_density, splat(-INFINITY))

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, width = self.width, blocks = width // LANES, block, t, n_observed
        cdef Py_ssize_t pace = (8 * dims + blocks - 1) // blocks
        cdef const double* x = self.x + time * dims
        cdef Py_ssize_t* order = <Py_ssize_t*>scratch
        cdef vec* z = <vec*>scratch + dims
        cdef const vec* means
        cdef const vec* factors
        cdef const char* upcoming
        cdef double* column
        for block in range(blocks):
            means, factors = self.means + block * dims, self.factors + block * (self.n_entries + 1)
            column, upcoming = out + block * LANES, <const char*>(x + n * dims) + block * n * pace
            if dims == 1:  # literals unroll
                log_densities(column, x, n, 1, False, width, means, factors, z, upcoming, 8)
            elif dims == 2 and self.full:
                log_densities(column, x, n, 2, True, width, means, factors, z, upcoming, 16)
            elif self.full:
                log_densities(column, x, n, dims, True, width, means, factors, z, upcoming, pace)
            else:
                log_densities(column, x, n, dims, False, width, means, factors, z, upcoming, pace)
        for t in range(n):
            if not out[t * width] > -INFINITY:  # as it is wherever x is not finite
                self.has_gaps = True
                n_observed = self.order_columns(x + t * dims, order)
                for block in range(blocks):
                    vectors(out + t * width)[block] = self.marginalise(
                        x + t * dims, block, order, n_observed, n_observed, z, z + dims
                    )

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, width = self.width, block, complete, n_observed, j
        cdef const double* x = self.x + time * dims
        cdef Py_ssize_t* order = <Py_ssize_t*>scratch
        cdef vec* z = <vec*>scratch + dims
        cdef const vec* means
        while n:
            complete = self.count_complete(x, n)
            n_observed = 0 if complete else self.order_columns(x, order)
            for block in range(width // LANES):
                means, j = self.origins + block * dims, block * LANES
                if complete and dims == 1:
                    add_moments(statistics + j, posteriors + j, x, complete, 1, False, width, means, z)
                elif complete and self.full:
                    add_moments(statistics + j, posteriors + j, x, complete, dims, True, width, means, z)
                elif complete:
                    add_moments(statistics + j, posteriors + j, x, complete, dims, False, width, means, z)
                elif n_observed:  # a row with nothing observed says nothing about the emissions
                    self.add_expected(statistics + j, load(posteriors + j), x, block, order, n_observed, z)
            complete = max(complete, 1)
            n, x, posteriors = n - complete, x + complete * dims, posteriors + complete * width

    cdef void add_expected(
        self, double* totals, vec mass, const double* x, Py_ssize_t block, const Py_ssize_t* order,
        Py_ssize_t n_observed, vec* gaps,
    ) noexcept nogil:
        """Add the moments of one row with missing columns."""
        cdef Py_ssize_t dims = self.dims, width = self.width, d, e
        cdef double* second = totals + (1 + dims) * width
        cdef vec* matrix = gaps + dims
        cdef vec moment
        if self.full:
            self.marginalise(x, block, order, n_observed, dims, gaps, matrix)
        add_to(totals, mass)
        for d in range(dims):
            if d < n_observed:
                gaps[d] = splat(x[order[d]]) - self.origins[block * dims + order[d]]
            elif self.full:
                e = block * dims + order[d]
                gaps[d] = self.means[e] - self.origins[e] - gaps[d]
            else:
                add_to(second + (dims + order[d]) * width, mass)
                continue
            add_to(totals + (1 + order[d]) * width, mass * gaps[d])
            if not self.full:
                add_to(second + order[d] * width, mass * gaps[d] * gaps[d])
            for e in range(d + 1 if self.full else 0):
                moment = mass * gaps[d] * gaps[e]
                if e >= n_observed:
                    moment += mass * matrix[triangle(d) + e]
                add_to(second + entry_of(order[d], order[e]) * width, moment)
