from hmmc._core.sweep cimport Sweep, Tile


cdef class InLogs(Sweep):
    cdef double* log_start

    cdef int take_start(self) except -1
    cdef double condition(
        self, double* belief, const double* prediction, const double* evidence
    ) noexcept nogil


cdef class LogPass(InLogs):
    cdef bint writes_logs

    cdef void predict(self, Py_ssize_t time, const double* belief, double* prediction) noexcept nogil
    cdef void write_filtered(self, Tile* tile, Py_ssize_t row) noexcept nogil
    cdef void divide(self, Tile* tile, Py_ssize_t row, Py_ssize_t slot) noexcept nogil
    cdef void pass_back(self, Tile* tile, Py_ssize_t row, Py_ssize_t slot) noexcept nogil
