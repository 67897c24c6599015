# The vector layer of src_c/. Cython takes `vec` for a double, and so passes + - * / through to C.

cdef extern from "vector.h" nogil:
    enum: LANES
    ctypedef double vec
    ctypedef long long mask

    vec splat(double x)
    vec splat_integer(long long n)
    vec load(const double* source)
    vec load_strided(const double* source, Py_ssize_t stride)
    void store(double* target, vec x)
    vec* vectors(const double* row)
    double lane(vec x, int index)
    vec lane_numbers()
    mask less(vec a, vec b)
    mask equal(vec a, vec b)
    vec choose(mask where, vec yes, vec no)
    vec vmax(vec a, vec b)
    vec vmin(vec a, vec b)
    vec max_across(vec x)
    vec sum_across(vec x)
    double hmax(vec x)
    double hmin(vec x)
    double hsum(vec x)

cdef extern from "elementary.h" nogil:
    vec vexp(vec x)
    vec vlog(vec x)
    const double LOG2_HEAD, LOG2_TAIL

cdef extern from "exponents.h" nogil:
    vec power_of_two(vec n, int lift)
    vec nearest_whole(vec x)

cdef extern from "cpu.h" nogil:
    unsigned flush_denormals()
    void restore_float_mode(unsigned mode)
    void prefetch(const void* start, long long offset, long long size)
    long long take_ticket(long long* counter)
