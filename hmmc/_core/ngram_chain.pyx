"""Lays out an n-gram model for the decoder.

A context with many moves gets a slot for every state, with the backed-off moves filled in, so the
commonest look-ups are one load. Memory stays within a constant factor of the number of moves.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from hmmc._core.key_table cimport prefetch
from hmmc._core.ngram_chain cimport Context, Move, find_slot, follow

cdef enum:
    AHEAD = 12  # moves whose slots are on their way from memory
    SLOTS_PER_MOVE = 16  # at most, in a context that has a slot for every state


def pack(
    int32_t n_states,
    const int64_t[::1] parents,
    const double[::1] log_backoffs,
    const int64_t[::1] sources,
    const int64_t[::1] states,
    const int64_t[::1] targets,
    const double[::1] log_probs,
):
    """The contexts and the moves, as opaque arrays. A parent must come before its children."""
    cdef int64_t index, ahead, n_slots = 0, n_contexts = parents.shape[0]
    cdef const int64_t[::1] n_moves = np.bincount(sources, minlength=n_contexts)
    cdef int32_t state, size
    cdef bint full

    cdef int64_t[::1] context_memory = np.empty(n_contexts * sizeof(Context) // 8, np.int64)
    cdef Context* contexts = <Context*>&context_memory[0]
    for index in range(n_contexts):
        full = n_moves[index] * SLOTS_PER_MOVE >= n_states
        size = 2
        while size < (n_states if full else 2 * n_moves[index]):
            size *= 2
        contexts[index] = Context(log_backoffs[index], 0, n_slots, size - 1, parents[index])
        n_slots += n_states if full else size

    cdef int64_t[::1] move_memory = np.full(n_slots * sizeof(Move) // 8, -1, np.int64)
    cdef Move* moves = <Move*>&move_memory[0]
    cdef Move* move
    cdef Context* later
    with nogil:
        for index in range(sources.shape[0]):
            ahead = min(index + AHEAD, sources.shape[0] - 1)
            prefetch(&contexts[sources[min(ahead + AHEAD, sources.shape[0] - 1)]])
            later = &contexts[sources[ahead]]
            prefetch(moves + later.first_slot + (states[ahead] & later.slot_mask))
            move = &moves[find_slot(&contexts[sources[index]], moves, states[index])]
            move[0] = Move(log_probs[index], states[index], targets[index])
            contexts[sources[index]].signature |= 1ULL << (states[index] & 63)
        for index in range(1, n_contexts):
            if n_moves[index] * SLOTS_PER_MOVE >= n_states:
                for state in range(n_states):
                    moves[contexts[index].first_slot + state] = follow(contexts, moves, index, state)
                contexts[index].signature = ~0ULL
    return context_memory.base, move_memory.base
