from hmmc._core.batches cimport MOST_LANES, transpose_square
from hmmc._core.source cimport Source
from hmmc._core.vector cimport LANES, load, load_strided, splat, vec, vectors

cdef enum:
    STRIP = 4  # vectors


cdef class Strips(Source):
    cdef int set_strips(self, Py_ssize_t n_steps, Py_ssize_t n_states, Py_ssize_t n_spare) except -1
    cdef void log_strip(self, Py_ssize_t time, Py_ssize_t n, vec* logs, vec* spare) noexcept nogil


cdef inline bint is_wide(Py_ssize_t n) noexcept nogil:
    """Whether a strip of n steps has STRIP vectors, and not just one."""
    return n > LANES


cdef inline void read_strip(
    vec* columns, const double* x, Py_ssize_t n, Py_ssize_t dims, Py_ssize_t count
) noexcept nogil:
    """Make a strip of `count` vectors of each column of n rows. Spare lanes repeat the last row."""
    cdef vec square[MOST_LANES]
    cdef const double* rows[MOST_LANES]
    cdef Py_ssize_t v, block, d, i
    if dims < LANES and n == count * LANES:
        for d in range(dims):
            for v in range(count):
                columns[d * STRIP + v] = load_strided(x + v * LANES * dims + d, dims)
        return
    for v in range(count):
        for i in range(LANES):
            rows[i] = x + min(v * LANES + i, n - 1) * dims
        if dims < LANES:
            for d in range(dims):
                for i in range(LANES):
                    (<double*>(columns + d * STRIP + v))[i] = rows[i][d]
            continue
        for block in range((dims + LANES - 1) // LANES):
            d = min(block * LANES, dims - LANES)  # the last square overlaps the one before
            for i in range(LANES):
                square[i] = load(rows[i] + d)
            transpose_square(square)
            for i in range(LANES):
                columns[(d + i) * STRIP + v] = square[i]


cdef inline Py_ssize_t strip_steps(Py_ssize_t remaining) noexcept nogil:
    return min(remaining, <Py_ssize_t>(STRIP * LANES if remaining > 2 * LANES else LANES))


cdef inline void write_squares(
    double* out, const vec* strips, Py_ssize_t n, Py_ssize_t width
) noexcept nogil:
    cdef vec square[MOST_LANES]
    cdef Py_ssize_t block, v, i
    for block in range(width // LANES):
        for v in range((n + LANES - 1) // LANES):
            for i in range(LANES):
                square[i] = strips[(block * LANES + i) * STRIP + v]
            transpose_square(square)
            for i in range(LANES):
                if v * LANES + i < n:
                    vectors(out + (v * LANES + i) * width)[block] = square[i]


cdef inline void write_rows(double* out, const vec* strips, Py_ssize_t n, Py_ssize_t width) noexcept nogil:
    if n == STRIP * LANES and width == LANES:  # literal sizes unroll
        write_squares(out, strips, STRIP * LANES, LANES)
    else:
        write_squares(out, strips, n, width)


cdef inline void pad_strips(vec* strips, Py_ssize_t n_states, Py_ssize_t width, double value) noexcept nogil:
    cdef Py_ssize_t state, v
    for state in range(n_states, width):
        for v in range(STRIP):
            strips[state * STRIP + v] = splat(value)
