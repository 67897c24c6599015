from libc.stdint cimport uint32_t

from hmmc._core.grid_likelihood cimport Field, Likelihood
from hmmc._core.grid_plane cimport Plane
from hmmc._core.grid_stencil cimport Span, Stencil, Term


# target = (keep * stencil(source) + jump in each free cell) * likelihood, in some kernel's arithmetic
cdef struct Step:
    const uint32_t* free
    const Span* spans
    const Term* terms
    const double* cell_weights
    Py_ssize_t lead  # as in Stencil
    Field likelihood
    const double* source
    const double* source_exponents
    double* target
    double* target_exponents
    double keep, keep_exponent, jump, jump_exponent  # only the wide kernel uses the exponents
    bint streaming  # the target would not stay in the cache


# What a kernel found in its blocks.
cdef struct Summary:
    double total, exponent  # the target sums to total * 2^exponent; the decoder's best score is `exponent`
    double least  # of a likelihood array's entries other than zero


# Chunks that wait for a thread. The padding gives each queue its own cache line.
cdef struct Queue:
    long long next, end
    char padding[112]


ctypedef Summary (*Kernel)(const Step* step, Py_ssize_t first_block, Py_ssize_t end_block) noexcept nogil


cdef class Sweep:
    cdef Step step
    cdef Kernel kernel
    cdef Summary* summaries
    cdef Queue* queues
    cdef int n_queues, n_workers, n_working  # workers have joined this pass; those working are in a kernel
    cdef Py_ssize_t n_cells, n_free, n_blocks, chunks_per_turn
    cdef Py_ssize_t first_block, end_block  # `aim` takes in the whole grid
    cdef double terms_per_block
    cdef int n_threads
    cdef object free

    cdef void aim(self, Stencil stencil, Likelihood likelihood, Plane source, Plane target) noexcept
    cdef int run(self, Kernel kernel, double cost, Summary* summary) except -1
    cdef bint take_turn(self, int own_queue) noexcept nogil
