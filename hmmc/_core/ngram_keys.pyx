"""Grouping of integer keys by hashing: one pass, where `numpy.unique` would sort."""

import numpy as np

from libc.stdint cimport int64_t
from libc.stdlib cimport free

from hmmc._core.key_table cimport KeyTable, add_key, fetch_key, find_key, resize_keys

cdef enum:
    AHEAD = 16  # keys whose slots are on their way from memory


cdef class Numbering:
    """Numbers keys 0, 1, 2, ... in order of first appearance."""

    cdef KeyTable table

    def __cinit__(self):
        resize_keys(&self.table, 10)

    def __dealloc__(self):
        free(self.table.slots)

    def add(self, const int64_t[::1] keys):
        """The number of each key, and where each new key first appears."""
        numbers, firsts = np.empty(keys.shape[0], np.int64), np.empty(keys.shape[0], np.int64)
        cdef int64_t[::1] number = numbers, first = firsts
        cdef int64_t index, n_old = self.table.size, n_new = 0
        with nogil:
            for index in range(keys.shape[0]):
                fetch_key(&self.table, keys[min(index + AHEAD, keys.shape[0] - 1)])
                number[index] = add_key(&self.table, keys[index])
                first[n_new] = index
                n_new = self.table.size - n_old
        return numbers, firsts[:n_new]

    def find(self, const int64_t[::1] keys):
        """The number of each key, or -1."""
        numbers = np.empty(keys.shape[0], np.int64)
        cdef int64_t[::1] number = numbers
        cdef int64_t index
        with nogil:
            for index in range(keys.shape[0]):
                fetch_key(&self.table, keys[min(index + AHEAD, keys.shape[0] - 1)])
                number[index] = find_key(&self.table, keys[index])
        return numbers
