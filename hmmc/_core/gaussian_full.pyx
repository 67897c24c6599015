"""Gaussians with covariance matrices.

States that share a matrix whiten each row once, about the first one's mean, and then differ only in
their whitened means. That loses digits in proportion to their distance, so distant ones do not share.
"""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport M_PI, fabs, isnan, log, sqrt
from libc.string cimport memcmp, memcpy

from hmmc._core.arrays cimport doubles, reserve
from hmmc._core.chain cimport CHUNK
from hmmc._core.cholesky cimport factor_matrix, factoring_scratch
from hmmc._core.densities cimport log_density, without_nan
from hmmc._core.gaussian cimport Gaussians, lane_of
from hmmc._core.gaussian_gaps cimport Gaps
from hmmc._core.moments cimport FEW, MOST_SUMS, add_products, products_scratch, sum_moments
from hmmc._core.strip_source cimport StripSource
from hmmc._core.strips cimport STRIP, is_wide, read_strip
from hmmc._core.triangles cimport triangle
from hmmc._core.vector cimport LANES, hsum, prefetch, splat, vec

cnp.import_array()

cdef double NEAR = 1e6  # the squared deviations between means, up to which they share a whitening


cdef bint is_symmetric(const double* matrix, Py_ssize_t dims) noexcept:
    cdef Py_ssize_t d, e
    cdef double gap
    for d in range(dims):
        for e in range(d):
            gap = fabs(matrix[d * dims + e] - matrix[e * dims + d])
            if gap and gap > 1e-5 * sqrt(fabs(matrix[d * dims + d])) * sqrt(fabs(matrix[e * dims + e])):
                return False
    return True


