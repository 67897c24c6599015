"""Redo in log space only the stretches of a long sequence that the scaled pass doubts.

A window is a run of pieces, walked as one. It meets its neighbours at their ordinary seams, which are
checked as any others are. The belief with which it is entered may have lost states to underflow, so each
gets the floor; the share of the posterior that descends from that is the window's own doubt. What it
loses on the way out, the next piece's floor makes up for.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, log

from hmmc._core.arrays cimport reserve_bytes
from hmmc._core.chain cimport FLOOR
from hmmc._core.log_pass cimport LogPass
from hmmc._core.rows cimport copy, exponentiate, fill
from hmmc._core.sweep cimport (
    ARRIVED, CLOSING, ENTRY, RESULTS, RETURNED, SEAM_ROWS, Piece, Sweep, new_piece, new_seams,
)
from hmmc._core.tasks cimport deal

cnp.import_array()


cdef inline bint opens_window(Piece* piece) noexcept:
    return piece.in_window and not piece.dropped and (piece.head == NULL or not (piece - 1).in_window)


cdef inline Piece* last_in_window(Piece* piece) noexcept:
    while piece.tail != NULL and (piece + 1).in_window:
        piece += 1
    return piece


@cython.final
cdef class Windows:
    def __cinit__(self, Sweep scaled not None):
        self.scaled = scaled
        self.exact = scaled.stand_in = LogPass(scaled.chain, scaled.source, True, scaled.n_statistics > 0)
        self.exact.out, self.exact.weights, self.exact.serves_window = scaled.out, scaled.weights, True

    cdef double run(self, Piece* pieces, Py_ssize_t n_pieces) except -1:
        """If any window has a pending piece, walk them all. Returns how many steps that was."""
        cdef Py_ssize_t i, n = 0, size = 2 * SEAM_ROWS * self.scaled.width
        cdef bint pending = False
        for i in range(n_pieces):
            pending |= pieces[i].in_window and pieces[i].pending
            n += opens_window(pieces + i)
            pieces[i].handed_over = pieces[i].in_window
        if not pending:
            return 0
        self.memory, self.tasks = [], None
        if not n:
            return 0
        cdef Piece* windows = <Piece*>reserve_bytes(self.memory, n * sizeof(Piece))
        cdef double* seams = new_seams(self.scaled, self.memory, 2 * n)
        n = 0
        for i in range(n_pieces):
            if opens_window(pieces + i):
                self.enter(windows + n, pieces + i, last_in_window(pieces + i), seams + n * size)
                n += 1
        self.tasks = deal(self.exact, windows, n, RESULTS)
        cdef double steps = self.tasks.run()
        for i in range(n_pieces):
            if opens_window(pieces + i):
                self.leave(windows, pieces + i, last_in_window(pieces + i))
                windows += 1
        return steps

    cdef void enter(self, Piece* window, Piece* first, Piece* last, double* seams) noexcept:
        cdef Py_ssize_t width = self.scaled.width, j
        cdef const double* entry
        window[0] = new_piece(first.first, last.first + last.steps - first.first, NULL, NULL)
        window.sequence = first.sequence
        if first.head != NULL:
            window.head, entry = seams, first.head + ENTRY * width
            fill(seams + ENTRY * width, -INFINITY, width)
            for j in range(self.scaled.n_states):
                seams[ENTRY * width + j] = log(entry[j] + FLOOR)
        if last.tail != NULL:
            window.tail = seams + SEAM_ROWS * width
            copy(window.tail + CLOSING * width, last.tail + CLOSING * width, width)

    cdef void leave(self, Piece* window, Piece* first, Piece* last) noexcept:
        cdef Py_ssize_t width = self.scaled.width, j
        cdef double* beta
        if first.head != NULL:
            beta = first.head + RETURNED * width
            exponentiate(beta, window.head + ENTRY * width, width)
            for j in range(self.scaled.n_states):
                beta[j] = window.head[RETURNED * width + j] / beta[j]
                window.doubt += FLOOR * beta[j]
        if last.tail != NULL:
            exponentiate(last.tail + ARRIVED * width, window.tail + ARRIVED * width, width)
        for j in range(last + 1 - first):
            first[j].log_prob = first[j].doubt = 0
        first.log_prob = window.log_prob
        first.doubt = window.doubt if window.log_prob > -INFINITY else INFINITY

    cdef void add_statistics(self) noexcept:
        if self.tasks is not None:
            self.tasks.add_statistics()
