"""From a symbol for each character to the steps of the letter chain.

A run of breaks between two words is one step, and so is a run of unknown characters. Breaks at a text's
ends are none, since the chain starts from and ends in a break anyway.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t

cdef enum:
    SPACE = 0


def find_steps(
    const int32_t[::1] symbols,
    list texts,
    int32_t gap,
    int32_t unknown,
    int32_t silent,
    bint spaces_can_be_typos,
):
    """The steps' symbols, each text's bounds among them, and their places among the characters."""
    cdef int32_t[::1] steps = np.empty(symbols.shape[0], np.int32)
    cdef int64_t[::1] places = np.empty(symbols.shape[0], np.int64)
    cdef int64_t[::1] bounds = np.zeros(len(texts) + 1, np.int64)
    cdef int64_t index, place, first, end = 0, size = 0, run_start
    cdef bint only_spaces
    for index in range(len(texts)):
        first, end = end, min(end + len(texts[index]), symbols.shape[0])
        run_start, only_spaces = size, spaces_can_be_typos
        for place in range(first, end):
            if symbols[place] == silent:
                continue
            if symbols[place] == SPACE or symbols[place] == gap:
                if size == bounds[index]:
                    continue
                only_spaces &= symbols[place] == SPACE and size - run_start < 2
                if not only_spaces:  # one or two spaces might be mistyped letters; anything else is a break
                    size = run_start
                steps[size], places[size] = SPACE if only_spaces else gap, place
                size += 1
            elif symbols[place] != unknown or size == bounds[index] or steps[size - 1] != unknown:
                steps[size], places[size] = symbols[place], place
                size += 1
                run_start, only_spaces = size, spaces_can_be_typos
        bounds[index + 1] = size = run_start
    return steps.base[:size], bounds.base, places.base[:size]
