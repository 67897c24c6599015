cimport numpy as cnp

from hmmc._core.chain cimport Chain


cdef class VaryingChain(Chain):
    cdef readonly cnp.ndarray flows  # the expected transitions of each step, after an E-step
    cdef readonly cnp.ndarray matrices
    cdef double* matrix
    cdef Py_ssize_t n_matrices
    cdef Py_ssize_t stride  # between one step's matrix and the next; 0 if one serves for all
    cdef double* flow
    cdef double* edge_flow  # what `count_edge` has been given, until `count` takes it
    cdef double* logs_into  # each matrix transposed, as are the next
    cdef double* probabilities_into
    cdef Py_ssize_t* every_state

    cdef int set_matrices(self, cnp.ndarray matrices) except -1
    cdef int prepare_logs(self) except -1
    cdef int write_logs(self) except -1
    cdef void write_probabilities(self) noexcept
