# Gauss-Jordan elimination, for systems so small that a call to LAPACK would outweigh them.

cdef inline void eliminate(
    double* matrix, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t pivot
) noexcept nogil:
    """Clear the pivot's column. No rows are exchanged, which suits Gram matrices and M-matrices."""
    cdef Py_ssize_t i, j
    cdef double* own = matrix + pivot * columns
    cdef double factor = 1 / own[pivot]
    for j in range(columns):
        own[j] *= factor
    for i in range(rows):
        factor = matrix[i * columns + pivot] if i != pivot else 0
        for j in range(columns):
            matrix[i * columns + j] -= factor * own[j]
