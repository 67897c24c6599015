from hmmc._core.grid_layout cimport Layout, Term


cdef class Stencil:
    cdef readonly Layout layout
    cdef double* weights  # in the layout's slots
    cdef object memory
    cdef double log2_least  # of the probabilities
    cdef readonly double kidnapping

    cdef double weight_at(self, const Term* term, Py_ssize_t cell, double absent) noexcept
