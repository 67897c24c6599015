"""Where a motion's transition matrix is not zero, stored by blocks of its diagonals.

On the flattened grid, a move is a constant shift that only some cells may make. So each block of 32
cells lists its terms: a shift, a bit for each cell that takes part, and a slot in a table of weights.
Dimensions, walls, edges, wrapping and headings all end up in those bits, and no kernel knows of them.
Slot k holds the probability of move k. Moves with the same shift are summed in further slots, so that a
pair of cells has one weight, as the decoder needs.
"""

from libc.stdint cimport UINT32_MAX, int32_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc

from hmmc._core.grid_block cimport ALL_CELLS, BLOCK
from hmmc._core.key_table cimport add_key, resize_keys


cdef void* resized(void* memory, size_t n_bytes) except NULL:
    memory = realloc(memory, n_bytes)
    if memory == NULL:
        raise MemoryError(f"cannot allocate {n_bytes:,} bytes for a motion on this grid")
    return memory


cdef class Layout:
    """Empty until `grid_assemble` fills it."""

    def __cinit__(self, Py_ssize_t n_blocks, Py_ssize_t n_moves):
        self.n_blocks, self.n_moves, self.n_slots, self.pair_slots = n_blocks, n_moves, n_moves, []
        self.spans = <Span*>resized(NULL, n_blocks * sizeof(Span))
        resize_keys(&self.pairs, 4)

    def __dealloc__(self):
        free(self.spans)
        free(self.terms)
        free(self.addends)
        free(self.pairs.slots)

    @property
    def nbytes(self):
        return (self.n_blocks * sizeof(Span) + self.term_room * sizeof(Term)
                + self.addend_room * sizeof(Addend))

    cdef int add_term(self, int32_t shift, uint32_t cells, uint32_t slot) except -1:
        if self.n_terms == self.term_room:
            self.terms = <Term*>resized(self.terms, (2 * self.n_terms + 16) * sizeof(Term))
            self.term_room = 2 * self.n_terms + 16
        self.terms[self.n_terms] = Term(shift, cells, slot)
        self.n_terms += 1
        return 0

    cdef Py_ssize_t add_sum(self, const uint32_t* moves, const uint32_t* cells, Py_ssize_t count) except -1:
        """A new slot for the sum of some moves. With the `cells` that make each, a new block of slots."""
        cdef Py_ssize_t k, slot = self.n_slots
        if slot > UINT32_MAX - BLOCK:
            raise MemoryError("this motion has too many moves for this grid")
        if self.n_addends + count > self.addend_room:
            self.addends = <Addend*>resized(self.addends, 2 * (self.n_addends + count) * sizeof(Addend))
            self.addend_room = 2 * (self.n_addends + count)
        for k in range(count):
            self.addends[self.n_addends + k] = Addend(slot, moves[k], cells[k] if cells else 0)
        self.n_addends += count
        self.n_slots += BLOCK if cells else 1
        return slot

    cdef int add_moves(self, int32_t shift, const uint32_t* moves, const uint32_t* cells,
                       Py_ssize_t count) except -1:
        """Add one or more moves of the same shift, as terms that share no cell."""
        if count > 2:
            return self.add_term(shift, 0, self.add_sum(moves, cells, count))
        cdef uint32_t both = cells[0] & cells[1] if count == 2 else 0
        cdef Py_ssize_t k
        for k in range(count):
            if cells[k] != both:
                self.add_term(shift, cells[k] & ~both, moves[k])
        if both:
            k = add_key(&self.pairs, <uint64_t>moves[0] << 32 | moves[1])
            if k == len(self.pair_slots):
                self.pair_slots.append(self.add_sum(moves, NULL, 2))
            self.add_term(shift, both, self.pair_slots[k])
        return 0

    cdef Span sort_terms(self, Py_ssize_t first) noexcept:
        """Sort the newest terms by kind, so that a kernel's loops need no branch."""
        cdef Span span = Span(first, first, self.n_terms, self.n_terms)
        cdef Term* terms = self.terms
        cdef Py_ssize_t k = first
        while k < span.varying:
            if terms[k].cells == 0:
                span.varying -= 1
                terms[k], terms[span.varying] = terms[span.varying], terms[k]
                continue
            if terms[k].cells == ALL_CELLS:
                terms[k], terms[span.partial] = terms[span.partial], terms[k]
                span.partial += 1
            k += 1
        return span