@cython.final
cdef class FullGaussians(Gaussians):
    """`covars` holds a matrix for each state, or for each run of equally many.

    A state's statistics are its mass, its first moments, and a triangle of second moments.
    """

    cdef Py_ssize_t run  # states on end that have the same matrix
    cdef Py_ssize_t law_size  # which is also that of a state's statistics
    cdef double* laws  # for `log_density`; one for each run, if it shares a whitening
    cdef double* whitened_laws  # or NULL, if it does not
    cdef Gaps gaps

    def __cinit__(self, *_):
        cdef Py_ssize_t dims = self.dims, width = self.width, n_states = self.n_states, size = dims * dims
        cdef Py_ssize_t n_matrices = cnp.PyArray_SIZE(self.covars) // size
        cdef const double* covars = doubles(self.covars)
        if not n_matrices or n_states % n_matrices or n_matrices * size != cnp.PyArray_SIZE(self.covars):
            raise ValueError("the shape of covars_ does not suit that of means_")
        if memcmp(covars, covars + size, (n_matrices - 1) * size * sizeof(double)) == 0:
            n_matrices = 1
        self.run, self.law_size = n_states // n_matrices, 1 + dims + triangle(dims)
        self.n_statistics = self.law_size * width
        cdef Py_ssize_t gaps_scratch = (self.law_size + 2 * dims) * LANES
        self.n_scratch = max(
            self.n_scratch,
            (CHUNK + 1) * (width + LANES * dims) + max(products_scratch(dims), gaps_scratch),
        )
        self.write_laws(n_matrices)
        self.cost = width + (n_matrices * self.law_size + 2 * n_states * dims) / 20.0
        if self.run > 1 and not self.share_whitening():
            self.spread_laws()
            self.cost = width + n_states * self.law_size / 20.0
        self.gaps = Gaps.__new__(Gaps)
        self.gaps.pack(self, self.run)

    cdef int write_laws(self, Py_ssize_t n_matrices) except -1:
        cdef Py_ssize_t dims = self.dims, i, d
        cdef double* scratch = reserve(self.memory, factoring_scratch(dims))
        cdef double* law = reserve(self.memory, n_matrices * self.law_size)
        cdef double* variance
        cdef const double* matrix
        self.laws = law
        for i in range(n_matrices):
            matrix = doubles(self.covars) + i * dims * dims
            if not is_symmetric(matrix, dims):
                self.refuse(i * self.run, "symmetric")
            if not factor_matrix(law + 1 + dims, matrix, dims, 0, scratch):
                self.refuse(i * self.run, "positive definite; add a little to its diagonal")
            law[0] = -dims * log(2 * M_PI) / 2
            for d in range(dims):
                variance = law + 1 + dims + triangle(d) + d
                law[0] -= log(variance[0]) / 2
                law[1 + d], variance[0] = doubles(self.means)[i * self.run * dims + d], -0.5 / variance[0]
            law += self.law_size
            PyErr_CheckSignals()
        return 0

    cdef bint share_whitening(self) except -1:
        cdef Py_ssize_t dims = self.dims, state, place, d
        cdef vec* means = <vec*>reserve(self.memory, 2 * dims * STRIP * LANES)
        cdef vec* z = means + dims * STRIP
        cdef double* laws = reserve(self.memory, self.n_states * (1 + 2 * dims))
        cdef double* law
        cdef const double* shared
        cdef const double* mean
        cdef double gap
        cdef vec density
        for state in range(self.n_states):
            shared, law = self.laws + state // self.run * self.law_size, laws + state * (1 + 2 * dims)
            mean, place = doubles(self.means) + state * dims, state % self.run
            if place % LANES == 0:
                read_strip(means, mean, min(self.run - place, <Py_ssize_t>LANES), dims, 1)
                log_density(&density, means, z, shared, dims, True, 1)
            law[0] = shared[0]
            for d in range(dims):
                law[1 + d] = lane_of(z + d * STRIP, place)[0]
                law[1 + dims + d] = shared[1 + dims + triangle(d) + d]
                gap = fabs(law[1 + d]) + fabs(mean[d] - shared[1 + d])
                if not -2 * law[1 + dims + d] * gap * gap < NEAR:
                    return False
        self.whitened_laws = laws
        return True

    cdef int spread_laws(self) except -1:
        """Give each state a law of its own."""
        cdef Py_ssize_t dims = self.dims, size = self.law_size, state
        cdef double* laws = reserve(self.memory, self.n_states * size)
        for state in range(self.n_states):
            memcpy(laws + state * size, self.laws + state // self.run * size, size * sizeof(double))
            memcpy(laws + state * size + 1, doubles(self.means) + state * dims, dims * sizeof(double))
        self.laws = laws
        return 0

    cdef inline void fill_strip(
        self, Py_ssize_t time, Py_ssize_t n, vec* logs, vec* columns, Py_ssize_t dims, int count
    ) noexcept nogil:
        cdef Py_ssize_t n_states = self.n_states, next_whitened = 0, state, v
        cdef vec* z = columns + dims * STRIP
        cdef const double* law = self.laws
        cdef const double* whitened_laws = self.whitened_laws
        cdef Py_ssize_t run = 1 if whitened_laws == NULL else self.run
        cdef vec own[STRIP]
        cdef vec check = splat(0)
        prefetch(self.x + time * dims, 8 * CHUNK * dims, min(8 * STRIP * LANES * dims, 1024))
        read_strip(columns, self.x + time * dims, n, dims, count)
        for state in range(n_states):
            if whitened_laws == NULL or state == next_whitened:
                log_density(own, columns, z, law, dims, True, count)
                law, next_whitened = law + 1 + dims + triangle(dims), state + run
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
        StripSource.log_rows(self, time, n, out, scratch)
        self.gaps.log_rows(self.x + time * self.dims, n, out, scratch)

    cdef inline void gather_few(
        self, const double* x, Py_ssize_t n, const double* posteriors, double* statistics, int dims
    ) noexcept nogil:
        cdef Py_ssize_t size = 1 + dims + triangle(dims), block, state, i
        cdef vec sums[MOST_SUMS]
        cdef const vec* origins
        for block in range((self.n_states + LANES - 1) // LANES):
            origins = self.about + block * dims
            sum_moments(sums, posteriors + block * LANES, self.width, x, dims, n, origins, dims, True)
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
            <const double*>cnp.PyArray_DATA(self.origins) + state * self.dims, scratch,
        )

    cdef void gather_gappy(
        self, const double* x, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        """Each state gathers a copy of the rows that is filled in with what it expects."""
        cdef Py_ssize_t size = n * self.dims, state, i
        cdef double* copies = scratch
        scratch += LANES * size
        for i in range(min(self.n_states, <Py_ssize_t>LANES)):
            memcpy(copies + i * size, x, size * sizeof(double))
        for state in range(self.n_states):
            if state % LANES == 0:
                self.gaps.impute(state, x, n, posteriors, copies, statistics, scratch)
            self.gather_state(state, copies + state % LANES * size, n, posteriors, statistics, scratch)

    cdef int keep_totals(self, const double* statistics) except -1:
        cdef Py_ssize_t dims = self.dims, state, d, e
        cdef double* matrix
        mass, first, second = self.new_moments(True)
        self.totals = mass[..., 0]
        for state in range(self.n_states):
            matrix = doubles(second) + state * dims * dims
            for d in range(dims):
                doubles(mass)[state * dims + d] = statistics[0]
                doubles(first)[state * dims + d] = statistics[1 + d]
                for e in range(d + 1):
                    matrix[d * dims + e] = matrix[e * dims + d] = statistics[1 + dims + triangle(d) + e]
            statistics += self.law_size
        return 0
