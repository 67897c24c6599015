"""Posteriors under n-gram transitions.

Going forward, each arc gets its share of the paths into its target. Going back, a hypothesis hands its
posterior to its predecessors by those shares, so every number stays between 0 and 1. The arcs are far
more than the hypotheses, so they are made again on the way back, not stored.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from hmmc._core.ngram_lattice cimport (
    Arc,
    Buffer,
    Candidates,
    Hypothesis,
    Layer,
    Search,
    advance,
    begin,
    candidates_at,
    new_search,
    reserve,
)

cnp.import_array()

cdef struct Scratch:
    Buffer arcs
    Buffer layers
    Buffer masses


def state_posteriors(chain, lattice, double beam, bytearray stopped):
    """Each step's candidates and their posteriors, as sparse rows, and each sequence's log weight."""
    cdef const int32_t[::1] symbols = lattice[0]
    cdef const int64_t[::1] bounds = lattice[1]
    cdef Search search = new_search(chain, lattice, beam, stopped)
    cdef int64_t t, index, length = symbols.shape[0]
    cdef int64_t[::1] starts = np.zeros(length + 1, np.int64)
    for t in range(length):
        starts[t + 1] = starts[t] + candidates_at(&search, &symbols[0], t, length).size
    cdef int32_t[::1] states = np.empty(starts[length], np.int32)
    cdef double[::1] posteriors = np.zeros(starts[length]), totals = np.zeros(bounds.shape[0] - 1)
    cdef Scratch scratch = Scratch(Buffer(NULL, 0), Buffer(NULL, 0), Buffer(NULL, 0))
    cdef Candidates row
    try:
        with nogil:
            for t in range(length):
                row = candidates_at(&search, &symbols[0], t, length)
                memcpy(&states[starts[t]], row.states, row.size * sizeof(int32_t))
            for index in range(totals.shape[0]):
                t, length = bounds[index], bounds[index + 1] - bounds[index]
                if length:
                    totals[index] = forward(&search, &scratch, &symbols[t], length)
                    if totals[index] > -INFINITY:
                        backward(&search, &scratch, &symbols[t], length, &starts[t], &posteriors[0])
    finally:
        free(search.hypotheses.memory)
        free(scratch.arcs.memory)
        free(scratch.layers.memory)
        free(scratch.masses.memory)
    return (starts.base, states.base, posteriors.base), totals.base


cdef int64_t add_paths(Search* search, Layer* layer, Candidates candidates, Buffer* kept) except -1 nogil:
    """Advance, giving each hypothesis the sum of its arcs, and each arc its share of that sum."""
    cdef int64_t index, first, end = 0, n_arcs = advance(search, layer, candidates, layer.end, kept)
    cdef Arc* arcs = <Arc*>kept.memory
    cdef Hypothesis* target
    cdef double total
    while end < n_arcs:
        first, total = end, 0
        target = <Hypothesis*>search.hypotheses.memory + arcs[first].target
        while end < n_arcs and arcs[end].target == arcs[first].target:
            arcs[end].score = 1 if arcs[end].score == target.score else exp(arcs[end].score - target.score)
            total += arcs[end].score
            end += 1
        if total > 1:
            for index in range(first, end):
                arcs[index].score /= total
            target.score += log(total)
            layer.best = max(layer.best, target.score)
    return n_arcs


cdef double forward(
    Search* search, Scratch* scratch, const int32_t* symbols, int64_t length
) except? -1 nogil:
    """The log of the total weight of the paths. Leaves the last layer's posteriors in `scratch.masses`."""
    cdef int64_t t, index
    cdef Layer* layers = <Layer*>reserve(&scratch.layers, (length + 1) * sizeof(Layer))
    cdef double log_weight = 0, total = 0
    cdef Layer layer
    begin(search, &layer)
    for t in range(length + 1):
        layers[t] = layer
        if not add_paths(search, &layer, candidates_at(search, symbols, t, length), &scratch.arcs):
            return -INFINITY
        log_weight += layer.best

    cdef Hypothesis* held = <Hypothesis*>search.hypotheses.memory
    cdef double* mass = <double*>reserve(&scratch.masses, layer.end * sizeof(double))
    for index in range(layer.end):
        mass[index] = exp(held[index].score - layer.best) if index >= layer.first else 0
        total += mass[index]
    for index in range(layer.first, layer.end):
        mass[index] /= total
    return log_weight + log(total)


cdef int backward(
    Search* search,
    Scratch* scratch,
    const int32_t* symbols,
    int64_t length,
    const int64_t* starts,
    double* posteriors,
) except -1 nogil:
    cdef double* mass = <double*>scratch.masses.memory
    cdef int64_t t, index, n_arcs
    cdef Layer layer
    cdef Arc arc
    for t in range(length, -1, -1):
        layer = (<Layer*>scratch.layers.memory)[t]
        n_arcs = add_paths(search, &layer, candidates_at(search, symbols, t, length), &scratch.arcs)
        for index in range(n_arcs):
            arc = (<Arc*>scratch.arcs.memory)[index]
            mass[arc.source] += arc.score * mass[arc.target]
            if t < length:
                posteriors[starts[t] + arc.candidate] += arc.score * mass[arc.target]
    return 0
