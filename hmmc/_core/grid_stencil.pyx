"""A motion's transition matrix, stored by blocks of its diagonals.

On the flattened grid, a move is a constant shift that only some cells may make. So each block of 32
cells lists its terms: a shift, a weight, and a bit for each cell that takes part. Dimensions, walls,
edges, wrapping and headings all end up in those bits, and no kernel knows of them. Moves with the same
shift are summed, so that a pair of cells has one weight, as the decoder needs.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.math cimport log, log2
from libc.stdint cimport int32_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy

from hmmc._core.grid_block cimport ALL_CELLS, BLOCK, VECTORS, pick
from hmmc._core.vector cimport LANES, choose, equal, load, splat, store, vec, vlog

import numpy as np


cdef void* resized(void* memory, size_t n_bytes) except NULL:
    memory = PyMem_Realloc(memory, n_bytes)
    if memory == NULL:
        raise MemoryError(f"cannot allocate {n_bytes:,} bytes for a motion on this grid")
    return memory


cdef void* copied(const void* memory, size_t n_bytes) except NULL:
    cdef void* copy = resized(NULL, n_bytes)
    return memcpy(copy, memory, n_bytes) if n_bytes else copy


cdef inline uint32_t bits_from(const uint32_t* words, Py_ssize_t n_words, Py_ssize_t first) noexcept:
    """32 bits that start at any bit of a set; there are zeros beyond its ends."""
    cdef Py_ssize_t word = first >> 5
    cdef uint64_t low = words[word] if <size_t>word < <size_t>n_words else 0
    cdef uint64_t high = words[word + 1] if <size_t>(word + 1) < <size_t>n_words else 0
    return <uint32_t>((high << 32 | low) >> (first & 31))


cdef class Stencil:
    """Made by `assemble`."""

    def __dealloc__(self):
        PyMem_Free(self.spans)
        PyMem_Free(self.terms)
        PyMem_Free(self.cell_weights)

    cdef int add_term(self, int32_t shift, uint32_t cells, double weight) except -1:
        if self.n_terms == self.term_room:
            self.terms = <Term*>resized(self.terms, (2 * self.n_terms + 16) * sizeof(Term))
            self.term_room = 2 * self.n_terms + 16
        cdef Term* term = self.terms + self.n_terms
        term.shift, term.cells, term.weight.shared = shift, cells, weight
        self.n_terms += 1
        return 0

    cdef int add_summed_terms(self, int32_t shift, const uint32_t* cells, const double* weights,
                              Py_ssize_t count) except -1:
        """Add one or more moves of the same shift, as terms that share no cell."""
        cdef uint32_t both = cells[0] & cells[1] if count == 2 else 0
        cdef vec sums[VECTORS]
        cdef Py_ssize_t move
        cdef int i
        if count <= 2:
            for move in range(count):
                if cells[move] != both:
                    self.add_term(shift, cells[move] & ~both, weights[move])
            return self.add_term(shift, both, weights[0] + weights[1]) if both else 0

        if self.n_cell_weights == self.cell_weight_room:
            self.cell_weights = <double*>resized(self.cell_weights, (2 * self.n_cell_weights + BLOCK) * 8)
            self.cell_weight_room = 2 * self.n_cell_weights + BLOCK
        for i in range(VECTORS):
            sums[i] = splat(0)
        for move in range(count):
            for i in range(VECTORS):
                sums[i] += pick(cells[move], i, splat(weights[move]), splat(0))
        for i in range(VECTORS):
            store(self.cell_weights + self.n_cell_weights + i * LANES, sums[i])
        self.add_term(shift, 0, 0)
        self.terms[self.n_terms - 1].weight.first = self.n_cell_weights
        self.n_cell_weights += BLOCK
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

    cdef double weight_at(self, const Term* term, Py_ssize_t cell, double absent) noexcept:
        if term.cells == 0:
            return self.cell_weights[term.weight.first + cell % BLOCK]
        return term.weight.shared if term.cells >> (cell % BLOCK) & 1 else absent

    def logarithm(self, Py_ssize_t n_free):
        """A copy that holds the log of each transition probability, its share of kidnapping included."""
        cdef Stencil logs = Stencil()
        cdef double keep = 1 - self.kidnapping, jump = self.kidnapping / n_free
        cdef vec weights
        cdef Py_ssize_t k
        logs.spans = <Span*>copied(self.spans, self.n_blocks * sizeof(Span))
        logs.terms = <Term*>copied(self.terms, self.n_terms * sizeof(Term))
        logs.cell_weights = <double*>copied(self.cell_weights, self.n_cell_weights * sizeof(double))
        logs.n_blocks, logs.terms_per_block = self.n_blocks, self.terms_per_block
        logs.kidnapping, logs.lead, logs.reach = self.kidnapping, self.lead, self.reach
        for k in range(self.n_terms):
            if self.terms[k].cells:
                logs.terms[k].weight.shared = log(keep * self.terms[k].weight.shared + jump)
        for k in range(self.n_cell_weights // LANES):
            weights = load(self.cell_weights + k * LANES)
            weights = choose(equal(weights, splat(0)), weights, weights * keep + jump)
            store(logs.cell_weights + k * LANES, vlog(weights))
        return logs

    def draw(self, Py_ssize_t cell, double uniform):
        """Where a robot goes from `cell`, given a number in [0, 1). For a transposed stencil."""
        cdef Span span = self.spans[cell // BLOCK]
        cdef Py_ssize_t k, destination = cell
        cdef double weight
        for k in range(span.whole, span.end):
            weight = self.weight_at(self.terms + k, cell, 0)
            if weight > 0 and uniform >= 0:
                destination = cell + self.terms[k].shift
                uniform -= weight
        return destination


def assemble(moves, double kidnapping, bint transposed):
    """The stencil of (shift, probability, bit set of the cells that move so) triples.

    Transposed, it gathers from each cell's destinations instead of its sources.
    """
    moves = sorted(moves, key=lambda move: move[0])
    cdef Py_ssize_t n_moves = len(moves), n_blocks = len(moves[0][2]), block, k, first, count, n_visited = 0
    cdef Py_ssize_t[::1] shifts = np.array([move[0] for move in moves], np.intp)
    cdef double[::1] weights = np.array([move[1] for move in moves]), group_weights = np.empty(n_moves)
    cdef uintptr_t[::1] origins = np.empty(n_moves, np.uintp)
    cdef uint32_t[:, ::1] scratch = np.zeros((3, n_moves), np.uint32)
    cdef uint32_t* group = &scratch[2, 0]
    cdef uint32_t* cells
    cdef const uint32_t[::1] bit_set
    for k in range(n_moves):
        bit_set = moves[k][2]
        origins[k] = <uintptr_t>&bit_set[0]

    cdef Stencil stencil = Stencil()
    stencil.spans = <Span*>resized(NULL, n_blocks * sizeof(Span))
    stencil.n_blocks, stencil.kidnapping = n_blocks, kidnapping
    stencil.reach = n_blocks * BLOCK if kidnapping else max(-shifts[0], shifts[n_moves - 1])
    stencil.log2_least = log2(min([move[1] for move in moves]))
    cdef Span span = Span(0, 0, 0, 0)
    for block in range(n_blocks):
        if block % 64 == 0:
            PyErr_CheckSignals()
        cells = &scratch[block % 2, 0]
        for k in range(n_moves):
            cells[k] = bits_from(<uint32_t*>origins[k], n_blocks,
                                 block * BLOCK - (0 if transposed else shifts[k]))
        # In open space a block is like the last one, and shares its terms.
        if memcmp(&scratch[0, 0], &scratch[1, 0], n_moves * sizeof(uint32_t)):
            first, count = stencil.n_terms, 0
            for k in range(n_moves):
                group[count], group_weights[count] = cells[k], weights[k]
                count += cells[k] != 0
                if count and (k + 1 == n_moves or shifts[k + 1] != shifts[k]):
                    stencil.add_summed_terms(shifts[k] if transposed else -shifts[k], group,
                                             &group_weights[0], count)
                    count = 0
            if block <= n_blocks // 2 and stencil.n_terms > first:
                stencil.lead = stencil.terms[stencil.n_terms - 1 if transposed else first].shift
            span = stencil.sort_terms(first)
        stencil.spans[block] = span
        n_visited += span.end - span.whole
    stencil.terms_per_block = <double>n_visited / n_blocks
    return stencil
