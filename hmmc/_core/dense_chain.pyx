"""A chain with one dense transition matrix.

One step of one sequence must wait for the last, but a step of many rows is a matrix product, which
runs at the processor's peak. Expected transitions are a product too: sum_t alpha_t' ratio_t+1,
multiplied by A once at the end.
"""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, log

from hmmc._core.arrays cimport doubles, new_matrix, reserve, reserve_bytes
from hmmc._core.chain cimport BACKWARD, CHUNK, FLOOR, FORWARD, MAXIMISE, Chain, Edges, Move, Run
from hmmc._core.checks cimport as_floats, as_probabilities
from hmmc._core.pruning cimport PRUNABLE_STATES, maximise_pruned, measure_bounds
from hmmc._core.rows cimport best_sum, pad_rows, take_logs, transpose
from hmmc._core.tile cimport BOTH, MAX_PLUS, PANEL, WEIGHTED, Product, tile_product, tile_recurrence
from hmmc._core.vector cimport (
    LANES, choose, less, load, load_strided, splat, splat_integer, store, vec, vectors, vmax,
)

cnp.import_array()


cdef inline int pack(
    double* out, const double* matrix, Py_ssize_t n, Py_ssize_t width, Py_ssize_t down, Py_ssize_t across,
    double padding,
) except -1:
    """Lay out the matrix whose entry (i, j) lies at i * down + j * across in panels, each read in order."""
    cdef Py_ssize_t span = PANEL * LANES, first = 0, whole, i, j
    while first < width:
        whole = min(span, max(n - first, 0)) // LANES
        for i in range(n):
            for j in range(whole):
                vectors(out)[j] = load_strided(matrix + i * down + (first + j * LANES) * across, across)
            for j in range(whole * LANES, min(span, width - first)):
                out[j] = matrix[i * down + (first + j) * across] if first + j < n else padding
            out += span
        first += span
        if n > 1000:
            PyErr_CheckSignals()
    return 0


cdef inline Py_ssize_t pointer_among_few(
    const double* delta, Py_ssize_t state, const double* logs, Py_ssize_t n_states
) noexcept nogil:
    """When the states fit in a vector, all of a step's pointers can be found before `state` is known."""
    cdef long long pointers[8]
    cdef Py_ssize_t i
    cdef vec best = splat(delta[0]) + load(logs), origins = splat_integer(0), scores
    for i in range(1, n_states):
        scores = splat(delta[i]) + load(logs + i * LANES)
        origins = choose(less(best, scores), splat_integer(i), origins)
        best = vmax(best, scores)
    store(<double*>pointers, origins)
    return pointers[state]


cdef inline void follow(
    const Run* run, Py_ssize_t* paths, const double* logs, Py_ssize_t n_states, Py_ssize_t width
) noexcept nogil:
    """`logs` is log A if a row is one vector, and its transpose if not."""
    cdef Py_ssize_t slot, row, at, rows = 0
    cdef const double* delta = run.vectors
    for slot in range(run.steps[0] - 1, -1, -1):
        while rows < run.rows and run.steps[rows] > slot:
            rows += 1
        for row in range(rows):  # innermost, so that the rows' chains of look-ups overlap
            at = row * (CHUNK + 1) + slot
            if width == LANES:
                paths[at] = pointer_among_few(delta + at * width, paths[at + 1], logs, n_states)
            else:
                paths[at] = best_sum(delta + at * width, logs + paths[at + 1] * width, n_states)


cdef class DenseChain(Chain):
    cdef cnp.ndarray matrix
    cdef double* packed[3]  # for each Move: a row of initial values, then the matrix in panels
    cdef double* logs  # log A, in padded rows
    cdef double* logs_into  # its transpose
    cdef double* bounds  # for pruning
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
        cdef Py_ssize_t n = self.n_states, width = self.width, span = PANEL * LANES, j
        if self.packed[<int>move] != NULL:
            return 0
        cdef double* initial = reserve(self.memory, width + (width + span - 1) // span * span * n)
        for j in range(width):  # padding must not look like the least prediction
            initial[j] = -INFINITY if move == MAXIMISE else 0 if move == BACKWARD else FLOOR if j < n else 1
        if move == MAXIMISE:
            self.prepare_paths()
            pack(initial + width, self.logs, n, width, width, 1, -INFINITY)
        elif move == FORWARD:
            pack(initial + width, doubles(self.matrix), n, width, n, 1, 0)
        else:
            pack(initial + width, doubles(self.matrix), n, width, 1, n, 0)
        self.packed[<int>move] = initial
        return 0

    cdef int prepare_paths(self) except -1:
        cdef Py_ssize_t n = self.n_states, width = self.width
        self.logs = reserve(self.memory, n * width)
        pad_rows(self.logs, doubles(self.matrix), n, n, width, 0)
        take_logs(self.logs, self.logs, n * width)
        if width > LANES:
            PyErr_CheckSignals()
            self.logs_into = reserve(self.memory, n * width)
            transpose(self.logs_into, self.logs, n, width, width, -INFINITY)
        if n >= PRUNABLE_STATES:
            self.bounds = reserve(self.memory, 2 * width)
            measure_bounds(self.bounds, self.logs, n, width)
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
            PyErr_CheckSignals()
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
        cdef double watch = -INFINITY
        cdef Py_ssize_t done = 0, width = self.width
        if width <= LANES:  # literal strides free the registers that would hold them
            return self.multiply(move, run, rows, slot, steps, LANES)
        if move == MAXIMISE and self.bounds != NULL:
            done = maximise_pruned(run, rows, slot, steps, self.logs, self.bounds, self.n_states, &watch)
        return max(watch, self.multiply(move, run, rows, slot + done, steps - done, width))

    cdef inline double multiply(
        self, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps, Py_ssize_t width
    ) noexcept nogil:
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
            follow(run, paths, self.logs, 2, LANES)
        elif self.n_states == 3:
            follow(run, paths, self.logs, 3, LANES)
        else:
            follow(run, paths, self.logs, self.n_states, LANES)

    cdef void count(self, const Run* run, double* statistics) noexcept nogil:
        cdef Py_ssize_t width = self.width, stride = (CHUNK + 1) * width, rows = run.rows, i, first
        cdef Py_ssize_t band = 8 if width > 64 else width  # so that many counts are swept in order
        cdef bint by_row = run.steps[0] >= rows  # sum along the longer side of the tile
        cdef Product product
        product.initial_row = product.out_row = width
        product.vectors, product.left_row, product.right_panel = width // LANES, 1, PANEL * LANES
        product.left_inner = product.right_inner = width if by_row else stride
        for i in range(rows if by_row else run.steps[0]):
            while not by_row and run.steps[rows - 1] <= i:
                rows -= 1
            product.inner, first = run.steps[i] if by_row else rows, 0
            product.right = run.vectors + i * (stride if by_row else width) + width
            while first < self.n_states:
                product.left = run.beliefs + i * (stride if by_row else width) + first
                product.initial = product.out = statistics + first * width
                product.rows = min(band, self.n_states - first)
                tile_product(product)
                first += band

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
