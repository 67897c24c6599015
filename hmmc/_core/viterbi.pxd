from hmmc._core.logspace cimport InLogs
from hmmc._core.sweep cimport Tile


cdef class Viterbi(InLogs):
    cdef Py_ssize_t* path
    cdef double* zeros

    cdef void forward_carefully(self, Tile* tile) noexcept nogil
