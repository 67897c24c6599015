"""Gaussians with covariance matrices.

States that share a matrix whiten each row once, about the first state's mean, and then differ only in
their whitened means. That loses digits in proportion to their distance, so distant ones do not share.

Rows that lack the same columns are factored anew with their observed columns first. That gives their
marginal density, and leaves behind the conditional mean and covariance of the others for EM.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, isnan, sqrt
from libc.string cimport memcmp, memcpy

from hmmc._core.arrays cimport doubles, new_matrix, reserve
from hmmc._core.chain cimport CHUNK
from hmmc._core.densities cimport log_density, without_nan
from hmmc._core.gaussian cimport Gaussians, lane_of
from hmmc._core.moments cimport FEW, MOST_SUMS, add_products, in_vectors, products_scratch, sum_moments
from hmmc._core.padding cimport log_padding
from hmmc._core.rows cimport all_finite, pad_rows
from hmmc._core.strips cimport STRIP, Strips, is_wide, read_strip
from hmmc._core.triangles cimport entry_of, factor, invert_pivots, less_products, triangle
from hmmc._core.vector cimport LANES, hsum, lane, load, prefetch, splat, vec, vectors

cnp.import_array()

cdef double NEAR = 1e6  # the squared deviations between means, up to which they share a whitening

# The rows of a chunk that lack the same columns, and a vector of states' covariance in their order.
ctypedef struct Pattern:
    Py_ssize_t rows[CHUNK + 1]
    bint listed[CHUNK + 1]  # by this pattern or an earlier one
    Py_ssize_t n_rows, n_observed
    Py_ssize_t* order  # the observed columns, and then the missing ones
    vec* matrix
    vec* z


cdef inline bint same_gaps(const double* a, const double* b, Py_ssize_t dims) noexcept nogil:
    cdef Py_ssize_t d
    for d in range(dims):
        if (a[d] == a[d]) != (b[d] == b[d]):
            return False
    return True


cdef void begin_patterns(
    Pattern* pattern, const double* x, Py_ssize_t n, Py_ssize_t dims, double* scratch
) noexcept nogil:
    cdef Py_ssize_t t
    pattern.order, pattern.z = <Py_ssize_t*>scratch, vectors(scratch) + dims
    pattern.matrix = pattern.z + dims
    for t in range(n):
        pattern.listed[t] = all_finite(x + t * dims, dims)


cdef bint next_pattern(Pattern* pattern, const double* x, Py_ssize_t n, Py_ssize_t dims) noexcept nogil:
    cdef Py_ssize_t t, d, first_missing = dims
    cdef const double* model = NULL
    pattern.n_rows = pattern.n_observed = 0
    for t in range(n):
        if not pattern.listed[t] and (model == NULL or same_gaps(model, x + t * dims, dims)):
            model, pattern.rows[pattern.n_rows], pattern.listed[t] = x + t * dims, t, True
            pattern.n_rows += 1
    for d in range(dims if pattern.n_rows else 0):
        if isnan(model[d]):
            first_missing -= 1
            pattern.order[first_missing] = d
        else:
            pattern.order[pattern.n_observed] = d
            pattern.n_observed += 1
    return pattern.n_rows > 0


cdef void factor_pattern(Pattern* pattern, const vec* covariances, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t d, e
    for d in range(size):
        for e in range(d + 1):
            pattern.matrix[triangle(d) + e] = covariances[entry_of(pattern.order[d], pattern.order[e])]
    factor(pattern.matrix, size, pattern.n_observed)


cdef void whiten_pattern(Pattern* pattern, const double* row, const vec* means, Py_ssize_t size) noexcept nogil:
    """For missing columns below `size`, z is mean - E[x]."""
    cdef Py_ssize_t d, column
    cdef vec gap
    for d in range(size):
        column = pattern.order[d]
        gap = splat(row[column]) - means[column] if d < pattern.n_observed else splat(0)
        pattern.z[d] = less_products(gap, pattern.matrix + triangle(d), pattern.z, min(d, pattern.n_observed))


@cython.final
cdef class FullGaussians(Gaussians):
    """`covars` holds a matrix for each state, or just one. Second moments are a lower triangle."""

    cdef bint tied
    cdef Py_ssize_t law_size  # which is also that of a state's statistics
    cdef double* laws  # for `log_density`
    cdef double* whitened_laws  # or NULL, if states do not share a whitening
    cdef double* padded_origins
    # Each has a block of vectors for every LANES states; or if tied, the covariances have just one.
    cdef vec* centres
    cdef vec* about  # the origins
    cdef vec* covariances

    def __cinit__(self, *_):
        cdef Py_ssize_t dims = self.dims, width = self.width, n_states = self.n_states, size = dims * dims
        shape = (<object>self.covars).shape
        if shape != (n_states, dims, dims) and shape != (1, dims, dims):
            raise ValueError(f"covars_ of shape {shape} do not suit means_ of shape {(n_states, dims)}")
        cdef const double* covars = doubles(self.covars)
        self.tied = memcmp(covars, covars + size, (len(self.covars) - 1) * size * sizeof(double)) == 0
        self.law_size = 1 + dims + triangle(dims)
        self.n_statistics = self.law_size * width
        self.n_scratch = max(
            self.n_scratch,
            (CHUNK + 1) * (width + LANES * dims) + max(products_scratch(dims), self.law_size * 2 * LANES),
        )
        self.centres = self.pack(doubles(self.means))
        self.about = self.centres if self.origins is self.means else self.pack(doubles(self.origins))
        self.padded_origins = reserve(self.memory, n_states * in_vectors(dims))
        pad_rows(self.padded_origins, doubles(self.origins), n_states, dims, in_vectors(dims), 0)
        self.pack_covariances(covars)
        self.write_laws()
        if self.whitened_laws == NULL:
            self.cost = width + n_states * self.law_size / 20.0
        else:
            self.cost = width + (self.law_size + 2 * n_states * dims) / 20.0

    cdef inline vec* covariances_of(self, Py_ssize_t block) noexcept nogil:
        return self.covariances + (0 if self.tied else block * triangle(self.dims))

    cdef int pack_covariances(self, const double* covars) except -1:
        cdef Py_ssize_t dims = self.dims, n_lanes = LANES if self.tied else self.width, state, d, e
        cdef double* entries
        cdef const double* matrix
        cdef double below, above
        self.covariances = <vec*>reserve(self.memory, triangle(dims) * n_lanes)
        for state in range(n_lanes):
            entries = lane_of(self.covariances_of(state // LANES), state)
            matrix = covars + (0 if self.tied else min(state, self.n_states - 1) * dims * dims)
            for d in range(dims):
                for e in range(d + 1):
                    below, above = matrix[d * dims + e], matrix[e * dims + d]
                    if below != above and fabs(below - above) > 1e-5 * (
                        sqrt(fabs(matrix[d * dims + d])) * sqrt(fabs(matrix[e * dims + e]))
                    ):
                        raise ValueError(f"covars_ of state {state} must be symmetric")
                    entries[(triangle(d) + e) * LANES] = below
        return 0

    cdef int write_laws(self) except -1:
        cdef Py_ssize_t dims = self.dims, size = triangle(dims), state, i
        cdef list memory = []
        cdef vec* factors = <vec*>reserve(memory, (1 + size + dims) * LANES)
        cdef double* law
        self.factor_block(factors, 0)
        if self.tied and self.n_states > 1:
            self.share_whitening(factors, factors + 1 + size)
        cdef Py_ssize_t n_laws = self.n_states if self.whitened_laws == NULL else 1
        self.laws = reserve(self.memory, n_laws * self.law_size)
        for state in range(n_laws):
            if state and state % LANES == 0 and not self.tied:
                self.factor_block(factors, state // LANES)
            law = self.laws + state * self.law_size
            law[0] = lane_of(factors, state)[0]
            memcpy(law + 1, doubles(self.means) + state * dims, dims * sizeof(double))
            for i in range(size):
                law[1 + dims + i] = lane_of(factors + 1 + i, state)[0]
        return 0

    cdef int factor_block(self, vec* factors, Py_ssize_t block) except -1:
        """The log density at the mean, and then L with the weights on its diagonal."""
        cdef Py_ssize_t dims = self.dims, d, at
        cdef const vec* covariances = self.covariances_of(block)
        memcpy(factors + 1, covariances, triangle(dims) * sizeof(vec))
        factor(factors + 1, dims, dims)
        for d in range(dims):
            at = triangle(d) + d  # a pivot within rounding of zero is a singular matrix
            self.check_variance(
                factors[1 + at], splat(1e-15) * covariances[at], block, " definite; add a little to its diagonal"
            )
        factors[0] = invert_pivots(factors + 1, dims)
        return PyErr_CheckSignals()

    cdef int share_whitening(self, const vec* factors, vec* z) except -1:
        cdef Py_ssize_t dims = self.dims, state, d
        cdef double* laws = reserve(self.memory, self.n_states * (1 + 2 * dims))
        cdef double* law
        cdef const double* means = doubles(self.means)
        cdef double gap
        for state in range(self.n_states):
            for d in range(dims if state % LANES == 0 else 0):
                z[d] = less_products(
                    self.centres[state // LANES * dims + d] - splat(means[d]), factors + 1 + triangle(d), z, d
                )
            law = laws + state * (1 + 2 * dims)
            law[0] = lane(factors[0], 0)
            for d in range(dims):
                law[1 + d], law[1 + dims + d] = lane_of(z + d, state)[0], lane(factors[1 + triangle(d) + d], 0)
                gap = fabs(law[1 + d]) + fabs(means[state * dims + d] - means[d])
                if not -2 * law[1 + dims + d] * gap * gap < NEAR:
                    return 0
        self.whitened_laws = laws
        return 0

    cdef inline void fill_strip(
        self, Py_ssize_t time, Py_ssize_t n, vec* logs, vec* columns, Py_ssize_t dims, int count
    ) noexcept nogil:
        cdef Py_ssize_t n_states = self.n_states, state, v
        cdef vec* z = columns + dims * STRIP
        cdef const double* laws = self.laws
        cdef const double* whitened_laws = self.whitened_laws
        cdef vec own[STRIP]
        cdef vec check = splat(0)
        prefetch(self.x + time * dims, 8 * CHUNK * dims, min(8 * STRIP * LANES * dims, 1024))
        read_strip(columns, self.x + time * dims, n, dims, count)
        for state in range(n_states):
            if whitened_laws == NULL or state == 0:
                log_density(own, columns, z, laws + state * (1 + dims + triangle(dims)), dims, True, count)
            if whitened_laws != NULL:
                log_density(own, z, NULL, whitened_laws + state * (1 + 2 * dims), dims, False, count)
            for v in range(count):
                logs[state * STRIP + v] = own[v]
            check += own[0] if count == 1 else (own[0] + own[1]) + (own[2] + own[3])
        for state in range(n_states if isnan(hsum(check)) else 0):
            for v in range(count):
                logs[state * STRIP + v] = without_nan(logs[state * STRIP + v])

    cdef void log_strip(self, Py_ssize_t time, Py_ssize_t n, vec* logs, vec* spare) noexcept nogil:
        cdef vec registers[2 * 2 * STRIP]
        if not is_wide(n):
            self.fill_strip(time, n, logs, spare, self.dims, 1)
        elif self.dims == 2 and n == STRIP * LANES:  # literal sizes unroll
            self.fill_strip(time, STRIP * LANES, logs, registers, 2, STRIP)
        else:
            self.fill_strip(time, n, logs, spare, self.dims, STRIP)

    cdef void gappy_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, block, i, t, d
        cdef const double* x = self.x + time * dims
        cdef Pattern pattern
        cdef vec peak = splat(0), total
        Strips.log_rows(self, time, n, out, scratch)
        begin_patterns(&pattern, x, n, dims, scratch)
        while next_pattern(&pattern, x, n, dims):
            for block in range(self.width // LANES):
                if block == 0 or not self.tied:
                    factor_pattern(&pattern, self.covariances_of(block), pattern.n_observed)
                    peak = invert_pivots(pattern.matrix, pattern.n_observed)
                for i in range(pattern.n_rows):
                    t, total = pattern.rows[i], peak + log_padding(self.n_states, block)
                    whiten_pattern(&pattern, x + t * dims, self.centres + block * dims, pattern.n_observed)
                    for d in range(pattern.n_observed):
                        total += pattern.z[d] * pattern.matrix[triangle(d) + d] * pattern.z[d]
                    vectors(out + t * self.width)[block] = without_nan(total)

    cdef inline void gather_few(
        self, const double* x, Py_ssize_t n, const double* posteriors, double* statistics, int dims
    ) noexcept nogil:
        cdef Py_ssize_t size = 1 + dims + triangle(dims), block, state, i
        cdef vec sums[MOST_SUMS]
        for block in range((self.n_states + LANES - 1) // LANES):
            sum_moments(
                sums, posteriors + block * LANES, self.width, x, dims, n, self.about + block * dims, dims, True
            )
            for state in range(block * LANES, min(self.n_states, (block + 1) * LANES)):
                for i in range(size):
                    statistics[state * size + i] += lane_of(sums + i, state)[0]

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t state
        cdef const double* x = self.x + time * self.dims
        if self.is_gappy(time, n):
            self.drop_empty_rows(time, n, posteriors, scratch)
            self.gather_gappy(x, n, scratch, statistics, scratch + (CHUNK + 1) * self.width)
        elif self.dims == 2:
            self.gather_few(x, n, posteriors, statistics, 2)
        elif self.dims == 3:
            self.gather_few(x, n, posteriors, statistics, 3)
        elif self.dims == FEW:
            self.gather_few(x, n, posteriors, statistics, FEW)
        else:
            for state in range(self.n_states):
                self.gather_state(state, x, n, posteriors, statistics, scratch)

    cdef void gather_state(
        self, Py_ssize_t state, const double* x, Py_ssize_t n, const double* posteriors, double* statistics,
        double* scratch,
    ) noexcept nogil:
        add_products(
            statistics + state * self.law_size, posteriors + state, self.width, x, self.dims, n,
            self.padded_origins + state * in_vectors(self.dims), scratch,
        )

    cdef void gather_gappy(
        self, const double* x, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        """Each state gathers a copy of the rows that is filled in with what it expects."""
        cdef Py_ssize_t dims = self.dims, size = n * dims, block, first, n_lanes, i
        cdef double* copies = scratch
        cdef Pattern pattern
        scratch += LANES * size
        for i in range(min(self.n_states, <Py_ssize_t>LANES)):
            memcpy(copies + i * size, x, size * sizeof(double))
        for block in range((self.n_states + LANES - 1) // LANES):
            first = block * LANES
            n_lanes = min(self.n_states - first, <Py_ssize_t>LANES)
            begin_patterns(&pattern, x, n, dims, scratch)
            while next_pattern(&pattern, x, n, dims):
                if pattern.n_observed:
                    self.impute(&pattern, block, n_lanes, x, copies, size, posteriors, statistics)
            for i in range(n_lanes):
                self.gather_state(first + i, copies + i * size, n, posteriors, statistics, scratch)

    cdef void impute(
        self, Pattern* pattern, Py_ssize_t block, Py_ssize_t n_lanes, const double* x, double* copies,
        Py_ssize_t size, const double* posteriors, double* statistics,
    ) noexcept nogil:
        """Fill in a pattern's conditional means, and add its conditional covariance to the statistics."""
        cdef Py_ssize_t dims = self.dims, r, t, d, e, i
        cdef const Py_ssize_t* order = pattern.order
        cdef const vec* means = self.centres + block * dims
        cdef double* second = statistics + block * LANES * self.law_size + 1 + dims
        cdef vec mass = splat(0), value
        factor_pattern(pattern, self.covariances_of(block), dims)
        for r in range(pattern.n_rows):
            t = pattern.rows[r]
            mass += load(posteriors + t * self.width + block * LANES)
            whiten_pattern(pattern, x + t * dims, means, dims)
            for d in range(pattern.n_observed, dims):
                value = means[order[d]] - pattern.z[d]
                for i in range(n_lanes):
                    copies[i * size + t * dims + order[d]] = lane(value, i)
        for d in range(pattern.n_observed, dims):
            for e in range(pattern.n_observed, d + 1):
                value = mass * pattern.matrix[triangle(d) + e]
                for i in range(n_lanes):
                    second[i * self.law_size + entry_of(order[d], order[e])] += lane(value, i)

    cdef int keep_totals(self, const double* statistics) except -1:
        self.totals = new_matrix(self.n_states, self.law_size)
        memcpy(doubles(self.totals), statistics, self.n_states * self.law_size * sizeof(double))
        return 0
