"""A weight for each cell, in a form that cannot underflow.

A plain plane holds doubles, scaled to use nearly their whole range. When the weights span more than
that, the plane is widened: each cell gets a binary exponent of its own, which is minus infinity for an
impossible cell. Both conversions are exact. A block of padding at each end lets shifted loads overhang.
"""

cimport numpy as cnp
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, M_LN2, frexp, ldexp, log2
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from hmmc._core.grid_block cimport BLOCK, VECTORS, pick, power_of_two
from hmmc._core.vector cimport (LANES, choose, equal, hmax, hmin, hsum, lane, load, splat, store, vec, vlog,
                                vmax, vmin)

import numpy as np

cnp.import_array()

cdef enum:
    NARROW_RANGE = 1500  # bits; well inside the plain range, so that a plane does not flip at every step


cdef double* first_cell(cnp.ndarray memory) noexcept:
    """The first cache line after the padding."""
    return <double*>((<size_t>cnp.PyArray_DATA(memory) + 63) // 64 * 64) + BLOCK


cdef double least_except(const double* values, Py_ssize_t count, double skipped) noexcept nogil:
    cdef vec least[4]
    cdef vec x
    cdef Py_ssize_t group
    cdef int i
    for i in range(4):
        least[i] = splat(INFINITY)
    for group in range(count // (4 * LANES)):
        for i in range(4):
            x = load(values + (4 * group + i) * LANES)
            least[i] = vmin(least[i], choose(equal(x, splat(skipped)), splat(INFINITY), x))
    return hmin(vmin(vmin(least[0], least[1]), vmin(least[2], least[3])))


cdef inline vec sizes_at(Plane plane, Py_ssize_t cell) noexcept nogil:
    """Doubles that sum to `plain_total`. Of a wide plane's weights, the negligible ones are raised."""
    cdef vec x = load(plane.values + cell), exponent
    if not plane.wide:
        return x
    exponent = load(plane.exponents + cell)
    x *= power_of_two(vmax(exponent - plane.total_exponent, splat(-NARROW_RANGE)), PLAIN_TOTAL)
    return choose(equal(exponent, splat(-INFINITY)), splat(0), x)


cdef inline vec probabilities_at(Plane plane, Py_ssize_t cell) noexcept nogil:
    """Rounded up to the smallest normal double, so that zero always means impossible."""
    cdef vec x = sizes_at(plane, cell)
    x = choose(equal(x, splat(0)), x, vmax(x, splat(plane.plain_total * DBL_MIN)))
    return x / splat(plane.plain_total)


cdef inline vec logs_at(Plane plane, Py_ssize_t cell) noexcept nogil:
    cdef vec x = load(plane.values + cell), exponent
    if plane.wide:
        exponent = load(plane.exponents + cell)
    else:
        x = split(x, &exponent)
    return vlog(x / splat(plane.total)) + (exponent - plane.total_exponent) * M_LN2


cdef class Plane:
    """All zero at first."""

    def __cinit__(self, Py_ssize_t n_cells):
        self.n_cells, self.n_padded = n_cells, (n_cells + BLOCK - 1) // BLOCK * BLOCK
        cdef cnp.npy_intp size = self.n_padded + 3 * BLOCK
        self.value_memory = cnp.PyArray_ZEROS(1, &size, cnp.NPY_DOUBLE, 0)
        self.values = first_cell(self.value_memory)

    def __reduce__(self):
        exponents = np.array(<double[:self.n_padded]>self.exponents) if self.wide else None
        values = np.array(<double[:self.n_padded]>self.values)
        return Plane, (self.n_cells,), (values, exponents, self.total, self.total_exponent, self.log2_least)

    def __setstate__(self, state):
        values, exponents, total, total_exponent, self.log2_least = state
        np.asarray(<double[:self.n_padded]>self.values)[:] = values
        self.wide = exponents is not None
        if self.wide:
            self.reserve_exponents()
            np.asarray(<double[:self.n_padded]>self.exponents)[:] = exponents
        self.set_total(total, total_exponent)

    cdef int reserve_exponents(self) except -1:
        if self.exponents == NULL:
            self.exponent_memory = np.full(self.n_padded + 3 * BLOCK, -np.inf)
            self.exponents = first_cell(self.exponent_memory)
        return 0

    cdef void set_total(self, double total, double exponent) noexcept:
        cdef int extra
        self.total = frexp(total, &extra)
        self.total_exponent = exponent + extra
        self.plain_total = ldexp(self.total, PLAIN_TOTAL if self.wide else <int>self.total_exponent)

    cdef void measure_least(self) noexcept:
        self.log2_least = log2(least_except(self.values, self.n_padded, 0))

    cdef int widen(self) except -1:
        cdef vec x, mantissa, exponent
        cdef Py_ssize_t i
        self.reserve_exponents()
        for i in range(self.n_padded // LANES):
            x = load(self.values + i * LANES)
            mantissa = split(x, &exponent)
            store(self.values + i * LANES, choose(equal(x, splat(0)), x, mantissa))
            store(self.exponents + i * LANES, exponent)
        self.wide = True
        self.set_total(self.total, self.total_exponent)
        return 0

    cdef void narrow_if_possible(self) noexcept:
        cdef Py_ssize_t i
        if least_except(self.exponents, self.n_padded, -INFINITY) < self.total_exponent - NARROW_RANGE:
            return
        for i in range(self.n_padded // LANES):
            store(self.values + i * LANES, sizes_at(self, i * LANES))
        self.wide = False
        self.set_total(self.total, PLAIN_TOTAL)
        self.measure_least()

    def assign(self, cnp.ndarray weights):
        """Take contiguous weights, which have a positive and finite sum."""
        memcpy(self.values, cnp.PyArray_DATA(weights), self.n_cells * sizeof(double))
        self.wide = False
        self.set_total(weights.sum(), 0)
        self.measure_least()

    def assign_evenly(self, cnp.ndarray free, Py_ssize_t n_free):
        """Give the same weight to each cell of a bit set."""
        cdef const uint32_t* words = <uint32_t*>cnp.PyArray_DATA(free)
        cdef Py_ssize_t block
        cdef int i
        for block in range(self.n_padded // BLOCK):
            for i in range(VECTORS):
                store(self.values + block * BLOCK + i * LANES, pick(words[block], i, splat(1), splat(0)))
        self.wide, self.log2_least = False, 0
        self.set_total(n_free, 0)

    def fits_doubles(self):
        """Whether `export` would round no probability up."""
        if not self.wide and self.log2_least - self.total_exponent < -PLAIN_LIMIT:
            self.measure_least()
        return not self.wide and self.log2_least - self.total_exponent >= -PLAIN_LIMIT

    def entropy(self):
        cdef vec total = splat(0), p
        cdef Py_ssize_t i
        for i in range(self.n_padded // LANES):
            p = probabilities_at(self, i * LANES)
            total -= p * vlog(vmax(p, splat(DBL_MIN)))
        return hsum(total)

    def best_cell(self):
        """The first cell with the greatest weight."""
        cdef Py_ssize_t block, cell, best_block = 0
        cdef double best = 0
        cdef vec top
        for block in range(self.n_padded // BLOCK):
            top = splat(0)
            for cell in range(VECTORS):
                top = vmax(top, sizes_at(self, block * BLOCK + cell * LANES))
            if hmax(top) > best:
                best, best_block = hmax(top), block
        for cell in range(BLOCK):
            if lane(sizes_at(self, best_block * BLOCK + cell), 0) == best:
                break
        return best_block * BLOCK + cell

    def export(self, cnp.ndarray out, bint as_log=False):
        """Fill a contiguous array with the probabilities, or with their logs."""
        self.write(<double*>cnp.PyArray_DATA(out), as_log, 0, self.n_padded // BLOCK)
        return out

    cdef void write(self, double* out, bint as_log, Py_ssize_t first_block,
                    Py_ssize_t end_block) noexcept nogil:
        cdef vec results[VECTORS]
        cdef Py_ssize_t block, first
        cdef int i
        for block in range(first_block, end_block):
            first = block * BLOCK
            if as_log:
                for i in range(VECTORS):
                    results[i] = logs_at(self, first + i * LANES)
            else:
                for i in range(VECTORS):
                    results[i] = probabilities_at(self, first + i * LANES)
            if first + BLOCK <= self.n_cells:
                for i in range(VECTORS):
                    store(out + first + i * LANES, results[i])
            else:
                memcpy(out + first, results, (self.n_cells - first) * sizeof(double))
