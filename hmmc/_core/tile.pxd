# The register-blocked product of src_c/tile.h.

cdef extern from "tile.h" nogil:
    enum:
        PANEL
        LONG_SUM
        WEIGHTED
        BOTH
        MAX_PLUS

    ctypedef struct Product:
        const double* left
        const double* right
        const double* initial
        const double* weights
        const double* second_weights
        double* out
        double* second_out
        Py_ssize_t rows, inner, vectors
        Py_ssize_t left_row, left_inner, right_inner, right_panel, initial_row, out_row

    void tile_product(Product product)
    double tile_recurrence(Product product, int mode, Py_ssize_t steps, Py_ssize_t advance)
