# The filter's step on weights that each have a binary exponent of their own. A sum first finds the top
# exponent among its terms, and then adds them relative to that. It takes no exp or log, and rounds no
# more than plain doubles do.

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, M_LOG2E
from libc.stdint cimport uint32_t

from hmmc._core.grid_block cimport (BLOCK, LOG2_HEAD, LOG2_TAIL, VECTORS, exponent_of, finish_streaming,
                                    mantissa_of, nearest_whole, pick, power_of_two, prefetch_ahead,
                                    store_streaming)
from hmmc._core.grid_layout cimport Span, Term
from hmmc._core.grid_likelihood cimport ARRAY, LOG_ARRAY, read_block
from hmmc._core.grid_plane cimport split
from hmmc._core.grid_sweep cimport Step, Summary
from hmmc._core.vector cimport (LANES, choose, equal, hmax, hmin, hsum, load, splat, store, vec, vexp, vmax,
                                vmin)


cdef enum:
    LIFT = 1000  # sums are taken this many bits up, which leaves room for the smallest weight of a move
    GROUP = 4  # vectors that are summed together; with their exponents they fill the registers


cdef inline vec finite(vec exponent) noexcept nogil:
    """An exponent that is safe to subtract."""
    return vmax(exponent, splat(-DBL_MAX))


cdef inline vec relative(const double* mantissas, const double* exponents, Py_ssize_t cell,
                         vec top) noexcept nogil:
    """Weights in units of 2^(top - LIFT). Those of cells that take no part may overflow."""
    return load(mantissas + cell) * power_of_two(load(exponents + cell) - top, LIFT)


cdef inline void move_group(const Step* step, Py_ssize_t block, int first, vec* mantissas,
                            vec* exponents) noexcept nogil:
    """The moved weights of a block's vectors from `first` on."""
    cdef const double* source = step.source + block * BLOCK + first * LANES
    cdef const double* powers = step.source_exponents + block * BLOCK + first * LANES
    cdef Span span = step.spans[block]
    cdef const Term* term
    cdef vec top[GROUP]
    cdef vec sums[GROUP]
    cdef vec weight, mass
    cdef int i
    for i in range(GROUP):
        top[i] = splat(-INFINITY)
    for term in step.terms[span.whole:span.partial]:
        for i in range(GROUP):
            top[i] = vmax(top[i], load(powers + term.shift + i * LANES))
    for term in step.terms[span.partial:span.varying]:
        for i in range(GROUP):
            top[i] = vmax(top[i], pick(term.cells >> first * LANES, i, load(powers + term.shift + i * LANES),
                                       splat(-INFINITY)))
    for term in step.terms[span.varying:span.end]:
        for i in range(GROUP):
            weight = load(step.weights + term.slot + (first + i) * LANES)
            top[i] = vmax(top[i], choose(equal(weight, splat(0)), splat(-INFINITY),
                                         load(powers + term.shift + i * LANES)))

    for i in range(GROUP):
        exponents[i] = top[i] + (step.keep_exponent - LIFT)
        top[i] = finite(top[i])
        sums[i] = splat(1e-300)  # far below the rounding of any real sum; it keeps denormals out
    for term in step.terms[span.whole:span.partial]:
        for i in range(GROUP):
            sums[i] += relative(source, powers, term.shift + i * LANES, top[i]) * step.weights[term.slot]
    for term in step.terms[span.partial:span.varying]:
        for i in range(GROUP):
            mass = relative(source, powers, term.shift + i * LANES, top[i])
            sums[i] += pick(term.cells >> first * LANES, i, mass, splat(0)) * step.weights[term.slot]
    for term in step.terms[span.varying:span.end]:
        for i in range(GROUP):
            weight = load(step.weights + term.slot + (first + i) * LANES)
            mass = relative(source, powers, term.shift + i * LANES, top[i])
            sums[i] += choose(equal(weight, splat(0)), splat(0), mass) * weight
    for i in range(GROUP):
        exponents[i] += exponent_of(sums[i])
        mantissas[i] = mantissa_of(sums[i])


cdef inline vec split_log(vec x, vec* exponent) noexcept nogil:
    """Like `split`, for exp(x)."""
    exponent[0] = nearest_whole(x * M_LOG2E)
    x = x - finite(exponent[0]) * LOG2_HEAD - finite(exponent[0]) * LOG2_TAIL
    return vexp(vmin(vmax(x, splat(-1)), splat(1)))


cdef inline Summary step_wide(const Step* shared, Py_ssize_t first_block,
                              Py_ssize_t end_block) noexcept nogil:
    cdef Step step = shared[0]  # a copy, which the stores cannot alias
    cdef vec mantissas[VECTORS]
    cdef vec exponents[VECTORS]
    cdef vec likelihood[VECTORS]
    cdef vec total = splat(0), total_exponent = splat(-DBL_MAX), least = splat(INFINITY), top, extra
    cdef Py_ssize_t block
    cdef uint32_t free
    cdef int i
    for block in range(first_block, end_block):
        free = step.free[block]
        if not free:
            continue
        prefetch_ahead(step.source + block * BLOCK + step.lead)
        prefetch_ahead(step.source_exponents + block * BLOCK + step.lead)
        for i in range(VECTORS // GROUP):
            move_group(&step, block, i * GROUP, mantissas + i * GROUP, exponents + i * GROUP)
        if step.jump:
            for i in range(VECTORS):
                top = vmax(exponents[i], splat(step.jump_exponent))
                mantissas[i] = (mantissas[i] * step.keep * power_of_two(exponents[i] - top, 0)
                                + step.jump * power_of_two(step.jump_exponent - top, 0))
                exponents[i] = pick(free, i, top, splat(-INFINITY))

        read_block(&step.likelihood, block, free, likelihood)
        if step.likelihood.form == ARRAY:
            for i in range(VECTORS):
                # Minus one for an entry that is negative, infinite or NaN.
                least = vmin(least, choose(equal(likelihood[i] * 0, splat(0)), likelihood[i], splat(-1)))
        if step.likelihood.mild:
            for i in range(VECTORS):
                mantissas[i] *= likelihood[i]
        elif step.likelihood.form == LOG_ARRAY:
            for i in range(VECTORS):
                mantissas[i] *= split_log(likelihood[i], &extra)
                exponents[i] += extra
        else:
            for i in range(VECTORS):
                mantissas[i] *= split(likelihood[i], &extra)
                exponents[i] += extra

        top = total_exponent
        for i in range(VECTORS):
            top = vmax(top, exponents[i])
        total *= power_of_two(total_exponent - top, 0)
        total_exponent = top
        for i in range(VECTORS):
            total += mantissas[i] * power_of_two(exponents[i] - top, 0)
        if step.streaming:
            for i in range(VECTORS):
                store_streaming(step.target + block * BLOCK + i * LANES, mantissas[i])
            for i in range(VECTORS):
                store_streaming(step.target_exponents + block * BLOCK + i * LANES, exponents[i])
        else:
            for i in range(VECTORS):
                store(step.target + block * BLOCK + i * LANES, mantissas[i])
                store(step.target_exponents + block * BLOCK + i * LANES, exponents[i])
    if step.streaming:
        finish_streaming()
    cdef double exponent = hmax(total_exponent)
    return Summary(hsum(total * power_of_two(total_exponent - exponent, 0)), exponent, hmin(least))
