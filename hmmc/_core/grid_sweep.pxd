from libc.stdint cimport uint32_t

from hmmc._core.grid_layout cimport Span, Term
from hmmc._core.grid_likelihood cimport (ARRAY, CLASSES, FEW_CLASSES, LOG_ARRAY, TWO_CLASSES, Field, Form,
                                         Likelihood)
from hmmc._core.grid_plane cimport Plane
from hmmc._core.grid_stencil cimport Stencil
from hmmc._core.team cimport Team


# target = (keep * stencil(source) + jump in each free cell) * likelihood, in some kernel's arithmetic
cdef struct Step:
    const uint32_t* free
    const Span* spans
    const Term* terms
    const double* weights
    Py_ssize_t lead  # as in Layout
    Field likelihood
    const double* source
    const double* source_exponents
    double* target
    double* target_exponents
    double keep, keep_exponent, jump, jump_exponent  # only the wide kernel uses the exponents
    double log_shift  # the plain kernel takes it from a likelihood that is given as logs
    void* plane  # the Plane that is being exported
    bint streaming  # the target would not stay in the cache


# What a kernel found in its blocks.
cdef struct Summary:
    double total, exponent  # the target sums to total * 2^exponent
    double least  # of a likelihood array's entries other than zero


# Chunks that wait for a thread. The padding gives each queue its own cache line.
cdef struct Queue:
    long long next, end
    char padding[112]


ctypedef Summary (*Kernel)(const Step* step, Py_ssize_t first_block, Py_ssize_t end_block) noexcept nogil
ctypedef Summary (*FormKernel)(Step step, Form form, Py_ssize_t first_block,
                               Py_ssize_t end_block) noexcept nogil


cdef inline Summary by_form(FormKernel kernel, const Step* step, Py_ssize_t first_block,
                            Py_ssize_t end_block) noexcept nogil:
    """Inline a kernel for each form of likelihood. It gets a copy of the step, which no store can alias."""
    if step.likelihood.form == TWO_CLASSES:
        return kernel(step[0], TWO_CLASSES, first_block, end_block)
    if step.likelihood.form == FEW_CLASSES:
        return kernel(step[0], FEW_CLASSES, first_block, end_block)
    if step.likelihood.form == CLASSES:
        return kernel(step[0], CLASSES, first_block, end_block)
    if step.likelihood.form == ARRAY:
        return kernel(step[0], ARRAY, first_block, end_block)
    return kernel(step[0], LOG_ARRAY, first_block, end_block)


cdef class Sweep:
    cdef Step step
    cdef Kernel kernel
    cdef Summary* summaries
    cdef Queue* queues
    cdef Team team
    cdef int n_queues
    cdef Py_ssize_t n_free, n_blocks, chunks_per_turn
    cdef Py_ssize_t chunk_size  # in blocks
    cdef Py_ssize_t first_block, end_block
    cdef double terms_per_block
    cdef object free

    cdef void aim(self, Stencil stencil, Likelihood likelihood, Plane source, Plane target) noexcept
    cdef void aim_at_all(self, double terms_per_block) noexcept
    cdef int run(self, Kernel kernel, double cost, Summary* summary) except -1
    cdef void take_turn(self, int own_queue) noexcept nogil
