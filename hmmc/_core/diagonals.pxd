# A sparse matrix laid out for vectors.
#
# Moves into neighbouring states often come from neighbouring states, as in a band or on a lattice.
# So for each vector of targets, the edges that share an offset make a segment: one unaligned load and
# one multiply-add. An edge that has no such company is a stray, and is done alone.

from libc.math cimport INFINITY
from libc.string cimport memset

from hmmc._core.arrays cimport reserve, reserve_bytes
from hmmc._core.vector cimport LANES, load, splat, vec, vectors, vmax

# Edges listed by target.
ctypedef struct Lists:
    Py_ssize_t* first  # each target's first edge, and then the number of edges
    Py_ssize_t* origins
    double* values

ctypedef struct Diagonals:
    Py_ssize_t n_segments, n_strays, size
    Py_ssize_t* first_segment  # of each vector of targets
    Py_ssize_t* segment_origins  # of lane 0
    Py_ssize_t* first_stray  # of each target
    Py_ssize_t* stray_origins
    Py_ssize_t* places  # where each edge's value goes among `size`: the segments' lanes, then the strays


cdef inline Py_ssize_t* reserve_indices(list owner, Py_ssize_t size) except NULL:
    cdef void* memory = reserve_bytes(owner, size * sizeof(Py_ssize_t))
    return <Py_ssize_t*>memset(memory, 0, size * sizeof(Py_ssize_t))


cdef inline int lay_out(Diagonals* out, Lists edges, Py_ssize_t n, Py_ssize_t width, list owner) except -1:
    cdef Py_ssize_t n_edges = edges.first[n], block, low, high, j, e, start, segments = 0, strays = 0
    cdef list working = []
    cdef Py_ssize_t* company = reserve_indices(working, n + LANES) + LANES  # by the origin of lane 0
    cdef Py_ssize_t* segment_of = reserve_indices(working, n)
    out.first_segment = reserve_indices(owner, width // LANES + 1)
    out.segment_origins = reserve_indices(owner, n_edges // 2 + 1)
    out.first_stray = reserve_indices(owner, width + 1)
    out.stray_origins = <Py_ssize_t*>reserve_bytes(owner, 2 * n_edges * sizeof(Py_ssize_t))
    out.places = out.stray_origins + n_edges
    for block in range(width // LANES):
        low, high = block * LANES, min(block * LANES + LANES, n)
        for j in range(low, high):
            for e in range(edges.first[j], edges.first[j + 1]):
                company[edges.origins[e] - (j - low)] += 1
        for j in range(low, high):
            for e in range(edges.first[j], edges.first[j + 1]):
                start = edges.origins[e] - (j - low)
                if company[start] == 1 or start < 0 or start + LANES > n:
                    out.stray_origins[strays], out.places[e] = edges.origins[e], -1 - strays
                    strays += 1
                    continue
                if company[start]:
                    company[start], segment_of[start], out.segment_origins[segments] = 0, segments, start
                    segments += 1
                out.places[e] = segment_of[start] * LANES + j - low
            out.first_stray[j + 1] = strays
        for j in range(low, high):
            for e in range(edges.first[j], edges.first[j + 1]):
                company[edges.origins[e] - (j - low)] = 0
        out.first_segment[block + 1] = segments
    for j in range(n, width):
        out.first_stray[j + 1] = strays
    for e in range(n_edges):
        if out.places[e] < 0:
            out.places[e] = segments * LANES - 1 - out.places[e]
    out.n_segments, out.n_strays = segments, strays
    out.size = (segments + (strays + LANES - 1) // LANES) * LANES
    return 0


cdef inline double* arrange(
    const Diagonals* layout, const double* values, Py_ssize_t n_edges, double nothing, list owner
) except NULL:
    cdef Py_ssize_t i
    cdef double* out = reserve(owner, layout.size)
    for i in range(layout.size):
        out[i] = nothing
    for i in range(n_edges):
        out[layout.places[i]] = values[i]
    return out


cdef inline void apply_strays(
    double* out, const Diagonals* layout, const double* values, const double* row, Py_ssize_t width, bint logs
) noexcept nogil:
    """Ahead of the segments, so that these stores have landed when whole vectors are read back."""
    cdef Py_ssize_t block, j, e
    cdef const Py_ssize_t* first = layout.first_stray
    cdef const Py_ssize_t* origins = layout.stray_origins
    cdef double total, origin
    values += layout.n_segments * LANES
    for block in range(width // LANES):
        if first[block * LANES] == first[block * LANES + LANES]:
            vectors(out)[block] = splat(-INFINITY if logs else 0)
            continue
        for j in range(block * LANES, block * LANES + LANES):
            total = -INFINITY if logs else 0
            for e in range(first[j], first[j + 1]):
                origin = row[origins[e]]
                total = max(total, origin + values[e]) if logs else total + origin * values[e]
            out[j] = total


cdef inline vec apply_segments(
    vec total, const Diagonals* layout, const double* values, const double* row, Py_ssize_t block, bint logs
) noexcept nogil:
    cdef Py_ssize_t s
    cdef vec origins
    for s in range(layout.first_segment[block], layout.first_segment[block + 1]):
        origins = load(row + layout.segment_origins[s])
        total = vmax(total, origins + vectors(values)[s]) if logs else total + origins * vectors(values)[s]
    return total
