"""A chain whose every step costs in proportion to its possible moves.

The moves are listed by target for the way forward and by origin for the way back, and each list is
laid out in diagonals for vector arithmetic. Expected transitions are kept in the forward layout, and
multiplied by their probabilities once at the end.
"""

import numpy as np

from hmmc._core.dense_chain import DenseChain
from hmmc._sparse import as_sparse_transitions, is_sparse, with_values

cimport numpy as cnp
from libc.math cimport INFINITY

from hmmc._core.arrays cimport doubles, indices, new_vector, reserve
from hmmc._core.chain cimport BACKWARD, CHUNK, FLOOR, FORWARD, MAXIMISE, Chain, Edges, Move, Run
from hmmc._core.checks cimport as_floats, as_probabilities
from hmmc._core.diagonals cimport (
    Diagonals, Lists, apply_segments, apply_strays, arrange, lay_out, reserve_indices,
)
from hmmc._core.edges cimport pick, trace_edges
from hmmc._core.rows cimport fill, padded, take_logs
from hmmc._core.vector cimport LANES, hmax, hmin, load, splat, vec, vectors, vmax, vmin

cnp.import_array()

FEWEST_STATES = 32  # below this, a dense product wins however many zeros it multiplies


def chain_for(startprob, transmat, Py_ssize_t n_states=-1, survival=None):
    """The quicker of a dense and a sparse chain. The arguments are those of either."""
    if not cnp.PyArray_Check(transmat) and is_sparse(transmat):
        return SparseChain(startprob, transmat, n_states, survival)
    cdef Chain dense = DenseChain(startprob, transmat, n_states, survival), sparse
    if dense.n_states < FEWEST_STATES:
        return dense
    cdef cnp.ndarray matrix = as_floats(transmat, "transmat")
    if count_positive(matrix, dense.n_states**2 // 4) < 0:
        return dense
    sparse = SparseChain(startprob, matrix, n_states, survival)
    return sparse if sparse.cost < dense.cost else dense


cdef Py_ssize_t count_positive(cnp.ndarray matrix, Py_ssize_t most) noexcept:
    """Or -1, as soon as there are more than `most`."""
    cdef Py_ssize_t n = cnp.PyArray_DIM(matrix, 0), i, j, found = 0
    cdef const double* values = doubles(matrix)
    for i in range(n):
        for j in range(i * n, i * n + n):
            found += values[j] > 0
        if found > most:
            return -1
    return found


cdef class SparseChain(Chain):
    """Its expected transitions are sparse or dense, as `transmat` is."""

    cdef object pattern  # the sparse matrix that was given, or None
    cdef Py_ssize_t n_edges
    cdef Lists leaving, entering
    cdef Py_ssize_t* listed_as  # where each entering edge stands among the leaving
    cdef Diagonals forward, backward
    cdef double* values[3]  # for each Move, in its layout
    cdef double* logs  # of the entering edges
    cdef double* floor

    def __cinit__(self, startprob, transmat, Py_ssize_t n_states=-1, survival=None):
        cdef str name = "transmat" if n_states < 0 else "transmat_"
        cdef Py_ssize_t j
        self.set_start(startprob, "startprob" if n_states < 0 else "startprob_", n_states)
        if is_sparse(transmat):
            self.read_sparse(as_sparse_transitions(transmat, name, self.n_states))
        else:
            self.read_dense(as_probabilities(transmat, name, 2, self.n_states))
        self.list_by_target(np.ones(self.n_states) if survival is None else as_floats(survival, "survival"))
        lay_out(&self.forward, self.entering, self.n_states, self.width, self.memory)
        self.floor = reserve(self.memory, self.width)
        for j in range(self.width):  # padding must not look like the least prediction
            self.floor[j] = FLOOR if j < self.n_states else 1
        self.n_statistics = self.forward.size
        self.cost = 10 + self.width / 2.0 + 0.5 * self.forward.n_segments + self.forward.n_strays
        self.least_rows = self.most_rows = 1 if self.width > 128 else 4  # a long row hides its own latency

    cdef int read_sparse(self, matrix) except -1:
        cdef cnp.ndarray first = matrix.indptr.astype(np.intp), targets = matrix.indices.astype(np.intp)
        cdef cnp.ndarray values = matrix.data.copy()
        self.memory += [first, targets, values]
        self.pattern, self.n_edges = matrix, len(values)
        self.leaving = Lists(indices(first), indices(targets), doubles(values))
        return 0

    cdef int read_dense(self, cnp.ndarray matrix) except -1:
        cdef Py_ssize_t n = self.n_states, i, j, e = 0
        cdef const double* values = doubles(matrix)
        if cnp.PyArray_DIM(matrix, 1) != n:
            raise ValueError(f"transitions must be square, but have shape {np.shape(matrix)}")
        self.n_edges = count_positive(matrix, n * n)
        self.leaving = self.new_lists()
        for i in range(n):
            for j in range(n):
                if values[i * n + j] > 0:
                    self.leaving.origins[e], self.leaving.values[e] = j, values[i * n + j]
                    e += 1
            self.leaving.first[i + 1] = e
        return 0

    cdef Lists new_lists(self) except *:
        cdef double* values = reserve(self.memory, padded(self.n_edges))
        fill(values, 0, padded(self.n_edges))
        cdef Py_ssize_t* first = reserve_indices(self.memory, self.n_states + 2)
        return Lists(first, reserve_indices(self.memory, self.n_edges), values)

    cdef int list_by_target(self, cnp.ndarray survival) except -1:
        cdef Py_ssize_t n = self.n_states, i, e, at
        cdef Lists leaving = self.leaving, entering = self.new_lists()
        if cnp.PyArray_SIZE(survival) != n:
            raise ValueError("survival must have one entry for each state")
        self.entering, self.listed_as = entering, reserve_indices(self.memory, self.n_edges)
        for e in range(self.n_edges):  # a counting sort, whose running places end up as `first`
            entering.first[leaving.origins[e] + 2] += 1
        for i in range(n):
            entering.first[i + 2] += entering.first[i + 1]
        for i in range(n):
            for e in range(leaving.first[i], leaving.first[i + 1]):
                leaving.values[e] *= doubles(survival)[i]
                at = entering.first[leaving.origins[e] + 1]
                entering.first[leaving.origins[e] + 1] += 1
                entering.origins[at], entering.values[at], self.listed_as[at] = i, leaving.values[e], e
        return 0

    cdef int prepare_edges(self) except -1:
        if self.logs == NULL:
            self.logs = reserve(self.memory, padded(self.n_edges))
            take_logs(self.logs, self.entering.values, padded(self.n_edges))
        return 0

    cdef int prepare(self, Move move) except -1:
        cdef double** values = &self.values[<int>move]
        if values[0] != NULL:
            return 0
        if move == FORWARD:
            values[0] = arrange(&self.forward, self.entering.values, self.n_edges, 0, self.memory)
        elif move == BACKWARD:
            lay_out(&self.backward, self.leaving, self.n_states, self.width, self.memory)
            values[0] = arrange(&self.backward, self.leaving.values, self.n_edges, 0, self.memory)
        else:
            self.prepare_edges()
            values[0] = arrange(&self.forward, self.logs, self.n_edges, -INFINITY, self.memory)
        return 0

    cdef inline vec step(self, Move move, const Run* run, Py_ssize_t at, vec watch) noexcept nogil:
        """Write the slot that begins at `at`."""
        cdef Py_ssize_t width = self.width, j
        cdef Diagonals layout = self.backward if move == BACKWARD else self.forward
        cdef const double* values = self.values[<int>move]
        cdef const double* row = run.vectors + (at + width if move == BACKWARD else at - width)
        cdef const vec* weights = vectors(run.weights + at)
        cdef vec* out = vectors(run.vectors + at)
        cdef vec total
        apply_strays(<double*>out, &layout, values, row, width, move == MAXIMISE)
        for j in range(width // LANES):
            total = apply_segments(out[j], &layout, values, row, j, move == MAXIMISE)
            if move == FORWARD:
                total += vectors(self.floor)[j]
                watch, out[j] = vmin(watch, total), total * weights[j]
            elif move == MAXIMISE:
                watch, out[j] = vmax(watch, weights[j]), total + weights[j]
            else:
                out[j] = total * weights[j]
                vectors(run.posteriors + at)[j] = total * vectors(run.beliefs + at)[j]
        return watch

    cdef double move(
        self, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps
    ) noexcept nogil:
        cdef Py_ssize_t step, row, at
        cdef vec watch = splat(-INFINITY if move == MAXIMISE else INFINITY)
        for step in range(1, steps + 1):
            for row in range(rows):
                at = row * (CHUNK + 1) + slot
                if move == FORWARD:  # a literal move leaves no branch in the loops
                    watch = self.step(FORWARD, run, (at + step) * self.width, watch)
                elif move == MAXIMISE:
                    watch = self.step(MAXIMISE, run, (at + step) * self.width, watch)
                else:
                    self.step(BACKWARD, run, (at - step) * self.width, watch)
        return hmax(watch) if move == MAXIMISE else hmin(watch)

    cdef void trace(self, const Run* run, Py_ssize_t* paths) noexcept nogil:
        trace_edges(self, run, paths)

    cdef void count(self, const Run* run, double* statistics) noexcept nogil:
        cdef Py_ssize_t width = self.width, row, steps, block, j, e, s
        cdef Diagonals layout = self.forward
        cdef const double* beliefs
        cdef const double* ratios
        cdef double* strays = statistics + layout.n_segments * LANES
        cdef vec total, origins
        for row in range(run.rows):
            beliefs, steps = run.beliefs + row * (CHUNK + 1) * width, run.steps[row]
            ratios = run.vectors + (row * (CHUNK + 1) + 1) * width
            for block in range(width // LANES):
                for e in range(layout.first_segment[block], layout.first_segment[block + 1]):
                    total = vectors(statistics)[e]
                    for s in range(steps):
                        origins = load(beliefs + s * width + layout.segment_origins[e])
                        total += origins * vectors(ratios + s * width)[block]
                    vectors(statistics)[e] = total
            for s in range(steps):  # a step at a time, since strays read from all over its row
                for block in range(width // LANES):
                    if layout.first_stray[block * LANES] == layout.first_stray[block * LANES + LANES]:
                        continue
                    for j in range(block * LANES, block * LANES + LANES):
                        for e in range(layout.first_stray[j], layout.first_stray[j + 1]):
                            strays[e] += beliefs[s * width + layout.stray_origins[e]] * ratios[s * width + j]

    cdef Edges edges(self, Py_ssize_t time, Py_ssize_t state) noexcept nogil:
        cdef Py_ssize_t first = self.entering.first[state], size = self.entering.first[state + 1] - first
        return Edges(size, self.entering.origins + first, self.entering.values + first, self.logs + first)

    cdef void count_edge(
        self, Py_ssize_t time, Py_ssize_t state, Py_ssize_t edge, double mass, double* statistics
    ) noexcept nogil:
        statistics[self.forward.places[self.entering.first[state] + edge]] += mass

    cdef object expected_transitions(self, const double* statistics):
        return self.as_given(statistics, self.entering.values)

    cdef object counted_transitions(self, const double* statistics):
        return self.as_given(statistics, NULL)

    cdef object as_given(self, const double* statistics, const double* factors):
        cdef Py_ssize_t n = self.n_states, j, e
        cdef bint dense = self.pattern is None
        cdef cnp.ndarray counts = np.zeros((n, n)) if dense else new_vector(self.n_edges, cnp.NPY_DOUBLE)
        cdef double count
        for j in range(n):
            for e in range(self.entering.first[j], self.entering.first[j + 1]):
                count = statistics[self.forward.places[e]] * (1 if factors == NULL else factors[e])
                doubles(counts)[self.entering.origins[e] * n + j if dense else self.listed_as[e]] = count
        return counts if dense else with_values(self.pattern, counts)

    def walk(self, Py_ssize_t state, uniforms):
        """The states that follow `state`, one for each uniform draw."""
        cdef cnp.ndarray draws = as_floats(uniforms, "uniforms")
        cdef cnp.ndarray path = new_vector(cnp.PyArray_SIZE(draws), cnp.NPY_INTP)
        cdef Py_ssize_t t, first, size
        if not 0 <= state < self.n_states:
            raise ValueError(f"states must lie between 0 and {self.n_states - 1}")
        for t in range(len(path)):
            first, size = self.leaving.first[state], self.leaving.first[state + 1] - self.leaving.first[state]
            state = self.leaving.origins[first + pick(self.leaving.values + first, size, doubles(draws)[t])]
            indices(path)[t] = state
        return path
