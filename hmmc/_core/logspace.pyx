"""Forward-backward on logs, which cannot underflow. It redoes what the scaled passes doubt.

A prediction still comes from the matrix product exp(log alpha) A wherever that is large enough to
trust. Only the rest are summed edge by edge in logs. The way back is the same: the posterior
gamma_t = alpha_t * A (gamma_t+1 / prediction_t+1) by the product, and the tiny predictions by edge.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, exp, fabs, log

from hmmc._core.arrays cimport reserve
from hmmc._core.chain cimport BACKWARD, FORWARD, TRUSTED, Chain, Edges, Run
from hmmc._core.rows cimport copy, exponentiate, fill, largest, scale, subtract, take_logs, total
from hmmc._core.source cimport Source
from hmmc._core.sweep cimport CLOSING, RESULTS, RETURNED, Piece, Sweep, Tile, first_slot, run_of
from hmmc._core.vector cimport LANES, choose, hmax, less, splat, vec, vectors, vexp, vmax

cnp.import_array()

cdef double LOG_TRUSTED = log(TRUSTED)
cdef double NEGLIGIBLE = -50  # a term this far below the greatest cannot change a sum


cdef inline double sum_edges(Edges edges, const double* belief, double* peak) noexcept nogil:
    """The mass that comes along these edges, in units of the greatest, whose log goes to `peak`."""
    cdef Py_ssize_t e
    cdef double mass = 0, term
    peak[0] = -INFINITY
    for e in range(edges.size):
        peak[0] = max(peak[0], belief[edges.origins[e]] + edges.logs[e])
    for e in range(edges.size):
        term = belief[edges.origins[e]] + edges.logs[e] - peak[0]
        if term > NEGLIGIBLE:
            mass += exp(term) if term < 0 else 1
    return mass


cdef class InLogs(Sweep):
    """What this pass shares with Viterbi: beliefs are logs, shifted to peak at 0."""

    cdef int take_start(self) except -1:
        self.log_start = reserve(self.memory, self.width)
        take_logs(self.log_start, self.chain.start, self.width)
        return 0

    cdef void read_evidence(self, Tile* tile) noexcept nogil:
        """Also sets the belief in slot 0 where a sequence opens."""
        cdef Py_ssize_t row, at
        Sweep.read_evidence(self, tile)
        for row in range(tile.rows):
            if first_slot(tile, row) == 0:
                at = row * self.stride
                tile.log_probs[row] += self.condition(tile.beliefs + at, self.log_start, tile.evidence + at)

    cdef double condition(
        self, double* belief, const double* prediction, const double* evidence
    ) noexcept nogil:
        """belief = prediction + evidence - the value returned.

        Evidence is first shifted by its best reachable entry, so that an outlier's huge log-likelihood
        does not swallow the digits of the prediction.
        """
        cdef Py_ssize_t width = self.width, j
        cdef vec nothing = splat(-INFINITY), best = nothing, shifted
        cdef double shift, peak
        for j in range(width // LANES):
            best = vmax(best, choose(less(nothing, vectors(prediction)[j]), vectors(evidence)[j], nothing))
        shift = hmax(best)
        if shift == -INFINITY:
            fill(belief, -INFINITY, width)
            return -INFINITY
        for j in range(width // LANES):
            shifted = vectors(prediction)[j] + (vectors(evidence)[j] - splat(shift))
            vectors(belief)[j] = choose(less(nothing, vectors(prediction)[j]), shifted, nothing)
        peak = largest(belief, width)
        subtract(belief, peak, width)
        return shift + peak

    cdef double level(self, const double* belief) noexcept nogil:
        return largest(belief, self.width)

    cdef bint beliefs_agree(self, const double* a, const double* b, double tolerance) noexcept nogil:
        cdef Py_ssize_t j
        cdef double offset = largest(a, self.width) - largest(b, self.width), greater
        for j in range(self.n_states):
            greater = max(a[j], b[j])
            if greater > -INFINITY and not fabs(a[j] - b[j] - offset) <= tolerance + 1e-15 * fabs(greater):
                return False
        return True


cdef class LogPass(InLogs):
    """As Smoother if `goes_back`, and as Forward if not. With `writes_logs`, `out` gets log beliefs."""

    def __init__(self, Chain chain not None, Source source not None, bint goes_back, bint gathering):
        chain.prepare(FORWARD)
        if goes_back:
            chain.prepare(BACKWARD)
        chain.prepare_edges()
        self.bind(chain, source, True, goes_back, gathering)
        self.take_start()
        self.cost = 2 * self.cost + 10 * self.width

    cdef void predict(self, Py_ssize_t time, const double* belief, double* prediction) noexcept nogil:
        """Take logs of the product in `prediction`, and redo the entries too small to trust."""
        cdef Py_ssize_t j
        cdef double peak = 0, mass
        take_logs(prediction, prediction, self.width)
        for j in range(self.n_states):
            if prediction[j] < LOG_TRUSTED:
                mass = sum_edges(self.chain.edges(time, j), belief, &peak)
                prediction[j] = peak + log(mass) if mass > 1 else peak

    cdef void forward(self, Tile* tile) noexcept nogil:
        """Leaves each log prediction in place of the evidence, for the way back."""
        cdef Py_ssize_t width = self.width, rows = tile.rows, row, slot, at
        cdef double* products = tile.spare[0]
        cdef Run run = run_of(tile, products, tile.spare[1])
        self.read_evidence(tile)
        for slot in range(tile.steps[0]):
            while tile.steps[rows - 1] <= slot:
                rows -= 1
            for row in range(rows):
                at = row * self.stride + slot * width
                exponentiate(products + at, tile.beliefs + at, width)
                fill(tile.spare[1] + at + width, 1, width)
            self.chain.move(FORWARD, &run, rows, slot, 1)
            for row in range(rows):
                at = row * self.stride + (slot + 1) * width
                self.predict(tile.times[row] + slot, tile.beliefs + at - width, products + at)
                tile.log_probs[row] += self.condition(tile.beliefs + at, products + at, tile.evidence + at)
                copy(tile.evidence + at, products + at, width)
        if self.out != NULL and not self.goes_back and tile.purpose == RESULTS:
            for row in range(tile.rows):
                self.write_filtered(tile, row)

    cdef void write_filtered(self, Tile* tile, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t width = self.width, at
        cdef double* alpha = tile.beliefs + row * self.stride
        if not self.writes_logs:
            exponentiate(tile.spare[0], alpha, (tile.steps[row] + 1) * width)
            alpha = tile.spare[0]
            for at in range(tile.steps[row] + 1):
                scale(alpha + at * width, alpha + at * width, 1 / total(alpha + at * width, width), width)
        self.publish(tile, row, alpha)

    cdef double conclude(self, Piece* piece, double* belief) noexcept nogil:
        exponentiate(belief, belief, self.width)
        return log(total(belief, self.width))

    cdef void backward(self, Tile* tile) noexcept nogil:
        """Messages are posteriors here."""
        cdef Py_ssize_t width = self.width, rows = 0, row, slot
        cdef double* gamma = tile.spare[1]
        cdef double* message
        cdef double mass
        cdef Run run = run_of(tile, tile.spare[0], tile.spare[2])
        run.beliefs, run.posteriors = tile.spare[2], gamma
        for row in range(tile.rows):
            message = tile.messages + row * width
            mass = total(message, width)
            scale(
                gamma + row * self.stride + tile.steps[row] * width, message,
                self.weight(tile, row) / mass if mass > 0 else 0, width,
            )
        for slot in range(tile.steps[0], 0, -1):
            while rows < tile.rows and tile.steps[rows] >= slot:
                rows += 1
            for row in range(rows):
                self.divide(tile, row, slot)
            self.chain.move(BACKWARD, &run, rows, slot, 1)
            for row in range(rows):
                self.pass_back(tile, row, slot)
        for row in range(tile.rows):
            copy(tile.messages + row * width, gamma + row * self.stride, width)
            if tile.purpose == RESULTS:
                self.publish(tile, row, gamma + row * self.stride)
        if self.n_statistics and tile.purpose == RESULTS:
            self.chain.count(&run, tile.statistics + width)

    cdef void divide(self, Tile* tile, Py_ssize_t row, Py_ssize_t slot) noexcept nogil:
        """ratio = gamma / prediction where that is trusted, and 0 elsewhere; and alpha without logs."""
        cdef Py_ssize_t j, at = row * self.stride + slot * self.width
        cdef vec prediction, ratio
        exponentiate(tile.spare[2] + at - self.width, tile.beliefs + at - self.width, self.width)
        for j in range(self.width // LANES):
            prediction = vectors(tile.evidence + at)[j]
            ratio = vectors(tile.spare[1] + at)[j] * vexp(-vmax(prediction, splat(LOG_TRUSTED)))
            vectors(tile.spare[0] + at)[j] = choose(less(prediction, splat(LOG_TRUSTED)), splat(0), ratio)

    cdef void pass_back(self, Tile* tile, Py_ssize_t row, Py_ssize_t slot) noexcept nogil:
        """Add to the posterior of slot - 1 what comes by way of the predictions that are not trusted."""
        cdef Py_ssize_t width = self.width, time = tile.times[row] + slot - 1, j, e
        cdef Py_ssize_t at = row * self.stride + slot * width
        cdef const double* prediction = tile.evidence + at
        cdef const double* later = tile.spare[1] + at
        cdef double* gamma = tile.spare[1] + at - width
        cdef double* belief = tile.beliefs + at - width
        cdef double share, mass, peak = 0
        cdef Edges edges
        for j in range(self.n_states):
            if prediction[j] < LOG_TRUSTED and later[j] > 0:
                edges = self.chain.edges(time, j)
                mass = sum_edges(edges, belief, &peak)  # a very low prediction has rounded its log away
                for e in range(edges.size):
                    share = belief[edges.origins[e]] + edges.logs[e] - peak
                    if share > -708:
                        share = later[j] * exp(share) / mass
                        gamma[edges.origins[e]] += share
                        if self.n_statistics and tile.purpose == RESULTS:
                            self.chain.count_edge(time, j, e, share, tile.statistics + width)

    cdef bint messages_agree(self, const double* seam, double tolerance) noexcept nogil:
        cdef Py_ssize_t width = self.width, j
        cdef const double* returned = seam + RETURNED * width
        cdef const double* closing = seam + CLOSING * width
        cdef double gap = 0, a = 1 / total(returned, width), b = 1 / total(closing, width)
        for j in range(self.n_states):
            gap += fabs(a * returned[j] - b * closing[j])
        return gap <= tolerance
