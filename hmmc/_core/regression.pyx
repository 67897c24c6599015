"""Autoregressive emissions: a Gaussian about a linear function of earlier rows, one state in each lane.

The statistics are the products among 1, the lags less their centres, and each state's own
residuals. The M-step then solves for a correction, so a series that wanders far costs no digits.
"""

import numpy as np

from hmmc._core.distributions import NO_MASS

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, isinf, isnan

from hmmc._core.arrays cimport doubles, indices, new_matrix, reserve
from hmmc._core.checks cimport as_bounds, as_floats, as_rows
from hmmc._core.densities cimport without_nan
from hmmc._core.elimination cimport eliminate
from hmmc._core.moments cimport add_to
from hmmc._core.padding cimport log_padding
from hmmc._core.rows cimport all_finite
from hmmc._core.source cimport Source
from hmmc._core.triangles cimport entry_of, factor, invert_pivots, triangle
from hmmc._core.vector cimport LANES, load, splat, store, vec

cnp.import_array()

cdef double FLAT = 1e-12  # a lag with less than this share of variance to itself is left alone


cdef (Py_ssize_t, Py_ssize_t, Py_ssize_t) shape_of(
    cnp.ndarray intercepts, cnp.ndarray coefs, cnp.ndarray centres
) except *:
    """The numbers of states, of columns, and of lagged values."""
    shape = (<object>coefs).shape
    if len(shape) != 4 or 0 in shape or not (
        (<object>intercepts).shape == shape[::2] and shape[2] == shape[3]
        and (<object>centres).shape == (shape[0], shape[1] * shape[2])
    ):
        raise ValueError("intercepts_, coefs_ and centre_ do not suit one another")
    return shape[0], shape[2], shape[1] * shape[2]


