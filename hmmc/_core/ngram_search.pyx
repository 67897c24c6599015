"""Viterbi and forward-backward over a few candidate states a step, under n-gram transitions.

A hypothesis is a context of the model: paths that reach the same one have the same future, and merge.
Extending by one candidate at a time keeps hypotheses sorted by history, latest state first, so those
that merge are neighbours and no table is needed to find them. Scores are logarithms, shifted by each
step's best, so nothing underflows at any length.
"""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memmove

from hmmc._core.ngram_chain cimport Context, Move, follow, prefetch

cnp.import_array()

cdef enum:
    SETTLE_AT = 16384  # hypotheses held before the part of the path that they all share is written out
    WORK_BETWEEN_SIGNALS = 4000000
    MAX_EXTENSIONS = 100000000  # in one step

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
    int32_t source
    int32_t target
    int64_t candidate

cdef struct Layer:
    int64_t first
    int64_t end
    double best

cdef struct Buffer:
    void* memory
    size_t size


cdef inline void* reserve(Buffer* buffer, size_t size) except NULL nogil:
    cdef void* larger
    if size >= buffer.size:
        larger = realloc(buffer.memory, 2 * size + 4096)
        if larger == NULL:
            with gil:
                raise MemoryError("out of memory for the search: use a lower order or a narrower beam")
        buffer[0] = Buffer(larger, 2 * size + 4096)
    return buffer.memory


cdef CandidateTable table_of(tuple arrays):
    starts, states, log_weights = arrays
    return CandidateTable(
        <int64_t*>cnp.PyArray_DATA(starts),
        <int32_t*>cnp.PyArray_DATA(states),
        <double*>cnp.PyArray_DATA(log_weights),
    )


