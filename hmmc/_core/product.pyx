"""The tile product on plain padded rows, compiled once for all the families that need it."""

from hmmc._core.tile cimport PANEL, Product, tile_product
from hmmc._core.vector cimport LANES


cdef void add_product(
    double* out, const double* initial, Py_ssize_t initial_row, Strided left, const double* right,
    Py_ssize_t rows, Py_ssize_t inner, Py_ssize_t columns, Py_ssize_t width,
) noexcept nogil:
    """out = initial + left right, in whole vectors. The rows of `out` and `right` lie `width` apart."""
    tile_product(Product(
        left=left.start, left_row=left.row, left_inner=left.column, right=right, right_inner=width,
        right_panel=PANEL * LANES, initial=initial, initial_row=initial_row, out=out, out_row=width,
        rows=rows, inner=inner, vectors=(columns + LANES - 1) // LANES, weights=NULL, second_weights=NULL,
        second_out=NULL,
    ))
