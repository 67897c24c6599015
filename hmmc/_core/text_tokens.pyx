"""Between sentences of strings and the arrays of numbers that the decoder works on."""

import numpy as np

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_New, PyList_SetItem
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int32_t, int64_t

cnp.import_array()

cdef extern from "Python.h":
    tuple pack_pair "PyTuple_Pack"(Py_ssize_t size, PyObject* first, PyObject* second)
    void PyObject_GC_UnTrack(void* container)


cdef inline int32_t number_of(dict numbers, key) except -1:
    cdef PyObject* found = PyDict_GetItemWithError(numbers, key)
    if found:
        return <object>found
    numbers[key] = len(numbers)
    return len(numbers) - 1


def flatten(list sentences, int64_t first=0):
    """All the items in one list, and the bounds of the sentences. Errors count sentences from `first`."""
    cdef cnp.npy_intp index, size = len(sentences) + 1
    cdef cnp.ndarray bounds = cnp.PyArray_ZEROS(1, &size, cnp.NPY_INT64, 0)
    cdef int64_t* bound = <int64_t*>cnp.PyArray_DATA(bounds)
    cdef list items = []
    for index, sentence in zip(range(size - 1), sentences):
        if type(sentence) is not list and (isinstance(sentence, (str, bytes)) or not np.iterable(sentence)):
            raise TypeError(f"sentence {first + index} must be a list of tokens, not {repr(sentence)[:60]}")
        items.extend(sentence)
        bound[index + 1] = len(items)
    return items, bounds


def number_pairs(list pairs):
    """Number the words and the tags in order of appearance. Also gives the first bad pair's index, or -1."""
    cdef dict words = {}, tags = {}
    cdef int64_t index, bad = -1
    cdef int32_t[:, ::1] numbers = np.empty((2, len(pairs)), np.int32)
    for index in range(numbers.shape[1]):
        pair = pairs[index]
        try:
            word, tag = pair
            if isinstance(word, str) and tag is not None and not isinstance(pair, (str, dict, set)):
                numbers[0, index], numbers[1, index] = number_of(words, word), number_of(tags, tag)
                if index % 65536 == 0:
                    PyErr_CheckSignals()
                continue
        except (TypeError, ValueError):
            pass
        bad = index
        break
    return list(words), list(tags), numbers.base, bad


def look_up(list tokens, dict vocabulary):
    """Each token's number, and the distinct unknown words, of which the k-th has the number ~k."""
    cdef cnp.npy_intp index, size = len(tokens)
    cdef cnp.ndarray symbols = cnp.PyArray_EMPTY(1, &size, cnp.NPY_INT32, 0)
    cdef int32_t* symbol = <int32_t*>cnp.PyArray_DATA(symbols)
    cdef dict unknown = {}
    cdef PyObject* found
    for index in range(size):
        token = tokens[index]
        if type(token) is not str and not isinstance(token, str):
            raise TypeError(f"a token must be a string, not {repr(token)[:60]}")
        found = PyDict_GetItemWithError(vocabulary, token)
        symbol[index] = <int32_t><object>found if found else ~number_of(unknown, token)
    return symbols, list(unknown)


def label(cnp.ndarray states, cnp.ndarray bounds, list state_tags, list tokens):
    """A list for each sentence: of (token, tag), or of tags alone if `tokens` is None."""
    cdef const int32_t* state = <int32_t*>cnp.PyArray_DATA(states)
    cdef const int64_t* bound = <int64_t*>cnp.PyArray_DATA(bounds)
    cdef int64_t index, position
    cdef list sentences = []
    for index in range(cnp.PyArray_SIZE(bounds) - 1):
        sentence = PyList_New(bound[index + 1] - bound[index])
        for position in range(bound[index], bound[index + 1]):
            item = tag = state_tags[state[position]]
            if tokens is not None:
                token = tokens[position]
                item = pack_pair(2, <PyObject*>token, <PyObject*>tag)
                if type(token) is str and type(tag) is str:  # in no cycle, so spare the collector
                    PyObject_GC_UnTrack(<PyObject*>item)
            Py_INCREF(item)
            PyList_SetItem(sentence, position - bound[index], item)
        sentences.append(sentence)
    return sentences
