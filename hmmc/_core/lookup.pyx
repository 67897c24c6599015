"""Evidence that is looked up by an integer code at each step. A negative code says nothing."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from hmmc._core.arrays cimport doubles, indices, reserve
from hmmc._core.checks cimport as_floats
from hmmc._core.rows cimport add, copy, fill, pad_rows
from hmmc._core.source cimport Source

cnp.import_array()


cdef class Coded(Source):
    cdef cnp.ndarray array
    cdef const Py_ssize_t* codes
    cdef double* silence

    cdef int set_codes(self, codes, Py_ssize_t n_codes, Py_ssize_t n_states) except -1:
        cdef Py_ssize_t j
        self.array = np.require(codes, np.intp, ["C", "A"])
        if np.size(self.array) and self.array.max() >= n_codes:
            raise ValueError(f"codes must be below {n_codes}")
        self.codes = indices(self.array)
        self.set_shape(cnp.PyArray_SIZE(self.array), n_states)
        self.cost = self.width / 4.0
        self.silence = reserve(self.memory, self.width)
        for j in range(self.width):
            self.silence[j] = 0 if j < n_states else -INFINITY
        return 0


cdef class LogTable(Coded):
    """`logs` is (n_codes, n_states). `totals` is the posterior mass of each code in each state."""

    cdef double* logs

    def __cinit__(self, logs, codes):
        cdef cnp.ndarray table = as_floats(logs, "logs")
        n_codes, n_states = np.shape(table)
        self.set_codes(codes, n_codes, n_states)
        self.n_statistics = n_codes * self.width
        self.logs = reserve(self.memory, self.n_statistics)
        pad_rows(self.logs, doubles(table), n_codes, n_states, self.width, -INFINITY)

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t width = self.width, t, code
        for t in range(n):
            code = self.codes[time + t]
            copy(out + t * width, self.logs + code * width if code >= 0 else self.silence, width)

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t width = self.width, t
        for t in range(n):
            if self.codes[time + t] >= 0:
                add(statistics + self.codes[time + t] * width, posteriors + t * width, width)


cdef class KnownStates(Coded):
    """Each code rules out every state but that one."""

    def __cinit__(self, states, Py_ssize_t n_states):
        self.set_codes(states, n_states, n_states)

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t width = self.width, t
        for t in range(n):
            if self.codes[time + t] < 0:
                copy(out + t * width, self.silence, width)
            else:
                fill(out + t * width, -INFINITY, width)
                out[t * width + self.codes[time + t]] = 0
