# Weighted sums of gaps and of their products: the statistics of a Gaussian.

from hmmc._core.chain cimport CHUNK
from hmmc._core.product cimport Strided, add_product
from hmmc._core.rows cimport add, fill
from hmmc._core.triangles cimport triangle
from hmmc._core.vector cimport LANES, load, splat, store, vec, vectors

cdef enum:
    FEW = 4  # columns whose sums stay in registers
    MOST_SUMS = 15  # that so many have
    BAND = 4  # rows of a triangle that are multiplied out together


cdef inline void add_to(double* total, vec amount) noexcept nogil:
    store(total, load(total) + amount)


cdef inline void add_row(
    vec* sums, vec mass, const double* row, const vec* origins, int size, bint full
) noexcept nogil:
    cdef vec gaps[FEW]
    cdef vec weighted
    cdef Py_ssize_t d, e
    sums[0] += mass
    for d in range(size):
        gaps[d] = splat(row[d]) - origins[d]
        weighted = mass * gaps[d]
        sums[1 + d] += weighted
        for e in range(0 if full else d, d + 1):
            sums[1 + size + (triangle(d) if full else 0) + e] += weighted * gaps[e]


cdef inline void sum_moments(
    vec* out, const double* posteriors, Py_ssize_t width, const double* x, Py_ssize_t dims, Py_ssize_t n,
    const vec* origins, int size, bint full,
) noexcept nogil:
    """For a vector of states: the mass, and the first and second moments of `size` <= FEW columns."""
    cdef vec sums[2][MOST_SUMS]
    cdef Py_ssize_t n_sums = 1 + size + (triangle(size) if full else size), way, i
    cdef Py_ssize_t ways = 2 if n_sums <= 5 else 1  # few sums would each wait on their last term
    for i in range(n_sums):
        sums[0][i] = sums[1][i] = splat(-0.0)
    for _ in range(n // ways):
        for way in range(ways):
            add_row(sums[way], load(posteriors), x, origins, size, full)
            posteriors, x = posteriors + width, x + dims
    if n % ways:
        add_row(sums[0], load(posteriors), x, origins, size, full)
    for i in range(n_sums):
        out[i] = sums[0][i] + sums[1][i]


cdef inline void sum_columns(
    vec* out, const double* posteriors, Py_ssize_t width, const double* x, Py_ssize_t dims, Py_ssize_t n,
    vec origins,
) noexcept nogil:
    """For one state: the mass, and the first and second moments of a vector of columns."""
    cdef vec sums[2][3]
    cdef vec mass, gap
    cdef Py_ssize_t pair, way, t, i
    for i in range(3):
        sums[0][i] = sums[1][i] = splat(0)
    for pair in range((n + 1) // 2):
        for way in range(2):
            t = 2 * pair + way
            if t < n:
                mass, gap = splat(posteriors[t * width]), load(x + t * dims) - origins
                sums[way][0] += mass
                sums[way][1] += mass * gap
                sums[way][2] += mass * gap * gap
    for i in range(3):
        out[i] = sums[0][i] + sums[1][i]


cdef inline Py_ssize_t in_vectors(Py_ssize_t size) noexcept nogil:
    return (size + LANES - 1) // LANES * LANES


cdef inline Py_ssize_t products_scratch(Py_ssize_t dims) noexcept nogil:
    return (2 * (CHUNK + 1) + BAND + 3) * in_vectors(dims)


cdef inline void add_unpadded(double* totals, const double* row, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t j
    add(totals, row, size)  # whole vectors only
    for j in range(size - size % LANES, size):
        totals[j] += row[j]


cdef inline void add_products(
    double* totals, const double* posteriors, Py_ssize_t width, const double* x, Py_ssize_t dims,
    Py_ssize_t n, const double* origin, double* scratch,
) noexcept nogil:
    """For one state, with columns across the lanes: the mass, first moments, and a triangle of second ones.

    Rows are passed over where the state's posterior is too small for even a fill value to give it weight.
    """
    cdef Py_ssize_t pitch = in_vectors(dims), kept = 0, t, j, d, r
    cdef double* gaps = scratch
    cdef double* weighted = gaps + (CHUNK + 1) * pitch
    cdef double* first = weighted + (CHUNK + 1) * pitch
    cdef double* zeros = first + pitch
    cdef double* centre = zeros + pitch
    cdef double* band = centre + pitch
    cdef double mass, total = 0
    fill(first, 0, 3 * pitch)
    add_unpadded(centre, origin, dims)
    for t in range(n):
        mass = posteriors[t * width]
        if mass < 1e-100:
            continue
        for j in range(pitch // LANES):
            if j < dims // LANES or (n - t) * dims >= pitch:
                vectors(gaps + kept * pitch)[j] = vectors(x + t * dims)[j] - vectors(centre)[j]
            else:  # a whole vector would pass the end of x
                for d in range(j * LANES, pitch):
                    gaps[kept * pitch + d] = x[t * dims + d] - origin[d] if d < dims else 0
            vectors(weighted + kept * pitch)[j] = vectors(gaps + kept * pitch)[j] * splat(mass)
            vectors(first)[j] += vectors(weighted + kept * pitch)[j]
        kept, total = kept + 1, total + mass
    if not kept:
        return
    totals[0] += total
    add_unpadded(totals + 1, first, dims)
    for t in range((dims + BAND - 1) // BAND):
        d, j = t * BAND, min(dims, (t + 1) * BAND)
        add_product(band, zeros, 0, Strided(weighted + d, 1, pitch), gaps, j - d, kept, j, pitch)
        for r in range(d, j):
            add_unpadded(totals + 1 + dims + triangle(r), band + (r - d) * pitch, r + 1)
