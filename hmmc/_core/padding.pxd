# The lanes of a vector of states that lie beyond the last of them.

from libc.math cimport INFINITY

from hmmc._core.vector cimport LANES, choose, lane_numbers, less, splat, vec


cdef inline vec log_padding(Py_ssize_t n_states, Py_ssize_t block) noexcept nogil:
    """0 for a state, and -inf for padding."""
    return choose(less(lane_numbers(), splat(n_states - block * LANES)), splat(0), splat(-INFINITY))
