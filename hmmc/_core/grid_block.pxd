# The block primitives of src_c/grid.h. A grid of any dimension is one flat array, cut into such blocks.

from libc.stdint cimport uint8_t, uint32_t

from hmmc._core.vector cimport vec


cdef extern from "grid.h" nogil:
    enum:
        BLOCK
        VECTORS
    const uint32_t ALL_CELLS "UINT32_MAX"
    const double LOG2_HEAD, LOG2_TAIL

    vec pick(uint32_t cells, int index, vec yes, vec no)
    vec load_where(uint32_t cells, int index, const double* block)
    void prefetch_ahead(const double* block)
    vec look_up(const double* table, const uint8_t* codes)
    vec look_up_nibbles(const double* table, const uint8_t* codes)
    void store_streaming(double* target, vec x)
    void finish_streaming()
    vec power_of_two(vec n, int lift)
    vec exponent_of(vec x)
    vec mantissa_of(vec x)
    vec nearest_whole(vec x)
