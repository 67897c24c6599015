from hmmc._core.sweep cimport Sweep, Tile


cdef class Forward(Sweep):
    cdef void read_evidence(self, Tile* tile) noexcept nogil
