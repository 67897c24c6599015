cimport numpy as cnp

from hmmc._core.team cimport Team


cdef class Source:
    cdef readonly Py_ssize_t n_steps, n_states
    cdef Py_ssize_t width
    cdef Py_ssize_t n_statistics  # doubles that `gather` adds to, in whole padded rows
    cdef Py_ssize_t n_scratch  # doubles of working space that each call needs
    cdef double cost  # rough nanoseconds a step
    cdef bint faulty  # set by a kernel that met an invalid observation
    cdef readonly cnp.ndarray totals  # what was gathered, with a row for each state
    cdef Team team  # for the work before a pass; or None
    cdef list memory

    cdef int set_shape(self, Py_ssize_t n_steps, Py_ssize_t n_states) except -1
    cdef int prepare(self, bint logs, bint gathering) except -1
    cdef int check(self) except -1
    cdef int keep_totals(self, const double* statistics) except -1
    cdef int keep_rows(self, const double* statistics, Py_ssize_t rows) except -1
    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil
    cdef double scaled_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil
    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil
