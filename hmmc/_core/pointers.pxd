# Back-pointers of a dense chain, worked out from delta as the best path reaches them.

from hmmc._core.chain cimport CHUNK, Run
from hmmc._core.rows cimport best_sum
from hmmc._core.vector cimport LANES, choose, less, splat, splat_integer, store, vec, vectors, vmax

cdef enum:
    FEW_VECTORS = 36  # in a matrix whose every pointer is found sooner than a chosen one


cdef inline Py_ssize_t pointer_among_few(
    const double* delta, Py_ssize_t state, const double* logs, Py_ssize_t n_states, Py_ssize_t width
) noexcept nogil:
    """All of a step's pointers can be found before `state` is known."""
    cdef long long pointers[FEW_VECTORS]
    cdef Py_ssize_t i, j
    cdef vec best, origins, scores
    for j in range(width // LANES):
        best, origins = splat(delta[0]) + vectors(logs)[j], splat_integer(0)
        for i in range(1, n_states):
            scores = splat(delta[i]) + vectors(logs + i * width)[j]
            origins = choose(less(best, scores), splat_integer(i), origins)
            best = vmax(best, scores)
        store(<double*>pointers + j * LANES, origins)
    return pointers[state]


cdef inline void follow(
    const Run* run, Py_ssize_t* paths, const double* logs, Py_ssize_t n_states, Py_ssize_t width, bint few
) noexcept nogil:
    """`logs` is log A if its vectors are `few`, and its transpose if not."""
    cdef Py_ssize_t slot, row, at, rows = 0
    cdef const double* delta = run.vectors
    for slot in range(run.steps[0] - 1, -1, -1):
        while rows < run.rows and run.steps[rows] > slot:
            rows += 1
        for row in range(rows):  # innermost, so that the rows' chains of look-ups overlap
            at = row * (CHUNK + 1) + slot
            if few:
                paths[at] = pointer_among_few(delta + at * width, paths[at + 1], logs, n_states, width)
            else:
                paths[at] = best_sum(delta + at * width, logs + paths[at + 1] * width, n_states)
