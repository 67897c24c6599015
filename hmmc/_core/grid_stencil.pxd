from libc.stdint cimport int32_t, uint32_t


cdef union Weight:
    double shared  # by all the term's cells
    Py_ssize_t first  # in `cell_weights`, of a block of weights


# The cells of a block that receive mass from `shift` places further along the flat array.
cdef struct Term:
    Weight weight
    int32_t shift
    uint32_t cells  # a bit each; none set means that each cell has a weight of its own


# Where a block's terms are, sorted by kind: from `whole` on they have all its cells, from `partial` on
# some of them, and from `varying` on a weight for each.
cdef struct Span:
    uint32_t whole, partial, varying, end


cdef class Stencil:
    cdef Span* spans  # the terms of each block
    cdef Term* terms
    cdef double* cell_weights
    cdef Py_ssize_t n_blocks, n_terms, n_cell_weights, term_room, cell_weight_room
    cdef double terms_per_block
    cdef Py_ssize_t lead  # the largest shift in the middle of the grid, which is first to meet new memory
    cdef double log2_least  # of the weights
    cdef readonly double kidnapping
    cdef readonly Py_ssize_t reach  # no robot goes further along the flat array in one step

    cdef int add_term(self, int32_t shift, uint32_t cells, double weight) except -1
    cdef int add_summed_terms(self, int32_t shift, const uint32_t* cells, const double* weights,
                              Py_ssize_t count) except -1
    cdef Span sort_terms(self, Py_ssize_t first) noexcept
    cdef double weight_at(self, const Term* term, Py_ssize_t cell, double absent) noexcept
