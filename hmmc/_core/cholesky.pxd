# Factoring one symmetric matrix as L diag(v) L', with its columns across the lanes.

from hmmc._core.moments cimport in_vectors
from hmmc._core.product cimport Strided, add_product
from hmmc._core.triangles cimport triangle
from hmmc._core.vector cimport LANES


cdef inline Py_ssize_t factoring_scratch(Py_ssize_t dims) noexcept nogil:
    return (dims + 2) * in_vectors(dims)


cdef inline bint factor_matrix(
    double* out, const double* matrix, Py_ssize_t dims, double lowering, double* scratch
) noexcept nogil:
    """Write a triangle of L below v, for a matrix whose diagonal is lowered by the share `lowering`.

    It reads the lower half. Returns whether each v is clear of zero by more than rounding.
    """
    cdef Py_ssize_t pitch = in_vectors(dims), d, e, first
    cdef double* inverses = scratch  # of v
    cdef double* negated = inverses + pitch  # a row of L
    cdef double* upper = negated + pitch  # diag(v) L'
    cdef double* row
    for d in range(dims):
        row, first = upper + d * pitch, d // LANES * LANES
        for e in range(first, pitch):
            row[e] = matrix[e * dims + d] if d <= e < dims else 0
        row[d] -= lowering * row[d]
        for e in range(d):
            out[triangle(d) + e] = upper[e * pitch + d] * inverses[e]
            negated[e] = -out[triangle(d) + e]
        if d:
            add_product(
                row + first, row + first, 0, Strided(negated, 0, 1), upper + first, 1, d, dims - first, pitch
            )
        if not row[d] > max(1e-15 * matrix[d * dims + d], 1e-305):
            return False
        out[triangle(d) + d], inverses[d] = row[d], 1 / row[d]
        for e in range(first, d):  # left of the diagonal, where later rows would take in its rounding
            row[e] = 0
    return True
