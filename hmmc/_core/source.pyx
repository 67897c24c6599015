"""What the recursions need of the observations. A subclass joins one family's parameters to data.

Likelihoods are made a chunk at a time and statistics are gathered while that chunk is in cache, so
no (steps, states) array exists unless the caller asks for one. Observations are validated as they
are read, which saves a pass over them.
"""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY

from hmmc._core.arrays cimport doubles, new_matrix, reserve
from hmmc._core.batches cimport MOST_LANES, exp_all, transpose_square
from hmmc._core.chain cimport CHUNK
from hmmc._core.checks cimport as_floats
from hmmc._core.rows cimport largest_across, pad_rows, padded, unpad_rows
from hmmc._core.strips cimport STRIP, level_strips, pad_strips, read_strip, write_rows
from hmmc._core.vector cimport LANES, choose, hmax, hsum, lane, less, prefetch, splat, vec, vectors, vmax

cnp.import_array()


cdef inline double level_rows(double* rows, Py_ssize_t n, Py_ssize_t width) noexcept nogil:
    """Shift each row to peak at 0, and return the sum of the shifts."""
    cdef Py_ssize_t t, j
    cdef vec peak, peaks = splat(0)
    for t in range(n):
        peak = vmax(largest_across(rows + t * width, width), splat(-DBL_MAX))
        peaks += peak
        for j in range(width // LANES):
            vectors(rows + t * width)[j] -= peak
    return lane(peaks, 0)


cdef inline double scale_narrow_rows(double* rows, Py_ssize_t n_states) noexcept nogil:
    """Exponentiate a strip's worth of rows of one vector, without the padding that is much of them."""
    cdef vec strips[MOST_LANES * STRIP]
    read_strip(strips, rows, STRIP * LANES, LANES, STRIP)
    cdef vec peaks = level_strips(strips, STRIP * LANES, n_states, STRIP, True)
    pad_strips(strips, n_states, LANES, 0)
    write_rows(rows, strips, STRIP * LANES, LANES)
    return hsum(peaks)


cdef class Source:
    cdef int set_shape(self, Py_ssize_t n_steps, Py_ssize_t n_states) except -1:
        self.n_steps, self.n_states, self.width = n_steps, n_states, padded(n_states)
        self.memory = []
        return 0

    cdef int prepare(self, bint logs, bint gathering) except -1:
        """Get ready for `log_rows`, or else for `scaled_rows`; and perhaps for `gather`."""
        return 0

    cdef int check(self) except -1:
        """Raise a ValueError if a kernel has met an invalid observation since the last check."""
        if self.faulty:
            self.faulty = False
            raise ValueError(self.explain_fault())
        return 0

    cdef int keep_totals(self, const double* statistics) except -1:
        return self.keep_rows(statistics, self.n_statistics // self.width)

    cdef int keep_rows(self, const double* statistics, Py_ssize_t rows) except -1:
        cdef Py_ssize_t width = self.width, n_states = self.n_states, block, row, i, j
        cdef vec square[MOST_LANES]
        self.totals = new_matrix(self.n_states, rows)
        cdef double* out = doubles(self.totals)
        for row in range(rows // LANES):
            for block in range(width // LANES):
                for i in range(LANES):
                    square[i] = vectors(statistics + (row * LANES + i) * width)[block]
                transpose_square(square)
                for i in range(LANES):
                    if block * LANES + i < n_states:
                        vectors(out + (block * LANES + i) * rows)[row] = square[i]
        for row in range(rows - rows % LANES, rows):
            for j in range(n_states):
                out[j * rows + row] = statistics[row * width + j]
        return 0

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        """Write the log-likelihoods of n <= CHUNK + 1 observations from `time` on."""

    cdef double scaled_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        """Write likelihoods, each row scaled to peak near 1. Returns the log of all that was taken out."""
        cdef Py_ssize_t width = self.width
        cdef double peaks = 0
        self.log_rows(time, n, out, scratch)
        while 4 * self.n_states <= 3 * LANES and n >= STRIP * LANES:
            peaks += scale_narrow_rows(out, self.n_states)
            out, n = out + STRIP * LANES * LANES, n - STRIP * LANES
        peaks += level_rows(out, n, LANES) if width == LANES else level_rows(out, n, width)
        exp_all(vectors(out), vectors(out), n * width // LANES)
        return peaks

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        """Add the sufficient statistics of n observations."""

    def take_origins(self, other):
        """Gather moments about where `other` would, which differs only in the values of its parameters."""

    def log_likelihoods(self):
        """All of them, as an (n_steps, n_states) array."""
        cdef cnp.ndarray out = new_matrix(self.n_steps, self.n_states)
        cdef double* logs = doubles(out)
        cdef list memory = []
        cdef double* rows = reserve(memory, CHUNK * self.width + self.n_scratch)
        cdef Py_ssize_t time = 0, n
        self.prepare(True, False)
        while time < self.n_steps:
            n = min(<Py_ssize_t>CHUNK, self.n_steps - time)
            self.log_rows(time, n, rows, rows + CHUNK * self.width)
            unpad_rows(logs + time * self.n_states, rows, n, self.n_states, self.width, INFINITY)
            time += n
            PyErr_CheckSignals()
        self.check()
        return out


cdef class LogArray(Source):
    """Log-likelihoods that the caller has computed. What it gathers is the `posteriors` themselves.

    Only a family's log-likelihoods, which come with its `name`, gather any.
    """

    cdef readonly cnp.ndarray posteriors
    cdef cnp.ndarray array
    cdef const double* logs
    cdef double* kept
    cdef str name
    cdef bint gathers

    def __cinit__(self, log_emission, Py_ssize_t n_states, str name=None, Py_ssize_t n_steps=-1):
        self.gathers, name = name is not None, name or "log_emission"
        self.array, self.name = as_floats(log_emission, name), name
        if cnp.PyArray_NDIM(self.array) != 2 or cnp.PyArray_DIM(self.array, 1) != n_states:
            raise ValueError(
                f"{name} must have shape (n_steps, {n_states}), one column for each state, "
                f"but has shape {np.shape(self.array)}"
            )
        self.set_shape(cnp.PyArray_DIM(self.array, 0), n_states)
        if n_steps not in (-1, self.n_steps):
            raise ValueError(f"{name} must have {n_steps} rows, one for each step, not {self.n_steps}")
        self.logs = doubles(self.array)
        self.cost = self.width

    cdef int prepare(self, bint logs, bint gathering) except -1:
        if gathering and self.gathers and self.posteriors is None:
            self.posteriors = np.zeros((self.n_steps, self.n_states))
            self.kept = doubles(self.posteriors)
        return 0

    def explain_fault(self):
        row = np.argmin((self.array < np.inf).all(1))
        return f"row {row} of {self.name} holds NaN or +inf; only -inf may be other than finite"

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t j
        cdef vec faults = splat(0)
        prefetch(self.logs + time * self.n_states, n * self.n_states * 8, min(n * self.n_states * 8, 2048))
        pad_rows(out, self.logs + time * self.n_states, n, self.n_states, self.width, -INFINITY)
        for j in range(n * self.width // LANES):
            faults = choose(less(vectors(out)[j], splat(INFINITY)), faults, splat(1))
        if hmax(faults):
            self.faulty = True

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        if self.kept != NULL:
            unpad_rows(self.kept + time * self.n_states, posteriors, n, self.n_states, self.width, 1)
