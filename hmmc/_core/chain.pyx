"""What the recursions need of a Markov chain. A subclass gives one way to store the transitions.

A `time` names the observation that a move leaves.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from hmmc._core.arrays cimport doubles, indices, reserve
from hmmc._core.checks cimport as_probabilities
from hmmc._core.rows cimport pad_rows, padded
from hmmc._core.team cimport Team

cnp.import_array()


cdef class Chain:
    cdef int set_start(self, startprob, str name, Py_ssize_t n_states) except -1:
        cdef cnp.ndarray start = as_probabilities(startprob, name, 1, n_states)
        self.n_states = cnp.PyArray_SIZE(start)
        self.width = padded(self.n_states)
        self.memory, self.team, self.stickiness = [], Team.__new__(Team), 1
        self.start = reserve(self.memory, self.width)
        pad_rows(self.start, doubles(start), 1, self.n_states, self.width, 0)
        return 0

    cdef int prepare(self, Move move) except -1:
        """Build whatever this move reads. Preparing MAXIMISE also prepares `trace`."""
        raise NotImplementedError

    cdef int prepare_edges(self) except -1:
        """Build whatever `edges` and `count_edge` need."""
        raise NotImplementedError

    cdef double move(
        self, Move move, const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps
    ) noexcept nogil:
        """Take the first `rows` rows `steps` steps on from `slot`.

        FORWARD returns the least prediction that it met, and MAXIMISE the greatest weight.
        """
        return 0

    cdef double move_all(self, Move move, const Run* run) noexcept nogil:
        """`move` over every slot of every row. Rows drop out, or join, at their last slot."""
        cdef Py_ssize_t i, rows, low, high
        cdef double seen, watch = no_watch(move)
        for i in range(run.rows):
            rows = i + 1 if move == BACKWARD else run.rows - i
            low = run.steps[rows] if rows < run.rows else 0
            high = run.steps[rows - 1]
            if high > low:
                seen = self.move(move, run, rows, high if move == BACKWARD else low, high - low)
                watch = watching(move, watch, seen)
        return watch

    cdef void trace(self, const Run* run, Py_ssize_t* paths) noexcept nogil:
        """Follow back-pointers in paths (row, CHUNK + 1), from each row's last slot to slot 0."""

    cdef void count(self, const Run* run, double* statistics) noexcept nogil:
        """Add the transitions beliefs[s, i] A[i, j] vectors[s + 1, j]."""

    cdef Edges edges(self, Py_ssize_t time, Py_ssize_t state) noexcept nogil:
        return Edges(0, NULL, NULL, NULL)

    cdef void count_edge(
        self, Py_ssize_t time, Py_ssize_t state, Py_ssize_t edge, double mass, double* statistics
    ) noexcept nogil:
        """Add `mass` transitions along one of `edges(time, state)`."""

    cdef object expected_transitions(self, const double* statistics):
        """From the statistics of `count`."""
        raise NotImplementedError

    cdef object counted_transitions(self, const double* statistics):
        """From the statistics of `count_edge`."""
        return self.expected_transitions(statistics)

    def log_moves_into(self, Py_ssize_t time, states):
        """Row r holds log A[:, states[r]], for the move that leaves observation time + r."""
        cdef cnp.ndarray out = np.full((len(states), self.n_states), -INFINITY)
        cdef cnp.ndarray targets = np.require(states, np.intp, ["C", "A"])
        cdef Py_ssize_t r, e
        cdef Edges edges
        self.prepare_edges()
        for r in range(len(targets)):
            if not 0 <= indices(targets)[r] < self.n_states:
                raise ValueError(f"states must lie between 0 and {self.n_states - 1}")
            edges = self.edges(time + r, indices(targets)[r])
            for e in range(edges.size):
                doubles(out)[r * self.n_states + edges.origins[e]] = edges.logs[e]
        return out
