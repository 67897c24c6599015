# Operations of src_c/ on several vectors at once.

from hmmc._core.vector cimport vec

cdef extern from "elementary.h" nogil:
    void exp_batch(vec* out, const vec* x, int count)
    void log_batch(vec* out, const vec* x, int count)
    void exp_all(vec* out, const vec* x, Py_ssize_t count)
    void log_all(vec* out, const vec* x, Py_ssize_t count)

cdef extern from "lanes.h" nogil:
    void transpose_square(vec* square)
    vec as_doubles(vec integers)
    vec entries_at(const double* table, vec places)

cdef enum:
    MOST_LANES = 8  # for the sizes of arrays
