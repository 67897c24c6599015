# An n-gram model as an automaton. A context holds the moves that were seen after it, in a little
# hash table; any other move costs the context's back-off weight and is looked up in its parent.

from libc.stdint cimport int32_t, int64_t, uint64_t

from hmmc._core.key_table cimport prefetch


cdef struct Move:
    double log_prob
    int32_t state  # -1 in an empty slot
    int32_t context  # where the move leads

cdef struct Context:
    double log_backoff
    uint64_t signature  # bit s % 64 is set if there is a move to state s: most misses end here
    int64_t first_slot
    int32_t slot_mask
    int32_t parent


cdef inline int64_t find_slot(const Context* context, const Move* moves, int32_t state) noexcept nogil:
    cdef const Move* slots = moves + context.first_slot
    cdef int32_t slot = state & context.slot_mask
    while slots[slot].state != state and slots[slot].state >= 0:
        slot = (slot + 1) & context.slot_mask
    return context.first_slot + slot


cdef inline Move follow(
    const Context* contexts, const Move* moves, int32_t context, int32_t state
) noexcept nogil:
    """The move from a context to a state. Context 0 has every move, so the search ends."""
    cdef double log_backoff = 0
    cdef Move move
    while True:
        if contexts[context].signature >> (state & 63) & 1:
            move = moves[find_slot(&contexts[context], moves, state)]
            if move.state == state:
                move.log_prob += log_backoff
                return move
        log_backoff += contexts[context].log_backoff
        context = contexts[context].parent


cdef inline void fetch_move(
    const Context* contexts, const Move* moves, int32_t context, int32_t state
) noexcept nogil:
    """Start loading what `follow` will need, without waiting for it."""
    while not contexts[context].signature >> (state & 63) & 1:
        context = contexts[context].parent
    prefetch(moves + contexts[context].first_slot + (state & contexts[context].slot_mask))
