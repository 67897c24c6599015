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
    if size < 1 << 20:  # quicker to get; NumPy's large blocks are quicker to use, being in huge pages
        block = PyBytes_FromStringAndSize(NULL, size + 64)
        start = PyBytes_AsString(block)
    else:
        block = new_vector(size + 64, cnp.NPY_UINT8)
        start = cnp.PyArray_DATA(block)
    owner.append(block)
    return <void*>((<size_t>start + 63) & ~<size_t>63)


cdef inline double* reserve(list owner, Py_ssize_t size) except NULL:
    return <double*>reserve_bytes(owner, size * sizeof(double))
