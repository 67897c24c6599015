cimport cython

from hmmc._core.log_pass cimport LogPass
from hmmc._core.sweep cimport Piece, Sweep
from hmmc._core.tasks cimport Tasks


@cython.final
cdef class Windows:
    cdef Sweep scaled
    cdef LogPass exact
    cdef Tasks tasks
    cdef list memory

    cdef double run(self, Piece* pieces, Py_ssize_t n_pieces) except -1
    cdef void enter(self, Piece* window, Piece* first, Piece* last, double* seams) noexcept
    cdef void leave(self, Piece* window, Piece* first, Piece* last) noexcept
    cdef void add_statistics(self) noexcept


cdef inline Py_ssize_t count_in_windows(const Piece* pieces, Py_ssize_t n) noexcept:
    cdef Py_ssize_t i, found = 0
    for i in range(n):
        found += pieces[i].in_window
    return found


cdef inline bint widen(Piece* pieces, Py_ssize_t n, double most_doubt) noexcept:
    """Put a sequence's doubted pieces into windows. False if that takes too many.

    Doubt that outlasts the first windows comes from further off, so each round reaches further.
    """
    cdef Py_ssize_t i, j, reach = count_in_windows(pieces, n)
    for i in range(n):
        if not pieces[i].doubt <= most_doubt / (2 * n):
            for j in range(max(0, i - reach), min(n, i + reach + 1)):
                pieces[j].in_window = pieces[j].pending = True
    return count_in_windows(pieces, n) <= max(n // 8, n >= 4)
