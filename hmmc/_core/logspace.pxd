from libc.math cimport INFINITY

from hmmc._core.rows cimport fill, largest, subtract
from hmmc._core.sweep cimport Sweep
from hmmc._core.vector cimport LANES, choose, hmax, less, splat, vec, vectors, vmax

cdef enum:
    DEEP_REVIVAL = 1000000


cdef class InLogs(Sweep):
    cdef double* log_start

    cdef int take_start(self) except -1


cdef inline bint loses_digits(double shift, double peak) noexcept nogil:
    """Whether a step's leader came from so far behind that it lost digits which its evidence had.

    If a floor gave the states that were ahead their mass, the loss was needless, and the piece is in doubt.
    """
    return peak < -DEEP_REVIVAL and peak < max(shift, -1e9)  # equal logs are exact, however large


cdef inline double best_reachable(
    const double* evidence, const double* prediction, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec nothing = splat(-INFINITY), best = nothing
    for j in range(width // LANES):
        best = vmax(best, choose(less(nothing, vectors(prediction)[j]), vectors(evidence)[j], nothing))
    return hmax(best)


cdef inline double condition(
    double* belief, const double* prediction, const double* evidence, Py_ssize_t width
) noexcept nogil:
    """belief = prediction + evidence - the value returned, which leaves it peaking at 0.

    Evidence is first shifted by its best reachable entry, so that an outlier's huge log-likelihood
    does not swallow the digits of the prediction.
    """
    cdef Py_ssize_t j
    cdef vec nothing = splat(-INFINITY), shifted
    cdef double shift = best_reachable(evidence, prediction, width), peak
    if shift == -INFINITY:
        fill(belief, -INFINITY, width)
        return -INFINITY
    for j in range(width // LANES):
        shifted = vectors(prediction)[j] + (vectors(evidence)[j] - splat(shift))
        vectors(belief)[j] = choose(less(nothing, vectors(prediction)[j]), shifted, nothing)
    peak = largest(belief, width)
    subtract(belief, peak, width)
    return shift + peak
