# Gaussian arithmetic for one vector of states. Four observations share each load of a parameter.
# Symmetric matrices are packed lower triangles, with a vector for each entry.

from libc.math cimport INFINITY

from hmmc._core.vector cimport choose, equal, load, prefetch, splat, store, vec


cdef inline Py_ssize_t triangle(Py_ssize_t d) noexcept nogil:
    """Where row d of a packed lower triangle begins."""
    return d * (d + 1) // 2


cdef inline Py_ssize_t entry_of(Py_ssize_t d, Py_ssize_t e) noexcept nogil:
    return triangle(max(d, e)) + min(d, e)


cdef inline void factor(vec* matrix, Py_ssize_t size, Py_ssize_t n_pivots) noexcept nogil:
    """Eliminate the first columns in place: L below v, and beyond them the Schur complement."""
    cdef Py_ssize_t d, e, p
    cdef vec entry
    cdef vec* row
    for d in range(size):
        row = matrix + triangle(d)
        for e in range(d):  # row holds L * v until it is complete
            entry = row[e]
            for p in range(min(e, n_pivots)):
                entry -= row[p] * matrix[triangle(e) + p]
            row[e] = entry
        for p in range(min(d, n_pivots)):
            entry = row[p] / matrix[triangle(p) + p]
            row[d] -= entry * row[p]
            row[p] = entry


cdef inline void log_densities(
    double* out, const double* x, Py_ssize_t n, Py_ssize_t dims, bint full, Py_ssize_t width,
    const vec* means, const vec* factors, vec* z, const char* upcoming, Py_ssize_t pace,
) noexcept nogil:
    """`factors` holds the log of the normalising constant, then L with -1 / 2v on its diagonal.

    Meanwhile it asks for `pace` bytes a row of `upcoming` data, which a burst would have to wait for.
    """
    cdef vec sums[4]
    cdef vec gaps[4]
    cdef const double* rows[4]
    cdef const vec* entry
    cdef Py_ssize_t t, r, d, e
    for t in range(0, n, 4):
        for r in range(4):
            rows[r], sums[r] = x + min(t + r, n - 1) * dims, factors[0]
        entry = factors + 1
        prefetch(upcoming, t * pace, 4 * pace)
        for d in range(dims):
            for r in range(4):
                gaps[r] = splat(rows[r][d]) - means[d]
            if full:
                for e in range(d):
                    for r in range(4):
                        gaps[r] -= entry[e] * z[e * 4 + r]
                entry += d
                for r in range(4):
                    z[d * 4 + r] = gaps[r]
            for r in range(4):
                sums[r] += gaps[r] * entry[0] * gaps[r]
            entry += 1
        for r in range(4):
            if full:  # gaps that overflowed may have cancelled to NaN
                sums[r] = choose(equal(sums[r], sums[r]), sums[r], splat(-INFINITY))
            store(out + min(t + r, n - 1) * width, sums[r])


cdef inline void add_to(double* total, vec amount) noexcept nogil:
    store(total, load(total) + amount)


cdef inline vec inner(const vec* a, const vec* b) noexcept nogil:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


cdef inline void add_moments(
    double* totals, const double* posteriors, const double* x, Py_ssize_t n, Py_ssize_t dims, bint full,
    Py_ssize_t width, const vec* means, vec* z,
) noexcept nogil:
    cdef vec mass[4]
    cdef vec weighted[4]
    cdef vec gaps[4]
    cdef const double* rows[4]
    cdef double* second
    cdef Py_ssize_t t, r, d, e
    for t in range(0, n, 4):
        for r in range(4):
            rows[r] = x + min(t + r, n - 1) * dims
            mass[r] = load(posteriors + (t + r) * width) if t + r < n else splat(0)
        add_to(totals, (mass[0] + mass[1]) + (mass[2] + mass[3]))
        second = totals + (1 + dims) * width
        for d in range(dims):
            for r in range(4):
                gaps[r] = splat(rows[r][d]) - means[d]
                weighted[r] = mass[r] * gaps[r]
            add_to(totals + (1 + d) * width, (weighted[0] + weighted[1]) + (weighted[2] + weighted[3]))
            if full:
                for e in range(d):
                    add_to(second, inner(weighted, z + e * 4))
                    second += width
                for r in range(4):
                    z[d * 4 + r] = gaps[r]
            add_to(second, inner(weighted, gaps))
            second += width
