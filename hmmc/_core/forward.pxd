from hmmc._core.sweep cimport Sweep, Tile


cdef class Forward(Sweep):
    pass
