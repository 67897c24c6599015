# Strips: a few vectors of consecutive steps, for each state or column.
#
# No lane is spent on padding however few the states are, each parameter is loaded once for the whole
# strip, and a step's peak needs no shuffle.

from libc.float cimport DBL_MAX

from hmmc._core.batches cimport MOST_LANES, exp_batch, transpose_square
from hmmc._core.vector cimport (
    LANES, choose, lane_numbers, less, load, load_strided, splat, vec, vectors, vmax,
)

cdef enum:
    STRIP = 4  # vectors


cdef inline bint is_wide(Py_ssize_t n) noexcept nogil:
    """Whether a strip of n steps has STRIP vectors, and not just one."""
    return n > LANES


cdef inline int strip_vectors(Py_ssize_t n) noexcept nogil:
    return STRIP if is_wide(n) else 1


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


cdef inline void exponentiate_strips(
    vec* logs, vec* peaks, Py_ssize_t n_states, int count, bint floored
) noexcept nogil:
    """Turn logs into likelihoods that peak at 1 in each step. Unless `floored`, an impossible one is NaN."""
    cdef vec shifted[STRIP]
    cdef Py_ssize_t state, v
    for v in range(count):
        peaks[v] = vmax(logs[v], splat(-DBL_MAX)) if floored else logs[v]
    for state in range(1, n_states):
        for v in range(count):
            peaks[v] = vmax(peaks[v], logs[state * STRIP + v])
    for state in range(n_states):
        for v in range(count):
            shifted[v] = logs[state * STRIP + v] - peaks[v]
        exp_batch(logs + state * STRIP, shifted, count)


cdef inline vec level_strips(
    vec* logs, Py_ssize_t n, Py_ssize_t n_states, int count, bint floored
) noexcept nogil:
    """`exponentiate_strips`. The result's lanes add up to the peaks of the n steps."""
    cdef vec peaks[STRIP]
    cdef vec total = splat(0)
    cdef Py_ssize_t v
    exponentiate_strips(logs, peaks, n_states, count, floored)
    for v in range(count):
        if n < count * LANES:
            peaks[v] = choose(less(lane_numbers(), splat(n - v * LANES)), peaks[v], splat(0))
        total += peaks[v]
    return total
