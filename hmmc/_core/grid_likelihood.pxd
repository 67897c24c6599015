from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy, memset

from hmmc._core.grid_block cimport BLOCK, VECTORS, load_where, look_up, look_up_nibbles, pick, prefetch_ahead
from hmmc._core.vector cimport LANES, splat, vec


cdef enum Form:
    TWO_CLASSES  # a table, and a bit for each cell
    FEW_CLASSES  # a table, and four bits for each cell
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
    cdef object tables


# Given a literal `form`, these leave a kernel's block in registers.

cdef inline const double* block_values(const Field* field, Form form, Py_ssize_t block,
                                       double* spare_block) noexcept nogil:
    """What `read_vector` needs: the table, or the block's part of the array."""
    if form < ARRAY:
        return field.values
    cdef const double* values = field.values + block * BLOCK
    prefetch_ahead(values)
    if (block + 1) * BLOCK <= field.n_cells:
        return values
    memset(spare_block, 0, BLOCK * sizeof(double))  # the caller's array has no padding
    return <double*>memcpy(spare_block, values, field.n_cells % BLOCK * sizeof(double))


cdef inline vec read_vector(const Field* field, Form form, const double* values, Py_ssize_t block,
                            uint32_t free, int i) noexcept nogil:
    """Vector i of a block. An array is read as zero in blocked cells, whatever it holds there."""
    if form == TWO_CLASSES:
        return pick((<const uint32_t*>field.classes)[block], i, splat(values[1]), splat(values[0]))
    if form == FEW_CLASSES:
        return look_up_nibbles(values, <const uint8_t*>field.classes + block * (BLOCK // 2)
                               + i * (LANES // 2))
    if form == CLASSES:
        return look_up(values, <const uint8_t*>field.classes + block * BLOCK + i * LANES)
    return load_where(free, i, values)


cdef inline void read_block(const Field* field, Py_ssize_t block, uint32_t free, vec* out) noexcept nogil:
    """For a kernel that is too large to gain from being compiled for each form."""
    cdef double spare_block[BLOCK]
    cdef Form form = field.form
    cdef const double* values = block_values(field, form, block, spare_block)
    cdef int i
    for i in range(VECTORS):
        out[i] = read_vector(field, form, values, block, free, i)
