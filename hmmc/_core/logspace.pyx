"""What Viterbi and the log-space pass share: a belief is a row of logs."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs

from hmmc._core.arrays cimport reserve
from hmmc._core.rows cimport largest, take_logs
from hmmc._core.sweep cimport Sweep

cnp.import_array()


cdef class InLogs(Sweep):
    cdef int take_start(self) except -1:
        self.log_start = reserve(self.memory, self.width)
        take_logs(self.log_start, self.chain.start, self.width)
        return 0

    cdef double level(self, const double* belief) noexcept nogil:
        return largest(belief, self.width)

    cdef bint beliefs_agree(self, const double* a, const double* b, double tolerance) noexcept nogil:
        cdef Py_ssize_t j
        cdef double offset = largest(a, self.width) - largest(b, self.width), greater
        for j in range(self.n_states):
            greater = max(a[j], b[j])
            if greater > -INFINITY and not fabs(a[j] - b[j] - offset) <= tolerance + 1e-15 * fabs(greater):
                return False
        return True
