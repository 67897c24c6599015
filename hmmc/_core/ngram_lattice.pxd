# One step of a search over a few candidate states, under n-gram transitions.
#
# A hypothesis is a context of the model: paths that reach the same one have the same future, and merge.
# Extending by one candidate at a time keeps hypotheses sorted by history, latest state first, so those
# that merge are neighbours and no table is needed to find them. Scores are logarithms, shifted by each
# step's best, so nothing underflows at any length.

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport realloc

from hmmc._core.ngram_chain cimport Context, Move, follow
from hmmc._core.key_table cimport prefetch

cdef enum:
    WORK_BETWEEN_SIGNALS = 4000000
    MAX_EXTENSIONS = 30000000  # in one step

cdef struct Candidates:
    const int32_t* states
    const double* log_weights  # in falling order
    int64_t size

cdef struct CandidateTable:
    const int64_t* starts
    const int32_t* states
    const double* log_weights

cdef struct Hypothesis:
    double score
    int32_t context
    int32_t state
    int64_t back  # distance to the best predecessor

cdef struct Arc:
    double score
    int64_t source
    int64_t target
    int64_t candidate

cdef struct Layer:  # the hypotheses of one step
    int64_t first
    int64_t end
    double best

cdef struct Buffer:
    void* memory
    size_t size

cdef struct Search:
    const Context* contexts
    const Move* moves
    int32_t start_context
    int32_t boundary  # state 0, the one candidate of the step after the last
    CandidateTable[2] tables  # symbol s has row s of the first, or if negative, row ~s of the second
    double log_beam
    double zero
    const char* stopped
    int64_t work
    Buffer hypotheses


cdef inline Search new_search(chain, lattice, double beam, bytearray stopped):
    """Borrows the memory of its arguments. The caller frees `hypotheses`."""
    cdef Search search
    cdef int index
    contexts, moves, search.start_context = chain
    search.contexts, search.moves = <Context*>cnp.PyArray_DATA(contexts), <Move*>cnp.PyArray_DATA(moves)
    for index in range(2):
        starts, states, log_weights = lattice[2 + index]
        search.tables[index].starts = <int64_t*>cnp.PyArray_DATA(starts)
        search.tables[index].states = <int32_t*>cnp.PyArray_DATA(states)
        search.tables[index].log_weights = <double*>cnp.PyArray_DATA(log_weights)
    search.log_beam, search.stopped = log(beam), stopped
    search.boundary, search.zero, search.work = 0, 0, 0
    search.hypotheses = Buffer(NULL, 0)
    return search


cdef inline void* reserve(Buffer* buffer, size_t size) except NULL nogil:
    cdef void* larger
    if size >= buffer.size:
        larger = realloc(buffer.memory, size + size // 2 + 4096)
        if larger == NULL:
            with gil:
                raise MemoryError("out of memory for the search: lower the order, or raise the beam")
        buffer[0] = Buffer(larger, size + size // 2 + 4096)
    return buffer.memory


cdef inline Candidates candidates_at(
    const Search* search, const int32_t* symbols, int64_t t, int64_t length
) noexcept nogil:
    if t == length:
        return Candidates(&search.boundary, &search.zero, 1)
    cdef const CandidateTable* table = &search.tables[symbols[t] < 0]
    cdef const int64_t* row = table.starts + (~symbols[t] if symbols[t] < 0 else symbols[t])
    return Candidates(table.states + row[0], table.log_weights + row[0], row[1] - row[0])


cdef inline int begin(Search* search, Layer* layer) except -1 nogil:
    cdef Hypothesis* held = <Hypothesis*>reserve(&search.hypotheses, sizeof(Hypothesis))
    held[0] = Hypothesis(0, search.start_context, 0, 0)
    layer[0] = Layer(0, 1, 0)
    return 0


cdef inline int attend(Search* search, int64_t n_extensions) except -1 with gil:
    search.work = 0
    PyErr_CheckSignals()
    if search.stopped[0]:
        raise InterruptedError()
    if n_extensions > MAX_EXTENSIONS:
        raise MemoryError("there are too many paths to search: lower the order, or raise the beam")
    return 0


cdef inline int64_t advance(
    Search* search, Layer* layer, Candidates candidates, int64_t first, Buffer* kept_arcs
) except -1 nogil:
    """Replace the layer by the next one, stored from index `first`. Returns the number of arcs kept."""
    cdef int64_t n_extensions = (layer.end - layer.first) * candidates.size
    search.work += n_extensions
    if search.work > WORK_BETWEEN_SIGNALS:
        attend(search, n_extensions)
    reserve(&search.hypotheses, (first + n_extensions) * sizeof(Hypothesis))
    cdef Hypothesis* held = <Hypothesis*>search.hypotheses.memory
    cdef Arc* arcs = <Arc*>reserve(kept_arcs, n_extensions * sizeof(Arc)) if kept_arcs else NULL
    cdef int64_t index, source, target = first - 1, n_arcs = 0
    cdef double score, weight, best = -INFINITY, floor = -INFINITY
    cdef Layer old = layer[0]
    cdef int32_t context, state
    cdef Move move

    for index in range(candidates.size):
        state, weight, context = candidates.states[index], candidates.log_weights[index], -1
        if weight <= floor:
            break
        for source in range(old.first, old.end):
            score = held[source].score - old.best
            if score < search.log_beam or score + weight <= floor:
                continue
            move = follow(search.contexts, search.moves, held[source].context, state)
            score += weight + move.log_prob
            if score <= floor:
                continue
            if move.context != context:
                context = move.context
                prefetch(&search.contexts[context])
                target += 1
                held[target] = Hypothesis(score, context, state, target - source)
            elif score > held[target].score:
                held[target].score, held[target].back = score, target - source
            best = max(best, score)
            floor = best + search.log_beam
            if arcs:
                arcs[n_arcs] = Arc(score, source, target, index)
                n_arcs += 1
    layer[0] = Layer(first, target + 1, best)
    return n_arcs
