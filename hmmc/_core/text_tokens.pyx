"""Between sentences of strings and the arrays of numbers that the decoder works on."""

import numpy as np

cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_New, PyList_SetItem
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.unicode cimport PyUnicode_Compare
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from hmmc._core.key_table cimport KeyTable, add_key, fetch_key, find_key, prefetch, resize_keys, scatter

cnp.import_array()

cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()

cdef enum:
    BLOCK = 64
    PAIR_BITS = 15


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
            missing = tag is None or tag != tag
            if isinstance(word, str) and not missing and not isinstance(pair, (str, dict, set)):
                numbers[0, index], numbers[1, index] = number_of(words, word), number_of(tags, tag)
                if index % 65536 == 0:
                    PyErr_CheckSignals()
                continue
        except (TypeError, ValueError):
            pass
        bad = index
        break
    return list(words), list(tags), numbers.base, bad


cdef class Vocabulary:
    """Finds words as a dict would, but a block at a time, so that their waits on memory overlap."""

    cdef KeyTable numbers  # by hash; a word whose hash is taken has the next free one
    cdef cnp.ndarray words

    def __cinit__(self, list words):
        cdef uint64_t key
        self.words = np.fromiter(words, object)
        resize_keys(&self.numbers, len(words).bit_length() + 1)
        for word in words:
            key = <Py_ssize_t>hash(word)
            while find_key(&self.numbers, key) >= 0:
                key += 1
            add_key(&self.numbers, key)

    def __dealloc__(self):
        free(self.numbers.slots)

    def look_up(self, list tokens):
        """Each token's number, and the distinct unknown words, of which the k-th has the number ~k."""
        cdef cnp.npy_intp t, block, first, end, size = len(tokens)
        cdef cnp.ndarray symbols = cnp.PyArray_EMPTY(1, &size, cnp.NPY_INT32, 0)
        cdef int32_t* symbol = <int32_t*>cnp.PyArray_DATA(symbols)
        cdef PyObject** words = <PyObject**>cnp.PyArray_DATA(self.words)
        cdef uint64_t[BLOCK] keys
        cdef dict unknown = {}
        for block in range((size + BLOCK - 1) // BLOCK):
            first, end = block * BLOCK, min(block * BLOCK + BLOCK, size)
            for t in range(first, end):
                token = tokens[t]
                if not isinstance(token, str):
                    raise TypeError(f"a token must be a string, not {repr(token)[:60]}")
                keys[t - first] = <Py_ssize_t>hash(token)
                fetch_key(&self.numbers, keys[t - first])
            for t in range(first, end):
                symbol[t] = find_key(&self.numbers, keys[t - first])
                prefetch(words + max(symbol[t], 0))
            for t in range(first, end):
                prefetch(words[max(symbol[t], 0)])
                prefetch(<char*>words[max(symbol[t], 0)] + 56)  # its characters follow its header
            for t in range(first, end):
                token = tokens[t]
                while symbol[t] >= 0 and PyUnicode_Compare(token, <object>words[symbol[t]]):
                    keys[t - first] += 1
                    symbol[t] = find_key(&self.numbers, keys[t - first])
                if symbol[t] < 0:
                    symbol[t] = ~number_of(unknown, token)
        return symbols, list(unknown)


cdef class Labeller:
    """Turns states into tags.

    A new tuple for each token would cost as much as decoding it, mostly by waking the garbage
    collector. So the last (word, tag) to land in each slot of a small table is handed out again.
    """

    cdef list state_tags, pairs
    cdef int64_t[1 << PAIR_BITS] pair_keys

    def __cinit__(self, list state_tags):
        self.state_tags, self.pairs = state_tags, [None] * (1 << PAIR_BITS)

    cdef inline object pair(self, token, int32_t symbol, int32_t state):
        if symbol < 0 or type(token) is not str:
            return token, self.state_tags[state]
        cdef int64_t key = <int64_t>symbol << 32 | state
        cdef int64_t slot = scatter(key, PAIR_BITS)
        if self.pair_keys[slot] != key:  # never 0, since no token is in state 0
            self.pairs[slot], self.pair_keys[slot] = (token, self.state_tags[state]), key
        return self.pairs[slot]

    def label(self, cnp.ndarray states, cnp.ndarray symbols, cnp.ndarray bounds, list tokens):
        """A list for each sentence: of (token, tag), or of tags alone if `tokens` is None."""
        cdef const int32_t* state = <int32_t*>cnp.PyArray_DATA(states)
        cdef const int32_t* symbol = <int32_t*>cnp.PyArray_DATA(symbols)
        cdef const int64_t* bound = <int64_t*>cnp.PyArray_DATA(bounds)
        cdef int64_t index, t
        cdef list sentences = []
        # Many small collections would soon bring on a full one, which walks the caller's whole corpus.
        cdef bint collecting = PyGC_Disable()
        try:
            for index in range(cnp.PyArray_SIZE(bounds) - 1):
                sentence = PyList_New(bound[index + 1] - bound[index])
                for t in range(bound[index], bound[index + 1]):
                    if tokens is None:
                        item = self.state_tags[state[t]]
                    else:
                        item = self.pair(tokens[t], symbol[t], state[t])
                    Py_INCREF(item)
                    PyList_SetItem(sentence, t - bound[index], item)
                sentences.append(sentence)
        finally:
            if collecting:
                PyGC_Enable()
        return sentences
