"""A chain with its own transition matrix for each step, read where the caller's array lies.

No two steps share a matrix, so there is no product to block. The rows of a tile take turns instead,
which hides the latency of each. A matrix's rows are not padded: a vector runs on into the next row, and
the padding of the other operand cancels what it finds there.

A step's expected transitions are assigned, never added to, so a piece that is walked again leaves no
trace of its first try.
"""

import numpy as np

from hmmc._core.checks import explain_row

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.string cimport memcpy

from hmmc._core.arrays cimport doubles, reserve
from hmmc._core.chain cimport BACKWARD, CHUNK, FLOOR, FORWARD, MAXIMISE, Move, Run, no_watch
from hmmc._core.checks cimport as_floats, as_probabilities
from hmmc._core.rows cimport dot, fill, padded, take_logs
from hmmc._core.timed_chain cimport TimedChain
from hmmc._core.vector cimport (
    LANES, choose, hmax, hmin, lane, lane_numbers, less, mask, splat, vec, vectors, vlog, vmax, vmin,
)

cnp.import_array()


cdef inline vec step_forward(
    Move move, const Run* run, Py_ssize_t at, const double* matrix, Py_ssize_t n, Py_ssize_t width, vec watch
) noexcept nogil:
    """Write the slot that begins at `at`."""
    cdef Py_ssize_t i, j
    cdef const double* before = run.vectors + at - width
    cdef vec total, weights
    cdef mask is_state
    for j in range(width // LANES):
        total, weights = splat(FLOOR if move == FORWARD else -INFINITY), vectors(run.weights + at)[j]
        for i in range(n):
            if move == FORWARD:
                total += splat(before[i]) * vectors(matrix + i * n)[j]
            else:
                total = vmax(total, splat(before[i]) + vlog(vectors(matrix + i * n)[j]))
        is_state = less(lane_numbers(), splat(n - j * LANES))
        if move == FORWARD:
            watch, total = vmin(watch, choose(is_state, total, watch)), total * weights
        else:
            watch, total = vmax(watch, weights), total + weights
        vectors(run.vectors + at)[j] = choose(is_state, total, splat(0 if move == FORWARD else -INFINITY))
    return watch


cdef inline void step_back(
    const Run* run, Py_ssize_t at, const double* matrix, Py_ssize_t n, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef vec beta
    for j in range(width // LANES):
        beta = splat(0)
        for i in range(LANES):
            if j * LANES + i < n:
                (<double*>&beta)[i] = dot(matrix + (j * LANES + i) * n, run.vectors + at + width, width)
        vectors(run.vectors + at)[j] = beta * vectors(run.weights + at)[j]
        vectors(run.posteriors + at)[j] = beta * vectors(run.beliefs + at)[j]


@cython.final
cdef class VaryingChain(TimedChain):
    cdef readonly cnp.ndarray flows  # the expected transitions of each step, after an E-step
    cdef cnp.ndarray matrices
    cdef const double* first
    cdef double* spares  # copies of the last matrices, past whose end a vector may safely run
    cdef Py_ssize_t first_spare
    cdef double* flow

    def __init__(self, startprob, transmat, Py_ssize_t n_steps):
        """Matrix t leads from step t to step t + 1. The one for the last step may be left out."""
        self.set_start(startprob, "startprob", -1)
        cdef Py_ssize_t n = self.n_states
        self.matrices = as_matrices(transmat, n_steps, n)
        self.first, self.n_matrices = doubles(self.matrices), len(self.matrices)
        self.first_spare = max(0, self.n_matrices - (self.width - n + n * n - 1) // (n * n))
        cdef Py_ssize_t size = (self.n_matrices - self.first_spare) * n * n
        self.spares = reserve(self.memory, padded(size) + self.width)
        fill(self.spares, 0, padded(size) + self.width)
        memcpy(self.spares, self.first + self.first_spare * n * n, size * sizeof(double))
        self.n_statistics, self.cost = self.width, 3 + n * self.width / 3.0
        self.least_rows = self.most_rows = 4 if n <= 8 else 1

    cdef inline const double* matrix(self, Py_ssize_t time) noexcept nogil:
        if time < self.first_spare:
            return self.first + time * self.n_states * self.n_states
        return self.spares + (time - self.first_spare) * self.n_states * self.n_states

    cdef int prepare(self, Move move) except -1:
        if move == BACKWARD and self.flows is None:  # its pages cost nothing unless an E-step writes to them
            self.flows = np.zeros(np.shape(self.matrices))
            self.flow = doubles(self.flows)
        return 0

    cdef int write_edges(self) except -1:
        cdef Py_ssize_t n = self.n_states, t, i, j
        for t in range(self.n_matrices):
            for i in range(n):
                for j in range(n):
                    self.probabilities_into[(t * n + j) * n + i] = self.first[(t * n + i) * n + j]
            if t % 256 == 0:
                PyErr_CheckSignals()
        take_logs(self.logs_into, self.probabilities_into, padded(self.n_matrices * n * n))
        return 0

    cdef inline double advance(
        self, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps
    ) noexcept nogil:
        cdef Py_ssize_t width = self.width, done, row, target, at
        cdef vec watch = splat(no_watch(move))
        for done in range(1, steps + 1):
            target = slot - done if move == BACKWARD else slot + done
            for row in range(rows):
                at = (row * (CHUNK + 1) + target) * width
                if move == BACKWARD:
                    step_back(run, at, self.matrix(run.times[row] + target), self.n_states, width)
                else:
                    watch = step_forward(
                        move, run, at, self.matrix(run.times[row] + target - 1), self.n_states, width, watch
                    )
        return hmax(watch) if move == MAXIMISE else hmin(watch)

    cdef double move(
        self, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps
    ) noexcept nogil:
        if move == FORWARD:
            return self.advance(FORWARD, run, rows, slot, steps)
        if move == MAXIMISE:
            return self.advance(MAXIMISE, run, rows, slot, steps)
        return self.advance(BACKWARD, run, rows, slot, steps)

    cdef void trace(self, const Run* run, Py_ssize_t* paths) noexcept nogil:
        cdef Py_ssize_t n = self.n_states, rows = 0, row, slot, at, origin, i, j
        cdef const double* column
        cdef double best
        cdef vec scores = splat(0)
        for slot in range(run.steps[0] - 1, -1, -1):
            while rows < run.rows and run.steps[rows] > slot:
                rows += 1
            for row in range(rows):  # innermost, so that the rows' chains of look-ups overlap
                at, best, origin = row * (CHUNK + 1) + slot, -INFINITY, 0
                column = self.matrix(run.times[row] + slot) + paths[at + 1]
                for j in range((n + LANES - 1) // LANES):
                    for i in range(LANES):
                        (<double*>&scores)[i] = column[min(j * LANES + i, n - 1) * n]
                    scores = vectors(run.vectors + at * self.width)[j] + vlog(scores)
                    for i in range(LANES):
                        origin = min(j * LANES + i, n - 1) if lane(scores, i) > best else origin
                        best = max(best, lane(scores, i))
                paths[at] = origin

    cdef void count(self, const Run* run, double* statistics) noexcept nogil:
        cdef Py_ssize_t n = self.n_states, width = self.width, row, slot, at, first, i
        cdef double* flow
        cdef const double* ratio
        for row in range(run.rows):
            for slot in range(run.steps[row]):
                at, first = (row * (CHUNK + 1) + slot) * width, (run.times[row] + slot) * n * n
                flow, ratio = self.flow + first, run.vectors + at + width
                for i in range(n):
                    share_out(flow + i * n, self.first + first + i * n, ratio, run.beliefs[at + i], n)
                for i in range(n * n if self.edge_flow != NULL else 0):
                    flow[i] += self.edge_flow[first + i]
                    self.edge_flow[first + i] = 0

    cdef object expected_transitions(self, const double* statistics):
        """They are in `flows`, and have no total."""
        return 0


cdef inline void share_out(
    double* flows, const double* moves, const double* ratio, double belief, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n // LANES):
        vectors(flows)[j] = vectors(moves)[j] * vectors(ratio)[j] * splat(belief)
    for j in range(n - n % LANES, n):
        flows[j] = moves[j] * ratio[j] * belief


cdef cnp.ndarray as_matrices(transmat, Py_ssize_t n_steps, Py_ssize_t n):
    matrices = as_floats(transmat, "transmat")
    if np.shape(matrices) not in ((n_steps, n, n), (n_steps - 1, n, n)):
        raise ValueError(
            f"transmat must have shape {n, n}, or {n_steps - 1, n, n} or {n_steps, n, n} with a "
            f"matrix for each step, but has shape {np.shape(matrices)}"
        )
    try:
        return as_probabilities(matrices, "transmat", 3) if len(matrices) else matrices
    except ValueError:
        with np.errstate(invalid="ignore"):
            errors = np.nan_to_num(np.abs(matrices.sum(axis=2) - 1), nan=1) + (matrices < 0).any(axis=2)
        time, row = np.unravel_index(errors.argmax(), errors.shape)
        raise ValueError(explain_row(matrices[time, row], f"row {row} of transmat[{time}]")) from None
