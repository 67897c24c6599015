"""A chain with one dense transition matrix.

One step of one sequence must wait for the last, but a step of many rows is a matrix product, which
runs at the processor's peak. Expected transitions are a product too: sum_t alpha_t' ratio_t+1,
multiplied by A once at the end.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, log

from hmmc._core.arrays cimport doubles, new_matrix, reserve, reserve_bytes
from hmmc._core.chain cimport BACKWARD, CHUNK, FLOOR, FORWARD, MAXIMISE, Chain, Edges, Move, Run
from hmmc._core.checks cimport as_floats, as_probabilities
from hmmc._core.rows cimport best_sum, fill, take_logs
from hmmc._core.tile cimport BOTH, MAX_PLUS, PANEL, WEIGHTED, Product, tile_product, tile_recurrence
from hmmc._core.vector cimport LANES, choose, less, load, splat, splat_integer, store, vec, vmax

cnp.import_array()


cdef inline void follow(
    const Run* run, Py_ssize_t* paths, const double* logs_into, Py_ssize_t n_states, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t slot, row, at, rows = 0
    for slot in range(run.steps[0] - 1, -1, -1):
        while rows < run.rows and run.steps[rows] > slot:
            rows += 1
        for row in range(rows):  # innermost, so that the rows' chains of look-ups overlap
            at = row * (CHUNK + 1) + slot
            paths[at] = best_sum(run.vectors + at * width, logs_into + paths[at + 1] * width, n_states)


cdef inline void follow_few(
    const Run* run, Py_ssize_t* paths, const double* logs, Py_ssize_t n_states
) noexcept nogil:
    """When the states fit in a vector, all of a step's pointers come as cheaply as one, and sooner."""
    cdef long long pointers[8]
    cdef Py_ssize_t row, at, i, state
    cdef vec best, origins, scores
    for row in range(run.rows):
        state = paths[row * (CHUNK + 1) + run.steps[row]]
        for at in range(row * (CHUNK + 1) + run.steps[row] - 1, row * (CHUNK + 1) - 1, -1):
            best, origins = splat(run.vectors[at * LANES]) + load(logs), splat_integer(0)
            for i in range(1, n_states):
                scores = splat(run.vectors[at * LANES + i]) + load(logs + i * PANEL * LANES)
                origins = choose(less(best, scores), splat_integer(i), origins)
                best = vmax(best, scores)
            store(<double*>pointers, origins)
            state = pointers[state]
            paths[at] = state


