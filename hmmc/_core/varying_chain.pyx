"""A chain with its own transition matrix for each step.

No two steps share a matrix, so there is no product to block. The rows of a tile take turns instead,
which hides the latency of each. A step's expected transitions are assigned, never added to, so a
piece that is walked again leaves no trace of its first try.
"""

import numpy as np

from hmmc._core.checks import explain_row

cimport numpy as cnp
from libc.math cimport INFINITY

from hmmc._core.arrays cimport doubles, indices, new_matrix, reserve
from hmmc._core.chain cimport BACKWARD, CHUNK, FLOOR, FORWARD, MAXIMISE, Chain, Edges, Move, Run
from hmmc._core.checks cimport as_floats, as_probabilities
from hmmc._core.edges cimport pick, trace_edges
from hmmc._core.rows cimport fill, padded, take_logs

cnp.import_array()


cdef inline double step(
    Move move, const Run* run, Py_ssize_t at, const double* matrix, Py_ssize_t n, Py_ssize_t width,
    double watch,
) noexcept nogil:
    """Write the slot that begins at `at`. For MAXIMISE the matrix is transposed, and in logs."""
    cdef Py_ssize_t i, j
    cdef const double* row = run.vectors + (at + width if move == BACKWARD else at - width)
    cdef const double* weights = run.weights + at
    cdef double* out = run.vectors + at
    cdef double total
    for j in range(n):
        total = FLOOR if move == FORWARD else 0 if move == BACKWARD else -INFINITY
        for i in range(n):
            if move == MAXIMISE:
                total = max(total, row[i] + matrix[j * n + i])
            else:
                total += row[i] * matrix[i * n + j if move == FORWARD else j * n + i]
        if move == MAXIMISE:
            watch, out[j] = max(watch, weights[j]), total + weights[j]
        else:
            watch, out[j] = min(watch, total), total * weights[j]
        if move == BACKWARD:
            run.posteriors[at + j] = total * run.beliefs[at + j]
    return watch


