from hmmc._core.sweep cimport Sweep


cdef void set_guess(Sweep sweep, double* belief, double skew) noexcept
cdef Py_ssize_t choose_margin(
    Sweep sweep, Py_ssize_t first, Py_ssize_t length, double n_steps, double n_pieces
) except -1
