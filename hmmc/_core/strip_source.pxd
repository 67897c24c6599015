from hmmc._core.source cimport Source
from hmmc._core.vector cimport vec


cdef class StripSource(Source):
    cdef int set_strips(self, Py_ssize_t n_steps, Py_ssize_t n_states, Py_ssize_t n_spare) except -1
    cdef void log_strip(self, Py_ssize_t time, Py_ssize_t n, vec* logs, vec* spare) noexcept nogil
    cdef void scaled_strip(self, Py_ssize_t time, Py_ssize_t n, vec* out, vec* peaks) noexcept nogil
