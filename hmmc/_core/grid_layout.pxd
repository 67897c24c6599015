from libc.stdint cimport int32_t, uint32_t

from hmmc._core.key_table cimport KeyTable


# The cells of a block that receive mass from `shift` places further along the flat array.
cdef struct Term:
    int32_t shift
    uint32_t cells  # a bit each; none set means that each cell has a weight of its own
    uint32_t slot  # of its weight, or of the first in its block of weights


# Where a block's terms are, sorted by kind: from `whole` on they have all its cells, from `partial` on
# some of them, and from `varying` on a weight for each.
cdef struct Span:
    uint32_t whole, partial, varying, end


# A move's part in a weight that is a sum: in one slot, or with `cells`, in those of a block of slots.
cdef struct Addend:
    uint32_t slot, move, cells


cdef class Layout:
    cdef Span* spans  # the terms of each block
    cdef Term* terms
    cdef Addend* addends
    cdef KeyTable pairs  # of moves that are summed, numbered
    cdef list pair_slots
    cdef Py_ssize_t n_blocks, n_moves, n_slots, n_terms, n_addends, term_room, addend_room
    cdef readonly double terms_per_block
    cdef Py_ssize_t lead  # the largest shift in the middle of the grid, which is first to meet new memory
    cdef Py_ssize_t reach  # no move goes further along the flat array

    cdef int add_term(self, int32_t shift, uint32_t cells, uint32_t slot) except -1
    cdef Py_ssize_t add_sum(self, const uint32_t* moves, const uint32_t* cells, Py_ssize_t count) except -1
    cdef int add_moves(self, int32_t shift, const uint32_t* moves, const uint32_t* cells,
                       Py_ssize_t count) except -1
    cdef Span sort_terms(self, Py_ssize_t first) noexcept