cdef inline double* coefficient(
    cnp.ndarray coefs, Py_ssize_t state, Py_ssize_t d, Py_ssize_t lagged, Py_ssize_t dims, Py_ssize_t n_lags
) noexcept:
    """Of one lagged value, in column d's equation."""
    return doubles(coefs) + (state * n_lags + lagged // dims * dims + d) * dims + lagged % dims


cdef inline void find_residuals(
    vec* out, const double* row, const vec* weights, Py_ssize_t dims, Py_ssize_t n_lags
) noexcept nogil:
    cdef Py_ssize_t d, i
    cdef vec residual
    for d in range(dims):
        residual = splat(row[d]) - weights[0]
        for i in range(n_lags):
            residual -= weights[1 + i] * splat(row[dims + i])
        out[d] = residual
        weights += 1 + n_lags


cdef class Regressions(Source):
    """A row of `lagged` is an observation and then its lags, and is left out if it begins with NaN.

    `covars` holds matrices that are positive definite. `totals` is a lower triangle for each state.
    """

    cdef cnp.ndarray array
    cdef const double* rows
    cdef Py_ssize_t dims, n_lags
    # Each has a block of vectors for every LANES states.
    cdef vec* weights  # for each column, its intercept and then its coefficients
    cdef vec* gathering_weights  # those whose residuals join the statistics
    cdef vec* centres  # of each lagged value
    cdef vec* factors  # the log density at the mean, and then the covariance as L diag(v) L'

    def __cinit__(self, intercepts, coefs, covars, centres, lagged):
        cdef cnp.ndarray levels = as_floats(intercepts, "intercepts_"), slopes = as_floats(coefs, "coefs_")
        cdef cnp.ndarray spreads = as_floats(covars, "covars_"), origin = as_floats(centres, "centre_")
        cdef Py_ssize_t n_states, dims, n_lags, j, state, d, i
        cdef double* out
        cdef vec* factors
        n_states, dims, n_lags = shape_of(levels, slopes, origin)
        if not all_finite(doubles(levels), n_states * dims):
            raise ValueError("intercepts_ holds NaN or infinity")
        if not all_finite(doubles(slopes), n_states * dims * n_lags):
            raise ValueError("coefs_ holds NaN or infinity")
        if cnp.PyArray_SIZE(spreads) != n_states * dims * dims:
            raise ValueError("covars_ does not suit intercepts_")
        self.array = as_rows(lagged, dims + n_lags)
        self.rows, self.dims, self.n_lags = doubles(self.array), dims, n_lags
        self.set_shape(cnp.PyArray_DIM(self.array, 0), n_states)
        self.n_statistics = triangle(1 + n_lags + dims) * self.width
        self.n_scratch = 4 * (1 + n_lags + dims) * LANES
        self.cost = self.width * (1 + dims * (n_lags + dims) / 8.0)
        self.centres = <vec*>reserve(self.memory, n_lags * self.width)
        self.weights = <vec*>reserve(self.memory, dims * (1 + n_lags) * self.width)
        self.factors = <vec*>reserve(self.memory, (1 + triangle(dims)) * self.width)
        self.gathering_weights = self.weights
        for j in range(self.width):
            state = min(j, n_states - 1)  # padding repeats the last state
            for i in range(n_lags):
                out = <double*>(self.centres + j // LANES * n_lags + i) + j % LANES
                out[0] = doubles(origin)[state * n_lags + i]
            for d in range(dims):
                out = <double*>(self.weights + (j // LANES * dims + d) * (1 + n_lags)) + j % LANES
                out[0] = doubles(levels)[state * dims + d]
                for i in range(n_lags):
                    out[(1 + i) * LANES] = coefficient(slopes, state, d, i, dims, n_lags)[0]
                out = <double*>(self.factors + j // LANES * (1 + triangle(dims)) + 1) + j % LANES
                for i in range(d + 1):
                    out[entry_of(d, i) * LANES] = doubles(spreads)[(state * dims + d) * dims + i]
        for j in range(self.width // LANES):
            factors = self.factors + j * (1 + triangle(dims))
            factor(factors + 1, dims, dims)
            factors[0] = invert_pivots(factors + 1, dims)

    def take_origins(self, Regressions other not None):
        self.memory.append(other)
        self.gathering_weights, self.centres = other.weights, other.centres

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t dims = self.dims, n_lags = self.n_lags, block, t, d, e
        cdef const double* row
        cdef vec* residuals = <vec*>scratch
        cdef const vec* factors
        cdef vec padding, total
        for block in range(self.width // LANES):
            factors = self.factors + block * (1 + triangle(dims))
            padding = log_padding(self.n_states, block)
            for t in range(n):
                row, total = self.rows + (time + t) * (dims + n_lags), padding
                if not isnan(row[0]):
                    find_residuals(residuals, row, self.weights + block * dims * (1 + n_lags), dims, n_lags)
                    total += factors[0]
                    for d in range(dims):
                        for e in range(d):
                            residuals[d] -= factors[1 + triangle(d) + e] * residuals[e]
                        total += residuals[d] * factors[1 + triangle(d) + d] * residuals[d]
                    total = without_nan(total)
                store(out + t * self.width + block * LANES, total)

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        """Four rows share each update of a total."""
        cdef Py_ssize_t dims = self.dims, n_lags = self.n_lags, width = self.width, size = 1 + n_lags + dims
        cdef Py_ssize_t block, t, r, i, e
        cdef const double* row
        cdef double* total
        cdef vec* terms = <vec*>scratch
        cdef vec mass[4]
        cdef vec weighted[4]
        cdef const vec* weights
        for block in range(width // LANES):
            weights = self.gathering_weights + block * dims * (1 + n_lags)
            for t in range(0, n, 4):
                for r in range(4):
                    row = self.rows + (time + min(t + r, n - 1)) * (dims + n_lags)
                    if t + r >= n or isnan(row[0]):
                        mass[r] = splat(0)
                        for i in range(size):
                            terms[r * size + i] = splat(0)
                        continue
                    mass[r], terms[r * size] = load(posteriors + (t + r) * width + block * LANES), splat(1)
                    for i in range(n_lags):
                        terms[r * size + 1 + i] = splat(row[dims + i]) - self.centres[block * n_lags + i]
                    find_residuals(terms + r * size + 1 + n_lags, row, weights, dims, n_lags)
                total = statistics + block * LANES
                for i in range(size):
                    for r in range(4):
                        weighted[r] = mass[r] * terms[r * size + i]
                    for e in range(i + 1):
                        add_to(total, (
                            weighted[0] * terms[e] + weighted[1] * terms[size + e]
                            + weighted[2] * terms[2 * size + e] + weighted[3] * terms[3 * size + e]
                        ))
                        total += width


def with_lags(X, Py_ssize_t order, lengths):
    """Each row beside its `order` lags, the latest first. One that lacks any of that is all NaN."""
    cdef cnp.ndarray rows = as_floats(X, "X"), bounds = as_bounds(lengths, len(rows))
    cdef Py_ssize_t dims = cnp.PyArray_SIZE(rows) // len(rows), size = (order + 1) * dims
    cdef Py_ssize_t sequence, t, lag, d, complete
    cdef cnp.ndarray lagged = new_matrix(len(rows), size)
    cdef const double* x = doubles(rows)
    cdef double* out = doubles(lagged)
    for sequence in range(len(bounds) - 1):
        complete = 0
        for t in range(indices(bounds)[sequence], indices(bounds)[sequence + 1]):
            complete += 1
            for d in range(t * dims, (t + 1) * dims):
                if isinf(x[d]):
                    raise ValueError(f"row {t} of X holds an infinity; use NaN for a missing value")
                complete = 0 if isnan(x[d]) else complete
            for lag in range(order + 1):
                for d in range(dims):
                    out[t * size + lag * dims + d] = x[(t - lag) * dims + d] if complete > order else NAN
    return lagged


def refit(products, intercepts, coefs, centres, bint fits_intercepts, bint fits_coefs):
    """Least squares from the `totals` of Regressions: intercepts, coefs, residual squares, and mass.

    Eliminating the free inputs leaves their corrections beside them, and the new residuals' products
    below. A state with next to no mass is left as it was, and its mass is given as 0.
    """
    cdef cnp.ndarray levels = as_floats(intercepts, "intercepts_").copy()
    cdef cnp.ndarray slopes = as_floats(coefs, "coefs_").copy()
    cdef cnp.ndarray totals = as_floats(products, "products"), origin = as_floats(centres, "centre_")
    cdef Py_ssize_t n_states, dims, n_lags, state, i, j, d
    n_states, dims, n_lags = shape_of(levels, slopes, origin)
    cdef Py_ssize_t first = 1 + n_lags, size = first + dims
    if cnp.PyArray_SIZE(totals) != n_states * triangle(size):
        raise ValueError("the products do not suit the parameters")
    if not all_finite(doubles(totals), cnp.PyArray_SIZE(totals)):
        raise ValueError("X holds values whose squares are beyond the range of a float; rescale it")
    cdef cnp.ndarray squares = np.zeros((n_states, dims, dims)), masses = np.zeros((n_states, 1, 1))
    cdef list memory = []
    cdef double* gram = reserve(memory, size * size + 2 * size)
    cdef double* shifts = gram + size * size  # a fixed intercept needs the lags without their centre
    cdef double* before = shifts + size
    cdef const double* own
    cdef const double* centre
    cdef double least = 0, change
    for state in range(n_states):
        least += doubles(totals)[state * triangle(size)] * <double>NO_MASS
    for state in range(n_states):
        own = doubles(totals) + state * triangle(size)
        if not own[0] > least:
            continue
        doubles(masses)[state], centre = own[0], doubles(origin) + state * n_lags
        for i in range(size):
            shifts[i] = centre[i - 1] if 0 < i < first and not fits_intercepts else 0
        for i in range(size):
            for j in range(size):
                gram[i * size + j] = own[entry_of(i, j)] + shifts[i] * own[triangle(j)]
                gram[i * size + j] += shifts[j] * (own[triangle(i)] + shifts[i] * own[0])
            before[i] = gram[i * size + i]
        for i in range(first):
            if (fits_coefs if i else fits_intercepts) and gram[i * size + i] > FLAT * before[i] + 1e-290:
                eliminate(gram, size, size, i)
            else:
                for j in range(size):
                    gram[i * size + j] = 0
        for d in range(dims):
            doubles(levels)[state * dims + d] += gram[first + d]
            for i in range(n_lags):
                change = gram[(1 + i) * size + first + d]
                coefficient(slopes, state, d, i, dims, n_lags)[0] += change
                doubles(levels)[state * dims + d] -= change * centre[i] * fits_intercepts
            for j in range(dims):
                doubles(squares)[(state * dims + d) * dims + j] = gram[(first + d) * size + first + j]
    return levels, slopes, squares, masses


def accumulate(coefs, states, series):
    """Add to each row of `series`, after the first `order`, what its state makes of the rows before it."""
    cdef cnp.ndarray table = as_floats(coefs, "coefs_"), out = np.array(series, float, order="C")
    cdef cnp.ndarray path = np.require(states, np.intp, ["C", "A"])
    cdef Py_ssize_t order = np.shape(table)[1], dims = np.shape(table)[2], t, lag, d, e
    if np.shape(out) != (order + len(path), dims) or not 0 <= path.min() <= path.max() < len(table):
        raise ValueError("the states do not suit the series and the coefficients")
    cdef const double* coef
    cdef double* row
    for t in range(len(path)):
        row, coef = doubles(out) + (order + t) * dims, doubles(table) + indices(path)[t] * order * dims * dims
        for lag in range(order):
            for d in range(dims):
                for e in range(dims):
                    row[d] += coef[(lag * dims + d) * dims + e] * row[e - (lag + 1) * dims]
        if t % 65536 == 0:
            PyErr_CheckSignals()
    return out[order:]
