"""The stationary distribution pi of an irreducible chain, and the M-step of a chain that starts from it.

That step maximises sum(counts log A) + sum(starts log pi(A)), which has no closed form. Sending a
little more from i to j is worth pi[i] times the worth of j less that of where i usually goes, and
the worths solve Poisson's equation. Added to the counts, they turn the usual M-step into a step
along the natural gradient. It is halved until it gains a share of what the gradient promised.
"""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport log
from libc.string cimport memcpy

from hmmc._core.arrays cimport doubles, new_vector, reserve
from hmmc._core.checks cimport as_floats
from hmmc._core.elimination cimport eliminate
from hmmc._core.tile cimport PANEL, Product, tile_product
from hmmc._core.vector cimport LANES

cnp.import_array()

cdef Py_ssize_t BLOCK = 16  # whole vectors
cdef Py_ssize_t MOST_STEPS = 20
cdef Py_ssize_t MOST_HALVINGS = 20
cdef double ENOUGH = 1e-3  # the next E-step moves the target by more than a gain like this
cdef double TINY = 5e-324


cdef cnp.ndarray copy_of_square(values):
    cdef cnp.ndarray matrix = np.array(values, float, order="C")
    if cnp.PyArray_NDIM(matrix) != 2 or cnp.PyArray_DIM(matrix, 1) != len(matrix) or not len(matrix):
        raise ValueError("transitions must be square")
    return matrix


cdef inline void bypass(
    double* matrix, Py_ssize_t n, Py_ssize_t i, Py_ssize_t last, Py_ssize_t first
) noexcept:
    """Send the moves from i into `last` on to where they go next, for the columns from `first`."""
    cdef Py_ssize_t j
    cdef double entering = matrix[i * n + last]
    for j in range(first, last if entering else 0):
        matrix[i * n + j] += entering * matrix[last * n + j]


cdef int write_balance(double* weights, double* matrix, Py_ssize_t n) except -1:
    """Grassmann, Taksar and Heyman's elimination. It never subtracts, so rare moves keep their digits.

    States go a block at a time, so that most of the work is one matrix product.
    """
    cdef Py_ssize_t stop = n, first, last, i, j
    cdef double outflow, inflow
    cdef Product product
    product.left_row = product.right_inner = product.initial_row = product.out_row = n
    product.left_inner, product.right_panel = 1, PANEL * LANES
    product.initial = product.out = matrix
    while stop:
        first = (stop - 1) // BLOCK * BLOCK
        for last in range(stop - 1, max(first, 1) - 1, -1):
            outflow = TINY
            for j in range(last):
                outflow += matrix[last * n + j]
            for j in range(last):
                matrix[last * n + j] /= outflow
            for i in range(last):
                bypass(matrix, n, i, last, first if i < first else 0)
            weights[last] = outflow
        if first:
            product.left, product.right = matrix + first, matrix + first * n
            product.rows, product.inner, product.vectors = first, stop - first, first // LANES
            tile_product(product)
        stop = first
        PyErr_CheckSignals()
    weights[0] = 1
    for last in range(1, n):
        inflow, outflow = 0, weights[last]
        for i in range(last):
            inflow += weights[i] * matrix[i * n + last]
        for i in range(last):
            weights[i] *= outflow / (inflow + outflow)
        weights[last] = inflow / (inflow + outflow)
    return 0


def balance(transmat):
    cdef cnp.ndarray matrix = copy_of_square(transmat), weights = new_vector(len(matrix), cnp.NPY_DOUBLE)
    write_balance(doubles(weights), doubles(matrix), len(matrix))
    return weights


