from libc.stdint cimport int32_t, uint32_t


cdef union Weight:
    double shared  # by all the term's cells
    Py_ssize_t first  # in `cell_weights`, of a block of weights


# The cells of a block that receive mass from `shift` places further along the flat array.
cdef struct Term:
    Weight weight
    int32_t shift
    uint32_t cells  # a bit each; none set means that each cell has a weight of its own


cdef struct Span:
    uint32_t first
    uint32_t count


cdef class Stencil:
    cdef Span* spans  # the terms of each block
    cdef Term* terms
    cdef double* cell_weights
    cdef Py_ssize_t n_blocks, n_terms, n_cell_weights, term_room, cell_weight_room
    cdef double terms_per_block
    cdef double log2_least  # of the weights
    cdef readonly double kidnapping

    cdef int add_term(self, int32_t shift, uint32_t cells, double weight) except -1
    cdef int add_summed_terms(self, int32_t shift, const uint32_t* cells, const double* weights,
                              Py_ssize_t count) except -1
    cdef double weight_at(self, const Term* term, Py_ssize_t cell, double absent) noexcept
