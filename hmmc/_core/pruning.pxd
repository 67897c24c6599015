# Max-plus steps that skip the states which cannot win, with exactly the result of the full product.
#
# Staying is scored for every state. A move from i is worth at most its promise, delta[i] plus i's best
# move to another state. States are taken in bands of falling promise until the next band's is no
# better than the worst score so far. Where few states lead, as in sticky chains with telling
# evidence, that reads a small part of the matrix.

from libc.math cimport INFINITY

from hmmc._core.chain cimport CHUNK, Run
from hmmc._core.rows cimport add, fill, largest, padded
from hmmc._core.vector cimport LANES, hmax, hmin, splat, vec, vectors, vmax, vmin

cdef enum:
    PRUNABLE_STATES = 48  # with fewer, the bookkeeping costs as much as the product
    BATCH = 4


cdef inline void measure_bounds(double* bounds, double* logs, Py_ssize_t n, Py_ssize_t width) noexcept nogil:
    """Two rows: each state's log chance of staying, and of its best move elsewhere."""
    cdef Py_ssize_t i
    fill(bounds, -INFINITY, 2 * width)
    for i in range(n):
        bounds[i], logs[i * width + i] = logs[i * width + i], -INFINITY
        bounds[width + i] = largest(logs + i * width, width)
        logs[i * width + i] = bounds[i]


cdef inline void take_moves(
    double* best, const double* delta, const double* logs, const Py_ssize_t* origins, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t j, b
    cdef vec scores[BATCH]
    cdef const vec* moves[BATCH]
    for b in range(BATCH):
        scores[b], moves[b] = splat(delta[origins[b]]), vectors(logs + origins[b] * width)
    for j in range(width // LANES):
        vectors(best)[j] = vmax(
            vmax(vectors(best)[j], vmax(scores[0] + moves[0][j], scores[1] + moves[1][j])),
            vmax(scores[2] + moves[2][j], scores[3] + moves[3][j]),
        )


cdef inline double least(const double* row, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec lows = vectors(row + n - LANES)[0]
    for j in range(n // LANES):
        lows = vmin(lows, vectors(row)[j])
    return hmin(lows)


cdef inline Py_ssize_t prune_step(
    double* best, const double* delta, const double* logs, const double* bounds, Py_ssize_t n,
    Py_ssize_t width,
) noexcept nogil:
    """best[j] = max_i(delta[i] + log A[i, j]). Returns how many states' moves it read."""
    cdef const double* reach = bounds + width
    cdef Py_ssize_t origins[BATCH]
    cdef Py_ssize_t i, waiting = 0, n_read = 0
    cdef vec tops = splat(-INFINITY)
    cdef double upper, lower, worst, depth = 1
    for i in range(width // LANES):
        vectors(best)[i] = vectors(delta)[i] + vectors(bounds)[i]
        tops = vmax(tops, vectors(delta)[i] + vectors(reach)[i])
    upper, worst = hmax(tops), least(best, n)
    while upper > worst:
        lower = max(worst, upper - depth) if depth < 100 else worst
        for i in range(n):
            origins[waiting] = i
            waiting += (delta[i] + reach[i] > lower) & (delta[i] + reach[i] <= upper)
            if waiting == BATCH:
                take_moves(best, delta, logs, origins, width)
                waiting, n_read = 0, n_read + BATCH
        if waiting:
            for i in range(waiting, BATCH):
                origins[i] = origins[0]
            take_moves(best, delta, logs, origins, width)
            waiting, n_read = 0, n_read + BATCH
        upper, worst, depth = lower, least(best, n), 2.5 * depth
    return n_read


cdef inline Py_ssize_t maximise_pruned(
    const Run* run, Py_ssize_t rows, Py_ssize_t slot, Py_ssize_t steps, const double* logs,
    const double* bounds, Py_ssize_t n, double* watch,
) noexcept nogil:
    """Take MAXIMISE steps for as long as pruning pays, and return how many."""
    cdef Py_ssize_t width = padded(n), step, row, at, n_read = 0
    # The full product reads the matrix once for four rows, and pruning once for each.
    cdef double allowance = (0.35 if rows >= 4 else 0.7) * n - 16
    for step in range(steps):
        for row in range(rows):
            at = (row * (CHUNK + 1) + slot + step + 1) * width
            n_read += prune_step(run.vectors + at, run.vectors + at - width, logs, bounds, n, width)
            if n_read > allowance * (step * rows + row + 1) + 4 * n:
                return step
            add(run.vectors + at, run.weights + at, width)
            watch[0] = max(watch[0], largest(run.weights + at, width))
    return steps
