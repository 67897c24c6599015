cimport numpy as cnp

from hmmc._core.sweep cimport Sweep

cdef cnp.ndarray solve(Sweep sweep, cnp.ndarray bounds, cnp.ndarray sequences, double* log_probs)
