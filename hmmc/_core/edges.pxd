# Choosing among the moves into or out of a state, one edge at a time.

from libc.math cimport INFINITY

from hmmc._core.chain cimport CHUNK, Chain, Edges, Run


cdef inline Py_ssize_t pick(const double* weights, Py_ssize_t size, double target) noexcept nogil:
    """Where the running sum passes `target`; never an entry of weight zero."""
    cdef Py_ssize_t i, chosen = 0
    for i in range(size):
        chosen = i if target >= 0 and weights[i] > 0 else chosen
        target -= weights[i]
    return chosen


cdef inline Py_ssize_t invert(const double* cumulative, Py_ssize_t size, double uniform) noexcept nogil:
    """The first entry above `uniform` of the total, so never one of probability zero."""
    cdef Py_ssize_t low = 0, half
    cdef double target = uniform * cumulative[size - 1]
    while size > 1:
        half = size // 2
        low += half & -<Py_ssize_t>(cumulative[low + half - 1] <= target)
        size -= half
    return low


cdef inline void trace_edges(Chain chain, const Run* run, Py_ssize_t* paths) noexcept nogil:
    """`Chain.trace`, for a chain whose `edges` have their logs."""
    cdef Py_ssize_t row, slot, at, e, origin
    cdef double best, score
    cdef Edges edges
    for row in range(run.rows):
        for slot in range(run.steps[row] - 1, -1, -1):
            at = row * (CHUNK + 1) + slot
            edges, best, origin = chain.edges(run.times[row] + slot, paths[at + 1]), -INFINITY, 0
            for e in range(edges.size):
                score = run.vectors[at * chain.width + edges.origins[e]] + edges.logs[e]
                origin = edges.origins[e] if score > best else origin
                best = max(best, score)
            paths[at] = origin
