"""Student t emissions, with states across the lanes of a vector.

With z = (x - mean) / (scale sqrt(dof)), the log density is a constant - (dof + 1) / 2 log(1 + z^2).
A t is a Gaussian whose precision is drawn afresh at each step, and given x that precision is
proportional to w = 1 / (1 + z^2). So the statistics are moments of z weighted by w.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport isnan, sqrt

from hmmc._core.arrays cimport doubles, reserve
from hmmc._core.checks cimport as_floats, as_rows
from hmmc._core.moments cimport add_to
from hmmc._core.padding cimport log_padding
from hmmc._core.source cimport Source
from hmmc._core.vector cimport LANES, choose, less, load, splat, store, vec, vlog, vmax, vmin

cnp.import_array()

cdef enum:
    MEAN, PRECISION, POWER, CONSTANT, N_PARAMETERS

cdef enum:
    N_SUMS = 5

cdef double FAR = 1e100  # beyond it, 1 + z^2 is z^2 and may overflow


cdef inline vec log_spread(vec z) noexcept nogil:
    """log(1 + z^2), with its digits whether z is tiny or huge."""
    cdef vec size = vmin(vmax(z, -z), splat(1.7e308)), square = z * z, rounded = splat(1) + square
    cdef vec logs = vlog(choose(less(size, splat(FAR)), rounded, size))
    cdef vec lost = choose(less(size, splat(1)), (square - (rounded - splat(1))) / rounded, splat(0))
    return choose(less(size, splat(FAR)), logs + lost, logs + logs)


cdef class Students(Source):
    """The parameters are (n_states, n_columns); `constants` are the log densities at the means.

    For each column in turn, `totals` holds the sums of 1, w z, w z^2, (w z^2)^2 and log(1 + z^2).
    """

    cdef cnp.ndarray array
    cdef const double* x
    cdef Py_ssize_t dims
    cdef double* parameters  # (column, parameter, width)

    def __cinit__(self, means, scales, dofs, constants, X):
        cdef cnp.ndarray table = as_floats(np.array([means, scales, dofs, constants]), "parameters")
        cdef Py_ssize_t n_states, d, j, size
        _, n_states, self.dims = np.shape(table)
        self.array = as_rows(X, self.dims)
        self.x, size = doubles(self.array), n_states * self.dims
        self.set_shape(cnp.PyArray_DIM(self.array, 0), n_states)
        cdef Py_ssize_t width = self.width
        cdef const double* given
        cdef double* packed
        self.n_statistics, self.cost = N_SUMS * self.dims * width, width * (1 + 2 * self.dims)
        self.parameters = reserve(self.memory, N_PARAMETERS * self.dims * width)
        for d in range(self.dims):
            for j in range(width):  # padding repeats the last state
                given = doubles(table) + min(j, n_states - 1) * self.dims + d
                packed = self.parameters + N_PARAMETERS * d * width + j
                packed[MEAN * width], packed[CONSTANT * width] = given[0], given[3 * size]
                packed[PRECISION * width] = 1 / (given[size] * sqrt(given[2 * size]))
                packed[POWER * width] = (given[2 * size] + 1) / 2

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, width = self.width, block, t, d
        cdef const double* own
        cdef double x
        cdef vec total, z
        for block in range(width // LANES):
            for t in range(n):
                total = log_padding(self.n_states, block)
                for d in range(dims):
                    x = self.x[(time + t) * dims + d]
                    own = self.parameters + N_PARAMETERS * d * width + block * LANES
                    if not isnan(x):
                        z = (splat(x) - load(own + MEAN * width)) * load(own + PRECISION * width)
                        total += load(own + CONSTANT * width) - load(own + POWER * width) * log_spread(z)
                store(out + t * width + block * LANES, total)

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, width = self.width, block, t, d
        cdef const double* own
        cdef double* sums
        cdef double x
        cdef vec mass, z, near, pull
        for block in range(width // LANES):
            for d in range(dims):
                own = self.parameters + N_PARAMETERS * d * width + block * LANES
                sums = statistics + N_SUMS * d * width + block * LANES
                for t in range(n):
                    x, mass = self.x[(time + t) * dims + d], load(posteriors + t * width + block * LANES)
                    if isnan(x):
                        continue
                    z = (splat(x) - load(own + MEAN * width)) * load(own + PRECISION * width)
                    near = vmax(vmin(z, splat(FAR)), splat(-FAR))
                    pull = near / (splat(1) + near * near)
                    add_to(sums, mass)
                    add_to(sums + width, mass * pull)
                    add_to(sums + 2 * width, mass * (pull * near))
                    add_to(sums + 3 * width, mass * (pull * near) * (pull * near))
                    add_to(sums + 4 * width, mass * log_spread(z))
