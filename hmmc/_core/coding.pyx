"""Symbols as integer codes.

A dict has the last word on which symbols are equal. But symbols repeat, and the same bytes are the same
symbol, be they characters, a number or an object's address. So a small table remembers, by a hash of
those bytes, a row that held them and the code that it got.
"""

import numpy as np

from hmmc._core.categorical import MISSING

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.dict cimport PyDict_GetItemWithError
from cpython.list cimport PyList_GetItem
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_FromOrdinal
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, memcpy

from hmmc._core.arrays cimport doubles, indices, new_vector, reserve_bytes
from hmmc._core.checks cimport as_floats

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_GETITEM(cnp.ndarray array, const char* item)

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15
cdef Py_ssize_t BLOCK = 1 << 16  # symbols between checks for signals

ctypedef struct Seen:
    const char* item
    uint64_t digest
    int64_t code


cdef inline uint64_t digest_of(const char* item, Py_ssize_t size) noexcept:
    """No two items of up to 8 bytes share one."""
    cdef uint64_t digest = 0, word = 0
    cdef Py_ssize_t j
    for j in range(size // 8):
        memcpy(&word, item + 8 * j, 8)
        digest = (digest ^ digest >> 32 ^ word) * GOLDEN
    word = 0
    if size % 8 == 4:
        memcpy(&word, item + size - 4, 4)
    else:
        for j in range(size - size % 8, size):
            word = word << 8 | <unsigned char>item[j]
    return (digest ^ digest >> 32 ^ word) * GOLDEN if size % 8 else digest


cdef int walk(dict index, cnp.ndarray symbols, int64_t* codes) except -1:
    """Write each symbol's code. Without `codes`, enter each new symbol in the index, with its row."""
    if cnp.PyArray_NDIM(symbols) != 1:
        raise ValueError("symbols must be flat")
    cdef Py_ssize_t n = len(symbols), size = cnp.PyArray_ITEMSIZE(symbols), t, bits = 4
    cdef Py_ssize_t stride = cnp.PyArray_STRIDE(symbols, 0)
    cdef bint is_character = size == 4 and cnp.PyArray_TYPE(symbols) == cnp.NPY_UNICODE
    cdef int ordinal = 0
    if cnp.PyArray_ISBYTESWAPPED(symbols):
        symbols = symbols.astype(symbols.dtype.newbyteorder())
        stride = size
    while bits < 14 and 1 << bits < n:
        bits += 1
    cdef list memory = []
    cdef Seen* table = <Seen*>reserve_bytes(memory, sizeof(Seen) << bits)
    cdef Seen* seen
    cdef const char* item = cnp.PyArray_BYTES(symbols)
    cdef uint64_t digest
    missing = MISSING
    for t in range(1 << bits):
        table[t].item = NULL
    for t in range(n):
        digest = digest_of(item, size)
        seen = table + (digest >> (64 - bits))
        if seen.item == NULL or seen.digest != digest or (size > 8 and memcmp(seen.item, item, size)):
            if is_character:  # NumPy is slow at these
                memcpy(&ordinal, item, 4)
                symbol = PyUnicode_FromOrdinal(ordinal) if ordinal else ""
            else:
                symbol = PyArray_GETITEM(symbols, item)
            try:
                code = index.setdefault(symbol, t) if codes == NULL else index.get(symbol, missing)
            except TypeError as error:
                raise ValueError(f"symbols must be hashable ({error})") from None
            seen[0] = Seen(item, digest, code)
        if codes != NULL:
            codes[t] = seen.code
        if t & (BLOCK - 1) == 0:
            PyErr_CheckSignals()
        item += stride
    return 0


def look_up(dict index not None, cnp.ndarray symbols not None):
    """Codes, with MISSING for any symbol that the index lacks."""
    cdef cnp.ndarray codes = new_vector(len(symbols), cnp.NPY_INT64)
    walk(index, symbols, <int64_t*>cnp.PyArray_DATA(codes))
    return codes


def look_up_words(dict index not None, list words not None):
    """The codes of a list of strings, or of lists of them, and those lists' lengths. Otherwise None.

    Words are mostly distinct objects, which the table of addresses would not find again.
    """
    cdef bint nested = len(words) and type(words[0]) is list
    cdef list sequences = words[:] if nested else [words], sequence
    cdef cnp.ndarray lengths = new_vector(len(sequences), cnp.NPY_INTP)
    cdef Py_ssize_t n_steps = 0, i, t
    for i in range(len(sequences)):
        if type(sequences[i]) is not list or not sequences[i] or type(sequences[i][0]) is not str:
            return None
        indices(lengths)[i] = len(sequences[i])
        n_steps += indices(lengths)[i]
    cdef cnp.ndarray codes = new_vector(n_steps, cnp.NPY_INT64)
    cdef int64_t* out = <int64_t*>cnp.PyArray_DATA(codes)
    cdef int64_t missing = MISSING
    cdef PyObject* code
    for i in range(len(sequences)):
        sequence = sequences[i]
        for t in range(indices(lengths)[i]):
            word = <object>PyList_GetItem(sequence, t)
            if type(word) is not str and word is not None:
                return None
            code = PyDict_GetItemWithError(index, word)
            out[t] = missing if code == NULL else <object>code
            if t & (BLOCK - 1) == 0:
                PyErr_CheckSignals()
        out += indices(lengths)[i]
    return codes, lengths if nested and n_steps > len(sequences) else None  # not for a column


def first_rows(cnp.ndarray symbols not None):
    """Each distinct symbol, in the order in which they come, with the first row that holds it."""
    cdef dict rows = {}
    walk(rows, symbols, NULL)
    return rows


def same_objects(items, cnp.ndarray kept not None):
    """Whether a list or an array holds the very objects that the array `kept` does."""
    cdef Py_ssize_t n = cnp.PyArray_SIZE(kept), i
    cdef PyObject** objects = <PyObject**>cnp.PyArray_DATA(kept)
    if type(items) is list and len(<list>items) == n:
        for i in range(n):
            if PyList_GetItem(items, i) != objects[i]:
                return False
        return True
    return (
        cnp.PyArray_CheckExact(items) and cnp.PyArray_TYPE(items) == cnp.NPY_OBJECT
        and cnp.PyArray_ISCARRAY_RO(items) and cnp.PyArray_SAMESHAPE(items, kept)
        and not memcmp(cnp.PyArray_DATA(items), objects, n * sizeof(PyObject*))
    )


def whole_codes(numbers, str name):
    """Flat floats as integers, with MISSING for NaN."""
    cdef cnp.ndarray floats = as_floats(numbers, name), codes = new_vector(np.size(floats), cnp.NPY_INT64)
    cdef const double* values = doubles(floats)
    cdef int64_t* out = <int64_t*>cnp.PyArray_DATA(codes)
    cdef int64_t missing = MISSING, code
    cdef Py_ssize_t t
    cdef double value
    for t in range(len(codes)):
        value = values[t]
        code = <int64_t>(value if fabs(value) <= 2.0**53 else 0)
        if (value < code) | (value > code):
            raise ValueError(f"row {t} of {name} holds {value:g}, which is not an integer")
        out[t] = code + (missing & -<int64_t>(value != value))  # gaps come at random, so no branch
    return codes
