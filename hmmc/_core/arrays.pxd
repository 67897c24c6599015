# Memory for kernels. NumPy's C API costs a tenth of a memoryview, which decides short calls.

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize
from cpython.module cimport PyImport_ImportModule

from hmmc._core.blocks cimport lease

cdef extern from *:
    """
    #ifdef HMMC_SANITIZE
    #include <sanitizer/asan_interface.h>
    #define hmmc_forbid __asan_poison_memory_region
    #define HMMC_SANITIZED 1
    #else
    #define hmmc_forbid(start, size)
    #define HMMC_SANITIZED 0
    #endif
    """
    const bint SANITIZED "HMMC_SANITIZED"
    void forbid "hmmc_forbid"(void* start, size_t size)  # AddressSanitizer then reports any access


cdef inline int require_room(double n_bytes) except -1:
    if n_bytes > 1 << 28:  # in a container, the allocation would succeed and its use be fatal
        PyImport_ImportModule("hmmc._memory").require_memory(n_bytes, "an array for this request")
    return 0


cdef inline cnp.ndarray new_vector(cnp.npy_intp size, int dtype):
    require_room(size * (1.0 if dtype == cnp.NPY_UINT8 else 8.0))
    return cnp.PyArray_EMPTY(1, &size, dtype, 0)


cdef inline cnp.ndarray new_matrix(cnp.npy_intp rows, cnp.npy_intp columns):
    cdef cnp.npy_intp[2] shape = [rows, columns]
    require_room(8.0 * rows * columns)
    return cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)


cdef inline double* doubles(cnp.ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


cdef inline Py_ssize_t* indices(cnp.ndarray array) noexcept:
    return <Py_ssize_t*>cnp.PyArray_DATA(array)


cdef inline void* reserve_bytes(list owner, Py_ssize_t size) except NULL:
    """Uninitialised memory that starts on a cache line and lives as long as `owner`."""
    cdef char* start
    cdef size_t alignment = 64 if size < 1 << 20 else 1 << 21
    cdef size_t slack = 2 * alignment
    if size < 1 << 16:
        block = PyBytes_FromStringAndSize(NULL, size + slack)
        start = PyBytes_AsString(block)
        owner.append(block)
    else:
        start = lease(owner, size + slack)
    cdef size_t before = alignment - (<size_t>start & (alignment - 1))
    forbid(start, before)
    forbid(start + before + size, slack - before)
    return start + before


cdef inline double* reserve(list owner, Py_ssize_t size) except NULL:
    return <double*>reserve_bytes(owner, size * sizeof(double))
