# What a word's spelling says, as 64-bit hashes. Nothing here knows a language: characters are told
# apart by their Unicode categories, and affixes are just the first and last few of them.

from cpython.unicode cimport PyUnicode_GetLength
from libc.stdint cimport uint8_t, uint64_t

cdef extern from "Python.h":
    Py_UCS4 PyUnicode_ReadChar(object text, Py_ssize_t index) except? -1
    Py_UCS4* PyUnicode_AsUCS4(object text, Py_UCS4* buffer, Py_ssize_t size, int copy_null) except NULL

cdef enum:
    MAX_LETTERS = 40  # of a longer word, only the two ends are read
    MAX_SUFFIX = 6
    MAX_PREFIX = 4
    MAX_TRIGRAMS = 11
    MAX_SHAPE = 6
    MAX_FEATURES = 40
    UPPER = 1
    LOWER = 2

cdef enum Feature:
    BIAS = 1
    SUFFIX
    PREFIX
    TRIGRAM
    SHAPE
    FIRST_KIND
    LAST_KIND
    LENGTH
    OTHER_CASE
    OTHER_CASE_COUNT
    STEM
    STEM_AND_ENDING

cdef struct Letters:
    int size
    Py_UCS4[MAX_LETTERS] codes

cdef struct Keys:
    int size
    uint64_t[MAX_FEATURES] values


cdef inline uint64_t mix(uint64_t key, uint64_t value) noexcept nogil:
    key = (key * 0xD6E8FEB86659FD93ULL ^ value) * 0x9E3779B97F4A7C15ULL + 1
    return key ^ (key >> 32)


cdef inline uint64_t mix_letters(uint64_t key, const Letters* word, int first, int end) noexcept nogil:
    cdef int index
    for index in range(first, end):
        key = mix(key, <uint64_t>word.codes[index])
    return key


cdef inline void note(Keys* keys, uint64_t key) noexcept nogil:
    keys.values[keys.size] = key
    keys.size += 1


cdef inline int read_letters(word, Letters* letters) except -1:
    cdef Py_ssize_t index, length = PyUnicode_GetLength(word)
    letters.size = min(length, <Py_ssize_t>MAX_LETTERS)
    if length <= MAX_LETTERS:
        PyUnicode_AsUCS4(word, letters.codes, MAX_LETTERS, False)
        return 0
    for index in range(MAX_LETTERS):
        letters.codes[index] = PyUnicode_ReadChar(
            word, index if index < MAX_LETTERS // 2 else length - MAX_LETTERS + index
        )
    return 0


cdef inline int fold_letters(word, Letters* letters) except -1:
    """From a word's letters to those of its case-folded form."""
    cdef uint64_t code, every_code = 0
    cdef int index
    for index in range(letters.size):
        code = <uint64_t>letters.codes[index]
        every_code |= code
        letters.codes[index] = code + 32 * (code - 65 < 26)
    return 0 if every_code < 128 and letters.size < MAX_LETTERS else read_letters(word.casefold(), letters)


cdef inline void note_affixes(Keys* keys, const Letters* form) noexcept nogil:
    cdef uint64_t suffix = SUFFIX, prefix = PREFIX
    cdef int index
    for index in range(min(form.size, <int>MAX_SUFFIX)):
        suffix = mix(suffix, <uint64_t>form.codes[form.size - 1 - index])
        note(keys, suffix)
    for index in range(min(form.size, <int>MAX_PREFIX)):
        prefix = mix(prefix, <uint64_t>form.codes[index])
        note(keys, prefix)
    for index in range(1, min(form.size - 3, MAX_TRIGRAMS + 1)):
        note(keys, mix_letters(TRIGRAM, form, index, index + 3))


cdef inline int note_shape(Keys* keys, const uint8_t* kinds, int size) noexcept nogil:
    """Note the runs of like characters. Returns the case: 0 for none, 1 for initial, 2 for all capitals."""
    cdef uint64_t shape = SHAPE
    cdef int index, n_runs = 0, case = size > 0 and kinds[0] == UPPER
    cdef bint all_capitals = case and size > 1
    for index in range(size):
        all_capitals &= kinds[index] != LOWER
        if n_runs < MAX_SHAPE and (index == 0 or kinds[index] != kinds[index - 1]):
            shape = mix(shape, kinds[index])
            n_runs += 1
    case += all_capitals
    note(keys, shape)
    note(keys, mix(mix(LENGTH, case), min(size, 10)))
    if size:
        note(keys, mix(FIRST_KIND, kinds[0]))
        note(keys, mix(LAST_KIND, kinds[size - 1]))
    return case
