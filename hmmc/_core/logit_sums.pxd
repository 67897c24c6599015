# What Newton's method needs from an E-step of a logit chain, and how it lies in memory.
#
# All of it has the form sum_t weight_t z_t z_t', with a 1 put before the covariates z, and so is one matrix
# product. Each move from i to j has a row of such sums for each of these weights: its flow, that flow's
# excess over what the model expects, and then visits[i] A[i, j] A[i, k] for each k below j.

cimport numpy as cnp

from hmmc._core.arrays cimport doubles, new_matrix
from hmmc._core.rows cimport padded
from hmmc._core.vector cimport LANES


cdef inline Py_ssize_t count_products(Py_ssize_t n_covariates) noexcept nogil:
    """The length of a row."""
    return padded((n_covariates + 1) * (n_covariates + 2) // 2)


cdef inline Py_ssize_t count_sums(Py_ssize_t n, Py_ssize_t n_covariates) noexcept nogil:
    return n * (n * (n + 3) // 2) * count_products(n_covariates)


cdef inline void multiply_terms(double* out, const double* lane_of_z, Py_ssize_t size) noexcept nogil:
    """Write 1, the covariates, and then the product of each with itself and the later ones."""
    cdef Py_ssize_t a, b, place = 1 + size
    out[0] = 1
    for a in range(size):
        out[1 + a] = lane_of_z[a * LANES]
        for b in range(a, size):
            out[place] = lane_of_z[a * LANES] * lane_of_z[b * LANES]
            place += 1


cdef inline void add_pair(
    double* hessian, const double* products, Py_ssize_t j, Py_ssize_t k, Py_ssize_t n, Py_ssize_t terms
) noexcept:
    """The covariance of a one-hot vector is a sum over pairs of targets, which cancels nothing."""
    cdef Py_ssize_t size = n * terms, a, b, low
    cdef double value
    for a in range(terms):
        for b in range(terms):
            low = min(a, b)
            value = products[low * terms - low * (low + 1) // 2 + max(a, b)]
            hessian[(j * terms + a) * size + j * terms + b] += value
            hessian[(k * terms + a) * size + k * terms + b] += value
            hessian[(j * terms + a) * size + k * terms + b] -= value
            hessian[(k * terms + a) * size + j * terms + b] -= value


cdef inline tuple read_sums(cnp.ndarray sums, Py_ssize_t n, Py_ssize_t n_covariates):
    """The expected moves, the gradient and the negative Hessian.

    Each state's parameters run over targets, and within each over the intercept and the covariates.
    """
    if cnp.PyArray_SIZE(sums) != count_sums(n, n_covariates):
        raise ValueError("the sums do not suit this chain")
    cdef Py_ssize_t terms = 1 + n_covariates, size = n * terms, length = count_products(n_covariates)
    cdef Py_ssize_t i, j, k, a
    cdef cnp.npy_intp[3] shape = [n, size, size]
    cdef cnp.ndarray moves = new_matrix(n, n), gradient = new_matrix(n, size)
    cdef cnp.ndarray hessian = cnp.PyArray_ZEROS(3, shape, cnp.NPY_DOUBLE, 0)
    cdef const double* row = doubles(sums)
    for i in range(n):
        for j in range(n):
            doubles(moves)[i * n + j] = row[0]
            for a in range(terms):
                doubles(gradient)[i * size + j * terms + a] = row[length + a]
            for k in range(j):
                add_pair(doubles(hessian) + i * size * size, row + (2 + k) * length, j, k, n, terms)
            row += (2 + j) * length
    return moves, gradient, hessian
