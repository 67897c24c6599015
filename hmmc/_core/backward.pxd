from hmmc._core.forward cimport Forward


cdef class Smoother(Forward):
    pass
