"""Python's lists as arrays, in one pass. NumPy would first survey every item for its type and shape.

Only the plain cases are taken. For any other the answer is None, and the caller goes the general way,
which also knows what to say about bad input.
"""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from hmmc._core.arrays cimport indices, new_vector

cnp.import_array()

cdef extern from "Python.h":  # on borrowed references, since counting them would double the cost
    PyObject* PyList_GetItem(PyObject* items, Py_ssize_t index) except NULL
    Py_ssize_t PyList_Size(PyObject* items)
    bint PyList_CheckExact(PyObject* item)
    bint PyLong_CheckExact(PyObject* item)
    bint PyFloat_Check(PyObject* item)
    double PyFloat_AsDouble(PyObject* item)
    long long PyLong_AsLongLongAndOverflow(PyObject* item, int* overflow)
    void Py_IncRef(PyObject* item)
    void Py_DecRef(PyObject* item)

cdef int64_t EXACT = 1LL << 53  # as floats, larger integers would run together

cdef enum Outcome:
    DONE
    NOT_WHOLE  # it needs floats
    NOT_PLAIN


cdef inline Outcome read_row(char* out, PyObject* row, Py_ssize_t size, int dtype) except *:
    cdef Py_ssize_t j
    cdef PyObject* item
    cdef int64_t whole
    cdef int overflow = 0
    for j in range(size):
        item = PyList_GetItem(row, j)
        if dtype == cnp.NPY_OBJECT:
            Py_IncRef(item)
            Py_DecRef((<PyObject**>out)[j])
            (<PyObject**>out)[j] = item
        elif PyLong_CheckExact(item):
            whole = PyLong_AsLongLongAndOverflow(item, &overflow)
            if overflow:
                return NOT_PLAIN
            if dtype == cnp.NPY_INT64:
                (<int64_t*>out)[j] = whole
            elif -EXACT <= whole <= EXACT:
                (<double*>out)[j] = whole
            else:
                return NOT_PLAIN
        elif item != <PyObject*>None and not PyFloat_Check(item):
            return NOT_PLAIN
        elif dtype == cnp.NPY_INT64:
            return NOT_WHOLE
        else:
            (<double*>out)[j] = NAN if item == <PyObject*>None else PyFloat_AsDouble(item)
    return DONE


cdef Outcome read_lists(cnp.ndarray array, list sequences, const Py_ssize_t* lengths) except *:
    cdef bint has_rows = cnp.PyArray_NDIM(array) == 2
    cdef Py_ssize_t width = cnp.PyArray_DIM(array, 1) if has_rows else 1, i, t
    cdef Py_ssize_t row_bytes = width * cnp.PyArray_ITEMSIZE(array)
    cdef char* out = cnp.PyArray_BYTES(array)
    cdef int dtype = cnp.PyArray_TYPE(array)
    cdef PyObject* sequence
    cdef PyObject* row
    cdef Outcome outcome = DONE
    for i in range(len(sequences)):
        sequence = PyList_GetItem(<PyObject*>sequences, i)
        for t in range(lengths[i] if has_rows else 1):
            row = PyList_GetItem(sequence, t) if has_rows else sequence
            if has_rows and not (PyList_CheckExact(row) and PyList_Size(row) == width):
                return NOT_PLAIN
            outcome = read_row(out + t * row_bytes, row, width if has_rows else lengths[i], dtype)
            if outcome != DONE:
                return outcome
        out += lengths[i] * row_bytes
    return DONE


def join_lists(list sequences not None):
    """Lists end to end, and their lengths.

    They hold numbers, lists of numbers, or a string and then anything. None among numbers is NaN.
    """
    cdef cnp.ndarray lengths = new_vector(len(sequences), cnp.NPY_INTP), joined
    cdef cnp.npy_intp[2] shape = [0, 1]
    cdef Py_ssize_t i
    cdef PyObject* item
    cdef Outcome outcome
    for i in range(len(sequences)):
        item = PyList_GetItem(<PyObject*>sequences, i)
        if not (PyList_CheckExact(item) and PyList_Size(item)):
            return None
        indices(lengths)[i] = PyList_Size(item)
        shape[0] += indices(lengths)[i]
    first = sequences[0][0] if sequences else ()
    if type(first) is list:
        shape[1] = len(first)
    for dtype in [cnp.NPY_OBJECT] if isinstance(first, str) else [cnp.NPY_INT64, cnp.NPY_DOUBLE]:
        joined = cnp.PyArray_EMPTY(1 + (type(first) is list), shape, dtype, 0)
        outcome = read_lists(joined, sequences, indices(lengths))
        if outcome != NOT_WHOLE:
            break
    return (joined, lengths) if outcome == DONE else None


def join_arrays(list sequences not None):
    """Contiguous arrays of numbers, of one type and width, end to end; and their lengths."""
    if not (sequences and cnp.PyArray_CheckExact(sequences[0])):
        return None
    cdef cnp.ndarray lengths = new_vector(len(sequences), cnp.NPY_INTP), first = sequences[0], part, joined
    cdef int ndim = cnp.PyArray_NDIM(first), dtype = cnp.PyArray_TYPE(first)
    if not (cnp.PyArray_ISNUMBER(first) and 1 <= ndim <= 2):
        return None
    cdef cnp.npy_intp[2] shape = [0, cnp.PyArray_DIM(first, 1) if ndim == 2 else 1]
    cdef Py_ssize_t i, size, row_bytes = shape[1] * cnp.PyArray_ITEMSIZE(first)
    for i in range(len(sequences)):
        item = sequences[i]
        if not cnp.PyArray_CheckExact(item):
            return None
        part = <cnp.ndarray>item
        if not (
            cnp.PyArray_NDIM(part) == ndim and cnp.PyArray_TYPE(part) == dtype and cnp.PyArray_DIM(part, 0)
            and cnp.PyArray_ISCARRAY_RO(part) and (ndim == 1 or cnp.PyArray_DIM(part, 1) == shape[1])
        ):
            return None
        indices(lengths)[i] = cnp.PyArray_DIM(part, 0)
        shape[0] += indices(lengths)[i]
    if len(sequences) == 1:
        return first, lengths
    joined = cnp.PyArray_EMPTY(ndim, shape, dtype, 0)
    cdef char* out = cnp.PyArray_BYTES(joined)
    for i in range(len(sequences)):
        size = indices(lengths)[i] * row_bytes
        memcpy(out, cnp.PyArray_DATA(<cnp.ndarray>sequences[i]), size)
        out += size
    return joined, lengths
