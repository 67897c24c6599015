# Gaussian rows with gaps.
#
# Rows that lack the same columns are factored anew with their observed columns first. That gives their
# marginal density, and leaves behind the conditional mean and covariance of the others for EM.

from libc.math cimport isnan

from hmmc._core.chain cimport CHUNK
from hmmc._core.rows cimport all_finite
from hmmc._core.triangles cimport entry_of, factor, less_products, triangle
from hmmc._core.vector cimport splat, vec, vectors

# The rows of a chunk that lack the same columns, and a vector of states' covariance in their order.
ctypedef struct Pattern:
    Py_ssize_t rows[CHUNK + 1]
    bint listed[CHUNK + 1]  # by this pattern or an earlier one
    Py_ssize_t n_rows, n_observed
    Py_ssize_t* order  # the observed columns, and then the missing ones
    vec* matrix
    vec* z


cdef inline bint same_gaps(const double* a, const double* b, Py_ssize_t dims) noexcept nogil:
    cdef Py_ssize_t d
    for d in range(dims):
        if (a[d] == a[d]) != (b[d] == b[d]):
            return False
    return True


cdef inline void begin_patterns(
    Pattern* pattern, const double* x, Py_ssize_t n, Py_ssize_t dims, double* scratch
) noexcept nogil:
    cdef Py_ssize_t t
    pattern.order, pattern.z = <Py_ssize_t*>scratch, vectors(scratch) + dims
    pattern.matrix = pattern.z + dims
    for t in range(n):
        pattern.listed[t] = all_finite(x + t * dims, dims)


cdef inline bint next_pattern(Pattern* pattern, const double* x, Py_ssize_t n, Py_ssize_t dims) noexcept nogil:
    cdef Py_ssize_t t, d, first_missing = dims
    cdef const double* model = NULL
    pattern.n_rows = pattern.n_observed = 0
    for t in range(n):
        if not pattern.listed[t] and (model == NULL or same_gaps(model, x + t * dims, dims)):
            model, pattern.rows[pattern.n_rows], pattern.listed[t] = x + t * dims, t, True
            pattern.n_rows += 1
    for d in range(dims if pattern.n_rows else 0):
        if isnan(model[d]):
            first_missing -= 1
            pattern.order[first_missing] = d
        else:
            pattern.order[pattern.n_observed] = d
            pattern.n_observed += 1
    return pattern.n_rows > 0


cdef inline void factor_pattern(Pattern* pattern, const vec* covariances, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t d, e
    for d in range(size):
        for e in range(d + 1):
            pattern.matrix[triangle(d) + e] = covariances[entry_of(pattern.order[d], pattern.order[e])]
    factor(pattern.matrix, size, pattern.n_observed)


cdef inline void whiten_pattern(
    Pattern* pattern, const double* row, const vec* means, Py_ssize_t size
) noexcept nogil:
    """For missing columns below `size`, z is mean - E[x]."""
    cdef Py_ssize_t d, column
    cdef vec gap
    for d in range(size):
        column = pattern.order[d]
        gap = splat(row[column]) - means[column] if d < pattern.n_observed else splat(0)
        pattern.z[d] = less_products(gap, pattern.matrix + triangle(d), pattern.z, min(d, pattern.n_observed))
