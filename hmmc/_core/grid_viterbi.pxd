# The Viterbi recursion's step, in log space. Its summary has the best score as `exponent`, and a `least` that
# is negative if a likelihood array is invalid.

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t

from hmmc._core.grid_block cimport BLOCK, VECTORS, pick, prefetch_ahead
from hmmc._core.grid_layout cimport Span, Term
from hmmc._core.grid_likelihood cimport ARRAY, Form, block_values, read_vector
from hmmc._core.grid_sweep cimport Step, Summary, by_form
from hmmc._core.vector cimport LANES, hmax, hsum, load, splat, store, vec, vlog, vmax, vmin


cdef inline void best_moves(const Step* step, Py_ssize_t block, vec* best) noexcept nogil:
    cdef const double* source = step.source + block * BLOCK
    cdef Span span = step.spans[block]
    cdef const Term* term
    cdef int i
    for term in step.terms[span.whole:span.partial]:
        for i in range(VECTORS):
            best[i] = vmax(best[i], load(source + term.shift + i * LANES) + step.weights[term.slot])
    for term in step.terms[span.partial:span.varying]:
        for i in range(VECTORS):
            best[i] = vmax(best[i], load(source + term.shift + i * LANES)
                           + pick(term.cells, i, splat(step.weights[term.slot]), splat(-INFINITY)))
    for term in step.terms[span.varying:span.end]:
        for i in range(VECTORS):
            best[i] = vmax(best[i], load(source + term.shift + i * LANES)
                           + load(step.weights + term.slot + i * LANES))


cdef inline Summary score_blocks(Step step, Form form, Py_ssize_t first_block,
                                 Py_ssize_t end_block) noexcept nogil:
    cdef vec scores[VECTORS]
    cdef vec top = splat(-INFINITY), faults = splat(0), likelihood, best
    cdef double spare_block[BLOCK]
    cdef const double* values
    cdef Py_ssize_t block
    cdef uint32_t free
    cdef int i
    for block in range(first_block, end_block):
        free = step.free[block]
        if not free:  # no term reads these cells
            continue
        prefetch_ahead(step.source + block * BLOCK + step.lead)
        values = block_values(&step.likelihood, form, block, spare_block)
        for i in range(VECTORS):
            scores[i] = splat(-INFINITY)
        best_moves(&step, block, scores)
        if step.jump > -INFINITY:
            for i in range(VECTORS):
                scores[i] = vmax(scores[i], pick(free, i, splat(step.jump), splat(-INFINITY)))
        best = splat(-INFINITY)
        for i in range(VECTORS):
            likelihood = read_vector(&step.likelihood, form, values, block, free, i)
            if form == ARRAY:
                faults += likelihood * 0 + vmin(likelihood, splat(0))
                likelihood = vlog(likelihood)
            scores[i] = (scores[i] + step.keep) + likelihood
            best = vmax(best, scores[i])
            store(step.target + block * BLOCK + i * LANES, scores[i])
        top = vmax(top, best)
    return Summary(0, hmax(top), 0 if hsum(faults) == 0 else -1)


cdef inline Summary step_scores(const Step* step, Py_ssize_t first_block,
                                Py_ssize_t end_block) noexcept nogil:
    return by_form(score_blocks, step, first_block, end_block)
