cimport cython

from hmmc._core.sweep cimport Piece, Purpose, Sweep, Tile

cdef enum:
    MAX_TASKS = 64
    TASK_NANOSECONDS = 100000  # the least for each task beyond the first two


@cython.final
cdef class Tasks:
    cdef Sweep sweep
    cdef Piece* pieces
    cdef Piece** order
    cdef Purpose purpose
    cdef Py_ssize_t n_tasks, n_statistics, rows, longest
    cdef Py_ssize_t edges[MAX_TASKS + 1]
    cdef unsigned char busy[MAX_TASKS]  # the tasks that have pending pieces
    cdef double* statistics
    cdef Tile* tiles  # one for each thread

    cdef int deal(self, Sweep sweep, Piece* pieces, Py_ssize_t n_pieces, Purpose purpose) except -1
    cdef double run(self) except -1
    cdef void do_task(self, Py_ssize_t part, int seat) noexcept nogil
    cdef double* statistics_of(self, Py_ssize_t task) noexcept nogil
    cdef void add_statistics(self) noexcept


cdef inline Tasks deal(Sweep sweep, Piece* pieces, Py_ssize_t n_pieces, Purpose purpose):
    cdef Tasks tasks = Tasks.__new__(Tasks)
    tasks.deal(sweep, pieces, n_pieces, purpose)
    return tasks
