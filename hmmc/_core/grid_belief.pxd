cimport numpy as cnp

from hmmc._core.grid_likelihood cimport Likelihood
from hmmc._core.grid_plane cimport Plane
from hmmc._core.grid_stencil cimport Stencil
from hmmc._core.grid_sweep cimport Summary, Sweep


cdef class Belief:
    cdef readonly Plane current
    cdef readonly Plane previous  # the source of the last step
    cdef readonly object note  # what the caller said of that step; Ctrl-C cannot part the two
    cdef Plane spare
    cdef Sweep sweep
    cdef double rescaling  # the last kernel multiplied by 2 to this power
    cdef double log_shift  # and divided by e to this one
    cdef double log_mantissas, exponents  # the log-likelihood in two parts; the second adds exactly
    cdef double log_mantissas_error
    cdef unsigned n_steps
    cdef bint busy

    cdef int claim(self) except -1
    cdef int write(self, Plane plane, cnp.ndarray out, bint as_log) except -1
    cdef void add_evidence(self, Plane source, Plane target) noexcept
    cdef int apply(self, Stencil stencil, Likelihood likelihood, Plane source, Plane target) except -1
    cdef int measure_logs(self, Summary* logs) except -1
    cdef int try_plain(self, Stencil stencil, Likelihood likelihood, Plane source, Plane target) except -1
    cdef bint bound_least(self, Stencil stencil, double least_likelihood, Plane source, Plane target) noexcept
    cdef int apply_wide(self, Stencil stencil, Likelihood likelihood, Plane source, Plane target) except -1
