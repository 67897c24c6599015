"""Emissions of an exponential family, whose log-likelihood is linear in some features of the data.

A chunk's log-likelihoods are then one matrix product, and the features' weighted sums, which are
the sufficient statistics, are another. A missing value is one whose features are all zero.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY

from hmmc._core.arrays cimport doubles, reserve
from hmmc._core.checks cimport as_floats, as_rows
from hmmc._core.product cimport Strided, add_product
from hmmc._core.rows cimport fill
from hmmc._core.source cimport Source
from hmmc._core.vector cimport LANES, choose, less, splat, vectors

cnp.import_array()

cdef double LOG_ZERO = -1e300  # finite, so that a feature of 0 times it is 0


cdef class Linear(Source):
    """`coefficients` is (n_states, n_features), as are `totals`. One of -inf forbids an indicator."""

    cdef cnp.ndarray array
    cdef const double* features
    cdef Py_ssize_t size
    cdef double* coefficients  # a row for each feature
    cdef double* padding

    def __cinit__(self, coefficients, features):
        cdef cnp.ndarray table = as_floats(coefficients, "coefficients")
        cdef Py_ssize_t n_states, f, j
        n_states, self.size = np.shape(table)
        self.array = as_rows(features, self.size)
        self.features = doubles(self.array)
        self.set_shape(cnp.PyArray_DIM(self.array, 0), n_states)
        self.n_statistics = self.size * self.width
        self.cost = self.width * (1 + self.size / 25.0)
        self.coefficients = reserve(self.memory, self.n_statistics + self.width)
        self.padding = self.coefficients + self.n_statistics
        fill(self.coefficients, 0, self.n_statistics)
        fill(self.padding, -INFINITY, self.width)
        for j in range(n_states):
            self.padding[j] = 0
            for f in range(self.size):
                self.coefficients[f * self.width + j] = max(doubles(table)[j * self.size + f], LOG_ZERO)

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t size = self.size, width = self.width, j
        cdef Strided features = Strided(self.features + time * size, size, 1)
        add_product(out, self.padding, 0, features, self.coefficients, n, size, width, width)
        for j in range(n * width // LANES):
            vectors(out)[j] = choose(
                less(splat(LOG_ZERO / 2), vectors(out)[j]), vectors(out)[j], splat(-INFINITY)
            )

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t size = self.size, width = self.width
        cdef Strided features = Strided(self.features + time * size, 1, size)
        add_product(statistics, statistics, width, features, posteriors, size, n, width, width)
