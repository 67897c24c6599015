"""Viterbi: delta_t[j] = max_i(delta_t-1[i] + log A[i, j]) + log b_t[j], and back-pointers to follow.

Tracking the best i for every j would double the work of the max-plus product, and all but one of a
step's back-pointers are never read. So delta is kept, and a pointer is worked out when the path
reaches it, from the same sums and hence with the same winner.

Delta is shifted to peak at 0 once a chunk. A chunk in which it strays so far that digits are lost,
as at an outlier, is redone with a shift at every step.

A state that falls ever further behind would keep pieces from agreeing at their seams. So when a sequence
is cut, each chunk lifts such states to a floor. That can only flatter the paths that pass there: if the
best path never does, it is truly the best. If it does, the piece is in doubt.
"""

cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY

from hmmc._core.arrays cimport reserve
from hmmc._core.chain cimport CHUNK, MAXIMISE, Chain, Run
from hmmc._core.logspace cimport InLogs, best_reachable, condition, loses_digits
from hmmc._core.rows cimport best_sum, fill, largest, subtract
from hmmc._core.source cimport Source
from hmmc._core.sweep cimport CLOSING, MAX_ROWS, RESULTS, RETURNED, Piece, Tile, first_slot, run_of
from hmmc._core.vector cimport LANES, prefetch, vectors, vmax

cnp.import_array()

cdef double STRAY = 32768  # sums this large are still exact to 4e-12
cdef double DEPTH = 300  # of the floor


cdef inline bint is_cut(const Piece* piece) noexcept nogil:
    return piece.head != NULL or piece.tail != NULL


cdef class Viterbi(InLogs):
    """Writes the best path to `path`, and delta to `out`. A message is a state, in a row's first entry."""

    def __init__(self, Chain chain not None, Source source not None):
        chain.prepare(MAXIMISE)
        self.bind(chain, source, True, True, False)
        self.take_start()
        self.ceiling = INFINITY
        self.cost = chain.cost + source.cost + 2
        self.zeros = reserve(self.memory, 2 * self.width)
        self.floor = self.zeros + self.width
        for j in range(self.width):
            self.zeros[j], self.floor[j] = 0, -DEPTH if j < self.n_states else -INFINITY

    cdef bint has_floor(self, const Piece* piece) noexcept nogil:
        return is_cut(piece) and not piece.in_window and self.out == NULL

    cdef void forward(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t width = self.width, row, j
        cdef double* delta
        cdef const double* evidence
        cdef double peak
        cdef bint strayed
        cdef Run run = run_of(tile, tile.beliefs, tile.evidence)
        self.read_evidence(tile)
        for row in range(tile.rows):
            delta = tile.beliefs + row * self.stride
            if first_slot(tile, row) == 0:
                evidence = tile.evidence + row * self.stride
                tile.log_probs[row] += condition(delta, self.log_start, evidence, width)
                continue
            peak = largest(delta, width)
            if peak > -INFINITY:
                subtract(delta, peak, width)
                tile.log_probs[row] += peak
                for j in range(width // LANES if Viterbi.has_floor(self, tile.pieces[row]) else 0):
                    vectors(delta)[j] = vmax(vectors(delta)[j], vectors(self.floor)[j])
        strayed = self.chain.move_all(MAXIMISE, &run) > STRAY / CHUNK
        for row in range(tile.rows):
            strayed |= not largest(tile.beliefs + row * self.stride + tile.steps[row] * width, width) > -STRAY
        if strayed:
            self.forward_carefully(tile)

    cdef void forward_carefully(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t width = self.width, rows = tile.rows, row, slot, at
        cdef double* delta
        cdef double shift, peak
        cdef Run run = run_of(tile, tile.beliefs, tile.spare[0])
        fill(tile.spare[0], 0, rows * self.stride)
        for slot in range(tile.steps[0]):
            while tile.steps[rows - 1] <= slot:
                rows -= 1
            self.chain.move(MAXIMISE, &run, rows, slot, 1)
            for row in range(rows):
                at = row * self.stride + (slot + 1) * width
                delta = tile.beliefs + at
                shift = max(best_reachable(tile.evidence + at, delta, width), -DBL_MAX)
                subtract(tile.evidence + at, shift, width)  # here, lest it swallow the peak
                peak = condition(delta, delta, tile.evidence + at, width)
                tile.log_probs[row] += shift + peak
                if loses_digits(shift, peak) and is_cut(tile.pieces[row]):
                    tile.pieces[row].doubt = 1

    cdef double conclude(self, Piece* piece, double* belief) noexcept nogil:
        cdef Py_ssize_t state = best_sum(belief, self.zeros, self.n_states)
        cdef double score = belief[state]
        belief[0] = state
        return score

    cdef void backward(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t paths[MAX_ROWS * (CHUNK + 1)]
        cdef Py_ssize_t row, slot
        cdef Py_ssize_t* states
        cdef Py_ssize_t* out
        cdef double* delta
        cdef Run run = run_of(tile, tile.beliefs, NULL)
        for row in range(tile.rows):
            paths[row * (CHUNK + 1) + tile.steps[row]] = <Py_ssize_t>tile.messages[row * self.width]
        self.chain.trace(&run, paths)
        for row in range(tile.rows):
            states, out = &paths[row * (CHUNK + 1)], self.path + tile.times[row]
            tile.messages[row * self.width], delta = states[0], tile.beliefs + row * self.stride
            if delta[states[0]] == -DEPTH and Viterbi.has_floor(self, tile.pieces[row]):
                tile.pieces[row].doubt = 1
                tile.messages[row * self.width] = best_sum(delta, self.zeros, self.n_states)  # spare the rest
            if tile.purpose == RESULTS:
                prefetch(out, -8 * CHUNK, 8 * CHUNK if tile.chunk else 0)
                for slot in range(first_slot(tile, row), tile.steps[row] + 1):
                    out[slot] = states[slot]
                if self.out != NULL:
                    self.publish(tile, row, delta)

    cdef bint messages_agree(self, const double* seam, double tolerance) noexcept nogil:
        return seam[RETURNED * self.width] == seam[CLOSING * self.width]
