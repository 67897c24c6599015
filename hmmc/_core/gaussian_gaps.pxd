cimport cython

from hmmc._core.gaussian cimport Gaussians
from hmmc._core.vector cimport vec

# What a vector of states needs for rows with gaps. Matrices are triangles.
ctypedef struct Block:
    const vec* means
    vec* covariances
    vec* precisions  # or NULL
    vec* peak  # the log density of a complete row at the mean, if there are precisions


@cython.final
@cython.no_gc
cdef class Gaps:
    cdef Py_ssize_t dims, n_states, width
    cdef bint tied
    cdef Block* blocks
    cdef list memory

    cdef int pack(self, Gaussians source, Py_ssize_t run) except -1
    cdef int invert(self, Block* block) except -1
    cdef void log_rows(self, const double* x, Py_ssize_t n, double* out, double* scratch) noexcept nogil
    cdef void impute(
        self, Py_ssize_t first, const double* x, Py_ssize_t n, const double* posteriors, double* copies,
        double* statistics, double* scratch,
    ) noexcept nogil
