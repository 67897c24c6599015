"""Rows of probabilities: estimating them from expected counts, and drawing from them."""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.string cimport memcpy

from hmmc._core.arrays cimport doubles, indices, new_vector
from hmmc._core.checks cimport as_floats
from hmmc._core.edges cimport invert
from hmmc._core.rows cimport sum_of

cnp.import_array()

NO_MASS = 1e-13  # a share of the posterior that may be nothing but leak from the floor
cdef double LEAST_SHARE = 1e-10  # of a count, that a prior below 1 leaves in place
cdef Py_ssize_t BLOCK = 1 << 18  # draws between checks for signals


cdef inline void add_prior(
    double* out, const double* counts, const double* prior, bint varies, Py_ssize_t n
) noexcept:
    cdef Py_ssize_t i
    cdef double flat = prior[0], least_share = LEAST_SHARE
    for i in range(n):
        out[i] = max(counts[i] + ((prior[i] if varies else flat) - 1), counts[i] * least_share)


def estimate(counts, prior, previous, bint keep_zeros=True):
    """The most probable distributions along the last axis, given counts and a Dirichlet prior.

    A row with no mass keeps its `previous` value. With `keep_zeros`, so does an entry that was zero.
    A prior below 1 may shrink a count but never to zero, which could make the data impossible.
    """
    cdef cnp.ndarray seen = as_floats(counts, "counts"), old = as_floats(previous, "previous"), priors
    cdef Py_ssize_t size = cnp.PyArray_SIZE(seen), n = cnp.PyArray_DIM(seen, cnp.PyArray_NDIM(seen) - 1)
    cdef Py_ssize_t i, row
    cdef double flat = 1, total, least = 0, no_mass = NO_MASS
    cdef const double* prior_of = NULL
    if not cnp.PyArray_SAMESHAPE(seen, old):
        raise ValueError(f"counts of shape {np.shape(seen)} do not suit parameters of shape {np.shape(old)}")
    if isinstance(prior, (float, int)):
        flat = prior
    else:
        priors = as_floats(np.broadcast_to(prior, np.shape(seen)), "prior")
        prior_of = doubles(priors)
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(seen.ndim, cnp.PyArray_DIMS(seen), cnp.NPY_DOUBLE, 0)
    cdef const double* count = doubles(seen)
    cdef const double* before = doubles(old)
    cdef double* out = doubles(result)
    cdef cnp.ndarray masses = new_vector(size // n, cnp.NPY_DOUBLE)
    cdef double* mass = doubles(masses)
    for row in range(size // n):
        if prior_of == NULL:
            add_prior(out + row * n, count + row * n, &flat, False, n)
        else:
            add_prior(out + row * n, count + row * n, prior_of + row * n, True, n)
        for i in range(row * n, (row + 1) * n if keep_zeros else 0):
            out[i] = 0 if before[i] == 0 else out[i]
        total, mass[row] = sum_of(out + row * n, n), sum_of(count + row * n, n)
        least += mass[row] * no_mass
        mass[row] = max(mass[row], total) if total > 0 else -1
        for i in range(row * n, (row + 1) * n):
            out[i] /= total
    for row in range(size // n):
        if not mass[row] > least:
            memcpy(out + row * n, before + row * n, n * sizeof(double))
    return result


def draw(probabilities, rows, rng, Py_ssize_t n=0, Py_ssize_t first=0):
    """One draw from each of these `rows` of a matrix of probabilities.

    If `rows` is None, n draws that form a chain: the first from row `first`, and each of the others
    from the row that was drawn last.
    """
    cdef cnp.ndarray table = as_floats(np.cumsum(probabilities, axis=1), "probabilities"), uniforms
    cdef Py_ssize_t n_rows = len(table), size = cnp.PyArray_DIM(table, 1), done = 0, block, t, row = first
    cdef const Py_ssize_t* row_of = NULL
    if rows is not None:
        rows = np.require(rows, np.intp, ["C", "A"])
        n, row_of = rows.size, indices(rows)
        if n and not 0 <= rows.min() <= rows.max() < n_rows:
            raise ValueError(f"states must lie between 0 and {n_rows - 1}")
    elif not 0 <= first < n_rows or size > n_rows:
        raise ValueError("a chain needs a row for every draw")
    cdef cnp.ndarray result = new_vector(n, cnp.NPY_INTP)
    cdef Py_ssize_t* out = indices(result)
    cdef const double* cumulative = doubles(table)
    cdef const double* uniform
    while done < n:
        block = min(BLOCK, n - done)
        uniforms = rng.random(block)
        uniform = doubles(uniforms)
        with nogil:
            for t in range(done, done + block):
                row = row if row_of == NULL else row_of[t]
                row = invert(cumulative + row * size, size, uniform[t - done])
                out[t] = row
        done += block
        PyErr_CheckSignals()
    return result
