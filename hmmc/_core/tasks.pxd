cimport cython

from hmmc._core.sweep cimport Piece, Purpose, Sweep, Tile

cdef extern from *:
    """
    #define HMMC_GRAIN 1e5
    """
    const double GRAIN "HMMC_GRAIN"  # nanoseconds of work that repay waking a thread

cdef enum:
    MAX_TASKS = 64


@cython.final
cdef class Tasks:
    cdef Sweep sweep
    cdef Piece* pieces
    cdef Piece** order
    cdef Purpose purpose
    cdef Py_ssize_t n_tasks, n_statistics, rows, longest
    cdef Py_ssize_t edges[MAX_TASKS + 1]
    cdef double* statistics
    cdef long long ticket

    cdef int deal(self, Sweep sweep, Piece* pieces, Py_ssize_t n_pieces, Purpose purpose) except -1
    cdef double run(self, n_jobs) except -1
    cdef int do_task(self, Tile* tile, Py_ssize_t task) except -1 nogil
    cdef void add_statistics(self) noexcept
    cdef int take_tasks(self) except -1
