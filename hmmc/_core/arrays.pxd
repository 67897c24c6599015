# Memory for kernels. NumPy's C API costs a tenth of a memoryview, which decides short calls.

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AsString, PyBytes_FromStringAndSize


cdef inline cnp.ndarray new_vector(cnp.npy_intp size, int dtype):
    return cnp.PyArray_EMPTY(1, &size, dtype, 0)


cdef inline cnp.ndarray new_matrix(cnp.npy_intp rows, cnp.npy_intp columns):
    cdef cnp.npy_intp[2] shape = [rows, columns]
    return cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)


cdef inline double* doubles(cnp.ndarray array) noexcept:
    return <double*>cnp.PyArray_DATA(array)


cdef inline Py_ssize_t* indices(cnp.ndarray array) noexcept:
    return <Py_ssize_t*>cnp.PyArray_DATA(array)


cdef inline void* reserve_bytes(list owner, Py_ssize_t size) except NULL:
    """Uninitialised memory that starts on a cache line and lives as long as `owner`."""
    cdef void* start
    cdef size_t alignment = 64 if size < 1 << 20 else 1 << 21
    if alignment == 64:
        block = PyBytes_FromStringAndSize(NULL, size + alignment)
        start = PyBytes_AsString(block)
    else:  # NumPy asks for huge pages, whose first touch is far cheaper
        block = new_vector(size + 2 * alignment, cnp.NPY_UINT8)
        start = cnp.PyArray_DATA(block)
    owner.append(block)
    return <void*>((<size_t>start + alignment - 1) & ~(alignment - 1))


cdef inline double* reserve(list owner, Py_ssize_t size) except NULL:
    return <double*>reserve_bytes(owner, size * sizeof(double))
