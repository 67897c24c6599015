"""The scaled forward recursion: alpha_t = (alpha_t-1 A + FLOOR) * b_t.

Once a chunk, alpha is brought back to a peak of 1, so the loop holds no log and no division. The
factor goes into the next b, where the backward pass meets it without being told.

Underflow takes at most 1e-308 from an entry of alpha. While every prediction alpha A stays above
TRUSTED, that loss and the floor are both lost in rounding, and the result is exact. From the first
that does not, the mass that the floor adds is counted as if the evidence never took any of it away. On
a short sequence even that is negligible; on a long one this pass gives up.
"""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, fabs, log

from hmmc._core.chain cimport CHUNK, FLOOR, FORWARD, TRUSTED, Chain, Run
from hmmc._core.rows cimport fill, largest, scale, total
from hmmc._core.source cimport Source
from hmmc._core.sweep cimport MAX_ROWS, RESULTS, Piece, Sweep, Tile, first_slot, run_of
from hmmc._core.vector cimport LANES, splat, vectors, vlog


cdef class Forward(Sweep):
    """Log-likelihoods and, if `out` is set, filtered probabilities."""

    def __init__(self, Chain chain not None, Source source not None):
        chain.prepare(FORWARD)
        self.bind(chain, source, False, False, False)

    cdef void forward(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t width = self.width, row, slot, j
        cdef double* alpha
        cdef double* evidence
        cdef double peaks[MAX_ROWS]
        cdef double leak = self.n_states * FLOOR
        cdef Py_ssize_t groups = (tile.rows + LANES - 1) // LANES
        cdef Run run = run_of(tile, tile.beliefs, tile.evidence)

        self.read_evidence(tile)
        fill(peaks, 1, groups * LANES)
        for row in range(tile.rows):
            alpha, evidence = tile.beliefs + row * self.stride, tile.evidence + row * self.stride
            if first_slot(tile, row) == 0:
                for j in range(width):
                    alpha[j] = self.chain.start[j] * evidence[j]
            else:
                fill(evidence, 1, width)  # so that the backward pass leaves plain beta in this slot
            if tile.steps[row]:
                peaks[row] = largest(alpha, width) + FLOOR
        for j in range(groups):
            vectors(tile.log_probs)[j] += vlog(vectors(peaks)[j])
            vectors(peaks)[j] = splat(1) / vectors(peaks)[j]
        for row in range(tile.rows):
            evidence = tile.evidence + row * self.stride + width
            scale(evidence, evidence, peaks[row], width)
        tile.least_prediction = min(tile.least_prediction, self.chain.move_all(FORWARD, &run))
        if self.goes_back or tile.purpose != RESULTS:
            return

        for row in range(tile.rows if tile.least_prediction < TRUSTED else 0):
            tile.pieces[row].doubt = (tile.pieces[row].doubt + leak) * peaks[row] + CHUNK * leak
        if self.out != NULL:
            for row in range(tile.rows):
                alpha = tile.beliefs + row * self.stride
                for slot in range(tile.steps[row] + 1):
                    j = slot * width
                    scale(tile.spare[0] + j, alpha + j, 1 / total(alpha + j, width), width)
                self.publish(tile, row, tile.spare[0])

    cdef bint gives_up(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t row
        if tile.least_prediction >= TRUSTED or self.goes_back or tile.purpose != RESULTS:
            return False
        cdef double growth = log(tile.pieces[0].doubt / (CHUNK * self.n_states * FLOOR))
        cdef Py_ssize_t chunks = tile.pieces[0].steps // CHUNK
        cdef bint hopeless = tile.chunk and growth / tile.chunk * (chunks - 1) > -log(FLOOR)
        for row in range(tile.n_pieces):
            hopeless |= tile.pieces[row].head != NULL or tile.pieces[row].tail != NULL
        for row in range(tile.n_pieces if hopeless else 0):
            tile.pieces[row].doubt = INFINITY
        return hopeless

    cdef double level(self, const double* belief) noexcept nogil:
        return log(largest(belief, self.width) + DBL_MIN)

    cdef double conclude(self, Piece* piece, double* belief) noexcept nogil:
        cdef double mass = total(belief, self.width)
        piece.doubt = piece.doubt / mass if mass >= TRUSTED else INFINITY
        fill(belief, 1, self.width)
        return log(mass)

    cdef bint beliefs_agree(self, const double* a, const double* b, double tolerance) noexcept nogil:
        cdef Py_ssize_t j
        cdef double ratio = (largest(a, self.width) + DBL_MIN) / (largest(b, self.width) + DBL_MIN)
        for j in range(self.n_states):
            if not fabs(a[j] - ratio * b[j]) <= tolerance * (a[j] + FLOOR):
                return False
        return True
