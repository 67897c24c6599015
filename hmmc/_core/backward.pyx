"""The scaled backward recursion, and with it posteriors and Baum-Welch statistics.

With ratio_t = b_t * beta_t and beta_t-1 = A ratio_t, the posterior is alpha_t * beta_t. Since
ratio_t is the posterior over the prediction, and the floor holds predictions up, nothing overflows.

The floor makes this exact inference in a model into which a little mass leaks at every step. The
share of the posterior that descends from that mass is FLOOR * sum(ratio), and it bounds the error
of every answer. It is the pieces' doubt: when it is not negligible, the log-space pass takes over.
"""

from libc.math cimport INFINITY

from hmmc._core.chain cimport BACKWARD, FLOOR, FORWARD, TRUSTED, Chain, Run
from hmmc._core.forward cimport Forward
from hmmc._core.rows cimport copy, dot, fill, total
from hmmc._core.source cimport Source
from hmmc._core.sweep cimport ARRIVED, LEAD_OUT, RESULTS, Tile, posterior_gap, run_of
from hmmc._core.vector cimport LANES, splat, vec, vectors


cdef class Smoother(Forward):
    """Log-likelihoods, posteriors if `out` is set, and statistics if `gathering`."""

    def __init__(self, Chain chain not None, Source source not None, bint gathering):
        chain.prepare(FORWARD)
        chain.prepare(BACKWARD)
        self.bind(chain, source, False, True, gathering)

    cdef void forward(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t row
        if tile.purpose != LEAD_OUT:
            Forward.forward(self, tile)
            return
        self.read_evidence(tile)
        fill(tile.beliefs, 1, tile.rows * self.stride)  # alpha does no more for beta than set its scale
        for row in range(tile.rows):
            fill(tile.evidence + row * self.stride, 1, self.width)

    cdef void backward(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t width = self.width, row, first, last, j
        cdef double* ratio = tile.spare[0]
        cdef double* gamma = tile.spare[1] if self.n_statistics else tile.beliefs
        cdef double* message
        cdef double mass
        cdef vec factor, beta
        cdef Run run = run_of(tile, ratio, tile.evidence)
        run.beliefs, run.posteriors = tile.beliefs, gamma

        for row in range(tile.rows):
            message, last = tile.messages + row * width, row * self.stride + tile.steps[row] * width
            mass = dot(tile.beliefs + last, message, width)
            if not FLOOR <= mass < INFINITY:
                tile.pieces[row].doubt, mass = INFINITY, INFINITY
            factor = splat(self.weight(tile, row) / mass)
            for j in range(width // LANES):
                beta = vectors(message)[j] * factor
                vectors(ratio + last)[j] = beta * vectors(tile.evidence + last)[j]
                vectors(gamma + last)[j] = beta * vectors(tile.beliefs + last)[j]
        self.chain.move_all(BACKWARD, &run)
        if self.n_statistics and tile.purpose == RESULTS:
            self.chain.count(&run, tile.statistics + width)
        for row in range(tile.rows):
            first = row * self.stride
            copy(tile.messages + row * width, ratio + first, width)
            if tile.purpose == RESULTS:
                self.publish(tile, row, gamma + first)
            if tile.least_prediction < TRUSTED:
                mass = total(ratio + first + width, tile.steps[row] * width)
                tile.pieces[row].doubt += FLOOR * mass / self.weight(tile, row)

    cdef bint messages_agree(self, const double* seam, double tolerance) noexcept nogil:
        """Smoothing further back never widens the gap."""
        return posterior_gap(seam, seam + ARRIVED * self.width, self.width) <= tolerance
