from hmmc._core.logspace cimport InLogs
from hmmc._core.sweep cimport Tile
from hmmc._core.wide cimport Entries, Wide


# What one thread knows of the chunk in hand, with a row for each slot.
ctypedef struct Desk:
    Wide alpha, prediction, moves
    double* sums
    double* flows


cdef class LogPass(InLogs):
    cdef bint writes_logs
    cdef bint serves_window  # then an ENTRY has a floor, and a CLOSING message is beta and not a posterior
    cdef Entries entries
    cdef Wide moves  # unless they vary

    cdef Desk desk(self, Tile* tile) noexcept nogil
    cdef double work_through(self, Tile* tile, Desk desk) noexcept nogil
    cdef void count_flows(self, Tile* tile, double* flows, Py_ssize_t time) noexcept nogil
