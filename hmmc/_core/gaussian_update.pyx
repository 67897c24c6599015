"""The M-step of Gaussians, from moments about their old means.

`covars` holds variances in the shape of the means, or a matrix for each run of equally many means.
"""

import numpy as np

from hmmc._core.distributions import NO_MASS

cimport numpy as cnp
from libc.math cimport fabs, sqrt

from hmmc._core.arrays cimport doubles, reserve
from hmmc._core.checks cimport as_floats
from hmmc._core.cholesky cimport factor_matrix, factoring_scratch
from hmmc._core.rows cimport all_finite
from hmmc._core.triangles cimport triangle

cnp.import_array()

LEAP = 100.0  # deviations between a mean and the origin of its moments, which cost its variance 4 digits

ctypedef struct Prior:
    const double* values  # or NULL, if they are all `constant`
    double constant

ctypedef struct Update:
    const double* mass
    const double* first
    const double* second
    double* means
    double* shifts
    Prior centre, weight, squares, extra
    double least_mass


cdef Prior read_prior(list owner, prior, like) except *:
    if isinstance(prior, (float, int)):
        return Prior(NULL, prior)
    owner.append(as_floats(np.broadcast_to(prior, like.shape), "prior"))
    return Prior(doubles(owner[len(owner) - 1]), 0)


cdef inline double at(Prior prior, Py_ssize_t i) noexcept:
    return prior.constant if prior.values == NULL else prior.values[i]


cdef inline double product(const Update* u, Py_ssize_t i, Py_ssize_t j, double second) noexcept:
    """A `second` moment of two columns, about their new means, with the pull of the prior on those."""
    second -= u.first[i] * u.shifts[j] + u.shifts[i] * (u.first[j] - u.mass[j] * u.shifts[j])
    if at(u.weight, i):
        second += at(u.weight, i) * (u.means[i] - at(u.centre, i)) * (u.means[j] - at(u.centre, j))
    return second


