cimport numpy as cnp

from hmmc._core.strip_source cimport StripSource
from hmmc._core.vector cimport LANES, vec


cdef class Gaussians(StripSource):
    cdef readonly dict moments
    cdef cnp.ndarray array, means, covars, origins
    cdef vec* centres  # the means, as `pack` lays them out
    cdef vec* about  # the origins, likewise
    cdef const double* x
    cdef Py_ssize_t dims
    cdef bint has_gaps  # as far as has been seen

    cdef vec* pack(self, const double* rows) except NULL
    cdef int refuse(self, Py_ssize_t gaussian, str need) except -1
    cdef tuple new_moments(self, bint full)
    cdef bint is_gappy(self, Py_ssize_t time, Py_ssize_t n) noexcept nogil
    cdef bint suits_strips(self, Py_ssize_t n) noexcept nogil
    cdef void complete_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil
    cdef void gappy_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil
    cdef void drop_empty_rows(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* out
    ) noexcept nogil


cdef inline double* lane_of(const vec* block, Py_ssize_t state) noexcept nogil:
    """A state's entry in the first vector of its block. The next lies LANES further on."""
    return <double*>block + state % LANES


cdef inline bint is_variance(double variance) noexcept nogil:
    return variance >= 1e-305  # its inverse must be finite
