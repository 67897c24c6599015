from hmmc._core.logspace cimport InLogs
from hmmc._core.sweep cimport Piece, Tile


cdef class Viterbi(InLogs):
    cdef Py_ssize_t* path
    cdef double* zeros
    cdef double* floor

    cdef bint has_floor(self, const Piece* piece) noexcept nogil
    cdef void forward_carefully(self, Tile* tile) noexcept nogil