cdef void fit_variances(double* out, const Update* u, Py_ssize_t size, Py_ssize_t pooled) noexcept:
    cdef Py_ssize_t pool, i
    cdef double squares, mass
    cdef bint used
    for pool in range(size // pooled):
        squares, mass, used = 0, 0, False
        for i in range(pool * pooled, (pool + 1) * pooled):
            squares += product(u, i, i, u.second[i]) + at(u.squares, i)
            mass += u.mass[i] + at(u.extra, i)
            used |= u.mass[i] > u.least_mass
        for i in range(pool * pooled, (pool + 1) * pooled if used and mass > 0 else 0):
            out[i] = squares / mass


cdef void fit_matrix(
    double* out, const Update* u, Py_ssize_t first, Py_ssize_t run, Py_ssize_t dims
) noexcept:
    """Pooled over a `run` of Gaussians from the `first` on."""
    cdef Py_ssize_t k, d, e
    cdef const double* row
    cdef double mass = at(u.extra, first * dims)
    cdef bint used = False
    for k in range(first, first + run):
        mass += u.mass[k * dims]
        used |= u.mass[k * dims] > u.least_mass
    for d in range(dims if used and mass > 0 else 0):
        for e in range(d + 1):
            out[d * dims + e] = at(u.squares, (first * dims + d) * dims + e)
        for k in range(first, first + run):
            row = u.second + (k * dims + d) * dims
            for e in range(d + 1):
                out[d * dims + e] += product(u, k * dims + d, k * dims + e, row[e])
        for e in range(d + 1):
            out[d * dims + e] = out[e * dims + d] = out[d * dims + e] / mass


cdef Py_ssize_t run_of(cnp.ndarray means, cnp.ndarray covars, bint full) except -1:
    """How many means have each of the covariances."""
    cdef Py_ssize_t size = cnp.PyArray_SIZE(means) * (last_size(means) if full else 1)
    if not size or not cnp.PyArray_SIZE(covars) or size % cnp.PyArray_SIZE(covars):
        raise ValueError("the shape of covars_ does not suit that of means_")
    return size // cnp.PyArray_SIZE(covars)


cdef inline Py_ssize_t last_size(cnp.ndarray array) noexcept:
    return cnp.PyArray_DIM(array, cnp.PyArray_NDIM(array) - 1)


def refit(moments, old_means, old_covars, priors, bint fits_means, bint spherical):
    """The most probable means and covariances. What got no mass stays as it was.

    The `priors` are the means' centre and weight, and what joins the sums of squares and their divisor.
    """
    cdef cnp.ndarray mass = as_floats(moments["mass"], "mass"), first = as_floats(moments["first"], "first")
    cdef cnp.ndarray second = as_floats(moments["second"], "second")
    cdef cnp.ndarray means = as_floats(old_means, "means_").copy()
    cdef cnp.ndarray covars = as_floats(old_covars, "covars_").copy()
    cdef bint full = cnp.PyArray_NDIM(second) > cnp.PyArray_NDIM(means)
    cdef Py_ssize_t size = cnp.PyArray_SIZE(means), dims = last_size(means), i
    cdef Py_ssize_t run = run_of(means, covars, full)
    cdef list memory = []
    cdef Update u
    if not (
        cnp.PyArray_SAMESHAPE(mass, means) and cnp.PyArray_SAMESHAPE(first, means)
        and run_of(means, second, full) == 1 and (full or run == 1)
    ):
        raise ValueError("the running statistics do not suit means_ and covars_; call fit")
    u.mass, u.first, u.second, u.means = doubles(mass), doubles(first), doubles(second), doubles(means)
    u.centre, u.weight = read_prior(memory, priors[0], means), read_prior(memory, priors[1], means)
    u.squares, u.extra = read_prior(memory, priors[2], second), read_prior(memory, priors[3], means)
    u.shifts, u.least_mass = reserve(memory, size), 0
    for i in range(size):
        u.least_mass += u.mass[i]
    u.least_mass *= <double>NO_MASS
    cdef double weight, moved
    for i in range(size):
        weight, moved = at(u.weight, i), u.means[i]
        if fits_means and u.mass[i] > u.least_mass:
            moved += (u.first[i] + weight * (at(u.centre, i) - u.means[i])) / (u.mass[i] + weight)
        u.shifts[i], u.means[i] = moved - u.means[i], moved
    if full:
        for i in range(size // dims // run):
            fit_matrix(doubles(covars) + i * dims * dims, &u, i * run, run, dims)
    else:
        fit_variances(doubles(covars), &u, size, dims if spherical else 1)
    return means, covars


def raise_variances(covars, least, bint full):
    """A copy, with each column's variance at least `least`, and matrices quite symmetric."""
    cdef cnp.ndarray result = as_floats(covars, "covars_").copy(), floors = as_floats(least, "least")
    cdef Py_ssize_t dims = last_size(result), size = dims * dims if full else dims, d, e
    cdef double* out = doubles(result)
    if not all_finite(out, cnp.PyArray_SIZE(result)):
        raise ValueError("X holds values whose squares are beyond the range of a float; rescale it")
    if cnp.PyArray_SIZE(floors) != dims:
        raise ValueError("resolution_ must have an entry for each feature")
    for _ in range(cnp.PyArray_SIZE(result) // size):
        for d in range(dims):
            e = d * dims + d if full else d
            out[e] = max(out[e], doubles(floors)[d])
            for e in range(d if full else 0):
                out[e * dims + d] = out[d * dims + e]
        out += size
    return result


def flat_matrices(covars, double least_eigenvalue):
    """The numbers of the matrices whose correlations have an eigenvalue below the least."""
    cdef cnp.ndarray matrices = as_floats(covars, "covars_")
    cdef Py_ssize_t dims = last_size(matrices), k
    cdef list memory = [], flat = []
    cdef double* scratch = reserve(memory, factoring_scratch(dims))
    cdef double* factors = reserve(memory, triangle(dims))
    for k in range(cnp.PyArray_SIZE(matrices) // (dims * dims)):
        if not factor_matrix(factors, doubles(matrices) + k * dims * dims, dims, least_eigenvalue, scratch):
            flat.append(k)
    return flat


def has_leapt(before, after, covars, bint full):
    """Whether any mean has moved by a LEAP."""
    cdef cnp.ndarray old = as_floats(before, "means_"), new = as_floats(after, "means_")
    cdef cnp.ndarray spreads = as_floats(covars, "covars_")
    cdef Py_ssize_t dims = last_size(new), run = run_of(new, spreads, full), k, d
    cdef double leap = LEAP, variance
    for k in range(min(cnp.PyArray_SIZE(old), cnp.PyArray_SIZE(new)) // dims):
        for d in range(dims):
            variance = doubles(spreads)[(k // run * dims + d) * dims + d if full else (k * dims + d) // run]
            if fabs(doubles(new)[k * dims + d] - doubles(old)[k * dims + d]) > leap * sqrt(variance):
                return True
    return False
