"""What the chains share whose matrix changes with time: tables of every step's edges.

They take memory for each step, so only the log-space pass and the walks back from a filter ask for them.
"""

import numpy as np

cimport numpy as cnp

from hmmc._core.arrays cimport doubles, reserve_bytes
from hmmc._core.chain cimport Chain, Edges, Move
from hmmc._core.rows cimport padded

cnp.import_array()


cdef class TimedChain(Chain):
    """The last of the matrices also serves for any later time."""

    cdef int prepare(self, Move move) except -1:
        return 0

    cdef int write_edges(self) except -1:
        raise NotImplementedError

    cdef int prepare_edges(self) except -1:
        if self.edge_flow != NULL:
            return 0
        cdef Py_ssize_t n = self.n_states, size = padded(self.n_matrices * n * n), i
        cdef cnp.ndarray tables = np.zeros(3 * size)
        self.memory.append(tables)
        self.varies = True
        self.every_state = <Py_ssize_t*>reserve_bytes(self.memory, n * sizeof(Py_ssize_t))
        for i in range(n):
            self.every_state[i] = i
        self.logs_into, self.probabilities_into = doubles(tables), doubles(tables) + size
        self.write_edges()
        self.edge_flow = doubles(tables) + 2 * size
        return 0

    cdef Edges edges(self, Py_ssize_t time, Py_ssize_t state) noexcept nogil:
        cdef Py_ssize_t first = (min(time, self.n_matrices - 1) * self.n_states + state) * self.n_states
        return Edges(self.n_states, self.every_state, self.probabilities_into + first, self.logs_into + first)

    cdef void count_edge(
        self, Py_ssize_t time, Py_ssize_t state, Py_ssize_t edge, double mass, double* statistics
    ) noexcept nogil:
        self.edge_flow[(time * self.n_states + edge) * self.n_states + state] += mass
