"""Forward-backward that cannot underflow. It redoes what the scaled passes doubt.

Between chunks a belief is a row of logs. Within one it is a row of wide numbers, so that no step waits
for an exp or a log. The way back is gamma_t = alpha_t * A (gamma_t+1 / prediction_t+1), in which the
exponents cancel and only plain probabilities are left.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, log

from hmmc._core.arrays cimport reserve
from hmmc._core.chain cimport CHUNK, Chain, Edges, Run
from hmmc._core.logspace cimport DEEP_REVIVAL, InLogs, best_reachable, loses_digits
from hmmc._core.rows cimport copy, exponentiate, fill, largest, largest_across, scale, subtract, total
from hmmc._core.source cimport Source
from hmmc._core.sweep cimport RESULTS, Piece, Tile, first_slot, posterior_gap, run_of
from hmmc._core.vector cimport LANES, choose, hmax, less, splat, vec, vectors, vexp, vlog, vmax
from hmmc._core.wide cimport (
    LOG4, Wide, finite, from_logs, list_entries, offset, pass_back, power_of_four, predict, read_moves,
    wide_at,
)

cnp.import_array()

cdef double LARGE_EVIDENCE = 1e6  # a log beyond this loses digits on becoming a wide number
cdef double DEEP_BELIEF = 1e14  # a log beyond this has an exponent to which others cannot be added exactly


cdef inline double greatest_size(const double* logs, Py_ssize_t size) noexcept nogil:
    """Among those that are finite."""
    cdef Py_ssize_t j
    cdef vec greatest = splat(0), x
    for j in range(size // LANES):
        x = choose(less(splat(-INFINITY), vectors(logs)[j]), vectors(logs)[j], splat(0))
        greatest = vmax(greatest, vmax(x, -x))
    return hmax(greatest)


cdef inline void multiply(Wide out, Wide factor, Py_ssize_t n_vectors) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n_vectors):
        out.mantissas[j] *= factor.mantissas[j]
        out.exponents[j] += factor.exponents[j]


cdef inline void step_through(
    Desk desk, const Entries* entries, Py_ssize_t steps, Py_ssize_t n_vectors
) noexcept nogil:
    cdef Py_ssize_t _
    for _ in range(steps):
        desk.prediction = offset(desk.prediction, n_vectors)
        predict(desk.prediction, desk.alpha, desk.moves, entries, n_vectors, True)
        desk.alpha = offset(desk.alpha, n_vectors)


cdef inline double level_exponents(Wide alpha, Py_ssize_t width) noexcept nogil:
    """Bring the top exponent to 0. Returns the log of what was taken out."""
    cdef double top = largest(<double*>alpha.exponents, width)
    if top > -INFINITY:
        subtract(<double*>alpha.exponents, top, width)
    return top * LOG4


cdef double condition_carefully(
    Wide alpha, Wide prediction, const double* evidence, Py_ssize_t width
) noexcept nogil:
    """As `condition` does for logs, short of levelling the result."""
    cdef double shift = best_reachable(evidence, <double*>prediction.exponents, width)
    cdef Py_ssize_t j
    from_logs(alpha, evidence, width // LANES, shift if shift > -INFINITY else 0)
    for j in range(width // LANES):  # an unreachable state's evidence may have overflowed
        alpha.exponents[j] = choose(less(alpha.exponents[j], splat(1)), alpha.exponents[j], splat(0))
    multiply(alpha, prediction, width // LANES)
    return shift


cdef inline double write_logs(double* out, Wide alpha, Py_ssize_t width) noexcept nogil:
    """They peak at 0. Returns what was taken out."""
    cdef Py_ssize_t j
    cdef vec top = finite(largest_across(<double*>alpha.exponents, width))
    for j in range(width // LANES):
        vectors(out)[j] = (alpha.exponents[j] - top) * splat(LOG4) + vlog(alpha.mantissas[j])
    cdef double peak = largest(out, width)
    if peak > -INFINITY:
        subtract(out, peak, width)
    return hmax(top) * LOG4 + peak


cdef inline void write_probabilities(double* out, Wide alpha, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec top = finite(largest_across(<double*>alpha.exponents, width))
    for j in range(width // LANES):
        vectors(out)[j] = alpha.mantissas[j] * power_of_four(alpha.exponents[j] - top)
    scale(out, out, 1 / total(out, width), width)


cdef class LogPass(InLogs):
    """As Smoother if `goes_back`, and as Forward if not. With `writes_logs`, `out` gets log beliefs.

    A tile has one row, and its messages are posteriors.
    """

    def __init__(self, Chain chain not None, Source source not None, bint goes_back, bint gathering):
        chain.prepare_edges()
        self.bind(chain, source, True, goes_back, gathering)
        self.take_start()
        self.entries = list_entries(chain, self.memory)
        cdef Py_ssize_t size = self.entries.size * LANES
        if not chain.varies:
            self.moves = wide_at(reserve(self.memory, 2 * size), size)
            read_moves(self.moves, &self.entries, chain, 0)
        self.n_workspace = 4 * self.stride + self.n_states * LANES + size * (gathering + 2 * chain.varies)
        self.least_rows = self.most_rows = 1
        self.cost = (5 + self.entries.size + self.width) * (1 + 2 * goes_back) + source.cost * (1 + gathering)

    cdef Desk desk(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t size = self.entries.size * LANES
        cdef Desk desk
        desk.alpha = wide_at(tile.workspace, self.stride)
        desk.prediction = wide_at(tile.workspace + 2 * self.stride, self.stride)
        desk.sums, desk.flows, desk.moves = tile.workspace + 4 * self.stride, NULL, self.moves
        if self.n_statistics and tile.purpose == RESULTS:
            desk.flows = desk.sums + self.n_states * LANES
        if self.chain.varies:
            desk.moves = wide_at(tile.workspace + self.n_workspace - 2 * size, size)
        return desk

    cdef double work_through(self, Tile* tile, Desk desk) noexcept nogil:
        """Fill the desk from the first belief and the evidence. Returns the log of what was taken out."""
        cdef Py_ssize_t width = self.width, n = width // LANES, first = first_slot(tile, 0), slot
        cdef Py_ssize_t n_slots = tile.steps[0] + 1 - first
        cdef Entries entries = self.entries
        cdef double taken = 0, shift, peak
        cdef bint floored = self.serves_window and tile.pieces[0].head != NULL  # as a window's entry is
        cdef bint varies = self.chain.varies
        cdef bint careful = (
            varies
            or not greatest_size(tile.evidence + first * width, n_slots * width) < LARGE_EVIDENCE
            or first and greatest_size(tile.beliefs, width) > (DEEP_REVIVAL if floored else DEEP_BELIEF)
        )
        cdef Wide alpha, prediction
        if first:
            from_logs(desk.alpha, tile.beliefs, n, 0)
        else:
            from_logs(desk.prediction, self.log_start, n, 0)
        if not careful:
            from_logs(offset(desk.alpha, first * n), tile.evidence + first * width, n_slots * n, 0)
            if not first:
                multiply(desk.alpha, desk.prediction, n)
            if n == 1:  # a literal size unrolls
                step_through(desk, &entries, tile.steps[0], 1)
            else:
                step_through(desk, &entries, tile.steps[0], n)
            return 0
        for slot in range(first, first + n_slots):
            alpha, prediction = offset(desk.alpha, slot * n), offset(desk.prediction, slot * n)
            if slot:
                if varies:
                    read_moves(desk.moves, &entries, self.chain, tile.times[0] + slot - 1)
                predict(prediction, offset(alpha, -n), desk.moves, &entries, n, False)
            shift = condition_carefully(alpha, prediction, tile.evidence + slot * width, width)
            peak = level_exponents(alpha, width)
            taken += shift + peak
            if floored and loses_digits(shift, peak):
                tile.pieces[0].doubt = INFINITY
        return taken

    cdef void forward(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t width = self.width, n = width // LANES, last = tile.steps[0], slot
        cdef Desk desk = self.desk(tile)
        self.read_evidence(tile)
        tile.log_probs[0] += self.work_through(tile, desk)
        tile.log_probs[0] += write_logs(tile.beliefs + last * width, offset(desk.alpha, last * n), width)
        if self.out != NULL and not self.goes_back and tile.purpose == RESULTS:
            for slot in range(last + 1):
                if self.writes_logs:
                    write_logs(tile.spare[0] + slot * width, offset(desk.alpha, slot * n), width)
                else:
                    write_probabilities(tile.spare[0] + slot * width, offset(desk.alpha, slot * n), width)
            self.publish(tile, 0, tile.spare[0])

    cdef double conclude(self, Piece* piece, double* belief) noexcept nogil:
        exponentiate(belief, belief, self.width)
        return log(total(belief, self.width))

    cdef void backward(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t width = self.width, n = width // LANES, last = tile.steps[0], slot, j
        cdef Entries entries = self.entries
        cdef Desk desk = self.desk(tile)
        cdef double* gamma = tile.spare[0]
        cdef bint varies = self.chain.varies
        if (tile.chunk + 1) * CHUNK < tile.pieces[0].steps:  # the way forward ended with the last on the desk
            self.work_through(tile, desk)
        elif self.serves_window and tile.pieces[0].tail != NULL:
            for j in range(n):
                vectors(tile.messages)[j] *= vexp(vectors(tile.beliefs + last * width)[j])
        cdef double mass = total(tile.messages, width)
        if self.serves_window and not 0 < mass < INFINITY:
            tile.pieces[0].doubt = INFINITY
        scale(gamma + last * width, tile.messages, 1 / mass if mass > 0 else 0, width)
        fill(desk.sums, 0, (self.n_states + (entries.size if desk.flows != NULL else 0)) * LANES)

        for slot in range(last, 0, -1):
            if varies:
                read_moves(desk.moves, &entries, self.chain, tile.times[0] + slot - 1)
            pass_back(
                gamma + (slot - 1) * width, gamma + slot * width, offset(desk.alpha, (slot - 1) * n),
                offset(desk.prediction, slot * n), desk.moves, &entries,
                vectors(desk.sums), vectors(desk.flows),
            )
            if desk.flows != NULL and (varies or slot == 1):
                self.count_flows(tile, desk.flows, tile.times[0] + slot - 1)
        copy(tile.messages, gamma, width)
        if tile.purpose == RESULTS:
            if self.weights != NULL:
                scale(gamma, gamma, self.weight(tile, 0), (last + 1) * width)
            self.publish(tile, 0, gamma)

        cdef Run nothing = run_of(tile, tile.spare[1], NULL)
        if desk.flows != NULL and varies:  # such a chain takes in its edges' counts along with the product's
            fill(tile.spare[1], 0, self.stride)
            nothing.beliefs = tile.spare[1]
            self.chain.count(&nothing, tile.statistics + width)

    cdef void count_flows(self, Tile* tile, double* flows, Py_ssize_t time) noexcept nogil:
        """Hand the flows to the chain, and clear them."""
        cdef Py_ssize_t j, e
        cdef const Py_ssize_t* place = self.entries.places
        cdef double weight = self.weight(tile, 0)
        cdef Edges edges
        for j in range(self.n_states):
            edges = self.chain.edges(time, j)
            for e in range(edges.size):
                if flows[place[e]]:
                    self.chain.count_edge(time, j, e, weight * flows[place[e]], tile.statistics + self.width)
                    flows[place[e]] = 0
            place += edges.size

    cdef bint messages_agree(self, const double* seam, double tolerance) noexcept nogil:
        return posterior_gap(seam, NULL, self.width) <= tolerance
