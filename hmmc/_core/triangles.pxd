# Symmetric matrices as packed lower triangles. Each entry is a vector, with one state in each lane.

from libc.math cimport M_PI

from hmmc._core.vector cimport splat, vec, vlog


cdef inline Py_ssize_t triangle(Py_ssize_t d) noexcept nogil:
    """Where row d begins."""
    return d * (d + 1) // 2


cdef inline Py_ssize_t entry_of(Py_ssize_t d, Py_ssize_t e) noexcept nogil:
    return triangle(max(d, e)) + min(d, e)


cdef inline vec less_products(vec start, const vec* a, const vec* b, Py_ssize_t n) noexcept nogil:
    """start - a . b, in four sums so that none waits long on its last term."""
    cdef vec sums[4]
    cdef Py_ssize_t p, i
    if n >= 8:
        sums[0], sums[1], sums[2], sums[3] = start, splat(0), splat(0), splat(0)
        for p in range(n // 4):
            for i in range(4):
                sums[i] -= a[4 * p + i] * b[4 * p + i]
        start = (sums[0] + sums[1]) + (sums[2] + sums[3])
    for p in range(n - n % 4 if n >= 8 else 0, n):
        start -= a[p] * b[p]
    return start


cdef inline void factor(vec* matrix, Py_ssize_t size, Py_ssize_t n_pivots) noexcept nogil:
    """Eliminate the first columns in place, as L diag(v) L': L below v, and then the Schur complement."""
    cdef Py_ssize_t d, e, p
    cdef vec entry
    cdef vec* row
    for d in range(size):
        row = matrix + triangle(d)
        for e in range(d):  # row holds L * v until it is complete
            row[e] = less_products(row[e], row, matrix + triangle(e), min(e, n_pivots))
        for p in range(min(d, n_pivots)):
            entry = row[p] / matrix[triangle(p) + p]
            row[d] -= entry * row[p]
            row[p] = entry


cdef inline vec invert_variance(vec* variance) noexcept nogil:
    """Turn v into the weight -1 / 2v of a squared gap. Returns the log density at a gap of 0."""
    cdef vec peak = splat(-0.5) * vlog(variance[0]) + splat(-0.5) * vlog(splat(2 * M_PI))
    variance[0] = splat(-0.5) / variance[0]
    return peak


cdef inline vec invert_pivots(vec* matrix, Py_ssize_t size) noexcept nogil:
    """`invert_variance` for each v of a factored matrix."""
    cdef Py_ssize_t d
    cdef vec peak = splat(0)
    for d in range(size):
        peak += invert_variance(matrix + triangle(d) + d)
    return peak
