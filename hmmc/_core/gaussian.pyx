"""What Gaussian emissions share, whatever their covariance.

With the covariance factored as L diag(v) L', the exponent is sum(z^2 / v), where L z = x - mean.
Each state's own mean is subtracted first, and statistics are moments about it, so an offset in the
data costs no digits. A value that is not finite shows in the density, so nothing looks for one first.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, isnan

from hmmc._core.arrays cimport doubles, reserve
from hmmc._core.checks cimport as_floats, as_rows
from hmmc._core.rows cimport all_finite, scale
from hmmc._core.source cimport Source
from hmmc._core.strip_source cimport StripSource
from hmmc._core.vector cimport LANES, vec

cnp.import_array()


cdef class Gaussians(StripSource):
    """`means` is (n_states, n_columns), or (n_states, n_mix, n_columns) for the components of a mixture.

    A pass leaves `moments`: the posterior "mass" of each column, and its "first" and "second" moments.
    `totals` is the mass of the rows that had any column.
    """

    def __cinit__(self, means, covars, X):
        self.means, self.covars = as_floats(means, "means_"), as_floats(covars, "covars_")
        if cnp.PyArray_NDIM(self.means) not in (2, 3) or not cnp.PyArray_SIZE(self.means):
            raise ValueError(f"means_ must have shape (n_states, n_features), not {np.shape(self.means)}")
        self.dims = cnp.PyArray_DIM(self.means, cnp.PyArray_NDIM(self.means) - 1)
        self.array = as_rows(X, self.dims)
        self.x, self.origins = doubles(self.array), self.means
        if not all_finite(doubles(self.means), cnp.PyArray_SIZE(self.means)):
            raise ValueError("means_ holds NaN or infinity")
        if not all_finite(doubles(self.covars), cnp.PyArray_SIZE(self.covars)):
            raise ValueError("covars_ holds NaN or infinity")
        self.set_strips(len(self.array), cnp.PyArray_SIZE(self.means) // self.dims, 2 * self.dims)
        self.centres = self.about = self.pack(doubles(self.means))

    def take_origins(self, Gaussians other not None):
        self.origins, self.about = other.means, self.pack(doubles(other.means))

    cdef vec* pack(self, const double* rows) except NULL:
        """A row for each state, as a block of vectors for every LANES states. Padding repeats the last."""
        cdef Py_ssize_t dims = self.dims, state, d
        cdef vec* blocks = <vec*>reserve(self.memory, dims * self.width)
        cdef const double* row
        for state in range(self.width):
            row = rows + min(state, self.n_states - 1) * dims
            for d in range(dims):
                lane_of(blocks + state // LANES * dims, state)[d * LANES] = row[d]
        return blocks

    cdef int refuse(self, Py_ssize_t gaussian, str need) except -1:
        raise ValueError(f"covars_ of state {gaussian * len(self.means) // self.n_states} must be {need}")

    cdef tuple new_moments(self, bint full):
        shape = (<object>self.means).shape
        arrays = np.empty(shape), np.empty(shape), np.empty(shape + shape[len(shape) - full:])
        self.moments = {"mass": arrays[0], "first": arrays[1], "second": arrays[2]}
        return arrays

    def explain_fault(self):
        row = np.isinf(self.array).any(axis=1).argmax()
        return f"row {row} of X holds an infinity; use NaN for a missing value"

    cdef bint is_gappy(self, Py_ssize_t time, Py_ssize_t n) noexcept nogil:
        """Whether some rows have gaps. Until their densities have been asked for, it may miss them."""
        return self.has_gaps and not all_finite(self.x + time * self.dims, n * self.dims)

    cdef bint suits_strips(self, Py_ssize_t n) noexcept nogil:
        return True

    cdef void complete_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        """`log_rows`, with NaN or -inf for a row that has a gap."""
        StripSource.log_rows(self, time, n, out, scratch)

    cdef void gappy_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        """`log_rows`, with the marginal density of the observed columns."""

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t t = 0, i, width = self.width
        cdef const double* x = self.x + time * self.dims
        cdef bint infinite = False
        if not self.is_gappy(time, n):
            self.complete_rows(time, n, out, scratch)
            while self.dims > LANES and t < n and out[t * width] > -INFINITY:  # quicker than reading x
                t += 1
            if t == n or all_finite(x, n * self.dims):
                return
            self.has_gaps = True
        for i in range(n * self.dims):
            infinite |= fabs(x[i]) == INFINITY
        if infinite:
            self.faulty = True
        self.gappy_rows(time, n, out, scratch)

    cdef double scaled_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        if self.suits_strips(n) and not self.is_gappy(time, n):
            return StripSource.scaled_rows(self, time, n, out, scratch)
        return Source.scaled_rows(self, time, n, out, scratch)

    cdef void drop_empty_rows(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* out
    ) noexcept nogil:
        """Copy posteriors, with 0 where nothing was observed: such a row says nothing about the emissions."""
        cdef Py_ssize_t dims = self.dims, width = self.width, t, d
        for t in range(n):
            d = 0
            while d < dims and isnan(self.x[(time + t) * dims + d]):
                d += 1
            scale(out + t * width, posteriors + t * width, d < dims, width)
