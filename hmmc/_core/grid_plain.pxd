# The filter's step on plain doubles. A block stays in registers while its terms are summed, the
# likelihood is applied and the total is taken, so each cell is read once and written once. Dividing by
# the total is left to the next step, which scales by a power of two.

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t

from hmmc._core.grid_block cimport (BLOCK, VECTORS, finish_streaming, load_where, pick, prefetch_ahead,
                                    store_streaming)
from hmmc._core.grid_likelihood cimport ARRAY, read_block
from hmmc._core.grid_stencil cimport Span, Term
from hmmc._core.grid_sweep cimport Step, Summary
from hmmc._core.vector cimport LANES, choose, equal, hmin, hsum, load, splat, store, vec, vmin


cdef inline void move_plain(const Step* step, Py_ssize_t block, vec* moved) noexcept nogil:
    cdef const double* source = step.source + block * BLOCK
    cdef Span span = step.spans[block]
    cdef const Term* term
    cdef int i
    for i in range(VECTORS):
        moved[i] = splat(0)
    for term in step.terms[span.whole:span.partial]:
        for i in range(VECTORS):
            moved[i] += load(source + term.shift + i * LANES) * term.weight.shared
    for term in step.terms[span.partial:span.varying]:
        for i in range(VECTORS):
            moved[i] += load_where(term.cells, i, source + term.shift) * term.weight.shared
    for term in step.terms[span.varying:span.end]:
        for i in range(VECTORS):
            moved[i] += (load(source + term.shift + i * LANES)
                         * load(step.cell_weights + term.weight.first + i * LANES))


cdef inline Summary step_plain(const Step* shared, Py_ssize_t first_block,
                               Py_ssize_t end_block) noexcept nogil:
    cdef Step step = shared[0]  # a copy, which the stores cannot alias
    cdef vec weights[VECTORS]
    cdef vec likelihood[VECTORS]
    cdef vec total = splat(0), least = splat(INFINITY), part
    cdef Py_ssize_t block
    cdef uint32_t free
    cdef int i
    for block in range(first_block, end_block):
        free = step.free[block]
        if not free:  # the target has been zero here since it was allocated
            continue
        prefetch_ahead(step.source + block * BLOCK + step.lead)
        move_plain(&step, block, weights)
        for i in range(VECTORS):
            weights[i] *= step.keep
        if step.jump:
            for i in range(VECTORS):
                weights[i] += pick(free, i, splat(step.jump), splat(0))

        read_block(&step.likelihood, block, free, likelihood)
        if step.likelihood.form == ARRAY:
            part = splat(INFINITY)
            for i in range(VECTORS):
                part = vmin(part, choose(equal(likelihood[i], splat(0)), splat(INFINITY), likelihood[i]))
            least = vmin(least, part)
        for i in range(VECTORS):
            weights[i] *= likelihood[i]

        part = weights[0]
        for i in range(1, VECTORS):
            part += weights[i]
        total += part
        if step.streaming:
            for i in range(VECTORS):
                store_streaming(step.target + block * BLOCK + i * LANES, weights[i])
        else:
            for i in range(VECTORS):
                store(step.target + block * BLOCK + i * LANES, weights[i])
    if step.streaming:
        finish_streaming()
    return Summary(hsum(total), 0, hmin(least))
