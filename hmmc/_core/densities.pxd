# The Gaussian exponent: sum(z^2 * weight), where L z = x - mean and a weight is -1 / 2v.

from libc.math cimport INFINITY

from hmmc._core.strips cimport STRIP
from hmmc._core.triangles cimport triangle
from hmmc._core.vector cimport choose, less, splat, vec


cdef inline void add_columns(
    vec* sums, const vec* x, vec* z, const double* means, const double* factors, Py_ssize_t d, int size,
    bint full, int count,
) noexcept nogil:
    """Add the terms of `size` columns from d on, which share each load of an earlier z."""
    cdef vec gaps[2][STRIP]
    cdef const double* rows[2]
    cdef Py_ssize_t r, v, e
    for r in range(size):
        rows[r] = factors + (triangle(d + r) if full else 0)
        for v in range(count):
            gaps[r][v] = x[(d + r) * STRIP + v] - splat(means[d + r])
    for e in range(d if full else 0):
        for v in range(count):
            for r in range(size):
                gaps[r][v] -= splat(rows[r][e]) * z[e * STRIP + v]
    for r in range(size):
        for v in range(count):
            if full and r:
                gaps[r][v] -= splat(rows[r][d]) * gaps[0][v]
            if full:
                z[(d + r) * STRIP + v] = gaps[r][v]
            sums[(0 if full else r) * STRIP + v] += gaps[r][v] * splat(rows[r][d + r]) * gaps[r][v]


cdef inline void log_density(
    vec* out, const vec* x, vec* z, const double* law, Py_ssize_t dims, bint full, int count
) noexcept nogil:
    """Of a strip of each column, in one state.

    A `law` is the log density at the mean, the mean, and the weights. If `full`, those are the diagonal
    of L, and z is left whitened.
    """
    cdef vec sums[2 * STRIP]
    cdef Py_ssize_t v, pair
    for v in range(count):
        sums[v], sums[STRIP + v] = splat(law[0]), splat(-0.0)
    for pair in range(dims // 2):
        add_columns(sums, x, z, law + 1, law + 1 + dims, 2 * pair, 2, full, count)
    if dims % 2:
        add_columns(sums, x, z, law + 1, law + 1 + dims, dims - 1, 1, full, count)
    for v in range(count):
        out[v] = sums[v] if full else sums[v] + sums[STRIP + v]


cdef inline vec without_nan(vec logs) noexcept nogil:
    """Gaps that overflowed may have cancelled to NaN."""
    return choose(less(logs, splat(INFINITY)), logs, splat(-INFINITY))
