# Small operations on rows: one number for each state, padded to whole vectors.
# Padding holds 0 among probabilities and -inf among logs.

from libc.math cimport INFINITY

from hmmc._core.vector cimport (
    LANES, choose, equal, hmin, hsum, lane, lane_numbers, less, load, load_strided, mask, max_across,
    splat, vec, vectors, vexp, vlog, vmax, vmin,
)


cdef inline Py_ssize_t padded(Py_ssize_t n_states) noexcept nogil:
    cdef Py_ssize_t width = (n_states + LANES - 1) // LANES * LANES
    return width + LANES if width % 128 == 0 else width  # such rows would all share a few cache sets


cdef inline void fill(double* row, double value, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width // LANES):
        vectors(row)[j] = splat(value)


cdef inline void copy(double* out, const double* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width // LANES):
        vectors(out)[j] = vectors(row)[j]


cdef inline void scale(double* out, const double* row, double factor, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width // LANES):
        vectors(out)[j] = vectors(row)[j] * splat(factor)


cdef inline void add(double* out, const double* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width // LANES):
        vectors(out)[j] += vectors(row)[j]


cdef inline void subtract(double* row, double amount, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width // LANES):
        vectors(row)[j] -= splat(amount)


cdef inline void exponentiate(double* out, const double* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width // LANES):
        vectors(out)[j] = vexp(vectors(row)[j])


cdef inline void take_logs(double* out, const double* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width // LANES):
        vectors(out)[j] = vlog(vectors(row)[j])


cdef inline vec largest_across(const double* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec top = load(row)
    for j in range(1, width // LANES):
        top = vmax(top, vectors(row)[j])
    return max_across(top)


cdef inline double largest(const double* row, Py_ssize_t width) noexcept nogil:
    return lane(largest_across(row, width), 0)


cdef inline double total(const double* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec sums = splat(0)
    for j in range(width // LANES):
        sums += vectors(row)[j]
    return hsum(sums)


cdef inline double sum_of(const double* values, Py_ssize_t n) noexcept nogil:
    """Of numbers that are not padded."""
    cdef Py_ssize_t i
    cdef double result = total(values, n - n % LANES)
    for i in range(n - n % LANES, n):
        result += values[i]
    return result


cdef inline double dot(const double* a, const double* b, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec sums = splat(0)
    for j in range(width // LANES):
        sums += vectors(a)[j] * vectors(b)[j]
    return hsum(sums)


cdef inline Py_ssize_t best_sum(const double* a, const double* b, Py_ssize_t n_states) noexcept nogil:
    """The first j with the greatest a[j] + b[j]. It is a state whatever the rows hold, NaN too."""
    cdef Py_ssize_t j
    cdef vec tops = splat(-INFINITY), places = splat(0), numbers = lane_numbers(), scores
    for j in range((n_states + LANES - 1) // LANES):
        scores = vectors(a)[j] + vectors(b)[j]
        places = choose(less(tops, scores), numbers, places)
        tops = vmax(tops, scores)
        numbers += splat(LANES)
    places = choose(equal(tops, max_across(tops)), places, splat(n_states))
    return <Py_ssize_t>hmin(vmin(places, splat(n_states - 1)))


cdef inline Py_ssize_t whole_rows(Py_ssize_t n, Py_ssize_t n_states, Py_ssize_t width) noexcept nogil:
    """How many of n unpadded rows can be covered by `width` numbers without passing the last one's end."""
    cdef Py_ssize_t whole = n
    while whole and (n - whole + 1) * n_states < width:
        whole -= 1
    return whole


cdef inline void pad_rows(
    double* out, const double* rows, Py_ssize_t n, Py_ssize_t n_states, Py_ssize_t width, double padding
) noexcept nogil:
    """Copy n rows of a C-ordered array into padded rows."""
    cdef Py_ssize_t t, j, whole = whole_rows(n, n_states, width)
    cdef mask is_state
    for t in range(whole if n_states >= LANES else 0):
        copy(out + t * width, rows + t * n_states, n_states)  # whole vectors only
    for j in range(n_states // LANES, width // LANES):
        is_state = less(lane_numbers(), splat(n_states - j * LANES))
        for t in range(whole):
            vectors(out + t * width)[j] = choose(is_state, vectors(rows + t * n_states)[j], splat(padding))
    for t in range(whole, n):
        for j in range(width):
            out[t * width + j] = rows[t * n_states + j] if j < n_states else padding


cdef inline void unpad_rows(
    double* out, const double* rows, Py_ssize_t n, Py_ssize_t n_states, Py_ssize_t width, double ceiling
) noexcept nogil:
    """Copy n padded rows into a C-ordered array. Each row overwrites the padding of the one before."""
    cdef Py_ssize_t t, j, whole = whole_rows(n, n_states, width)
    if width == LANES:
        for t in range(whole):
            vectors(out + t * n_states)[0] = vmin(vectors(rows)[t], splat(ceiling))
    else:
        for t in range(whole):
            for j in range(width // LANES):
                vectors(out + t * n_states)[j] = vmin(vectors(rows + t * width)[j], splat(ceiling))
    for t in range(whole, n):
        for j in range(n_states):
            out[t * n_states + j] = min(rows[t * width + j], ceiling)


cdef inline void transpose(
    double* out, const double* matrix, Py_ssize_t n, Py_ssize_t stride, Py_ssize_t width, double padding
) noexcept nogil:
    """Write the columns of an n by n matrix as padded rows."""
    cdef Py_ssize_t i, j, block, whole = n // LANES
    for block in range(whole):
        for j in range(n):
            vectors(out + j * width)[block] = load_strided(matrix + block * LANES * stride + j, stride)
    for j in range(n):
        for i in range(whole * LANES, width):
            out[j * width + i] = matrix[i * stride + j] if i < n else padding


cdef inline bint all_finite(const double* values, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t j, whole = size - size % (2 * LANES)
    cdef vec even = splat(0), odd = splat(0)
    cdef double rest = 0
    for j in range(size // (2 * LANES)):  # x * 0 is NaN unless x is finite
        even += vectors(values)[2 * j] * splat(0)
        odd += vectors(values)[2 * j + 1] * splat(0)
    for j in range(whole, size):
        rest += values[j] * 0
    return hsum(even + odd) + rest == 0
