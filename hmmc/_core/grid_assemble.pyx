"""Builds a layout from the sets of cells that make each move.

A block's pattern is its word from each set. Open space and straight walls repeat a few patterns, so a
small hash table lets such blocks share their terms. That saves building them, and keeps them in the cache.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint32_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy, memset

from hmmc._core.grid_block cimport BLOCK
from hmmc._core.grid_layout cimport Layout, Span

from operator import itemgetter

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
    cdef Layout layout
    cdef Py_ssize_t n_sets
    cdef bint transposed
    cdef Py_ssize_t[::1] shifts  # in rising order
    cdef uintptr_t[::1] sets
    cdef uint32_t[::1] moves, group_moves, group_cells
    cdef uint32_t[:, ::1] patterns, known_patterns, known_spans
    cdef uint32_t hashes[TILE]

    def __init__(self, tuple shifts, tuple moves, tuple sets, Layout layout, bint transposed):
        cdef const uint32_t[::1] cells
        self.layout, self.n_sets, self.transposed = layout, len(sets), transposed
        self.shifts, self.moves = np.array(shifts, np.intp), np.array(moves, np.uint32)
        self.group_moves, self.group_cells = np.empty((2, self.n_sets), np.uint32)
        self.sets = np.empty(self.n_sets, np.uintp)
        for k, cells in enumerate(sets):
            self.sets[k] = <uintptr_t>&cells[0]
        # Zeros are a true entry: the empty pattern has no terms.
        n_slots = min(MAX_SLOTS, layout.n_blocks, 1 + TABLE_WORDS // self.n_sets)
        self.known_patterns = np.zeros((n_slots, self.n_sets), np.uint32)
        self.known_spans = np.zeros((n_slots, sizeof(Span) // sizeof(uint32_t)), np.uint32)
        self.patterns = np.empty((TILE, self.n_sets), np.uint32)

    cdef void read_patterns(self, Py_ssize_t first_block, Py_ssize_t count) noexcept:
        cdef uint32_t hashes[TILE]
        cdef uint32_t* patterns = &self.patterns[0, 0]
        cdef Py_ssize_t n_sets = self.n_sets, n_words = self.layout.n_blocks, first, k, i
        cdef const uint32_t* cells
        cdef uint32_t word
        memset(hashes, 0, sizeof(hashes))
        for k in range(n_sets):
            cells = <const uint32_t*>self.sets[k]
            first = first_block * BLOCK - (0 if self.transposed else self.shifts[k])
            for i in range(count):
                word = patterns[i * n_sets + k] = bits_from(cells, n_words, first + i * BLOCK)
                hashes[i] = (hashes[i] ^ hashes[i] >> 15 ^ word) * 0x9e3779b1U
        memcpy(self.hashes, hashes, sizeof(hashes))

    cdef int add_terms(self, const uint32_t* pattern, Span* span) except -1:
        cdef Py_ssize_t first = self.layout.n_terms, count = 0, k
        for k in range(self.n_sets):
            self.group_cells[count], self.group_moves[count] = pattern[k], self.moves[k]
            count += pattern[k] != 0
            if count and (k + 1 == self.n_sets or self.shifts[k + 1] != self.shifts[k]):
                self.layout.add_moves(self.shifts[k] if self.transposed else -self.shifts[k],
                                      &self.group_moves[0], &self.group_cells[0], count)
                count = 0
        span[0] = self.layout.sort_terms(first)
        return 0

    cdef int fill(self) except -1:
        cdef Py_ssize_t n_blocks = self.layout.n_blocks, n_bytes = self.n_sets * sizeof(uint32_t)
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
            self.layout.spans[block] = span[0]
            n_terms += span.end - span.whole
        self.layout.terms_per_block = <double>n_terms / n_blocks
        return 0


cdef Py_ssize_t lead_of(Layout layout) noexcept:
    cdef Py_ssize_t block = layout.n_blocks // 2, lead = 0, k
    while block and layout.spans[block].whole == layout.spans[block].end:
        block -= 1
    for k in range(layout.spans[block].whole, layout.spans[block].end):
        lead = max(lead, layout.terms[k].shift)
    return lead


def assemble(outcomes, Py_ssize_t n_moves, bint transposed):
    """The layout of (shift, move's number, bit set of the cells where that move comes to that shift) triples.

    Transposed, it gathers from each cell's destinations instead of its sources.
    """
    shifts, moves, sets = zip(*sorted(outcomes, key=itemgetter(0)))
    cdef Layout layout = Layout(len(sets[0]), n_moves)
    Assembler(shifts, moves, sets, layout, transposed).fill()
    layout.lead, layout.reach = lead_of(layout), max(-shifts[0], max(shifts))
    return layout
