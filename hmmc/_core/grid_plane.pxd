from libc.math cimport INFINITY

from hmmc._core.grid_block cimport exponent_of, mantissa_of
from hmmc._core.vector cimport choose, equal, less, mask, splat, vec


cdef enum:
    PLAIN_TOTAL = 800  # plain weights are scaled to sum to about 2 to this power
    PLAIN_LIMIT = 1000  # and are trusted between 2 to plus and minus this power


cdef class Plane:
    cdef double* values
    cdef double* exponents  # allocated when first needed
    cdef Py_ssize_t n_cells, n_padded
    cdef bint wide
    cdef double total, total_exponent  # the weights sum to total * 2^total_exponent
    cdef double plain_total  # the same as one double; for a wide plane, what it would be once narrowed
    cdef double log2_least  # no positive plain weight is below this
    cdef object value_memory, exponent_memory

    cdef int reserve_exponents(self) except -1
    cdef void set_total(self, double total, double exponent) noexcept
    cdef void measure_least(self) noexcept
    cdef int widen(self) except -1
    cdef void narrow_if_possible(self) noexcept
    cdef void write(self, double* out, bint as_log, Py_ssize_t first_block,
                    Py_ssize_t end_block) noexcept nogil


cdef inline vec split(vec x, vec* exponent) noexcept nogil:
    """The mantissa of any finite x >= 0. The exponent of zero is minus infinity."""
    cdef mask small = less(x, splat(1e-290))
    x *= choose(small, splat(2.0**100), splat(1))
    exponent[0] = choose(equal(x, splat(0)), splat(-INFINITY),
                         exponent_of(x) - choose(small, splat(100), splat(0)))
    return mantissa_of(x)