cdef class Search:
    """One thread's search. Symbol s has row s of `table`, or if negative, row ~s of `extra_table`."""

    cdef object owners
    cdef const Context* contexts
    cdef const Move* moves
    cdef int32_t start, end_state
    cdef CandidateTable table, extra_table
    cdef double log_beam, zero
    cdef const char* stopped
    cdef int64_t work, n_arcs
    cdef Buffer hypotheses, arcs, layers, masses

    def __cinit__(self, chain, tuple table, tuple extra_table, double beam, bytearray stopped):
        self.owners = chain, table, extra_table, stopped
        contexts, moves, self.start, self.end_state = chain
        self.contexts, self.moves = <Context*>cnp.PyArray_DATA(contexts), <Move*>cnp.PyArray_DATA(moves)
        self.table, self.extra_table = table_of(table), table_of(extra_table)
        self.log_beam, self.stopped = log(beam), stopped

    def __dealloc__(self):
        free(self.hypotheses.memory)
        free(self.arcs.memory)
        free(self.layers.memory)
        free(self.masses.memory)

    def decode(self, cnp.ndarray symbols, cnp.ndarray bounds):
        """The best states of the sequences between `bounds`, and the first impossible one, or -1."""
        cdef cnp.ndarray states = cnp.PyArray_EMPTY(1, cnp.PyArray_DIMS(symbols), cnp.NPY_INT32, 0)
        cdef const int32_t* symbol = <int32_t*>cnp.PyArray_DATA(symbols)
        cdef const int64_t* bound = <int64_t*>cnp.PyArray_DATA(bounds)
        cdef int32_t* state = <int32_t*>cnp.PyArray_DATA(states)
        cdef int64_t index, n_sequences = cnp.PyArray_SIZE(bounds) - 1, impossible = -1
        with nogil:
            for index in range(n_sequences):
                if bound[index + 1] > bound[index] and not self.viterbi(
                    symbol + bound[index], bound[index + 1] - bound[index], state + bound[index]
                ):
                    impossible = index
                    break
        return states, impossible

    def smooth(self, const int32_t[::1] symbols, const int64_t[::1] bounds):
        """Each step's candidates and their posteriors, as sparse rows, and each sequence's log weight."""
        cdef int64_t t, index, length = symbols.shape[0]
        cdef int64_t[::1] starts = np.zeros(length + 1, np.int64)
        for t in range(length):
            starts[t + 1] = starts[t] + self.candidates(&symbols[0], t, length).size
        cdef int32_t[::1] states = np.empty(starts[length], np.int32)
        cdef double[::1] posteriors = np.zeros(starts[length]), totals = np.zeros(bounds.shape[0] - 1)
        cdef Candidates row
        with nogil:
            for t in range(length):
                row = self.candidates(&symbols[0], t, length)
                memmove(&states[starts[t]], row.states, row.size * sizeof(int32_t))
            for index in range(totals.shape[0]):
                t, length = bounds[index], bounds[index + 1] - bounds[index]
                if length:
                    totals[index] = self.forward(&symbols[t], length)
                    if totals[index] > -INFINITY:
                        self.backward(&symbols[t], length, &starts[t], &posteriors[0])
        return (starts.base, states.base, posteriors.base), totals.base

    cdef inline Candidates candidates(self, const int32_t* symbols, int64_t t, int64_t length) noexcept nogil:
        if t == length:
            return Candidates(&self.end_state, &self.zero, 1)
        cdef const CandidateTable* table = &self.table if symbols[t] >= 0 else &self.extra_table
        cdef const int64_t* row = table.starts + (symbols[t] if symbols[t] >= 0 else ~symbols[t])
        return Candidates(table.states + row[0], table.log_weights + row[0], row[1] - row[0])

    cdef inline int begin(self, Layer* layer) except -1 nogil:
        (<Hypothesis*>reserve(&self.hypotheses, sizeof(Hypothesis)))[0] = Hypothesis(0, self.start, 0, 0)
        layer[0] = Layer(0, 1, 0)
        return 0

    cdef int attend(self, int64_t n_extensions) except -1 nogil:
        self.work = 0
        with gil:
            PyErr_CheckSignals()
            if self.stopped[0]:
                raise InterruptedError()
            if n_extensions > MAX_EXTENSIONS:
                raise MemoryError("too many paths to search: use a lower order or a narrower beam")
        return 0

    cdef inline int advance(self, Layer* layer, Candidates candidates, bint keep_arcs) except -1 nogil:
        """Replace the layer by the next one, which is stored right after it."""
        cdef int64_t n_extensions = (layer.end - layer.first) * candidates.size
        self.work += n_extensions
        if self.work > WORK_BETWEEN_SIGNALS:
            self.attend(n_extensions)
        cdef Hypothesis* held = <Hypothesis*>reserve(
            &self.hypotheses, (layer.end + n_extensions) * sizeof(Hypothesis)
        )
        cdef Arc* arcs = <Arc*>reserve(&self.arcs, n_extensions * sizeof(Arc)) if keep_arcs else NULL
        cdef int64_t index, source, target = layer.end - 1, n_arcs = 0
        cdef double score, weight, best = -INFINITY, floor = -INFINITY
        cdef double source_floor = layer.best + self.log_beam
        cdef int32_t context, state
        cdef Move move

        for index in range(candidates.size):
            state, weight, context = candidates.states[index], candidates.log_weights[index], -1
            if weight <= floor:
                break
            for source in range(layer.first, layer.end):
                score = held[source].score - layer.best + weight
                if score <= floor or held[source].score < source_floor:
                    continue
                move = follow(self.contexts, self.moves, held[source].context, state)
                score += move.log_prob
                if score <= floor:
                    continue
                if move.context != context:
                    context = move.context
                    prefetch(&self.contexts[context])
                    target += 1
                    held[target] = Hypothesis(score, context, state, target - source)
                elif score > held[target].score:
                    held[target].score, held[target].back = score, target - source
                best = max(best, score)
                floor = best + self.log_beam
                if keep_arcs:
                    arcs[n_arcs] = Arc(score, source - layer.first, target - layer.end, index)
                    n_arcs += 1
        self.n_arcs = n_arcs
        layer[0] = Layer(layer.end, target + 1, best)
        return 0

    cdef bint viterbi(self, const int32_t* symbols, int64_t length, int32_t* path) except -1 nogil:
        cdef int64_t t, last, limit = SETTLE_AT, n_steps = length + (self.end_state >= 0)
        cdef Layer layer
        self.begin(&layer)
        for t in range(n_steps):
            if layer.end > limit:
                self.settle(&layer, path + t)
                limit = SETTLE_AT + 2 * layer.end
            self.advance(&layer, self.candidates(symbols, t, length), False)
            if layer.first == layer.end:
                return False
        cdef Hypothesis* held = <Hypothesis*>self.hypotheses.memory
        last = layer.first
        while held[last].score < layer.best:
            last += 1
        self.trace(last - held[last].back if n_steps > length else last, path + length)
        return True

    cdef void trace(self, int64_t last, int32_t* path_end) noexcept nogil:
        cdef Hypothesis* held = <Hypothesis*>self.hypotheses.memory
        while last > 0:
            path_end -= 1
            path_end[0] = held[last].state
            last -= held[last].back

    cdef void settle(self, Layer* layer, int32_t* path_end) noexcept nogil:
        """Write out the path up to the layer's common ancestor, and forget what came before it."""
        cdef Hypothesis* held = <Hypothesis*>self.hypotheses.memory
        cdef int64_t index, other, ancestor = layer.first, depth = 0
        for index in range(layer.first + 1, layer.end):
            other = index
            for _ in range(depth):
                other -= held[other].back
            while other != ancestor:
                other -= held[other].back
                ancestor -= held[ancestor].back
                depth += 1
        self.trace(ancestor, path_end - depth)
        memmove(held, held + ancestor, (layer.end - ancestor) * sizeof(Hypothesis))
        layer.first -= ancestor
        layer.end -= ancestor

    cdef int add_paths(self, Layer* layer, Candidates candidates) except -1 nogil:
        """Advance, giving each hypothesis the sum of its arcs, and each arc its share of that sum."""
        self.advance(layer, candidates, True)
        cdef Hypothesis* target
        cdef Arc* arcs = <Arc*>self.arcs.memory
        cdef int64_t index, first = 0, end = 0
        cdef double total
        while end < self.n_arcs:
            first, total = end, 0
            target = <Hypothesis*>self.hypotheses.memory + layer.first + arcs[first].target
            while end < self.n_arcs and arcs[end].target == arcs[first].target:
                arcs[end].score = 1 if arcs[end].score == target.score else exp(arcs[end].score - target.score)
                total += arcs[end].score
                end += 1
            if total > 1:
                for index in range(first, end):
                    arcs[index].score /= total
                target.score += log(total)
                layer.best = max(layer.best, target.score)
        return 0

    cdef double forward(self, const int32_t* symbols, int64_t length) except? -1 nogil:
        cdef int64_t t, index, n_steps = length + (self.end_state >= 0)
        cdef Layer* layers = <Layer*>reserve(&self.layers, (n_steps + 1) * sizeof(Layer))
        cdef double log_likelihood = 0, total = 0
        self.begin(layers)
        for t in range(n_steps):
            layers[t + 1] = layers[t]
            self.add_paths(&layers[t + 1], self.candidates(symbols, t, length))
            if layers[t + 1].first == layers[t + 1].end:
                return -INFINITY
            log_likelihood += layers[t + 1].best

        cdef Layer last = layers[n_steps]
        cdef Hypothesis* held = <Hypothesis*>self.hypotheses.memory
        cdef double* mass = <double*>reserve(&self.masses, last.end * sizeof(double))
        for index in range(last.end):
            mass[index] = exp(held[index].score - last.best) if index >= last.first else 0
            total += mass[index]
        for index in range(last.first, last.end):
            mass[index] /= total
        return log_likelihood + log(total)

    cdef int backward(
        self, const int32_t* symbols, int64_t length, const int64_t* offsets, double* posteriors
    ) except -1 nogil:
        """Pass the last layer's posterior mass back along the arcs, which are made again, not stored."""
        cdef double* mass = <double*>self.masses.memory
        cdef Layer* layers = <Layer*>self.layers.memory
        cdef int64_t t, index
        cdef double flow
        cdef Layer layer
        cdef Arc arc
        for t in range(length + (self.end_state >= 0) - 1, -1, -1):
            layer = layers[t]
            self.add_paths(&layer, self.candidates(symbols, t, length))
            for index in range(self.n_arcs):
                arc = (<Arc*>self.arcs.memory)[index]
                flow = arc.score * mass[layer.first + arc.target]
                mass[layers[t].first + arc.source] += flow
                if t < length:
                    posteriors[offsets[t] + arc.candidate] += flow
        return 0
