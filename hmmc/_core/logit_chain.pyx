"""A chain whose moves follow a multinomial logit of covariates.

Row i of step t's matrix is the softmax over j of log A[i, j] + coefficients[i, j] . z[t]. Working a row
out costs less than fetching it, so each is made where it is used and none is kept. Each lane of a vector
takes a different step, however few the states are. The logs that Viterbi and the log-space pass read come
from the logits, so a move too rare for a float is still possible.

An E-step gathers the sums that logit_sums.pxd describes.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs, log
from libc.string cimport memcpy

from hmmc._core.arrays cimport doubles, indices, new_vector, reserve
from hmmc._core.batches cimport MOST_LANES
from hmmc._core.chain cimport BACKWARD, CHUNK, FLOOR, FORWARD, MAXIMISE, Move, Run, no_watch
from hmmc._core.checks cimport as_floats, as_probabilities, as_rows
from hmmc._core.edges cimport pick
from hmmc._core.logit_sums cimport count_products, count_sums, multiply_terms, read_sums
from hmmc._core.rows cimport fill
from hmmc._core.tile cimport PANEL, Product, tile_product
from hmmc._core.timed_chain cimport TimedChain
from hmmc._core.vector cimport (
    LANES, choose, hmax, hmin, hsum, lane, less, splat, vec, vectors, vexp, vlog, vmax, vmin,
)

cnp.import_array()

cdef extern from * nogil:
    void* on_stack "__builtin_alloca"(size_t size)

cdef enum:
    BATCH = 32  # steps in one product of the statistics
    MOST_GROUPS = 16  # of lanes in a batch, when a vector has only two
    FEW_STATES = 24  # so that the matrices of a vector's steps fit on the stack
    LARGEST = 2000  # states and covariates together; it bounds what a move puts on the stack


# Where each lane's step lies: in a run's buffers, and in time.
ctypedef struct Seats:
    Py_ssize_t at[MOST_LANES]
    Py_ssize_t time[MOST_LANES]


cdef inline vec gather(const double* values, const Py_ssize_t* places, Py_ssize_t unit) noexcept nogil:
    cdef Py_ssize_t k
    cdef vec found = splat(0)
    for k in range(LANES):
        (<double*>&found)[k] = values[places[k] * unit]
    return found


cdef inline void scatter(
    double* rows, const Seats* seats, const vec* values, Py_ssize_t n, Py_ssize_t width, double padding
) noexcept nogil:
    cdef Py_ssize_t k, j
    for k in range(LANES):
        fill(rows + seats.at[k], padding, width)
        for j in range(n):
            rows[seats.at[k] + j] = (<const double*>values)[j * LANES + k]


@cython.final
cdef class LogitChain(TimedChain):
    cdef cnp.ndarray coefficients, covariates
    cdef const double* slopes
    cdef const double* drivers
    cdef double* intercepts
    cdef Py_ssize_t n_covariates
    cdef Py_ssize_t n_products  # of two terms, padded
    cdef Py_ssize_t n_sums  # the statistics proper; after them comes the working space of `count`

    def __init__(self, startprob, transmat, coefficients, covariates, Py_ssize_t n_states):
        """`coefficients` is (n_states, n_states, n_covariates), and `covariates` has a row for each step."""
        self.set_start(startprob, "startprob_", n_states)
        cdef cnp.ndarray matrix = as_probabilities(transmat, "transmat_", 2, n_states)
        self.coefficients = as_floats(coefficients, "transcoef_")
        shape = (<object>self.coefficients).shape
        if len(shape) != 3 or not shape[:2] == (<object>matrix).shape == (n_states, n_states):
            raise ValueError(f"transcoef_ of shape {shape} does not suit transmat_, {np.shape(transmat)}")
        cdef Py_ssize_t n = n_states, size = shape[2], i
        if n + size > LARGEST:
            raise ValueError(f"the states and the covariates may together number at most {LARGEST}")
        self.n_covariates, self.slopes = size, doubles(self.coefficients)
        self.intercepts = reserve(self.memory, n * n)
        for i in range(n * n):
            self.intercepts[i] = log(doubles(matrix)[i])
        self.n_products, self.n_sums = count_products(size), count_sums(n, size)
        self.n_statistics = self.n_sums + BATCH * (self.n_products + size + 5 * n + 1)
        self.cost, self.least_rows, self.most_rows = 4 + n * n * (1.5 + size / 8.0), LANES, 8
        self.drive(covariates)

    def drive(self, covariates):
        """Take these covariates from now on. Once there are tables of edges, they must be as many."""
        cdef cnp.ndarray rows = as_rows(covariates, self.n_covariates)
        if self.edge_flow != NULL and len(rows) != self.n_matrices:
            raise ValueError("the covariates do not suit this chain")
        if not greatest_size(rows) * greatest_size(self.coefficients) < 1e300:
            raise ValueError("the covariates times transcoef_ must be finite")
        self.covariates, self.drivers, self.n_matrices = rows, doubles(rows), len(rows)
        if self.edge_flow != NULL:
            self.write_edges()

    # One row of the matrices of some steps.

    cdef inline void read(self, vec* z, const Seats* seats) noexcept nogil:
        cdef Py_ssize_t times[MOST_LANES]
        cdef Py_ssize_t k
        for k in range(LANES):
            times[k] = min(seats.time[k], self.n_matrices - 1)
        for k in range(self.n_covariates):
            z[k] = gather(self.drivers + k, times, self.n_covariates)

    cdef inline vec weigh(self, vec* logits, vec* odds, const vec* z, Py_ssize_t i) noexcept nogil:
        """The logits of the moves from i, less the greatest, and their odds. Returns the odds' sum."""
        cdef Py_ssize_t n = self.n_states, size = self.n_covariates, j, c
        cdef const double* slopes = self.slopes + i * n * size
        cdef vec peak = splat(-INFINITY), total = splat(0), logit
        for j in range(n):
            logit = splat(self.intercepts[i * n + j])
            for c in range(size):
                logit += splat(slopes[j * size + c]) * z[c]
            logits[j], peak = logit, vmax(peak, logit)
        for j in range(n):
            logits[j] = logit = logits[j] - peak
            odds[j] = logit = vexp(logit)
            total += logit
        return total

    # The recursions: a lane for each row of the tile. Spare lanes repeat the last row.

    cdef inline void seat(
        self, Seats* seats, const Run* run, Py_ssize_t first, Py_ssize_t rows, Py_ssize_t slot
    ) noexcept nogil:
        """For the moves that leave this slot."""
        cdef Py_ssize_t k, row
        for k in range(LANES):
            row = min(first + k, rows - 1)
            seats.at[k], seats.time[k] = (row * (CHUNK + 1) + slot) * self.width, run.times[row] + slot

    cdef inline void carry(self, Move move, vec* new, const vec* old, const vec* z, vec* work) noexcept nogil:
        """One step, before its weights."""
        cdef Py_ssize_t n = self.n_states, i, j
        cdef vec* logits = work
        cdef vec* odds = work + n
        cdef vec total, share
        for j in range(n):
            new[j] = splat(FLOOR if move == FORWARD else 0 if move == BACKWARD else -INFINITY)
        for i in range(n):
            total = self.weigh(logits, odds, z, i)
            if move == FORWARD:
                share = old[i] / total
                for j in range(n):
                    new[j] += share * odds[j]
            elif move == BACKWARD:
                share = splat(0)
                for j in range(n):
                    share += odds[j] * old[j]
                new[i] = share / total
            else:
                share = old[i] - vlog(total)
                for j in range(n):
                    new[j] = vmax(new[j], share + logits[j])

    cdef double move(
        self, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps
    ) noexcept nogil:
        if self.goes_singly(rows):
            return self.move_singly(move, run, rows, slot, steps)
        cdef Py_ssize_t n = self.n_states, width = self.width, group, done, leaving, j
        cdef vec* old = <vec*>on_stack((4 * n + self.n_covariates) * sizeof(vec))
        cdef vec* new = old + n
        cdef vec* z = old + 4 * n
        cdef const double* weights = run.weights + (0 if move == BACKWARD else width)
        cdef vec weight, watch = splat(no_watch(move))
        cdef Seats seats
        for group in range((rows + LANES - 1) // LANES):
            self.seat(&seats, run, group * LANES, rows, slot)
            for j in range(n):
                old[j] = gather(run.vectors + j, seats.at, 1)
            for done in range(steps):
                leaving = slot - done - 1 if move == BACKWARD else slot + done
                self.seat(&seats, run, group * LANES, rows, leaving)
                self.read(z, &seats)
                self.carry(move, new, old, z, new + n)
                for j in range(n):
                    weight = gather(weights + j, seats.at, 1)
                    if move == MAXIMISE:
                        watch, old[j] = vmax(watch, weight), new[j] + weight
                    else:
                        watch, old[j] = vmin(watch, new[j]), new[j] * weight
                if move == BACKWARD:
                    for j in range(n):
                        new[j] *= gather(run.beliefs + j, seats.at, 1)
                    scatter(run.posteriors, &seats, new, n, width, 0)
                    scatter(run.vectors, &seats, old, n, width, 0)
                else:
                    scatter(run.vectors + width, &seats, old, n, width, 0 if move == FORWARD else -INFINITY)
        return hmax(watch) if move == MAXIMISE else hmin(watch)

    cdef void trace(self, const Run* run, Py_ssize_t* paths) noexcept nogil:
        if self.goes_singly(run.rows):
            self.trace_singly(run, paths)
            return
        cdef Py_ssize_t n = self.n_states, rows = 0, slot, group, i, k
        cdef Py_ssize_t nodes[MOST_LANES]
        cdef Py_ssize_t targets[MOST_LANES]
        cdef vec* logits = <vec*>on_stack((2 * n + self.n_covariates) * sizeof(vec))
        cdef vec* z = logits + 2 * n
        cdef vec best, origins, score
        cdef Seats seats
        for slot in range(run.steps[0] - 1, -1, -1):
            while rows < run.rows and run.steps[rows] > slot:
                rows += 1
            for group in range((rows + LANES - 1) // LANES):
                self.seat(&seats, run, group * LANES, rows, slot)
                self.read(z, &seats)
                for k in range(LANES):
                    nodes[k] = min(group * LANES + k, rows - 1) * (CHUNK + 1) + slot
                    targets[k] = paths[nodes[k] + 1] * LANES + k
                best, origins = splat(-INFINITY), splat(0)
                for i in range(n):
                    score = gather(run.vectors + i, seats.at, 1) - vlog(self.weigh(logits, logits + n, z, i))
                    score += gather(<double*>logits, targets, 1)
                    best, origins = vmax(best, score), choose(less(best, score), splat(i), origins)
                for k in range(LANES):
                    paths[nodes[k]] = <Py_ssize_t>lane(origins, k)

    # Rows too few to fill the lanes go one at a time, with a lane for each of the next steps' matrices.

    cdef inline bint goes_singly(self, Py_ssize_t rows) noexcept nogil:
        return 2 * rows <= LANES and self.n_states <= FEW_STATES

    cdef void tabulate(self, vec* table, bint logs, Py_ssize_t time, Py_ssize_t direction) noexcept nogil:
        """The matrices from this time on, or back. After them, `table` has working space."""
        cdef Py_ssize_t n = self.n_states, i, j
        cdef vec* logits = table + n * n
        cdef vec total
        cdef Seats seats
        for i in range(LANES):
            seats.time[i] = max(time + i * direction, 0)
        self.read(logits + 2 * n, &seats)
        for i in range(n):
            total = self.weigh(logits, logits + n, logits + 2 * n, i)
            total = vlog(total) if logs else splat(1) / total
            for j in range(n):
                table[i * n + j] = logits[j] - total if logs else logits[n + j] * total

    cdef double move_singly(
        self, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps
    ) noexcept nogil:
        cdef Py_ssize_t n = self.n_states, width = self.width, way = -1 if move == BACKWARD else 1
        cdef Py_ssize_t first = slot + min(way, 0), row, done, at, i, j
        cdef vec* table = <vec*>on_stack((n * (n + 2) + self.n_covariates) * sizeof(vec))
        cdef const double* matrix
        cdef const double* old
        cdef double total, watch = no_watch(move)
        for row in range(rows):
            for done in range(steps):
                if done % LANES == 0:
                    self.tabulate(table, move == MAXIMISE, run.times[row] + first + way * done, way)
                at = (row * (CHUNK + 1) + slot + way * (done + 1)) * width
                matrix, old = <double*>table + done % LANES, run.vectors + at - way * width
                for j in range(n):
                    if move == MAXIMISE:
                        total, watch = -INFINITY, max(watch, run.weights[at + j])
                        for i in range(n):
                            total = max(total, old[i] + matrix[(i * n + j) * LANES])
                        run.vectors[at + j] = total + run.weights[at + j]
                        continue
                    total = FLOOR if move == FORWARD else 0
                    for i in range(n):
                        total += old[i] * matrix[(i * n + j if move == FORWARD else j * n + i) * LANES]
                    run.vectors[at + j], watch = total * run.weights[at + j], min(watch, total)
                    if move == BACKWARD:
                        run.posteriors[at + j] = total * run.beliefs[at + j]
                for j in range(n, width):  # only now, since the posteriors may lie where the beliefs do
                    run.vectors[at + j] = -INFINITY if move == MAXIMISE else 0
                    if move == BACKWARD:
                        run.posteriors[at + j] = 0
        return watch

    cdef void trace_singly(self, const Run* run, Py_ssize_t* paths) noexcept nogil:
        cdef Py_ssize_t n = self.n_states, row, done, slot, at, origin, i
        cdef vec* table = <vec*>on_stack((n * (n + 2) + self.n_covariates) * sizeof(vec))
        cdef const double* column
        cdef double best, score
        for row in range(run.rows):
            for done in range(run.steps[row]):
                slot = run.steps[row] - 1 - done
                if done % LANES == 0:
                    self.tabulate(table, True, run.times[row] + slot, -1)
                at, best, origin = row * (CHUNK + 1) + slot, -INFINITY, 0
                column = <double*>(table + paths[at + 1]) + done % LANES
                for i in range(n):
                    score = run.vectors[at * self.width + i] + column[i * n * LANES]
                    origin, best = i if score > best else origin, max(best, score)
                paths[at] = origin

    # The E-step: a lane for each step.

    cdef void count(self, const Run* run, double* statistics) noexcept nogil:
        cdef Seats seats[MOST_GROUPS]
        cdef Py_ssize_t row, slot, size = 0
        for row in range(run.rows):
            for slot in range(run.steps[row]):
                seats[size // LANES].at[size % LANES] = (row * (CHUNK + 1) + slot) * self.width
                seats[size // LANES].time[size % LANES] = run.times[row] + slot
                size += 1
                if size == BATCH:
                    self.count_batch(run, seats, size, statistics)
                    size = 0
        for slot in range(size, (size + LANES - 1) // LANES * LANES):  # spare lanes, which no sum takes in
            seats[slot // LANES].at[slot % LANES] = seats.at[0]
            seats[slot // LANES].time[slot % LANES] = seats.time[0]
        if size:
            self.count_batch(run, seats, size, statistics)

    cdef void count_batch(
        self, const Run* run, const Seats* seats, Py_ssize_t size, double* sums
    ) noexcept nogil:
        cdef Py_ssize_t n = self.n_states, terms = self.n_covariates, groups = (size + LANES - 1) // LANES
        cdef Py_ssize_t i, j, k, g, t
        cdef double* products = sums + self.n_sums
        cdef vec* z = vectors(products + BATCH * self.n_products)  # (group, covariate)
        cdef vec* ratios = z + groups * terms  # (group, state), as are the next
        cdef vec* flows = ratios + groups * n
        cdef vec* chances = flows + groups * n
        cdef vec* weights = chances + groups * n  # (sum, group)
        cdef vec visits[MOST_GROUPS]
        cdef vec share, belief
        cdef Product product
        for g in range(groups):
            self.read(z + g * terms, seats + g)
            for j in range(n):
                ratios[g * n + j] = gather(run.vectors + self.width + j, seats[g].at, 1)
        for t in range(size):
            multiply_terms(
                products + t * self.n_products, <double*>(z + t // LANES * terms) + t % LANES, terms
            )
        product.left, product.left_row, product.left_inner = <double*>weights, groups * LANES, 1
        product.right, product.right_inner, product.right_panel = products, self.n_products, PANEL * LANES
        product.inner, product.vectors = size, self.n_products // LANES
        product.initial_row = product.out_row = self.n_products
        for i in range(n):
            for g in range(groups):
                share = splat(1) / self.weigh(flows + g * n, chances + g * n, z + g * terms, i)
                belief = gather(run.beliefs + i, seats[g].at, 1)
                for j in range(g * n, g * n + n):
                    chances[j] *= share
                    flows[j] = chances[j] * ratios[j] * belief
            for t in range(size if self.edge_flow != NULL else 0):
                take_flows(
                    <double*>(flows + t // LANES * n) + t % LANES,
                    self.edge_flow + (seats[t // LANES].time[t % LANES] * n + i) * n, n,
                )
            for g in range(groups):
                share = splat(0)
                for j in range(n):
                    share += flows[g * n + j]
                visits[g] = share
            for j in range(n):
                for g in range(groups):
                    share = visits[g] * chances[g * n + j]
                    weights[g], weights[groups + g] = flows[g * n + j], flows[g * n + j] - share
                    for k in range(j):
                        weights[(2 + k) * groups + g] = share * chances[g * n + k]
                product.initial = product.out = sums
                product.rows = 2 + j
                tile_product(product)
                sums += (2 + j) * self.n_products

    cdef object expected_transitions(self, const double* statistics):
        """All the sums, for `derivatives`."""
        cdef cnp.ndarray sums = new_vector(self.n_sums, cnp.NPY_DOUBLE)
        memcpy(doubles(sums), statistics, self.n_sums * sizeof(double))
        return sums

    def derivatives(self, sums):
        """From an E-step's sums: the expected moves, and the gradient and negative Hessian of their score."""
        return read_sums(as_floats(sums, "sums"), self.n_states, self.n_covariates)

    # Whole matrices.

    cdef int write(self, double* probabilities, double* logs, Py_ssize_t down, Py_ssize_t across) except -1:
        """Each step's matrix, and perhaps its logs, with entry (i, j) at i * down + j * across."""
        cdef Py_ssize_t n = self.n_states, group, i, j, k, at
        cdef vec* logits = <vec*>on_stack((2 * n + self.n_covariates) * sizeof(vec))
        cdef vec* odds = logits + n
        cdef vec total, log_total
        cdef Seats seats
        for group in range((self.n_matrices + LANES - 1) // LANES):
            for k in range(LANES):
                seats.time[k] = min(group * LANES + k, self.n_matrices - 1)
            self.read(odds + n, &seats)
            for i in range(n):
                total = self.weigh(logits, odds, odds + n, i)
                log_total = vlog(total)
                for j in range(n):
                    for k in range(LANES):
                        at = seats.time[k] * n * n + i * down + j * across
                        probabilities[at] = lane(odds[j] / total, k)
                        if logs != NULL:
                            logs[at] = lane(logits[j] - log_total, k)
            if group % 64 == 63:
                PyErr_CheckSignals()
        return 0

    cdef int write_edges(self) except -1:
        return self.write(self.probabilities_into, self.logs_into, 1, self.n_states)

    def matrices(self):
        cdef cnp.ndarray out = np.empty((self.n_matrices, self.n_states, self.n_states))
        self.write(doubles(out), NULL, self.n_states, 1)
        return out

    def walk(self, Py_ssize_t state, uniforms):
        """The states that follow `state`, one for each uniform draw."""
        cdef cnp.ndarray draws = as_floats(uniforms, "uniforms"), path = np.empty(np.size(uniforms), np.intp)
        cdef Py_ssize_t n = self.n_states, t, j
        cdef list memory = []
        cdef double* row = reserve(memory, n)
        cdef vec* logits = vectors(reserve(memory, (2 * n + self.n_covariates) * LANES))
        cdef vec* odds = logits + n
        cdef vec total
        if not 0 <= state < n or len(path) > self.n_matrices:
            raise ValueError("the walk does not suit this chain")
        for t in range(len(path)):
            for j in range(self.n_covariates):
                odds[n + j] = splat(self.drivers[t * self.n_covariates + j])
            total = self.weigh(logits, odds, odds + n, state)
            for j in range(n):
                row[j] = lane(odds[j], 0)
            indices(path)[t] = state = pick(row, n, doubles(draws)[t] * lane(total, 0))
            if t % 4096 == 4095:
                PyErr_CheckSignals()
        return path


cdef double greatest_size(cnp.ndarray array) noexcept:
    """Of any entry; NaN if one is not finite."""
    cdef Py_ssize_t size = cnp.PyArray_SIZE(array), j
    cdef const double* values = doubles(array)
    cdef vec tops = splat(0), flaws = splat(0)
    for j in range(size // LANES):
        tops = vmax(tops, vmax(vectors(values)[j], -vectors(values)[j]))
        flaws += vectors(values)[j] * splat(0)
    for j in range(size - size % LANES, size):
        tops = vmax(tops, splat(fabs(values[j])))
        flaws += splat(values[j] * 0)
    return hmax(tops) + hsum(flaws)


cdef inline void take_flows(double* lane_of_flows, double* pending, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        lane_of_flows[j * LANES] += pending[j]
        pending[j] = 0
