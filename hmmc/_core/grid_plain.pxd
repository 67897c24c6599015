# The filter's step on plain doubles. A block stays in registers while its terms are summed, the
# likelihood is applied and the total is taken, so each cell is read once and written once. Dividing by
# the total is left to the next step, which scales by a power of two.

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t

from hmmc._core.grid_block cimport (BLOCK, VECTORS, finish_streaming, load_where, pick, prefetch_ahead,
                                    store_streaming)
from hmmc._core.grid_layout cimport Span, Term
from hmmc._core.grid_likelihood cimport ARRAY, LOG_ARRAY, Form, block_values, read_vector
from hmmc._core.grid_sweep cimport Step, Summary, by_form
from hmmc._core.vector cimport LANES, choose, equal, hmin, hsum, load, splat, store, vec, vexp, vmin


cdef inline void move_plain(const Step* step, Py_ssize_t block, vec* moved) noexcept nogil:
    cdef const double* source = step.source + block * BLOCK
    cdef Span span = step.spans[block]
    cdef const Term* term
    cdef int i
    for i in range(VECTORS):
        moved[i] = splat(0)
    for term in step.terms[span.whole:span.partial]:
        for i in range(VECTORS):
            moved[i] += load(source + term.shift + i * LANES) * step.weights[term.slot]
    for term in step.terms[span.partial:span.varying]:
        for i in range(VECTORS):
            moved[i] += load_where(term.cells, i, source + term.shift) * step.weights[term.slot]
    for term in step.terms[span.varying:span.end]:
        for i in range(VECTORS):
            moved[i] += (load(source + term.shift + i * LANES)
                         * load(step.weights + term.slot + i * LANES))


cdef inline Summary plain_blocks(Step step, Form form, Py_ssize_t first_block,
                                 Py_ssize_t end_block) noexcept nogil:
    cdef vec weights[VECTORS]
    cdef vec total = splat(0), least = splat(INFINITY), likelihood, low
    cdef double spare_block[BLOCK]
    cdef const double* values
    cdef Py_ssize_t block
    cdef uint32_t free
    cdef int i
    for block in range(first_block, end_block):
        free = step.free[block]
        if not free:  # the target has been zero here since it was allocated
            continue
        prefetch_ahead(step.source + block * BLOCK + step.lead)
        values = block_values(&step.likelihood, form, block, spare_block)
        move_plain(&step, block, weights)
        for i in range(VECTORS):
            weights[i] *= step.keep
        if step.jump:
            for i in range(VECTORS):
                weights[i] += pick(free, i, splat(step.jump), splat(0))

        low = splat(INFINITY)
        for i in range(VECTORS):
            likelihood = read_vector(&step.likelihood, form, values, block, free, i)
            if form == ARRAY:
                low = vmin(low, choose(equal(likelihood, splat(0)), splat(INFINITY), likelihood))
            elif form == LOG_ARRAY:  # a blocked cell's zero may be above the shift
                likelihood = vexp(vmin(likelihood - step.log_shift, splat(0)))
            weights[i] *= likelihood
        if form == ARRAY:
            least = vmin(least, low)

        if step.streaming:
            for i in range(VECTORS):
                store_streaming(step.target + block * BLOCK + i * LANES, weights[i])
        else:
            for i in range(VECTORS):
                store(step.target + block * BLOCK + i * LANES, weights[i])
        for i in range(4, VECTORS):  # in four chains, which overlap
            weights[i % 4] += weights[i]
        total += (weights[0] + weights[1]) + (weights[2] + weights[3])
    if step.streaming:
        finish_streaming()
    return Summary(hsum(total), 0, hmin(least))


cdef inline Summary step_plain(const Step* step, Py_ssize_t first_block, Py_ssize_t end_block) noexcept nogil:
    return by_form(plain_blocks, step, first_block, end_block)
