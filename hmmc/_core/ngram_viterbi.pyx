"""The best path under n-gram transitions.

A large model's look-ups wait on memory, so short sequences advance in step, and all of their next
moves are fetched before any is needed. A long sequence runs alone, and whenever its hypotheses pile
up, the part of the path that they all share is written out: memory does not grow with its length.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free
from libc.string cimport memmove

from hmmc._core.ngram_chain cimport fetch_move
from hmmc._core.ngram_lattice cimport (
    Candidates,
    Hypothesis,
    Layer,
    Search,
    advance,
    begin,
    candidates_at,
    new_search,
)
from hmmc._core.key_table cimport prefetch

cnp.import_array()

cdef enum:
    GROUP_SIZE = 16
    GROUP_STEPS = 1024
    MAX_FETCHES = 16  # a step with more look-ups than this overlaps them by itself
    SETTLE_AT = 16384


def best_states(chain, lattice, double beam, bytearray stopped, cnp.ndarray contexts=None):
    """The best paths, end to end, and the index of the first impossible sequence or else -1.

    For one sequence, `contexts` gets the context after each step and the end, or -1 if there are several.
    """
    cdef cnp.ndarray symbols = lattice[0], bounds = lattice[1]
    cdef cnp.ndarray states = cnp.PyArray_EMPTY(1, cnp.PyArray_DIMS(symbols), cnp.NPY_INT32, 0)
    cdef const int32_t* symbol = <int32_t*>cnp.PyArray_DATA(symbols)
    cdef const int64_t* bound = <int64_t*>cnp.PyArray_DATA(bounds)
    cdef int32_t* state = <int32_t*>cnp.PyArray_DATA(states)
    cdef int32_t* context = NULL if contexts is None else <int32_t*>cnp.PyArray_DATA(contexts)
    cdef int64_t first = 0, n_sequences = cnp.PyArray_SIZE(bounds) - 1
    cdef int size, n_done
    cdef Search search = new_search(chain, lattice, beam, stopped)
    try:
        with nogil:
            while first < n_sequences:
                size = 1
                while (
                    size < min(<int64_t>GROUP_SIZE, n_sequences - first)
                    and bound[first + size + 1] - bound[first] <= GROUP_STEPS
                ):
                    size += 1
                n_done = decode_group(&search, symbol, bound + first, size, state, context)
                first += n_done
                if n_done < size:
                    break
    finally:
        free(search.hypotheses.memory)
    return states, first if first < n_sequences else -1


cdef int decode_group(
    Search* search, const int32_t* symbols, const int64_t* bounds, int size, int32_t* states,
    int32_t* contexts
) except -1 nogil:
    """Returns the number of sequences before the first impossible one."""
    cdef Layer[GROUP_SIZE] layers
    cdef Candidates[GROUP_SIZE] candidates
    cdef int[GROUP_SIZE] active
    cdef int index, row, n_active = 0, n_left
    cdef int64_t t = 0, top = 1, limit = SETTLE_AT
    for row in range(size):
        begin(search, &layers[row])
        active[n_active] = row
        n_active += bounds[row + 1] > bounds[row]
    for t in range(bounds[0], min(bounds[size], bounds[0] + GROUP_STEPS)):
        candidates[0] = candidates_at(search, symbols, t, -1)
        prefetch(candidates[0].states)
        prefetch(candidates[0].log_weights)

    t = 0
    while n_active:
        if size == 1 and top > limit:
            settle(<Hypothesis*>search.hypotheses.memory, &layers[0], states + bounds[0] + t)
            top, limit = layers[0].end, SETTLE_AT + 2 * layers[0].end
        for index in range(n_active):
            row = active[index]
            candidates[row] = candidates_at(search, symbols + bounds[row], t, bounds[row + 1] - bounds[row])
            if n_active > 1:
                fetch_moves(search, layers[row], candidates[row])
        t += 1
        n_left = 0
        for index in range(n_active):
            row = active[index]
            advance(search, &layers[row], candidates[row], top, NULL)
            top = layers[row].end
            active[n_left] = row
            n_left += t <= bounds[row + 1] - bounds[row] and layers[row].first < top
        n_active = n_left
        if contexts:
            contexts[t - 1] = (<Hypothesis*>search.hypotheses.memory)[top - 1].context
            if top - layers[0].first != 1:
                contexts[t - 1] = -1

    cdef Hypothesis* held = <Hypothesis*>search.hypotheses.memory
    for row in range(size):
        if layers[row].first == layers[row].end:
            return row
        top = layers[row].first
        while held[top].score < layers[row].best:
            top += 1
        trace(held, top - held[top].back, states + bounds[row + 1])
    return size


cdef inline void fetch_moves(const Search* search, Layer layer, Candidates candidates) noexcept nogil:
    cdef const Hypothesis* held = <Hypothesis*>search.hypotheses.memory
    cdef int64_t source, index
    if (layer.end - layer.first) * candidates.size <= MAX_FETCHES:
        for source in range(layer.first, layer.end):
            for index in range(candidates.size):
                fetch_move(search.contexts, search.moves, held[source].context, candidates.states[index])


cdef void trace(const Hypothesis* held, int64_t last, int32_t* path_end) noexcept nogil:
    while last > 0:
        path_end -= 1
        path_end[0] = held[last].state
        last -= held[last].back


cdef void settle(Hypothesis* held, Layer* layer, int32_t* path_end) noexcept nogil:
    """Write out the path up to the layer's common ancestor, and forget what came before it."""
    cdef int64_t index, other, ancestor = layer.first, depth = 0
    for index in range(layer.first + 1, layer.end):
        other = index
        for _ in range(depth):
            other -= held[other].back
        while other != ancestor:
            other -= held[other].back
            ancestor -= held[ancestor].back
            depth += 1
    trace(held, ancestor, path_end - depth)
    memmove(held, held + ancestor, (layer.end - ancestor) * sizeof(Hypothesis))
    layer.first -= ancestor
    layer.end -= ancestor
