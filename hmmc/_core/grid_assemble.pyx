"""Builds a stencil from the sets of cells that make each move.

A block's pattern is its word from each set. Open space and straight walls repeat a few patterns, so a
small hash table lets such blocks share their terms. That saves building them, and keeps them in the cache.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport log2
from libc.stdint cimport uint32_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy, memset

from hmmc._core.grid_block cimport BLOCK
from hmmc._core.grid_stencil cimport Span, Stencil

import numpy as np

cdef enum:
    TILE = 64  # blocks whose patterns are read together, so that each set is read in order
    MAX_SLOTS = 4096
    TABLE_WORDS = 250_000


cdef inline uint32_t bits_from(const uint32_t* words, size_t n_words, Py_ssize_t first) noexcept:
    """32 bits that start at any bit of a set; there are zeros beyond its ends."""
    cdef size_t word = first >> 5
    cdef uint64_t low = words[word] if word < n_words else 0
    cdef uint64_t high = words[word + 1] if word + 1 < n_words else 0
    return <uint32_t>((high << 32 | low) >> (first & 31))


cdef class Assembler:
    cdef Stencil stencil
    cdef Py_ssize_t n_moves
    cdef bint transposed
    cdef Py_ssize_t[::1] shifts  # in rising order
    cdef double[::1] weights, group_weights
    cdef uintptr_t[::1] sets
    cdef uint32_t[::1] group_cells
    cdef uint32_t[:, ::1] patterns, known_patterns, known_spans
    cdef uint32_t hashes[TILE]

    def __init__(self, list moves, Stencil stencil, bint transposed):
        cdef const uint32_t[::1] cells
        self.stencil, self.n_moves, self.transposed = stencil, len(moves), transposed
        self.shifts = np.array([move[0] for move in moves], np.intp)
        self.weights, self.group_weights = np.array([move[1] for move in moves]), np.empty(self.n_moves)
        self.sets, self.group_cells = np.empty(self.n_moves, np.uintp), np.empty(self.n_moves, np.uint32)
        for k, move in enumerate(moves):
            cells = move[2]
            self.sets[k] = <uintptr_t>&cells[0]
        # Zeros are a true entry: the empty pattern has no terms.
        n_slots = min(MAX_SLOTS, stencil.n_blocks, 1 + TABLE_WORDS // self.n_moves)
        self.known_patterns = np.zeros((n_slots, self.n_moves), np.uint32)
        self.known_spans = np.zeros((n_slots, sizeof(Span) // sizeof(uint32_t)), np.uint32)
        self.patterns = np.empty((TILE, self.n_moves), np.uint32)

    cdef void read_patterns(self, Py_ssize_t first_block, Py_ssize_t count) noexcept:
        cdef uint32_t hashes[TILE]
        cdef uint32_t* patterns = &self.patterns[0, 0]
        cdef Py_ssize_t n_moves = self.n_moves, n_words = self.stencil.n_blocks, first, k, i
        cdef const uint32_t* cells
        cdef uint32_t word
        memset(hashes, 0, sizeof(hashes))
        for k in range(n_moves):
            cells = <const uint32_t*>self.sets[k]
            first = first_block * BLOCK - (0 if self.transposed else self.shifts[k])
            for i in range(count):
                word = patterns[i * n_moves + k] = bits_from(cells, n_words, first + i * BLOCK)
                hashes[i] = (hashes[i] ^ hashes[i] >> 15 ^ word) * 0x9e3779b1U
        memcpy(self.hashes, hashes, sizeof(hashes))

    cdef int add_terms(self, const uint32_t* pattern, Span* span) except -1:
        cdef Py_ssize_t first = self.stencil.n_terms, count = 0, k
        for k in range(self.n_moves):
            self.group_cells[count], self.group_weights[count] = pattern[k], self.weights[k]
            count += pattern[k] != 0
            if count and (k + 1 == self.n_moves or self.shifts[k + 1] != self.shifts[k]):
                self.stencil.add_summed_terms(self.shifts[k] if self.transposed else -self.shifts[k],
                                              &self.group_cells[0], &self.group_weights[0], count)
                count = 0
        span[0] = self.stencil.sort_terms(first)
        return 0

    cdef int fill(self) except -1:
        cdef Py_ssize_t n_blocks = self.stencil.n_blocks, n_bytes = self.n_moves * sizeof(uint32_t)
        cdef Py_ssize_t block, slot, n_terms = 0
        cdef const uint32_t* pattern
        cdef Span* span
        for block in range(n_blocks):
            if block % TILE == 0:
                PyErr_CheckSignals()
                self.read_patterns(block, min(<Py_ssize_t>TILE, n_blocks - block))
            pattern = &self.patterns[block % TILE, 0]
            slot = <uint64_t>self.hashes[block % TILE] * self.known_spans.shape[0] >> 32
            span = <Span*>&self.known_spans[slot, 0]
            if memcmp(pattern, &self.known_patterns[slot, 0], n_bytes):
                memcpy(&self.known_patterns[slot, 0], pattern, n_bytes)
                self.add_terms(pattern, span)
            self.stencil.spans[block] = span[0]
            n_terms += span.end - span.whole
        self.stencil.terms_per_block = <double>n_terms / n_blocks
        return 0


cdef Py_ssize_t lead_of(Stencil stencil) noexcept:
    cdef Py_ssize_t block = stencil.n_blocks // 2, lead = 0, k
    while block and stencil.spans[block].whole == stencil.spans[block].end:
        block -= 1
    for k in range(stencil.spans[block].whole, stencil.spans[block].end):
        lead = max(lead, stencil.terms[k].shift)
    return lead


def assemble(moves, double kidnapping, bint transposed):
    """The stencil of (shift, probability, bit set of the cells that move so) triples.

    Transposed, it gathers from each cell's destinations instead of its sources.
    """
    moves = sorted(moves, key=lambda move: move[0])
    shifts, probabilities, sets = zip(*moves)
    cdef Stencil stencil = Stencil(len(sets[0]), kidnapping)
    Assembler(moves, stencil, transposed).fill()
    stencil.lead, stencil.log2_least = lead_of(stencil), log2(min(probabilities))
    stencil.reach = stencil.n_blocks * BLOCK if kidnapping else max(map(abs, shifts))
    return stencil