cdef class DenseChain(Chain):
    cdef cnp.ndarray matrix
    cdef double* packed[3]  # for each Move: a row of initial values, then the matrix in panels
    cdef double* logs_into  # row j holds log A[:, j]
    cdef Py_ssize_t* first_edge
    cdef Py_ssize_t* origins
    cdef double* edge_probabilities
    cdef double* edge_logs

    def __cinit__(self, startprob, transmat, Py_ssize_t n_states=-1, survival=None):
        """A model gives its `n_states`, and perhaps `survival`: each state's chance of going on."""
        cdef str name = "transmat" if n_states < 0 else "transmat_"
        self.set_start(startprob, "startprob" if n_states < 0 else "startprob_", n_states)
        n_states = self.n_states
        self.matrix = as_probabilities(transmat, name, 2, n_states)
        if cnp.PyArray_DIM(self.matrix, 1) != n_states:
            raise ValueError(f"{name} must be square, but has shape {np.shape(self.matrix)}")
        if survival is not None:
            self.matrix = as_floats(self.matrix * np.reshape(survival, (n_states, 1)), "survival")
        self.n_statistics = n_states * self.width
        self.cost = 1 + n_states * self.width / 25.0
        # One row is held up by latency when states are few, and by the cache when they are many.
        self.least_rows = 8 if n_states <= 8 else 1 if 12 < n_states <= 64 else 4
        self.most_rows = 8 if n_states <= 64 else 32

    cdef int prepare(self, Move move) except -1:
        cdef Py_ssize_t n = self.n_states, width = self.width, span = PANEL * LANES, i, j, first, columns
        cdef Py_ssize_t panel, panels = (width + span - 1) // span, size = panels * span * n
        cdef const double* matrix = doubles(self.matrix)
        if self.packed[<int>move] != NULL:
            return 0
        cdef double* initial = reserve(self.memory, width + size)
        cdef double* out = initial + width
        for j in range(width):  # padding must not look like the least prediction
            initial[j] = -INFINITY if move == MAXIMISE else 0 if move == BACKWARD else FLOOR if j < n else 1
        for panel in range(panels):
            first = panel * span
            columns = min(span, n - first)
            for i in range(n):
                fill(out, 0, span)
                for j in range(columns):
                    out[j] = matrix[(first + j) * n + i] if move == BACKWARD else matrix[i * n + first + j]
                out += span
        if move == MAXIMISE:
            take_logs(initial + width, initial + width, size)
        if move == MAXIMISE and width > LANES:
            self.logs_into = reserve(self.memory, n * width)
            for j in range(n):
                out = initial + width + j // span * span * n + j % span
                for i in range(width):
                    self.logs_into[j * width + i] = out[i * span] if i < n else -INFINITY
        self.packed[<int>move] = initial
        return 0

    cdef int prepare_edges(self) except -1:
        cdef Py_ssize_t n = self.n_states, i, j, edge = 0
        cdef const double* matrix = doubles(self.matrix)
        cdef double probability
        if self.first_edge != NULL:
            return 0
        self.first_edge = <Py_ssize_t*>reserve_bytes(self.memory, (n + 1 + n * n) * sizeof(Py_ssize_t))
        self.origins = self.first_edge + n + 1
        self.edge_probabilities = reserve(self.memory, 2 * n * n)
        self.edge_logs = self.edge_probabilities + n * n
        for j in range(n):
            self.first_edge[j] = edge
            for i in range(n):
                probability = matrix[i * n + j]
                if probability > 0:
                    self.origins[edge] = i
                    self.edge_probabilities[edge], self.edge_logs[edge] = probability, log(probability)
                    edge += 1
        self.first_edge[n] = edge
        self.n_statistics = 2 * n * self.width  # the second half is not to be multiplied by A
        return 0

    cdef double move(
        self, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps
    ) noexcept nogil:
        cdef Py_ssize_t width = self.width
        cdef Product product
        product.initial = self.packed[<int>move]
        product.right, product.right_panel = product.initial + width, self.n_states * PANEL * LANES
        product.rows, product.inner, product.vectors = rows, self.n_states, width // LANES
        product.out, product.out_row = run.vectors + slot * width, (CHUNK + 1) * width
        product.weights = run.weights + slot * width
        if move == FORWARD:
            return tile_recurrence(product, WEIGHTED, steps, width)
        if move == MAXIMISE:
            return tile_recurrence(product, MAX_PLUS, steps, width)
        product.second_weights, product.second_out = run.beliefs + slot * width, run.posteriors + slot * width
        return tile_recurrence(product, BOTH, steps, -width)

    cdef void trace(self, const Run* run, Py_ssize_t* paths) noexcept nogil:
        if self.width > LANES:
            follow(run, paths, self.logs_into, self.n_states, self.width)
        elif self.n_states == 2:  # a literal size unrolls
            follow_few(run, paths, self.packed[<int>MAXIMISE] + LANES, 2)
        else:
            follow_few(run, paths, self.packed[<int>MAXIMISE] + LANES, self.n_states)

    cdef void count(self, const Run* run, double* statistics) noexcept nogil:
        cdef Py_ssize_t width = self.width, stride = (CHUNK + 1) * width, i, rows = run.rows
        cdef bint by_row = run.steps[0] >= rows  # sum along the longer side of the tile
        cdef Product product
        product.initial = product.out = statistics
        product.initial_row = product.out_row = width
        product.rows, product.vectors = self.n_states, width // LANES
        product.left_row, product.right_panel = 1, PANEL * LANES
        product.left_inner = product.right_inner = width if by_row else stride
        for i in range(rows if by_row else run.steps[0]):
            while not by_row and run.steps[rows - 1] <= i:
                rows -= 1
            product.inner = run.steps[i] if by_row else rows
            product.left = run.beliefs + i * (stride if by_row else width)
            product.right = run.vectors + i * (stride if by_row else width) + width
            tile_product(product)

    cdef Edges edges(self, Py_ssize_t time, Py_ssize_t state) noexcept nogil:
        cdef Py_ssize_t first = self.first_edge[state], size = self.first_edge[state + 1] - first
        return Edges(size, self.origins + first, self.edge_probabilities + first, self.edge_logs + first)

    cdef void count_edge(
        self, Py_ssize_t time, Py_ssize_t state, Py_ssize_t edge, double mass, double* statistics
    ) noexcept nogil:
        statistics[(self.n_states + self.origins[self.first_edge[state] + edge]) * self.width + state] += mass

    cdef object expected_transitions(self, const double* statistics):
        cdef Py_ssize_t n = self.n_states, width = self.width, i, j
        cdef cnp.ndarray counts = new_matrix(n, n)
        cdef double* out = doubles(counts)
        cdef const double* matrix = doubles(self.matrix)
        for i in range(n):
            for j in range(n):
                out[i * n + j] = statistics[i * width + j] * matrix[i * n + j]
                if self.first_edge != NULL:
                    out[i * n + j] += statistics[(n + i) * width + j]
        return counts
