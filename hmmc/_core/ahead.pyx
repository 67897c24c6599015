"""A distribution over states, carried ahead by moves alone.

Large products are NumPy's. On few states, the Python between them would take most of the time.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs
from libc.string cimport memcpy

from hmmc._core.arrays cimport doubles, new_matrix, new_vector
from hmmc._core.checks cimport as_floats
from hmmc._core.rows cimport sum_of

cnp.import_array()

cdef double AGREEMENT = 1e-14

cdef enum:
    FEW_STATES = 40  # for more, a call of NumPy pays


cdef int carry(cnp.ndarray row, matrix) except -1:
    """Multiply the row by the matrix, in place."""
    cdef Py_ssize_t n = cnp.PyArray_SIZE(row), i, j
    cdef double few[FEW_STATES]
    cdef const double* entries
    cdef cnp.ndarray array
    if n <= FEW_STATES and cnp.PyArray_CheckExact(matrix):
        array = as_floats(matrix, "transmat")
        if cnp.PyArray_SIZE(array) != n * n:
            raise ValueError("transitions must be square")
        entries = doubles(array)
        for j in range(n):
            few[j] = 0
            for i in range(n):
                few[j] += doubles(row)[i] * entries[i * n + j]
        memcpy(doubles(row), few, n * sizeof(double))
    else:
        row[:] = row @ matrix
    return PyErr_CheckSignals()


cdef double normalise(double* row, Py_ssize_t n) noexcept:
    cdef Py_ssize_t j
    cdef double total = sum_of(row, n)
    for j in range(n):
        row[j] /= total
    return total


cdef cnp.ndarray normalise_rows(cnp.ndarray square):
    cdef Py_ssize_t n = len(square), i
    for i in range(n):
        normalise(doubles(square) + i * n, n)
    return square


def each_step(belief, moves):
    """The distribution after each of these matrices, given that the sequence has not ended."""
    cdef cnp.ndarray row = as_floats(belief, "belief").copy(), out = new_matrix(len(moves), len(row))
    cdef Py_ssize_t n = cnp.PyArray_SIZE(row), step
    for step in range(len(out)):
        carry(row, moves[step])
        if not normalise(doubles(row), n):
            raise ValueError("the sequence is certain to end before the horizon")
        memcpy(doubles(out) + step * n, doubles(row), n * sizeof(double))
    return out


cdef bint has_forgotten(const double* matrix, Py_ssize_t n) noexcept:
    """Whether all rows agree. Those of any higher power are averages of them."""
    cdef Py_ssize_t i, j
    for i in range(1, n):
        for j in range(n):
            if fabs(matrix[i * n + j] - matrix[j]) > AGREEMENT * matrix[j]:
                return False
    return True


def after_moves(startprob, transmat, n_moves):
    """The distribution after so many moves. Each row of the matrix counts as if it summed to exactly 1."""
    cdef cnp.ndarray row = as_floats(startprob, "startprob").copy(), power = as_floats(transmat, "transmat")
    cdef Py_ssize_t n = cnp.PyArray_SIZE(row), i, _
    cdef cnp.ndarray sums = new_vector(n, cnp.NPY_DOUBLE)
    if (<object>power).shape != (n, n):
        raise ValueError("transitions must be square")
    if n_moves > n:  # squaring costs as much as that many single moves
        power = normalise_rows(power.copy())
    while n_moves > n:
        if n_moves % 2:
            carry(row, power)
        power = normalise_rows(power.dot(power))  # or rounding would double with each squaring
        n_moves = 1 if has_forgotten(doubles(power), n) else n_moves // 2
        PyErr_CheckSignals()
    for i in range(n):
        doubles(sums)[i] = sum_of(doubles(power) + i * n, n)
    for _ in range(n_moves):
        for i in range(n):
            doubles(row)[i] /= doubles(sums)[i]
        carry(row, power)
    normalise(doubles(row), n)
    return row
