from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy, memset

from hmmc._core.grid_block cimport BLOCK, VECTORS, load_where, look_up, pick, prefetch_ahead
from hmmc._core.vector cimport LANES, splat, vec


cdef enum Form:
    TWO_CLASSES  # a table, and a bit for each cell
    CLASSES  # a table, and a byte for each cell
    ARRAY
    LOG_ARRAY


cdef struct Field:
    Form form
    const double* values
    const void* classes
    Py_ssize_t n_cells
    bint mild  # a table with no zero, and no entry so small that it needs an exponent of its own


cdef class Likelihood:
    cdef Field field
    cdef const double* log_table
    cdef double least  # of a table's positive entries
    cdef readonly object values, classes  # the arrays behind `field`; an array form has no classes
    cdef object logs


cdef inline void read_block(const Field* field, Py_ssize_t block, uint32_t free, vec* out) noexcept nogil:
    """One block of a field. An array is read as zero in blocked cells, whatever it holds there."""
    cdef const double* values = field.values
    cdef double last_block[BLOCK]
    cdef int i
    if field.form == TWO_CLASSES:
        for i in range(VECTORS):
            out[i] = pick((<const uint32_t*>field.classes)[block], i, splat(values[1]), splat(values[0]))
    elif field.form == CLASSES:
        for i in range(VECTORS):
            out[i] = look_up(values, <const uint8_t*>field.classes + block * BLOCK + i * LANES)
    else:
        values += block * BLOCK
        prefetch_ahead(values)
        if (block + 1) * BLOCK > field.n_cells:  # the caller's array has no padding
            memset(last_block, 0, sizeof(last_block))
            values = <double*>memcpy(last_block, values, field.n_cells % BLOCK * sizeof(double))
        for i in range(VECTORS):
            out[i] = load_where(free, i, values)
