# Wide numbers, mantissa * 4^exponent, and a transition matrix made of them.
#
# An exponent is a whole number held in a double, or -inf for zero. The base is 4 so that every finite log
# has a finite exponent. A sum finds the top exponent among its terms and adds the mantissas relative to
# that, so it needs no exp and no log. Mantissas may drift from 1: a chunk is too short for that to matter.

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY

from hmmc._core.arrays cimport reserve_bytes
from hmmc._core.chain cimport Chain, Edges
from hmmc._core.rows cimport exponentiate, fill
from hmmc._core.vector cimport (
    LANES, LOG2_HEAD, LOG2_TAIL, choose, hsum, less, nearest_whole, power_of_two, splat, vec, vectors, vmax,
)

cdef extern from *:
    """
    #define HMMC_LOG4 1.3862943611198906
    """
    const double LOG4 "HMMC_LOG4"

ctypedef struct Wide:
    vec* mantissas
    vec* exponents

# Each entry of the matrix is a vector: the moves from one origin into one block of LANES targets.
ctypedef struct Entries:
    Py_ssize_t n_states, n_blocks, size
    Py_ssize_t* first  # of each block, and then `size`
    Py_ssize_t* origins
    Py_ssize_t* places  # of each of the chain's edges, among the entries' lanes


cdef inline Wide wide_at(double* memory, Py_ssize_t size) noexcept nogil:
    return Wide(vectors(memory), vectors(memory + size))


cdef inline Wide offset(Wide wide, Py_ssize_t n_vectors) noexcept nogil:
    return Wide(wide.mantissas + n_vectors, wide.exponents + n_vectors)


cdef inline vec power_of_four(vec n) noexcept nogil:
    return power_of_two(n + n, 0)


cdef inline vec finite(vec exponent) noexcept nogil:
    """An exponent that is safe to subtract."""
    return vmax(exponent, splat(-DBL_MAX))


cdef inline void from_logs(Wide out, const double* logs, Py_ssize_t n_vectors, double shift) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec x, n
    for j in range(n_vectors):
        x = vectors(logs)[j] - splat(shift)
        n = nearest_whole(x * splat(1 / LOG4))
        x = x - n * splat(2 * LOG2_HEAD) - n * splat(2 * LOG2_TAIL)
        out.mantissas[j], out.exponents[j] = choose(less(x * x, splat(1)), x, splat(0)), n
    exponentiate(<double*>out.mantissas, <double*>out.mantissas, n_vectors * LANES)


cdef inline Entries list_entries(Chain chain, list owner) except *:
    cdef Py_ssize_t n = chain.n_states, n_edges = 0, block, j, e
    cdef Entries out = Entries(n, chain.width // LANES, 0, NULL, NULL, NULL)
    cdef Edges edges
    cdef list working = []
    cdef Py_ssize_t* entry_of = <Py_ssize_t*>reserve_bytes(working, n * sizeof(Py_ssize_t))
    for j in range(n):
        n_edges += chain.edges(0, j).size
        entry_of[j] = -1
    out.first = <Py_ssize_t*>reserve_bytes(owner, (out.n_blocks + 1 + 2 * n_edges) * sizeof(Py_ssize_t))
    out.origins = out.first + out.n_blocks + 1
    out.places, out.first[0] = out.origins + n_edges, 0
    cdef Py_ssize_t* place = out.places
    for block in range(out.n_blocks):
        for j in range(block * LANES, min(n, block * LANES + LANES)):
            edges = chain.edges(0, j)
            for e in range(edges.size):
                if entry_of[edges.origins[e]] < out.first[block]:
                    entry_of[edges.origins[e]], out.origins[out.size] = out.size, edges.origins[e]
                    out.size += 1
                place[e] = entry_of[edges.origins[e]] * LANES + j % LANES
            place += edges.size
        out.first[block + 1] = out.size
    return out


cdef inline void read_moves(Wide out, const Entries* entries, Chain chain, Py_ssize_t time) noexcept nogil:
    cdef Py_ssize_t j, e
    cdef const Py_ssize_t* place = entries.places
    cdef double* logs = <double*>out.exponents
    cdef Edges edges
    fill(logs, -INFINITY, entries.size * LANES)
    for j in range(entries.n_states):
        edges = chain.edges(time, j)
        for e in range(edges.size):
            logs[place[e]] = edges.logs[e]
        place += edges.size
    from_logs(out, logs, entries.size, 0)


cdef inline vec term_exponent(Wide alpha, Wide moves, Py_ssize_t origin, Py_ssize_t entry) noexcept nogil:
    return splat((<double*>alpha.exponents)[origin]) + moves.exponents[entry]


cdef inline vec relative_move(
    Wide alpha, Wide moves, Py_ssize_t origin, Py_ssize_t entry, vec top
) noexcept nogil:
    """What takes the origin's mantissa to the targets' mantissas, if their exponents are `top`."""
    return moves.mantissas[entry] * power_of_four(term_exponent(alpha, moves, origin, entry) - top)


cdef inline void predict(
    Wide out, Wide alpha, Wide moves, const Entries* entries, Py_ssize_t n_blocks, bint weighs
) noexcept nogil:
    """If it `weighs`, the row after alpha holds evidence, and is multiplied by the prediction."""
    cdef Py_ssize_t block, e, first, stop, origin
    cdef const Py_ssize_t* origins = entries.origins
    cdef vec top, total
    for block in range(n_blocks):
        first, stop = entries.first[block], entries.first[block + 1]
        top, total = splat(-INFINITY), splat(0)
        for e in range(first, stop):
            top = vmax(top, term_exponent(alpha, moves, origins[e], e))
        if weighs:
            alpha.exponents[n_blocks + block] += top
        out.exponents[block], top = top, finite(top)
        for e in range(first, stop):
            origin = origins[e]
            total += splat((<double*>alpha.mantissas)[origin]) * relative_move(alpha, moves, origin, e, top)
        if weighs:
            alpha.mantissas[n_blocks + block] *= total
        out.mantissas[block] = total


cdef inline void pass_back(
    double* earlier, const double* later, Wide alpha, Wide prediction, Wide moves, const Entries* entries,
    vec* sums, vec* flows,
) noexcept nogil:
    """Posteriors of one step from those of the next. Adds each entry's share to `flows`, if that is given.

    `sums` is a vector of zeros for each state, and is left so.
    """
    cdef Py_ssize_t block, e, origin
    cdef const Py_ssize_t* origins = entries.origins
    cdef vec top, ratio, flow
    for block in range(entries.n_blocks):
        ratio = vectors(later)[block] * (splat(1) / vmax(prediction.mantissas[block], splat(1e-100)))
        top, vectors(earlier)[block] = finite(prediction.exponents[block]), splat(0)
        for e in range(entries.first[block], entries.first[block + 1]):
            origin = origins[e]
            flow = splat((<double*>alpha.mantissas)[origin]) * relative_move(alpha, moves, origin, e, top)
            sums[origin] += flow * ratio
            if flows != NULL:
                flows[e] += flow * ratio
    for origin in range(entries.n_states):
        earlier[origin], sums[origin] = hsum(sums[origin]), splat(0)
