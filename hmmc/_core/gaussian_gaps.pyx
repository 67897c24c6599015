"""Rows with gaps, under Gaussians with covariance matrices.

Rows that lack the same columns are factored anew with their observed columns first. That gives their
marginal density, and leaves behind the conditional mean and covariance of the others for EM.

Where few columns are missing, their own block of the precision matrix gives the same with a far smaller
factorisation. That cancels digits if columns are nearly collinear, so it is used only if they are not.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport M_PI, isnan, log
from libc.string cimport memcpy

from hmmc._core.arrays cimport doubles, reserve, reserve_bytes
from hmmc._core.chain cimport CHUNK
from hmmc._core.densities cimport without_nan
from hmmc._core.gaussian cimport Gaussians, lane_of
from hmmc._core.padding cimport log_padding
from hmmc._core.rows cimport all_finite, fill
from hmmc._core.triangles cimport entry_of, factor, invert_pivots, less_products, triangle
from hmmc._core.vector cimport LANES, choose, hmin, lane, less, load, splat, vec, vectors

cdef double MOST_INFLATION = 1e3  # a column's variance, over what is left of it given all the others
cdef Py_ssize_t PROBES = 32  # rows from which to judge how common gaps are

# The rows of a chunk that lack the same columns, and a factorisation for a vector of states.
ctypedef struct Pattern:
    Py_ssize_t rows[CHUNK + 1]
    bint listed[CHUNK + 1]  # by this pattern or an earlier one
    Py_ssize_t n_rows, n_observed
    Py_ssize_t* order  # the observed columns, and then the missing ones
    bint by_precision
    Py_ssize_t n_pivots, size  # the rows of `matrix` between these stand for the missing columns
    vec* matrix
    vec* gaps
    vec* z


cdef inline bint same_gaps(const double* a, const double* b, Py_ssize_t dims) noexcept nogil:
    cdef Py_ssize_t d
    for d in range(dims):
        if (a[d] == a[d]) != (b[d] == b[d]):
            return False
    return True


cdef void begin_patterns(
    Pattern* pattern, const double* x, Py_ssize_t n, Py_ssize_t dims, double* scratch
) noexcept nogil:
    cdef Py_ssize_t t
    pattern.order, pattern.z = <Py_ssize_t*>scratch, vectors(scratch) + dims
    pattern.gaps = pattern.z + dims
    pattern.matrix = pattern.gaps + dims
    for t in range(n):
        pattern.listed[t] = all_finite(x + t * dims, dims)


cdef bint next_pattern(Pattern* pattern, const double* x, Py_ssize_t n, Py_ssize_t dims) noexcept nogil:
    cdef Py_ssize_t t, d, first_missing = dims
    cdef const double* model = NULL
    pattern.n_rows = pattern.n_observed = 0
    for t in range(n):
        if not pattern.listed[t] and (model == NULL or same_gaps(model, x + t * dims, dims)):
            model, pattern.rows[pattern.n_rows], pattern.listed[t] = x + t * dims, t, True
            pattern.n_rows += 1
    for d in range(dims if pattern.n_rows else 0):
        if isnan(model[d]):
            first_missing -= 1
            pattern.order[first_missing] = d
        else:
            pattern.order[pattern.n_observed] = d
            pattern.n_observed += 1
    return pattern.n_rows > 0


cdef void border(vec* matrix, Py_ssize_t n) noexcept nogil:
    """Put the identity below a triangle, so that eliminating it leaves minus its inverse."""
    cdef Py_ssize_t d
    fill(<double*>(matrix + triangle(n)), 0, (triangle(2 * n) - triangle(n)) * LANES)
    for d in range(n):
        matrix[triangle(n + d) + d] = splat(1)


cdef void factor_pattern(Pattern* pattern, const Block* block, Py_ssize_t dims, bint imputing) noexcept nogil:
    cdef Py_ssize_t n_missing = dims - pattern.n_observed, d, e
    cdef bint dual = block.precisions != NULL and 3 * n_missing <= dims
    cdef const Py_ssize_t* order = pattern.order + (pattern.n_observed if dual else 0)
    cdef const vec* whole = block.precisions if dual else block.covariances
    pattern.by_precision, pattern.n_pivots = dual, n_missing if dual else pattern.n_observed
    pattern.size = pattern.n_pivots + (n_missing if imputing else 0)
    for d in range(n_missing if dual else pattern.size):
        for e in range(d + 1):
            pattern.matrix[triangle(d) + e] = whole[entry_of(order[d], order[e])]
    if dual and imputing:
        border(pattern.matrix, n_missing)
    factor(pattern.matrix, pattern.size, pattern.n_pivots)


cdef void whiten(Pattern* pattern, const Block* block, const double* row, Py_ssize_t dims) noexcept nogil:
    """Beyond the pivots, z is mean - E[x]; or by precision, its negative."""
    cdef Py_ssize_t d, e, column
    cdef vec term
    for d in range(dims):
        pattern.gaps[d] = splat(0) if isnan(row[d]) else splat(row[d]) - block.means[d]
    for d in range(pattern.size):
        term = splat(0)
        if d < pattern.n_pivots and pattern.by_precision:
            column = pattern.order[pattern.n_observed + d]
            term = -less_products(term, block.precisions + triangle(column), pattern.gaps, column)
            for e in range(column + 1, dims):
                term += block.precisions[triangle(e) + column] * pattern.gaps[e]
        elif d < pattern.n_pivots:
            term = pattern.gaps[pattern.order[d]]
        pattern.z[d] = less_products(term, pattern.matrix + triangle(d), pattern.z, min(d, pattern.n_pivots))


cdef vec exponent(const Pattern* pattern, const Block* block, Py_ssize_t dims) noexcept nogil:
    """Of a whitened row, once the pivots are inverted."""
    cdef Py_ssize_t d
    cdef const vec* row
    cdef vec total = splat(0)
    for d in range(pattern.n_pivots):
        total += pattern.z[d] * pattern.matrix[triangle(d) + d] * pattern.z[d]
    if not pattern.by_precision:
        return total
    total = -total  # what the missing columns gain by moving from their means to their best values
    for d in range(dims):
        row = block.precisions + triangle(d)
        total += pattern.gaps[d] * less_products(splat(-0.5) * row[d] * pattern.gaps[d], row, pattern.gaps, d)
    return total


cdef bint has_many_gaps(const double* x, Py_ssize_t n, Py_ssize_t dims) noexcept:
    """Whether rows with gaps seem enough to repay inverting the matrices."""
    cdef Py_ssize_t i, found = 0
    cdef const double* row
    for i in range(PROBES if n >= PROBES and dims >= 8 else 0):
        row = x + i * (n - 1) // PROBES * dims
        found += not all_finite(row, dims)
    return found * n >= 16 * PROBES


@cython.final
@cython.no_gc
cdef class Gaps:
    cdef int pack(self, Gaussians source, Py_ssize_t run) except -1:
        """Take in a source's parameters. Its `covars` has a matrix for each `run` of states."""
        cdef Py_ssize_t dims = source.dims, size = triangle(dims), n_blocks = source.width // LANES
        cdef Py_ssize_t n = source.n_steps, b, i, d, e
        cdef const double* matrix
        cdef Block* block
        self.dims, self.n_states, self.width, self.memory = dims, source.n_states, source.width, []
        self.tied = run == self.n_states
        self.blocks = <Block*>reserve_bytes(self.memory, n_blocks * sizeof(Block))
        cdef vec* triangles = <vec*>reserve(self.memory, size * (LANES if self.tied else self.width))
        # Where it is quicker to see that X has no gaps, do that. A stream's one row changes, though.
        cdef bint needless = 1 < n < 4 * dims * self.width and all_finite(source.x, n * dims)
        cdef bint inverting = not needless and has_many_gaps(source.x, n, dims)
        for b in range(n_blocks):
            block = self.blocks + b
            if b and self.tied:
                block[0], block.means = self.blocks[0], source.centres + b * dims
                continue
            block[0] = Block(source.centres + b * dims, triangles + b * size, NULL, NULL)
            for i in range(0 if needless else LANES):
                matrix = doubles(source.covars) + min(b * LANES + i, self.n_states - 1) // run * dims * dims
                for d in range(dims):
                    for e in range(d + 1):
                        lane_of(block.covariances + triangle(d) + e, i)[0] = matrix[d * dims + e]
            if inverting:
                self.invert(block)
        return 0

    cdef int invert(self, Block* block) except -1:
        cdef Py_ssize_t dims = self.dims, d, e
        cdef list memory = []
        cdef vec* matrix = <vec*>reserve(memory, triangle(2 * dims) * LANES)
        cdef vec* precisions = <vec*>reserve(self.memory, (triangle(dims) + 1) * LANES)
        cdef vec inflation, safe = splat(1)
        memcpy(matrix, block.covariances, triangle(dims) * sizeof(vec))
        border(matrix, dims)
        factor(matrix, 2 * dims, dims)
        for d in range(dims):
            for e in range(d + 1):
                precisions[triangle(d) + e] = -matrix[triangle(dims + d) + dims + e]
            inflation = precisions[triangle(d) + d] * block.covariances[triangle(d) + d]
            safe = choose(less(inflation, splat(MOST_INFLATION)), safe, splat(0))
        if hmin(safe):
            block.precisions, block.peak = precisions, precisions + triangle(dims)
            block.peak[0] = invert_pivots(matrix, dims)
        return PyErr_CheckSignals()

    cdef void log_rows(self, const double* x, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        """Write the rows that have gaps, and leave the others."""
        cdef Py_ssize_t dims = self.dims, b, i, t
        cdef const Block* block
        cdef Pattern pattern
        cdef vec peak = splat(0), total
        begin_patterns(&pattern, x, n, dims, scratch)
        while next_pattern(&pattern, x, n, dims):
            for b in range(self.width // LANES):
                block = self.blocks + b
                if b == 0 or not self.tied:
                    factor_pattern(&pattern, block, dims, False)
                    peak = invert_pivots(pattern.matrix, pattern.n_pivots)
                    if pattern.by_precision:
                        peak += block.peak[0] + splat(pattern.n_pivots * log(2 * M_PI))
                for i in range(pattern.n_rows):
                    t = pattern.rows[i]
                    whiten(&pattern, block, x + t * dims, dims)
                    total = peak + log_padding(self.n_states, b) + exponent(&pattern, block, dims)
                    vectors(out + t * self.width)[b] = without_nan(total)

    cdef void impute(
        self, Py_ssize_t first, const double* x, Py_ssize_t n, const double* posteriors, double* copies,
        double* statistics, double* scratch,
    ) noexcept nogil:
        """For a vector of states from the `first` on, fill in each one's copy of x with what it expects.

        The conditional covariances join the second moments, which end each state's `statistics`.
        """
        cdef Py_ssize_t dims = self.dims, size = 1 + dims + triangle(dims), r, t, d, e, i, at
        cdef Py_ssize_t n_lanes = min(self.n_states - first, <Py_ssize_t>LANES)
        cdef const Block* block = self.blocks + first // LANES
        cdef const Py_ssize_t* missing
        cdef double* second = statistics + first * size + 1 + dims
        cdef Pattern pattern
        cdef vec mass, sign, value
        begin_patterns(&pattern, x, n, dims, scratch)
        while next_pattern(&pattern, x, n, dims):
            if not pattern.n_observed:
                continue
            factor_pattern(&pattern, block, dims, True)
            missing, at, mass = pattern.order + pattern.n_observed, pattern.n_pivots, splat(0)
            sign = splat(-1 if pattern.by_precision else 1)
            for r in range(pattern.n_rows):
                t = pattern.rows[r]
                mass += load(posteriors + t * self.width + first)
                whiten(&pattern, block, x + t * dims, dims)
                for d in range(pattern.size - at):
                    value = block.means[missing[d]] - sign * pattern.z[at + d]
                    for i in range(n_lanes):
                        copies[(i * n + t) * dims + missing[d]] = lane(value, i)
            for d in range(pattern.size - at):
                for e in range(d + 1):
                    value = sign * mass * pattern.matrix[triangle(at + d) + at + e]
                    for i in range(n_lanes):
                        second[i * size + entry_of(missing[d], missing[e])] += lane(value, i)
