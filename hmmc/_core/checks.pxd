cimport numpy as cnp

cpdef cnp.ndarray as_floats(values, str name)
cdef cnp.ndarray as_rows(X, Py_ssize_t n_columns)
cpdef cnp.ndarray as_probabilities(values, str name, int ndim, Py_ssize_t n_states=*)
cpdef cnp.ndarray as_bounds(lengths, Py_ssize_t n_steps)
