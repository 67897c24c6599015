"""Drawing counts from alias tables, at one uniform number a draw and with no search.

Independent Poisson counts, given their sum, are multinomial. So a multinomial row is a Poisson row whose
sum falls a little short of the trials, and then single trials for the rest.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t

from hmmc._core.arrays cimport doubles, indices, reserve, reserve_bytes
from hmmc._core.checks cimport as_floats

cdef extern from "numpy/random/bitgen.h" nogil:
    ctypedef struct bitgen_t:
        void* state
        double (*next_double)(void* state) noexcept nogil

cnp.import_array()

cdef double NEGLIGIBLE = 1e-18  # beside the likeliest count's probability
cdef double MOST_CELLS = 1 << 22  # in all the tables; NumPy's own methods take over beyond that
cdef double CELLS_A_DRAW = 4  # that take as long to build as NumPy takes to draw
cdef double SHORTFALL = 1.3  # deviations of the Poisson row's sum; one row in ten is too long
cdef Py_ssize_t BLOCK = 1 << 18  # draws between checks for signals

ctypedef struct Cell:
    double threshold
    int32_t outcomes[2]  # below the threshold, and otherwise

ctypedef struct Table:
    Cell* cells
    Py_ssize_t size, lowest


cdef inline Py_ssize_t draw(const Table* table, bitgen_t* bits) noexcept nogil:
    cdef double place = bits.next_double(bits.state) * table.size
    cdef Py_ssize_t i = min(<Py_ssize_t>place, table.size - 1)
    return table.lowest + table.cells[i].outcomes[place - i >= table.cells[i].threshold]


cdef void fill_cells(Table* table, const double* weights, int32_t* queue) noexcept:
    """Each cell that is short of an even share is made up from one that has more."""
    cdef Py_ssize_t size = table.size, n_short = 0, first_long = size, likeliest = 0, i
    cdef Cell* cells = table.cells
    cdef double total = 0
    for i in range(size):
        total += weights[i]
        likeliest = i if weights[i] > weights[likeliest] else likeliest
    for i in range(size):
        cells[i].threshold = weights[i] * (size / total)
        cells[i].outcomes[0], cells[i].outcomes[1] = i, likeliest  # which gets what rounding leaves over
        if cells[i].threshold < 1:
            queue[n_short], n_short = i, n_short + 1
        else:
            queue[first_long - 1], first_long = i, first_long - 1
    i = 0
    while i < first_long < size:  # a long cell that becomes short is the next in the queue of those
        cells[queue[i]].outcomes[1] = queue[first_long]
        cells[queue[first_long]].threshold -= 1 - cells[queue[i]].threshold
        first_long += cells[queue[first_long]].threshold < 1
        i += 1


cdef inline Py_ssize_t reach_of(double rate) noexcept:
    """Counts further than this from the rate are NEGLIGIBLE."""
    return <Py_ssize_t>(9.2 * sqrt(rate)) + 15


cdef bint tables_pay(cnp.ndarray rates, Py_ssize_t n_rows) noexcept:
    cdef Py_ssize_t i
    cdef double cells = 0
    for i in range(cnp.PyArray_SIZE(rates)):
        cells += 2 * reach_of(min(doubles(rates)[i], 1e15))
    return cells <= min(MOST_CELLS, CELLS_A_DRAW * n_rows * cnp.PyArray_DIM(rates, 1))


@cython.final
cdef class Drawer:
    """Rows of counts in given states: Poisson, or if there are `trials`, multinomial."""

    cdef Table* poissons  # (state, column), or NULL if there are only single trials
    cdef Table* singles  # for each state, or NULL
    cdef Py_ssize_t n_states, dims
    cdef int64_t trials
    cdef list memory

    def __cinit__(self, cnp.ndarray rates not None, cnp.ndarray probabilities=None, int64_t trials=0):
        cdef Py_ssize_t state
        self.n_states, self.dims = np.shape(rates)
        self.memory, self.trials = [], trials
        if probabilities is None or rates.any():
            self.tabulate(doubles(rates), self.n_states * self.dims)
        if probabilities is None:
            return
        cdef int32_t* queue = <int32_t*>reserve(self.memory, self.dims)
        cdef Cell* cells = <Cell*>reserve_bytes(self.memory, self.n_states * self.dims * sizeof(Cell))
        self.singles = <Table*>reserve_bytes(self.memory, self.n_states * sizeof(Table))
        for state in range(self.n_states):
            self.singles[state] = Table(cells + state * self.dims, self.dims, 0)
            fill_cells(self.singles + state, doubles(probabilities) + state * self.dims, queue)

    cdef int tabulate(self, const double* rates, Py_ssize_t n) except -1:
        cdef Py_ssize_t n_cells = 0, widest = 0, i, mode, reach, low, high
        for i in range(n):
            n_cells, widest = n_cells + 2 * reach_of(rates[i]) + 1, max(widest, reach_of(rates[i]))
        cdef Cell* cells = <Cell*>reserve_bytes(self.memory, n_cells * sizeof(Cell))
        cdef double* weights = reserve(self.memory, 2 * widest + 1) + widest  # about the mode
        cdef int32_t* queue = <int32_t*>reserve(self.memory, widest + 1)
        self.poissons = <Table*>reserve_bytes(self.memory, n * sizeof(Table))
        for i in range(n):
            mode, reach, low, high, weights[0] = <Py_ssize_t>rates[i], reach_of(rates[i]), 0, 0, 1
            while high < reach and weights[high] > NEGLIGIBLE:
                weights[high + 1], high = weights[high] * (rates[i] / (mode + high + 1)), high + 1
            while -low < min(reach, mode) and weights[low] > NEGLIGIBLE:
                weights[low - 1], low = weights[low] * ((mode + low) / rates[i]), low - 1
            self.poissons[i] = Table(cells, high - low + 1, mode + low)
            fill_cells(self.poissons + i, weights + low, queue)
            cells += high - low + 1
        return 0

    cdef inline void draw_row(self, int64_t* row, Py_ssize_t state, bitgen_t* bits) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, d
        cdef int64_t left = -1
        while left < 0:
            left = self.trials
            for d in range(dims):
                row[d] = 0 if self.poissons == NULL else draw(self.poissons + state * dims + d, bits)
                left -= row[d]
            if self.singles == NULL:
                return
        for _ in range(left):
            row[draw(self.singles + state, bits)] += 1

    cdef cnp.ndarray draw_rows(self, states, rng):
        cdef cnp.ndarray path = np.require(states, np.intp, ["C", "A"])
        cdef Py_ssize_t n = cnp.PyArray_SIZE(path), done = 0, stop, t
        cdef const Py_ssize_t* state_of = indices(path)
        for t in range(n):
            if not 0 <= state_of[t] < self.n_states:
                raise ValueError(f"states must lie between 0 and {self.n_states - 1}")
        cdef cnp.ndarray rows = np.empty((n, self.dims), np.int64)
        cdef int64_t* out = <int64_t*>cnp.PyArray_DATA(rows)
        cdef bitgen_t* bits = <bitgen_t*>PyCapsule_GetPointer(rng.bit_generator.capsule, "BitGenerator")
        while done < n:
            stop = min(n, done + 1 + BLOCK // self.dims)
            with rng.bit_generator.lock, nogil:
                for t in range(done, stop):
                    self.draw_row(out + t * self.dims, state_of[t], bits)
            done = stop
            PyErr_CheckSignals()
        return rows


cdef cnp.ndarray as_table(values, str name):
    cdef cnp.ndarray table = as_floats(values, name)
    if cnp.PyArray_NDIM(table) != 2 or not cnp.PyArray_SIZE(table) or not table.min() >= 0:
        raise ValueError(f"{name} must have a row for each state, and hold no NaN or negative number")
    return table


def draw_poisson(rates, states, rng):
    cdef cnp.ndarray table = as_table(rates, "lambdas_")
    if not tables_pay(table, len(states)):
        return rng.poisson(table.take(states, axis=0))
    return Drawer(table).draw_rows(states, rng)


def draw_multinomial(int64_t trials, probabilities, states, rng):
    cdef cnp.ndarray table = as_table(probabilities, "emissionprob_")
    cdef Py_ssize_t dims = cnp.PyArray_DIM(table, 1)
    table = table / table.sum(axis=1, keepdims=True)
    cdef cnp.ndarray rates = table * max(trials - SHORTFALL * sqrt(trials), 0.0)
    if trials <= 2 * dims or not tables_pay(rates, len(states)):
        rates = np.zeros_like(table)
    if (sqrt(trials) * SHORTFALL if rates.any() else trials) > 20 * dims:
        return rng.multinomial(trials, table.take(states, axis=0))
    return Drawer(rates, table, trials).draw_rows(states, rng)
