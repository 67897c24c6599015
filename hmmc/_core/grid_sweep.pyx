"""One pass of a kernel over a grid's blocks, shared among threads.

The blocks are cut into chunks by their work alone, and the chunks' sums are added in order. So the result
has the same bits for any number of threads. Each thread starts on a range of its own, which its cache
may still hold from the last pass, and then helps the others.
"""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, exp2
from libc.stdint cimport uint32_t

from hmmc._core.grid_block cimport BLOCK
from hmmc._core.vector cimport take_ticket

# The unit of work is one term of one block in the plain kernel: about a nanosecond.
cdef enum:
    LEAST_CHUNK = 8  # blocks
    WORK_PER_CHUNK = 3_000
    WORK_PER_BLOCK = 3  # besides its terms
    WORK_TO_RELEASE_GIL = 2_000
    EAGERNESS = 3  # threads pay sooner than elsewhere, since each keeps its part of the grid in its own cache
    WORK_PER_TURN = 10_000_000  # between two looks at Ctrl-C
    CELLS_IN_CACHE = 1_500_000


cdef void take_turn(void* sweep, Py_ssize_t _turn, int seat) noexcept nogil:
    (<Sweep>sweep).take_turn(seat)


cdef class Sweep:
    """`free` is the bit set of the cells that are not blocked."""

    def __cinit__(self, const uint32_t[::1] free, Py_ssize_t n_free, int n_threads):
        self.free, self.n_free, self.n_blocks, self.team = free.base, n_free, free.shape[0], Team()
        self.team.size = n_threads
        self.step.free, self.step.streaming = &free[0], self.n_blocks * BLOCK > CELLS_IN_CACHE
        self.summaries = <Summary*>PyMem_Malloc((self.n_blocks // LEAST_CHUNK + 1) * sizeof(Summary))
        self.queues = <Queue*>PyMem_Malloc(n_threads * sizeof(Queue))
        if self.summaries == NULL or self.queues == NULL:
            raise MemoryError

    def __reduce__(self):
        return Sweep, (self.free, self.n_free, self.team.size)

    def __dealloc__(self):
        PyMem_Free(self.summaries)
        PyMem_Free(self.queues)

    cdef void aim(self, Stencil stencil, Likelihood likelihood, Plane source, Plane target) noexcept:
        self.aim_at_all(stencil.layout.terms_per_block)
        self.step.spans, self.step.terms = stencil.layout.spans, stencil.layout.terms
        self.step.weights, self.step.lead = stencil.weights, stencil.layout.lead
        self.step.likelihood = likelihood.field
        self.step.source, self.step.source_exponents = source.values, source.exponents
        self.step.target, self.step.target_exponents = target.values, target.exponents

    cdef void aim_at_all(self, double terms_per_block) noexcept:
        self.first_block, self.end_block, self.terms_per_block = 0, self.n_blocks, terms_per_block

    cdef int run(self, Kernel kernel, double cost, Summary* summary) except -1:
        """Run a kernel that takes `cost` times as long as the plain one, on the blocks aimed at."""
        cdef Py_ssize_t n_blocks = self.end_block - self.first_block, n_turns, chunk, k
        cdef double block_work = cost * (self.terms_per_block + WORK_PER_BLOCK), work = block_work * n_blocks
        self.chunk_size = LEAST_CHUNK + <Py_ssize_t>(WORK_PER_CHUNK / block_work)
        cdef Py_ssize_t n_chunks = (n_blocks + self.chunk_size - 1) // self.chunk_size
        self.kernel, self.n_queues = kernel, min(self.team.threads_for(EAGERNESS * work), n_chunks)
        for k in range(self.n_queues):
            self.queues[k].next = n_chunks * k // self.n_queues
            self.queues[k].end = n_chunks * (k + 1) // self.n_queues
        self.chunks_per_turn = 1 + <Py_ssize_t>(n_chunks * (WORK_PER_TURN / work))
        if work < WORK_TO_RELEASE_GIL:
            self.take_turn(0)
        else:
            n_turns = max(self.n_queues, (n_chunks + self.chunks_per_turn - 1) // self.chunks_per_turn)
            self.team.run(take_turn, <void*>self, n_turns, self.n_queues)

        cdef Summary* parts = self.summaries
        summary[0] = Summary(0, -INFINITY, INFINITY)
        for chunk in range(n_chunks):
            summary.exponent = max(summary.exponent, parts[chunk].exponent)
            summary.least = min(summary.least, parts[chunk].least)
        for chunk in range(n_chunks):
            if parts[chunk].exponent == summary.exponent:
                summary.total += parts[chunk].total
            else:
                summary.total += parts[chunk].total * exp2(parts[chunk].exponent - summary.exponent)
        return 0

    cdef void take_turn(self, int own_queue) noexcept nogil:
        """Do `chunks_per_turn` chunks, or all that are left."""
        cdef Py_ssize_t chunk, first, end, n_done = 0
        cdef int n_emptied = 0
        cdef Queue* queue
        while n_emptied < self.n_queues and n_done < self.chunks_per_turn:
            queue = self.queues + (own_queue + n_emptied) % self.n_queues
            chunk = take_ticket(&queue.next)
            if chunk < queue.end:
                first = self.first_block + chunk * self.chunk_size
                end = min(first + self.chunk_size, self.end_block)
                self.summaries[chunk] = self.kernel(&self.step, first, end)
                n_done += 1
            else:
                n_emptied += 1
