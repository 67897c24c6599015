"""Student t emissions.

With z = (x - mean) / (scale sqrt(dof)), the log density is a constant - (dof + 1) / 2 log(1 + z^2).
A t is a Gaussian whose precision is drawn afresh at each step, and given x that precision is
proportional to w = 1 / (1 + z^2). So the statistics are moments weighted by w.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport sqrt

from hmmc._core.arrays cimport doubles, reserve
from hmmc._core.checks cimport as_floats, as_rows
from hmmc._core.strip_source cimport StripSource
from hmmc._core.strips cimport STRIP, read_strip, strip_steps, strip_vectors
from hmmc._core.vector cimport (
    LANES, choose, equal, hsum, lane_numbers, less, mask, splat, vec, vectors, vlog, vmax, vmin,
)

cnp.import_array()

ctypedef struct Law:
    double mean, origin, precision, power, constant

cdef enum:
    N_SUMS = 7

cdef double FAR = 1e100  # beyond it, 1 + z^2 is z^2 and may overflow


cdef inline vec log_spread(vec z) noexcept nogil:
    """log(1 + z^2), with its digits whether z is tiny or huge."""
    cdef vec size = vmin(vmax(z, -z), splat(1.7e308)), square = z * z, rounded = splat(1) + square
    cdef vec logs = vlog(choose(less(size, splat(FAR)), rounded, size))
    cdef vec lost = choose(less(size, splat(1)), (square - (rounded - splat(1))) / rounded, splat(0))
    return choose(less(size, splat(FAR)), logs + lost, logs + logs)


cdef inline vec held_near(vec z) noexcept nogil:
    return vmax(vmin(z, splat(FAR)), splat(-FAR))


cdef inline void add_terms(vec* sums, vec mass, vec x, const Law* law) noexcept nogil:
    cdef mask seen = equal(x, x)
    mass, x = choose(seen, mass, splat(0)), choose(seen, x, splat(law.mean))
    cdef vec z = (x - splat(law.mean)) * splat(law.precision), near = held_near(z)
    cdef vec y = held_near((x - splat(law.origin)) * splat(law.precision))
    cdef vec w = splat(1) / (splat(1) + near * near), share = w * near * near
    sums[0] += mass
    sums[1] += mass * w
    sums[2] += mass * (w * y)
    sums[3] += mass * (w * y * y)
    sums[4] += mass * share
    sums[5] += mass * share * share
    sums[6] += mass * log_spread(z)


@cython.final
cdef class Students(StripSource):
    """The parameters are (n_states, n_columns); `constants` are the log densities at the means.

    For each column in turn, `totals` holds the sums of 1, w, w y, w y^2, w z^2, (w z^2)^2 and
    log(1 + z^2), where y is z measured from the origin.
    """

    cdef cnp.ndarray array
    cdef const double* x
    cdef Py_ssize_t dims
    cdef Law* laws  # (state, column)

    def __cinit__(self, means, scales, dofs, constants, X):
        cdef cnp.ndarray table = as_floats(np.array([means, scales, dofs, constants]), "parameters")
        cdef Py_ssize_t n_states, i, size
        cdef const double* given
        _, n_states, self.dims = np.shape(table)
        self.array = as_rows(X, self.dims)
        self.x, size = doubles(self.array), n_states * self.dims
        self.set_strips(cnp.PyArray_DIM(self.array, 0), n_states, self.dims)
        self.n_statistics, self.cost = N_SUMS * self.dims * self.width, self.width + size
        self.laws = <Law*>reserve(self.memory, size * sizeof(Law) // sizeof(double))
        for i in range(size):
            given = doubles(table) + i
            self.laws[i] = Law(
                mean=given[0], origin=given[0], precision=1 / (given[size] * sqrt(given[2 * size])),
                power=(given[2 * size] + 1) / 2, constant=given[3 * size],
            )

    def take_origins(self, Students other not None):
        cdef Py_ssize_t i
        for i in range(self.n_states * self.dims):
            self.laws[i].origin = other.laws[i].mean

    cdef void log_strip(self, Py_ssize_t time, Py_ssize_t n, vec* logs, vec* columns) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, count = strip_vectors(n), d, v
        cdef const Law* law = self.laws
        cdef vec x, spread
        read_strip(columns, self.x + time * dims, n, dims, count)
        for _ in range(self.n_states):
            for v in range(count):
                logs[v] = splat(0)
            for d in range(dims):
                for v in range(count):
                    x = columns[d * STRIP + v]
                    spread = log_spread((x - splat(law.mean)) * splat(law.precision))
                    logs[v] += choose(equal(x, x), splat(law.constant) - splat(law.power) * spread, splat(0))
                law += 1
            logs += STRIP

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, width = self.width, steps, count, state, d, v, i
        cdef vec* masses = vectors(scratch)
        cdef vec* columns = masses + width * STRIP
        cdef vec sums[N_SUMS]
        cdef vec mass
        while n:
            steps = strip_steps(n)
            count = strip_vectors(steps)
            read_strip(masses, posteriors, steps, width, count)
            read_strip(columns, self.x + time * dims, steps, dims, count)
            for state in range(self.n_states):
                for d in range(dims):
                    for i in range(N_SUMS):
                        sums[i] = splat(0)
                    for v in range(count):
                        mass = masses[state * STRIP + v]
                        mass = choose(less(lane_numbers(), splat(steps - v * LANES)), mass, splat(0))
                        add_terms(sums, mass, columns[d * STRIP + v], self.laws + state * dims + d)
                    for i in range(N_SUMS):
                        statistics[(d * N_SUMS + i) * width + state] += hsum(sums[i])
            time, n, posteriors = time + steps, n - steps, posteriors + steps * width
