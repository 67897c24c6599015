"""Between sentences of strings and the arrays of numbers that the decoder works on."""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GetItem, PyList_New, PyList_SetItem
from cpython.object cimport Py_EQ, PyObject
from cpython.ref cimport Py_INCREF
from cpython.unicode cimport PyUnicode_Compare
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from hmmc._core.key_table cimport KeyTable, add_key, fetch_key, find_key, prefetch, resize_keys, scatter

cnp.import_array()

cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()
    # On bare pointers, since counting a reference would wait for the object.
    bint PyTuple_CheckExact(PyObject* item)
    Py_ssize_t PyTuple_Size(PyObject* pair)
    PyObject* PyTuple_GetItem(PyObject* pair, Py_ssize_t index)
    int PyObject_RichCompareBool(PyObject* a, PyObject* b, int operation) except -1

cdef enum:
    AHEAD = 8  # items that are on their way from memory
    BLOCK = 64
    PAIR_BITS = 15


cdef inline int32_t number_of(dict numbers, key) except -1:
    cdef PyObject* found = PyDict_GetItemWithError(numbers, key)
    if found:
        return <object>found
    numbers[key] = len(numbers)
    return len(numbers) - 1


cdef bint is_sentence(items) except -1:
    """Not a string, nor a set, nor a dict or table, which would give its keys."""
    if isinstance(items, (str, bytes, set, frozenset, dict)):
        return False
    return type(items) is tuple or (np.iterable(items) and not hasattr(items, "columns"))


def flatten(list sentences, int64_t first=0):
    """All the items in one list, and the bounds of the sentences. Errors count sentences from `first`."""
    cdef cnp.npy_intp index, size = len(sentences) + 1
    cdef cnp.ndarray bounds = cnp.PyArray_ZEROS(1, &size, cnp.NPY_INT64, 0)
    cdef int64_t* bound = <int64_t*>cnp.PyArray_DATA(bounds)
    cdef list items = []
    for index in range(size - 1):
        sentence = sentences[index]
        if type(sentence) is not list and not is_sentence(sentence):
            raise TypeError(f"sentence {first + index} must be a list of tokens, not {repr(sentence)[:60]}")
        items.extend(sentence)
        bound[index + 1] = len(items)
    return items, bounds


cdef inline void fetch_string(PyObject* string) noexcept:
    prefetch(string)
    prefetch(<char*>string + 56)  # its characters follow its header


cdef inline bint is_pair(PyObject* item) noexcept:
    return PyTuple_CheckExact(item) and PyTuple_Size(item) == 2


cdef inline void fetch_pair(PyObject* pair) noexcept:
    if is_pair(pair):
        fetch_string(PyTuple_GetItem(pair, 0))
        fetch_string(PyTuple_GetItem(pair, 1))


def number_pairs(list pairs):
    """Number the words and the tags in order of appearance. Also gives the first bad pair's index, or -1."""
    cdef Vocabulary words = Vocabulary([]), tags = Vocabulary([])
    cdef int64_t index, last = len(pairs) - 1, bad = -1
    cdef int32_t[:, ::1] numbers = np.empty((2, len(pairs)), np.int32)
    for index in range(numbers.shape[1]):
        if index % 65536 == 0:
            PyErr_CheckSignals()
        prefetch(PyList_GetItem(pairs, min(index + 2 * AHEAD, last)))
        fetch_pair(PyList_GetItem(pairs, min(index + AHEAD, last)))
        words.fetch_slot(PyList_GetItem(pairs, min(index + AHEAD // 2, last)))
        pair = pairs[index]
        try:
            word, tag = pair
            if isinstance(word, str) and (type(pair) is tuple or not isinstance(pair, (str, dict, set))):
                numbers[0, index], numbers[1, index] = words.add(word), tags.add(tag)
                if type(tag) is str or not (tag is None or tag != tag):
                    continue
        except (TypeError, ValueError):
            pass
        bad = index
        break
    return words.words, tags.words, numbers.base, bad


def fold_case(list words):
    """The distinct case-folded forms, and the index of each word's form."""
    cdef Vocabulary forms = Vocabulary([])
    cdef int64_t[::1] numbers = np.empty(len(words), np.int64)
    cdef int64_t index
    for index in range(numbers.shape[0]):
        fetch_string(PyList_GetItem(words, min(index + AHEAD, numbers.shape[0] - 1)))
        numbers[index] = forms.add(words[index].casefold())
    return forms.words, numbers.base


@cython.final
cdef class Vocabulary:
    """Finds words as a dict would, but a block at a time, so that their waits on memory overlap."""

    cdef KeyTable numbers  # by hash; a word whose hash is taken has the next free one
    cdef list words

    def __cinit__(self, list words):
        cdef int64_t index
        self.words = []
        resize_keys(&self.numbers, max(8, len(words).bit_length() + 1))
        for index in range(len(words)):
            prefetch(PyList_GetItem(words, min(index + AHEAD, len(words) - 1)))
            self.add(words[index])

    def __dealloc__(self):
        free(self.numbers.slots)

    cdef inline int fetch_slot(self, PyObject* pair) except -1:
        if is_pair(pair) and type(<object>PyTuple_GetItem(pair, 0)) is str:
            fetch_key(&self.numbers, <Py_ssize_t>hash(<object>PyTuple_GetItem(pair, 0)))
        return 0

    cdef int32_t add(self, word) except -1:
        """The number of a word, or of anything else that has a hash."""
        cdef uint64_t key = <Py_ssize_t>hash(word)
        cdef int64_t number = find_key(&self.numbers, key)
        while number >= 0:
            if PyObject_RichCompareBool(PyList_GetItem(self.words, number), <PyObject*>word, Py_EQ):
                return number
            key += 1
            number = find_key(&self.numbers, key)
        self.words.append(word)
        return add_key(&self.numbers, key)

    def look_up(self, list tokens):
        """Each token's number, and the distinct unknown words, of which the k-th has the number ~k."""
        cdef cnp.npy_intp t, block, first, end, size = len(tokens)
        cdef cnp.ndarray symbols = cnp.PyArray_EMPTY(1, &size, cnp.NPY_INT32, 0)
        cdef int32_t* symbol = <int32_t*>cnp.PyArray_DATA(symbols)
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
            for t in range(first, end):
                fetch_string(PyList_GetItem(self.words, max(symbol[t], 0)))
            for t in range(first, end):
                token = tokens[t]
                while symbol[t] >= 0 and PyUnicode_Compare(token, self.words[symbol[t]]):
                    keys[t - first] += 1
                    symbol[t] = find_key(&self.numbers, keys[t - first])
                if symbol[t] < 0:
                    symbol[t] = ~number_of(unknown, token)
        return symbols, list(unknown)


def named_rows(dict zeros, const double[:, :] rows):
    """Each row as a dict with the keys of `zeros`. Copying that is much quicker than filling a new one."""
    cdef list names = list(zeros), named = []
    cdef Py_ssize_t t, k
    cdef dict row
    for t in range(rows.shape[0]):
        row = zeros.copy()
        for k in range(min(rows.shape[1], len(names))):
            if rows[t, k]:
                row[names[k]] = rows[t, k]
        named.append(row)
    return named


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
