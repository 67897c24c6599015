"""One pass of a kernel over a grid's blocks, shared among threads.

The blocks are cut into chunks of a fixed size, and the chunks' sums are added in order. So the result
has the same bits for any number of threads.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, exp2
from libc.stdint cimport uint32_t

from hmmc._core.grid_block cimport BLOCK
from hmmc._core.vector cimport take_ticket

import numpy as np

from hmmc._threads import share

# Work is counted in terms of the plain kernel, which take a few nanoseconds each.
cdef enum:
    CHUNK = 256  # blocks
    WORK_PER_BLOCK = 3  # besides its terms
    WORK_TO_RELEASE_GIL = 2_000
    WORK_PER_THREAD = 20_000
    WORK_PER_TURN = 10_000_000  # between two looks at Ctrl-C
    CELLS_IN_CACHE = 1_500_000


cdef class Sweep:
    """`free` is the bit set of the cells that are not blocked."""

    def __cinit__(self, const uint32_t[::1] free, Py_ssize_t n_cells, int n_threads):
        self.free, self.n_cells, self.n_threads = free, n_cells, n_threads
        self.n_free, self.n_blocks = np.bitwise_count(free).sum(), free.shape[0]
        self.n_chunks = (self.n_blocks + CHUNK - 1) // CHUNK
        self.step.free, self.step.streaming = &free[0], self.n_blocks * BLOCK > CELLS_IN_CACHE
        self.summaries = <Summary*>PyMem_Malloc(self.n_chunks * sizeof(Summary))
        if self.summaries == NULL:
            raise MemoryError

    def __reduce__(self):
        return Sweep, (np.asarray(self.free), self.n_cells, self.n_threads)

    def __dealloc__(self):
        PyMem_Free(self.summaries)

    cdef void aim(self, Stencil stencil, Likelihood likelihood, Plane source, Plane target) noexcept:
        self.step.spans, self.step.terms = stencil.spans, stencil.terms
        self.step.cell_weights, self.terms_per_block = stencil.cell_weights, stencil.terms_per_block
        self.step.likelihood = likelihood.field
        self.step.source, self.step.source_exponents = source.values, source.exponents
        self.step.target, self.step.target_exponents = target.values, target.exponents

    cdef int run(self, Kernel kernel, double cost, Summary* summary) except -1:
        """Run a kernel that takes `cost` times as long as the plain one."""
        cdef double work = cost * (self.terms_per_block + WORK_PER_BLOCK) * self.n_blocks
        cdef int n_threads = <int>min(work / WORK_PER_THREAD, self.n_threads, self.n_chunks)
        cdef Py_ssize_t chunk
        self.kernel, self.next_chunk = kernel, 0
        self.chunks_per_turn = 1 + <Py_ssize_t>(self.n_chunks * (WORK_PER_TURN / work))
        if work < WORK_TO_RELEASE_GIL:
            self.take_turn()
        elif n_threads < 2:
            self._work()
        else:
            share(self._work, n_threads, self._stop)

        cdef Summary* parts = self.summaries
        summary[0] = Summary(0, -INFINITY, INFINITY)
        for chunk in range(self.n_chunks):
            summary.exponent = max(summary.exponent, parts[chunk].exponent)
            summary.least = min(summary.least, parts[chunk].least)
        for chunk in range(self.n_chunks):
            if parts[chunk].exponent == summary.exponent:
                summary.total += parts[chunk].total
            else:
                summary.total += parts[chunk].total * exp2(parts[chunk].exponent - summary.exponent)
        return 0

    cdef bint take_turn(self) noexcept nogil:
        """Do some chunks, and say whether more may be left."""
        cdef Py_ssize_t chunk, _
        for _ in range(self.chunks_per_turn):
            chunk = take_ticket(&self.next_chunk)
            if chunk >= self.n_chunks:
                return False
            self.summaries[chunk] = self.kernel(&self.step, chunk * CHUNK,
                                                min((chunk + 1) * CHUNK, self.n_blocks))
        return True

    def _work(self):
        cdef bint more = True
        while more:
            PyErr_CheckSignals()
            with nogil:
                more = self.take_turn()

    def _stop(self):
        while take_ticket(&self.next_chunk) < self.n_chunks:
            pass
