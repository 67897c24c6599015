from hmmc._core.chain cimport Chain


cdef class TimedChain(Chain):
    cdef Py_ssize_t n_matrices
    cdef double* logs_into  # each matrix transposed, as are the next
    cdef double* probabilities_into
    cdef double* edge_flow  # what `count_edge` has been given, until `count` takes it
    cdef Py_ssize_t* every_state

    cdef int write_edges(self) except -1