cdef void write_worths(
    double* worths, double* system, const double* matrix, const double* pi, const double* starts, Py_ssize_t n
) noexcept:
    """Solve (I - A) worths = starts / pi less its mean, with the commonest state's worth at 0."""
    cdef Py_ssize_t i, j, commonest = 0
    cdef double total = 0, outflow
    for i in range(n):
        total += starts[i]
        commonest = i if pi[i] > pi[commonest] else commonest
    for i in range(n):
        outflow = 1e-300
        for j in range(n):
            system[i * (n + 1) + j] = -matrix[i * n + j]
            outflow += matrix[i * n + j] if j != i else 0
        system[i * (n + 1) + i], system[i * (n + 1) + n] = outflow, starts[i] / (pi[i] + 1e-200) - total
    for i in range(n):
        if i != commonest:
            eliminate(system, n, n + 1, i)
    for i in range(n):
        worths[i] = system[i * (n + 1) + n] if i != commonest else 0


cdef double gain_of(const double* counts, const double* old, const double* new, Py_ssize_t size) noexcept:
    cdef Py_ssize_t i
    cdef double gain = 0
    for i in range(size):
        if counts[i] > 0 and old[i] > 0:
            gain += counts[i] * log(new[i] / old[i])
    return gain


cdef double ascend(
    double* matrix, double* pi, const double* counts, const double* starts, Py_ssize_t n, double* scratch
) except -1:
    """Take one step, in place, and return what it gained."""
    cdef double* slopes = scratch  # in the logits
    cdef double* trial = slopes + n * n
    cdef double* trial_pi = trial + n * n
    cdef double* worths = trial_pi + n
    cdef double* curvatures = worths + n
    cdef double* system = curvatures + n
    cdef Py_ssize_t i, j, e
    cdef double visits, usual, total, promised, gain, n_starts = 0, size = 1
    write_worths(worths, system, matrix, pi, starts, n)
    for i in range(n):
        n_starts += starts[i]
    for i in range(n):
        visits = usual = 0
        for j in range(n):
            visits += counts[i * n + j]
            usual += matrix[i * n + j] * worths[j]
        for j in range(n):
            slopes[i * n + j] = counts[i * n + j] + matrix[i * n + j] * (pi[i] * (worths[j] - usual) - visits)
        curvatures[i] = visits + n_starts * pi[i] + 1e-300
    for _ in range(MOST_HALVINGS):
        promised = 0
        for i in range(n):
            total = 0
            for e in range(i * n, i * n + n):
                trial[e] = max(matrix[e] + size * slopes[e] / curvatures[i], matrix[e] / 16, 1e-100)
                trial[e] = trial[e] if matrix[e] else 0
                total += trial[e]
            for e in range(i * n, i * n + n):
                trial[e] /= total
                promised += slopes[e] * (trial[e] / matrix[e] - 1) if matrix[e] else 0
        memcpy(system, trial, n * n * sizeof(double))
        write_balance(trial_pi, system, n)
        gain = gain_of(counts, matrix, trial, n * n) + gain_of(starts, pi, trial_pi, n)
        if gain >= max(0.2 * promised, 0) - 1e-12:
            memcpy(matrix, trial, n * n * sizeof(double))
            memcpy(pi, trial_pi, n * sizeof(double))
            return gain
        size /= 2
    return 0


def improve(transmat, startprob, counts, starts):
    """Transitions that fit the expected `counts` and `starts` better, and their stationary distribution."""
    cdef cnp.ndarray matrix = copy_of_square(transmat), pi = np.array(startprob, float)
    cdef cnp.ndarray moves = as_floats(counts, "counts"), firsts = as_floats(starts, "starts")
    cdef Py_ssize_t n = len(matrix)
    cdef list memory = []
    if not cnp.PyArray_SAMESHAPE(moves, matrix) or not cnp.PyArray_SIZE(firsts) == cnp.PyArray_SIZE(pi) == n:
        raise ValueError("the counts do not suit the transitions")
    cdef double* scratch = reserve(memory, 3 * n * n + 4 * n)
    for _ in range(MOST_STEPS):
        if ascend(doubles(matrix), doubles(pi), doubles(moves), doubles(firsts), n, scratch) < ENOUGH:
            break
    return matrix, pi
