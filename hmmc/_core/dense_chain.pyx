"""A chain with one dense transition matrix.

One step of one sequence must wait for the last, but a step of many rows is a matrix product, which
runs at the processor's peak. Expected transitions are a product too: sum_t alpha_t' ratio_t+1,
multiplied by A once at the end.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

from hmmc._core.arrays cimport doubles, new_matrix, reserve, reserve_bytes
from hmmc._core.chain cimport (
    BACKWARD, CHUNK, FLOOR, FORWARD, MAXIMISE, Chain, Edges, Move, Run, no_watch, watching,
)
from hmmc._core.checks cimport as_floats, as_probabilities
from hmmc._core.panels cimport GROUP, Packing, count_groups, count_panels, pack_group
from hmmc._core.pointers cimport FEW_VECTORS, follow
from hmmc._core.pruning cimport PRUNABLE_STATES, maximise_pruned, measure_bounds
from hmmc._core.rows cimport pad_rows, padded, take_logs, transpose, unpad_rows
from hmmc._core.team cimport MAX_THREADS
from hmmc._core.tile cimport BOTH, LONG_SUM, MAX_PLUS, PANEL, WEIGHTED, Product, tile_product, tile_recurrence
from hmmc._core.vector cimport LANES, splat, store

cnp.import_array()

cdef double SHARE_NANOSECONDS = 1500  # of a step, for each further thread

# One step, of which each thread takes some columns.
ctypedef struct Step:
    Product product
    Move move
    Py_ssize_t width, n_parts
    bint in_reverse
    double watches[MAX_THREADS]

ctypedef struct Counting:
    const Run* run
    double* statistics
    Py_ssize_t n_states, width, n_parts


cdef inline double recur(Product product, Move move, Py_ssize_t steps, Py_ssize_t width) noexcept nogil:
    product.out_row = (CHUNK + 1) * width
    if move == FORWARD:
        return tile_recurrence(product, WEIGHTED, steps, width)
    if move == MAXIMISE:
        return tile_recurrence(product, MAX_PLUS, steps, width)
    return tile_recurrence(product, BOTH, steps, -width)


cdef double recur_wide(const Product* product, Move move, Py_ssize_t steps, Py_ssize_t width) noexcept nogil:
    return recur(product[0], move, steps, width)


cdef void step_columns(void* context, Py_ssize_t part, int _seat) noexcept nogil:
    """Alternate steps go in reverse, and so begin with what the last left in the cache."""
    cdef Step* step = <Step*>context
    cdef Product product
    cdef Py_ssize_t panels = count_panels(step.width), i, panel, column
    cdef Py_ssize_t begin = panels * part // step.n_parts, end = panels * (part + 1) // step.n_parts
    cdef Py_ssize_t groups = (end - begin + GROUP - 1) // GROUP
    cdef double watch = no_watch(step.move)
    for i in range(groups):
        panel = begin + GROUP * (groups - 1 - i if step.in_reverse else i)
        product, column = step.product, panel * PANEL * LANES
        product.vectors = min(min(panel + GROUP, end) * PANEL, product.vectors) - panel * PANEL
        product.right += panel * product.right_panel
        product.initial, product.weights = product.initial + column, product.weights + column
        product.out += column
        if step.move == BACKWARD:
            product.second_out += column
            product.second_weights += column
        watch = watching(step.move, watch, recur_wide(&product, step.move, 1, step.width))
    step.watches[part] = watch


cdef void count_rows(void* context, Py_ssize_t part, int _seat) noexcept nogil:
    """The transitions out of one share of the states."""
    cdef Counting* counting = <Counting*>context
    cdef const Run* run = counting.run
    cdef Py_ssize_t width = counting.width, stride = (CHUNK + 1) * width, rows = run.rows, i, first
    cdef Py_ssize_t band = 8 if width > 64 else width  # so that many counts are swept in order
    cdef Py_ssize_t begin = 0, end = counting.n_states, bands = (end + 7) // 8
    cdef bint by_row = run.steps[0] >= rows  # sum along the longer side of the tile
    cdef Product product
    if counting.n_parts > 1:
        begin = bands * part // counting.n_parts * 8
        end = min(bands * (part + 1) // counting.n_parts * 8, end)
    product.initial_row = product.out_row = width
    product.vectors, product.left_row, product.right_panel = width // LANES, 1, PANEL * LANES
    product.left_inner = product.right_inner = width if by_row else stride
    for i in range(rows if by_row else run.steps[0]):
        while not by_row and run.steps[rows - 1] <= i:
            rows -= 1
        product.inner, first = run.steps[i] if by_row else rows, begin
        product.right = run.vectors + i * (stride if by_row else width) + width
        while first < end:
            product.left = run.beliefs + i * (stride if by_row else width) + first
            product.initial = product.out = counting.statistics + first * width
            product.rows = min(band, end - first)
            tile_product(product)
            first += band


@cython.final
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
        self.most_rows = 8 if n_states <= 400 else 16 if n_states <= 700 else 32  # so that all stays in cache
        self.splits = n_states >= LONG_SUM

    cdef int prepare(self, Move move) except -1:
        cdef Py_ssize_t n = self.n_states, width = self.width, groups = count_groups(width), j
        if self.packed[<int>move] != NULL:
            return 0
        cdef Py_ssize_t size = count_panels(width) * PANEL * LANES * n
        cdef double* initial = reserve(self.memory, width + size + groups)
        cdef double* panels = initial + width
        cdef Packing packing = Packing(panels, doubles(self.matrix), n, width, n, 1, 0, panels + size)
        for j in range(width):  # padding must not look like the least prediction
            initial[j] = -INFINITY if move == MAXIMISE else 0 if move == BACKWARD else FLOOR if j < n else 1
        if move == MAXIMISE:
            self.prepare_paths()
            packing.matrix, packing.down, packing.padding = self.logs, width, -INFINITY
        elif move == BACKWARD:
            packing.down, packing.across = 1, n
        if groups == 1:
            pack_group(&packing, 0, 0)
        else:
            self.team.run(pack_group, &packing, groups, self.team.threads_for(size / 2.0))
        if move == FORWARD:
            self.stickiness = 0
            for j in range(groups):
                self.stickiness = max(self.stickiness, packing.greatest[j])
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
        self.edge_probabilities = reserve(self.memory, 2 * padded(n * n) + 2 * LANES)
        self.edge_logs = self.edge_probabilities + padded(n * n) + LANES
        for j in range(n):
            PyErr_CheckSignals()
            self.first_edge[j] = edge
            for i in range(n):
                probability = matrix[i * n + j]
                if probability > 0:
                    self.origins[edge], self.edge_probabilities[edge] = i, probability
                    edge += 1
        self.first_edge[n] = edge
        store(self.edge_probabilities + edge, splat(1))
        take_logs(self.edge_logs, self.edge_probabilities, edge + LANES - 1)
        return 0

    cdef double move(
        self, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps
    ) noexcept nogil:
        cdef double watch = no_watch(move)
        cdef Py_ssize_t done = 0, width = self.width
        cdef Product product
        if width <= LANES:  # literal strides free the registers that would hold them
            return recur(self.product(move, run, rows, slot, LANES), move, steps, LANES)
        if move == MAXIMISE and self.bounds != NULL:
            done = maximise_pruned(run, rows, slot, steps, self.logs, self.bounds, self.n_states, &watch)
        if self.splits:
            return watching(move, watch, self.move_by_columns(move, run, rows, slot + done, steps - done))
        product = self.product(move, run, rows, slot + done, width)
        return watching(move, watch, recur_wide(&product, move, steps - done, width))

    cdef double move_by_columns(
        self, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps
    ) noexcept nogil:
        cdef double watch = no_watch(move)
        cdef Py_ssize_t _, part
        cdef Step step
        step.move, step.width = move, self.width
        step.n_parts = max(1, min(self.team.n_within, <Py_ssize_t>(rows * self.cost / SHARE_NANOSECONDS) + 1))
        for _ in range(steps):
            step.product, step.in_reverse = self.product(move, run, rows, slot, self.width), slot % 2
            slot += -1 if move == BACKWARD else 1
            self.team.split(step_columns, &step, step.n_parts)
            for part in range(step.n_parts):
                watch = watching(move, watch, step.watches[part])
        return watch

    cdef inline Product product(
        self, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t width
    ) noexcept nogil:
        cdef Product product
        product.initial = self.packed[<int>move]
        product.right, product.right_panel = product.initial + width, self.n_states * PANEL * LANES
        product.rows, product.inner, product.vectors = rows, self.n_states, width // LANES
        product.left = product.out = run.vectors + slot * width
        product.weights = run.weights + slot * width
        if move == BACKWARD:
            product.second_weights = run.beliefs + slot * width
            product.second_out = run.posteriors + slot * width
        return product

    cdef void trace(self, const Run* run, Py_ssize_t* paths) noexcept nogil:
        cdef Py_ssize_t n = self.n_states, width = self.width
        if width > LANES:
            if run.rows == 1 and n * width <= FEW_VECTORS * LANES:
                follow(run, paths, self.logs, n, width, True)
            else:
                follow(run, paths, self.logs_into, n, width, False)
        elif n == 2:  # a literal size unrolls
            follow(run, paths, self.logs, 2, LANES, True)
        elif n == 3:
            follow(run, paths, self.logs, 3, LANES, True)
        else:
            follow(run, paths, self.logs, n, LANES, True)

    cdef void count(self, const Run* run, double* statistics) noexcept nogil:
        cdef Counting counting = Counting(run, statistics, self.n_states, self.width, 1)
        if self.splits and self.team.n_within > 1:
            counting.n_parts = self.team.n_within
            self.team.split(count_rows, &counting, counting.n_parts)
        else:
            count_rows(&counting, 0, 0)

    cdef Edges edges(self, Py_ssize_t time, Py_ssize_t state) noexcept nogil:
        cdef Py_ssize_t first = self.first_edge[state], size = self.first_edge[state + 1] - first
        return Edges(size, self.origins + first, self.edge_probabilities + first, self.edge_logs + first)

    cdef void count_edge(
        self, Py_ssize_t time, Py_ssize_t state, Py_ssize_t edge, double mass, double* statistics
    ) noexcept nogil:
        statistics[self.origins[self.first_edge[state] + edge] * self.width + state] += mass

    cdef object expected_transitions(self, const double* statistics):
        cdef Py_ssize_t i
        cdef cnp.ndarray counts = self.counted_transitions(statistics)
        cdef double* out = doubles(counts)
        cdef const double* matrix = doubles(self.matrix)
        for i in range(self.n_states * self.n_states):
            out[i] *= matrix[i]
        return counts

    cdef object counted_transitions(self, const double* statistics):
        cdef cnp.ndarray counts = new_matrix(self.n_states, self.n_states)
        unpad_rows(doubles(counts), statistics, self.n_states, self.n_states, self.width, INFINITY)
        return counts
