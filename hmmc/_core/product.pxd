# A matrix whose entry (i, j) is at start[i * row + j * column].
ctypedef struct Strided:
    const double* start
    Py_ssize_t row, column

cdef void add_product(
    double* out, const double* initial, Py_ssize_t initial_row, Strided left, const double* right,
    Py_ssize_t rows, Py_ssize_t inner, Py_ssize_t columns, Py_ssize_t width,
) noexcept nogil