cdef inline double advance(
    VaryingChain chain, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps,
    Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t width = chain.width, stride = chain.stride, done, row, target, time, at, j
    cdef const double* matrices = chain.logs_into if move == MAXIMISE else chain.matrix
    cdef double watch = -INFINITY if move == MAXIMISE else INFINITY
    for done in range(1, steps + 1):
        target = slot - done if move == BACKWARD else slot + done
        for row in range(rows):
            time, at = run.times[row] + target - (move != BACKWARD), (row * (CHUNK + 1) + target) * width
            fill(run.vectors + at, -INFINITY if move == MAXIMISE else 0, width)
            if move == BACKWARD:  # its padding alone, since it may be the beliefs' own memory
                for j in range(n, width):
                    run.posteriors[at + j] = 0
            watch = step(move, run, at, matrices + time * stride, n, width, watch)
    return watch


cdef inline double advance_any(
    VaryingChain chain, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps
) noexcept nogil:
    if chain.n_states == 2:  # a literal size unrolls
        return advance(chain, move, run, rows, slot, steps, 2)
    if chain.n_states == 3:
        return advance(chain, move, run, rows, slot, steps, 3)
    return advance(chain, move, run, rows, slot, steps, chain.n_states)


cdef class VaryingChain(Chain):
    def __init__(self, startprob, transmat, Py_ssize_t n_steps):
        """Matrix t leads from step t to step t + 1. The one for the last step may be left out."""
        self.set_start(startprob, "startprob", -1)
        matrices, n = as_floats(transmat, "transmat"), self.n_states
        if np.shape(matrices) not in ((n_steps, n, n), (n_steps - 1, n, n)):
            raise ValueError(
                f"transmat must have shape {n, n}, or {n_steps - 1, n, n} or {n_steps, n, n} with a "
                f"matrix for each step, but has shape {np.shape(matrices)}"
            )
        try:
            if len(matrices):
                as_probabilities(matrices, "transmat", 3)
        except ValueError:
            with np.errstate(invalid="ignore"):
                errors = np.nan_to_num(np.abs(matrices.sum(axis=2) - 1), nan=1) + (matrices < 0).any(axis=2)
            time, row = np.unravel_index(errors.argmax(), errors.shape)
            raise ValueError(explain_row(matrices[time, row], f"row {row} of transmat[{time}]")) from None
        self.set_matrices(matrices)

    cdef int set_matrices(self, cnp.ndarray matrices) except -1:
        cdef Py_ssize_t n = self.n_states
        cdef cnp.ndarray states = np.arange(n, dtype=np.intp)
        self.memory.append(states)
        self.matrices, self.matrix, self.n_matrices = matrices, doubles(matrices), len(matrices)
        self.stride, self.every_state = n * n if self.n_matrices > 1 else 0, indices(states)
        self.n_statistics, self.cost = n * self.width, 3 + n * n / 2.0
        self.least_rows = self.most_rows = 4 if n <= 8 else 1
        return 0

    cdef int write_logs(self) except -1:
        transpose(self.logs_into, self.matrix, self.n_matrices, self.n_states)
        take_logs(self.logs_into, self.logs_into, padded(self.n_matrices * self.n_states**2))
        return 0

    cdef void write_probabilities(self) noexcept:
        transpose(self.probabilities_into, self.matrix, self.n_matrices, self.n_states)

    cdef int prepare_logs(self) except -1:
        cdef cnp.ndarray logs
        if self.logs_into == NULL:
            logs = np.zeros(padded(self.n_matrices * self.n_states**2))
            self.memory.append(logs)
            self.logs_into = doubles(logs)
            self.write_logs()
        return 0

    cdef int prepare(self, Move move) except -1:
        if move == MAXIMISE:
            self.prepare_logs()
        if move == BACKWARD and self.flows is None:  # its pages cost nothing unless an E-step writes to them
            self.flows = np.zeros(np.shape(self.matrices))
            self.flow = doubles(self.flows)
        return 0

    cdef int prepare_edges(self) except -1:
        cdef cnp.ndarray pending
        if self.edge_flow == NULL:
            self.prepare_logs()
            pending = np.zeros(np.shape(self.matrices))
            self.memory.append(pending)
            self.probabilities_into = reserve(self.memory, self.n_matrices * self.n_states**2)
            self.edge_flow = doubles(pending)
            self.write_probabilities()
        return 0

    cdef double move(
        self, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps
    ) noexcept nogil:
        if move == FORWARD:
            return advance_any(self, FORWARD, run, rows, slot, steps)
        if move == MAXIMISE:
            return advance_any(self, MAXIMISE, run, rows, slot, steps)
        return advance_any(self, BACKWARD, run, rows, slot, steps)

    cdef void trace(self, const Run* run, Py_ssize_t* paths) noexcept nogil:
        trace_edges(self, run, paths)

    cdef void count(self, const Run* run, double* statistics) noexcept nogil:
        cdef Py_ssize_t n = self.n_states, width = self.width, row, slot, at, first, i, j
        cdef double* flow
        for row in range(run.rows):
            for slot in range(run.steps[row]):
                at, first = (row * (CHUNK + 1) + slot) * width, (run.times[row] + slot) * self.stride
                flow = self.flow + first
                for i in range(n):
                    for j in range(n):
                        flow[i * n + j] = self.matrix[first + i * n + j] * run.vectors[at + width + j]
                        flow[i * n + j] *= run.beliefs[at + i]
                for i in range(n * n if self.edge_flow != NULL else 0):
                    flow[i] += self.edge_flow[first + i]
                    self.edge_flow[first + i] = 0
                for i in range(n * n):
                    statistics[i] += flow[i]

    cdef Edges edges(self, Py_ssize_t time, Py_ssize_t state) noexcept nogil:
        cdef Py_ssize_t first = time * self.stride + state * self.n_states
        return Edges(self.n_states, self.every_state, self.probabilities_into + first, self.logs_into + first)

    cdef void count_edge(
        self, Py_ssize_t time, Py_ssize_t state, Py_ssize_t edge, double mass, double* statistics
    ) noexcept nogil:
        self.edge_flow[time * self.stride + edge * self.n_states + state] += mass

    cdef object expected_transitions(self, const double* statistics):
        cdef cnp.ndarray counts = new_matrix(self.n_states, self.n_states)
        cdef Py_ssize_t i
        for i in range(self.n_states * self.n_states):
            doubles(counts)[i] = statistics[i]
        return counts

    def walk(self, Py_ssize_t state, uniforms):
        """The states that follow `state`, one for each uniform draw."""
        cdef cnp.ndarray draws = as_floats(uniforms, "uniforms"), path = np.empty(np.size(uniforms), np.intp)
        cdef Py_ssize_t n = self.n_states, t
        if not 0 <= state < n or len(path) > self.n_matrices:
            raise ValueError("the walk does not suit this chain")
        for t in range(len(path)):
            state = pick(self.matrix + t * self.stride + state * n, n, doubles(draws)[t])
            indices(path)[t] = state
        return path


cdef void transpose(double* out, const double* matrices, Py_ssize_t count, Py_ssize_t n) noexcept:
    cdef Py_ssize_t t, i, j
    for t in range(count):
        for i in range(n):
            for j in range(n):
                out[(t * n + j) * n + i] = matrices[(t * n + i) * n + j]
