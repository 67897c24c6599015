"""Gaussians with independent columns. A missing value just drops out of the sums.

States go across the lanes where they fill them, and otherwise steps do.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport sqrt

from hmmc._core.arrays cimport doubles, reserve
from hmmc._core.chain cimport CHUNK
from hmmc._core.densities cimport log_density
from hmmc._core.gaussian cimport Gaussians, is_variance, lane_of
from hmmc._core.moments cimport FEW, MOST_SUMS, add_to, in_vectors, sum_columns, sum_moments
from hmmc._core.padding cimport log_padding
from hmmc._core.strip_source cimport StripSource
from hmmc._core.strips cimport STRIP, is_wide, read_strip
from hmmc._core.triangles cimport invert_variance
from hmmc._core.vector cimport LANES, choose, equal, hmax, load, mask, prefetch, splat, vec, vectors, vmax

cnp.import_array()

cdef double NEAR = 100  # deviations from 0, within which rounding mean * scale costs a z less than 1e-14

cdef enum Way:  # of finding z
    FUSED  # x * scale - mean * scale
    CAREFUL  # (x - mean) * scale
    GAPPY  # the same, where x may be NaN


@cython.final
cdef class DiagonalGaussians(Gaussians):
    """`covars` holds variances.

    The statistics are rows: the mass, and for each column the first moment, then the second, and then the
    mass of the steps that lacked it but not all the others.
    """

    # Each has a block of vectors for every LANES states.
    cdef vec* scales  # 1 / sqrt(2v)
    cdef vec* offsets  # mean * scale, or NULL unless all the means are NEAR
    cdef vec* peaks  # each column's log density at the mean
    cdef vec* constants  # their sum
    cdef double* laws  # for `log_density`, or NULL if the states fill their lanes

    def __cinit__(self, *_):
        cdef Py_ssize_t dims = self.dims, width = self.width, block, d
        cdef vec farthest = splat(0)
        if not cnp.PyArray_SAMESHAPE(self.covars, self.means):
            shapes = np.shape(self.covars), np.shape(self.means)
            raise ValueError("covars_ of shape {} do not suit means_ of shape {}".format(*shapes))
        self.n_statistics = (1 + 3 * dims) * width
        self.n_scratch = max(self.n_scratch, (CHUNK + 1) * width)
        self.cost = width * (1 + dims / 12.0)
        for d in range(self.n_states * dims):
            if not is_variance(doubles(self.covars)[d]):
                self.refuse(d // dims, "positive")
        self.scales = self.pack(doubles(self.covars))
        self.constants = <vec*>reserve(self.memory, (1 + 2 * dims) * width)
        self.peaks = self.constants + width // LANES
        self.offsets = self.peaks + dims * width // LANES
        for block in range(width // LANES):
            self.constants[block] = log_padding(self.n_states, block)
            for d in range(block * dims, (block + 1) * dims):
                self.peaks[d] = invert_variance(self.scales + d)
                self.constants[block] += self.peaks[d]
        if 4 * self.n_states <= 3 * width or (width == LANES and dims < LANES):
            self.write_laws()
        for d in range(dims * width):
            (<double*>self.scales)[d] = sqrt(-(<double*>self.scales)[d])
        for d in range(dims * width // LANES):
            self.offsets[d] = self.centres[d] * self.scales[d]
            farthest = vmax(farthest, vmax(self.offsets[d], -self.offsets[d]))
        if hmax(farthest) > NEAR:
            self.offsets = NULL

    cdef int write_laws(self) except -1:
        cdef Py_ssize_t dims = self.dims, state, d
        cdef double* law = reserve(self.memory, self.n_states * (1 + 2 * dims))
        self.laws = law
        for state in range(self.n_states):
            law[0] = lane_of(self.constants + state // LANES, state)[0]
            for d in range(dims):
                law[1 + d] = doubles(self.means)[state * dims + d]
                law[1 + dims + d] = lane_of(self.scales + state // LANES * dims + d, state)[0]
            law += 1 + 2 * dims
        return 0

    cdef bint suits_strips(self, Py_ssize_t n) noexcept nogil:
        return self.laws != NULL and n >= LANES

    cdef inline void fill_strip(
        self, Py_ssize_t time, Py_ssize_t n, vec* logs, vec* columns, Py_ssize_t dims, int count
    ) noexcept nogil:
        cdef Py_ssize_t state
        prefetch(self.x + time * dims, 8 * CHUNK * dims, min(8 * STRIP * LANES * dims, 1024))
        read_strip(columns, self.x + time * dims, n, dims, count)
        for state in range(self.n_states):
            log_density(
                logs + state * STRIP, columns, NULL, self.laws + state * (1 + 2 * dims), dims, False, count
            )

    cdef void log_strip(self, Py_ssize_t time, Py_ssize_t n, vec* logs, vec* spare) noexcept nogil:
        if not is_wide(n):
            self.fill_strip(time, n, logs, spare, self.dims, 1)
        elif self.dims == 1:  # literal sizes unroll
            self.fill_strip(time, n, logs, spare, 1, STRIP)
        else:
            self.fill_strip(time, n, logs, spare, self.dims, STRIP)

    cdef inline void fill_blocks(
        self, const double* x, Py_ssize_t n, double* out, Py_ssize_t dims, Py_ssize_t first, int count,
        Way way,
    ) noexcept nogil:
        """`count` vectors of states from `first` on. Four rows share each load of a parameter."""
        cdef Py_ssize_t width = self.width, t, r, d, b, at
        # The next chunk is asked for meanwhile; a burst would have to wait.
        cdef Py_ssize_t pace = (8 * dims * LANES + width - 1) // width
        cdef const char* upcoming = <const char*>(x + n * dims) + first * n * pace
        cdef const vec* centres = (self.offsets if way == FUSED else self.centres) + first * dims
        cdef const vec* scales = self.scales + first * dims
        cdef const vec* peaks = self.peaks + first * dims
        cdef vec sums[4][2]
        cdef const double* rows[4]
        cdef vec value, z
        for t in range(0, n, 4):
            prefetch(upcoming, t * count * pace, 4 * count * pace)
            for r in range(4):
                rows[r] = x + min(t + r, n - 1) * dims
                for b in range(count):
                    at = first + b
                    sums[r][b] = log_padding(self.n_states, at) if way == GAPPY else self.constants[at]
            for d in range(dims):
                for r in range(4):
                    value = splat(rows[r][d])
                    for b in range(count):
                        at = b * dims + d
                        if way == FUSED:
                            z = value * scales[at] - centres[at]
                        else:
                            z = (value - centres[at]) * scales[at]
                        if way == GAPPY:
                            sums[r][b] += choose(equal(z, z), peaks[at] - z * z, splat(0))
                        else:
                            sums[r][b] -= z * z
            for r in range(4):
                for b in range(count):
                    vectors(out + min(t + r, n - 1) * width)[first + b] = sums[r][b]

    cdef inline void fill_rows(
        self, Py_ssize_t time, Py_ssize_t n, double* out, Py_ssize_t dims, Way way
    ) noexcept nogil:
        cdef Py_ssize_t blocks = self.width // LANES, pair
        for pair in range(blocks // 2):
            self.fill_blocks(self.x + time * dims, n, out, dims, 2 * pair, 2, way)
        if blocks % 2:
            self.fill_blocks(self.x + time * dims, n, out, dims, blocks - 1, 1, way)

    cdef void complete_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        if self.suits_strips(n):
            StripSource.log_rows(self, time, n, out, scratch)
        elif self.dims == 1:
            self.fill_rows(time, n, out, 1, CAREFUL)
        elif self.offsets != NULL:
            self.fill_rows(time, n, out, self.dims, FUSED)
        else:
            self.fill_rows(time, n, out, self.dims, CAREFUL)

    cdef void gappy_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        self.fill_rows(time, n, out, self.dims, GAPPY)

    cdef inline void add_columns(
        self, double* totals, const double* posteriors, const double* x, Py_ssize_t n, const vec* origins,
        Py_ssize_t first, int size, bint with_mass,
    ) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, width = self.width, d
        cdef vec sums[MOST_SUMS]
        sum_moments(sums, posteriors, width, x + first, dims, n, origins + first, size, False)
        if with_mass:
            add_to(totals, sums[0])
        for d in range(size):
            add_to(totals + (1 + first + d) * width, sums[1 + d])
            add_to(totals + (1 + dims + first + d) * width, sums[1 + size + d])

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, last = (dims - 1) // FEW * FEW, block, d
        cdef const double* x = self.x + time * dims
        cdef const vec* origins
        if self.is_gappy(time, n):
            self.drop_empty_rows(time, n, posteriors, scratch)
            self.gather_gappy(x, n, scratch, statistics)
            return
        if dims >= LANES and 3 * self.n_states * in_vectors(dims) < 2 * self.width * dims and n >= 8:
            self.gather_by_state(x, n, posteriors, statistics)
            return
        for block in range(self.width // LANES):
            origins = self.about + block * dims
            for d in range(last // FEW):
                self.add_columns(statistics, posteriors, x, n, origins, d * FEW, FEW, False)
            if dims - last == 1:
                self.add_columns(statistics, posteriors, x, n, origins, last, 1, True)
            elif dims - last == 2:
                self.add_columns(statistics, posteriors, x, n, origins, last, 2, True)
            elif dims - last == 3:
                self.add_columns(statistics, posteriors, x, n, origins, last, 3, True)
            else:
                self.add_columns(statistics, posteriors, x, n, origins, last, FEW, True)
            statistics, posteriors = statistics + LANES, posteriors + LANES

    cdef void gather_by_state(
        self, const double* x, Py_ssize_t n, const double* posteriors, double* statistics
    ) noexcept nogil:
        """With columns across the lanes, since the states would leave many empty."""
        cdef Py_ssize_t dims = self.dims, width = self.width, state, block, d, i
        cdef const double* origins = <const double*>cnp.PyArray_DATA(self.origins)
        cdef vec sums[3]
        for state in range(self.n_states):
            for block in range(in_vectors(dims) // LANES):
                d = min(block * LANES, dims - LANES)  # the last vector overlaps the one before
                sum_columns(sums, posteriors + state, width, x + d, dims, n, load(origins + state * dims + d))
                for i in range(block * LANES - d, LANES):
                    statistics[(1 + d + i) * width + state] += lane_of(sums + 1, i)[0]
                    statistics[(1 + dims + d + i) * width + state] += lane_of(sums + 2, i)[0]
            statistics[state] += lane_of(sums, 0)[0]

    cdef void gather_gappy(
        self, const double* x, Py_ssize_t n, const double* posteriors, double* statistics
    ) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, width = self.width, block, d, t
        cdef vec mass, gap, total, first, second, missed
        cdef mask seen
        for block in range(width // LANES):
            for d in range(dims):
                total = first = second = missed = splat(0)
                for t in range(n):
                    mass = load(posteriors + t * width)
                    gap = splat(x[t * dims + d]) - self.about[block * dims + d]
                    seen = equal(gap, gap)
                    gap = choose(seen, gap, splat(0))
                    total += mass
                    first += mass * gap
                    second += mass * gap * gap
                    missed += choose(seen, splat(0), mass)
                add_to(statistics + (1 + d) * width, first)
                add_to(statistics + (1 + dims + d) * width, second)
                add_to(statistics + (1 + 2 * dims + d) * width, missed)
            add_to(statistics, total)
            statistics, posteriors = statistics + LANES, posteriors + LANES

    cdef int keep_totals(self, const double* statistics) except -1:
        cdef Py_ssize_t dims = self.dims, width = self.width, state, d
        cdef const double* own
        mass, first, second = self.new_moments(False)
        for state in range(self.n_states):
            for d in range(dims):
                own = statistics + (1 + d) * width + state
                doubles(mass)[state * dims + d] = statistics[state] - own[2 * dims * width]
                doubles(first)[state * dims + d] = own[0]
                doubles(second)[state * dims + d] = own[dims * width]
        return self.keep_rows(statistics, 1)
