"""Evidence made of other evidence: a product of independent parts, or a mixture of alternatives."""

import numpy as np

cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.float cimport DBL_MAX

from hmmc._core.arrays cimport doubles, reserve, reserve_bytes
from hmmc._core.chain cimport CHUNK
from hmmc._core.checks cimport as_probabilities
from hmmc._core.rows cimport add, fill, take_logs
from hmmc._core.source cimport Source
from hmmc._core.vector cimport LANES, splat, vec, vectors, vexp, vlog, vmax

cnp.import_array()


cdef class Joint(Source):
    """Parts that are independent given the state. Each keeps its own `totals`."""

    cdef readonly tuple parts
    cdef Py_ssize_t n_parts, block
    cdef PyObject** part  # `parts`, to be read without the GIL

    def __cinit__(self, parts, *_):
        cdef Source source
        self.parts = tuple(parts)
        self.n_parts = len(self.parts)
        self.set_shape(self.parts[0].n_steps, self.parts[0].n_states)
        self.part = <PyObject**>reserve_bytes(self.memory, self.n_parts * sizeof(PyObject*))
        for i, source in enumerate(self.parts):
            if source.n_steps != self.n_steps or source.n_states != self.n_states:
                raise ValueError(
                    f"the emissions disagree: {self.n_steps} steps and {self.n_states} states in one part, "
                    f"and {source.n_steps} and {source.n_states} in another"
                )
            self.part[i] = <PyObject*>source
            self.n_statistics += source.n_statistics
            self.n_scratch = max(self.n_scratch, source.n_scratch)
            self.cost += source.cost + self.width / 2.0
        self.block = (CHUNK + 1) * self.width
        self.n_scratch += self.block

    cdef int prepare(self, bint logs, bint gathering) except -1:
        for source in self.parts:
            (<Source>source).team = self.team
            (<Source>source).prepare(True, gathering)
        return 0

    cdef int check(self) except -1:
        errors = []
        for source in self.parts:  # all of them, so that none is left marked as faulty
            try:
                (<Source>source).check()
            except ValueError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return 0

    cdef int keep_totals(self, const double* statistics) except -1:
        for source in self.parts:
            (<Source>source).keep_totals(statistics)
            statistics += (<Source>source).n_statistics
        return 0

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t i
        (<Source>self.part[0]).log_rows(time, n, out, scratch)
        for i in range(1, self.n_parts):
            (<Source>self.part[i]).log_rows(time, n, scratch, scratch + self.block)
            add(out, scratch, n * self.width)

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_parts):
            (<Source>self.part[i]).gather(time, n, posteriors, statistics, scratch)
            statistics += (<Source>self.part[i]).n_statistics


cdef class Mixture(Joint):
    """Each state picks one part by `weights` (n_states, n_parts); a part gathers its own share."""

    cdef double* log_weights

    def __cinit__(self, parts, weights):
        cdef cnp.ndarray table = as_probabilities(weights, "weights_", 2, self.n_states)
        cdef Py_ssize_t i, j, size = self.n_parts * self.width
        if cnp.PyArray_DIM(table, 1) != self.n_parts:
            raise ValueError(f"weights_ must have shape {self.n_states, self.n_parts}, not {np.shape(table)}")
        self.log_weights = reserve(self.memory, size)
        fill(self.log_weights, 0, size)
        for i in range(self.n_parts):
            for j in range(self.n_states):
                self.log_weights[i * self.width + j] = doubles(table)[j * self.n_parts + i]
        take_logs(self.log_weights, self.log_weights, size)
        self.n_scratch += (self.n_parts + 1) * self.block

    cdef void weigh_parts(self, Py_ssize_t time, Py_ssize_t n, double* scratch) noexcept nogil:
        """Fill `scratch` with blocks: each part's density over the greatest; its log; and their sum."""
        cdef Py_ssize_t width = self.width, block = self.block // LANES, i, t, j
        cdef vec* shares = vectors(scratch)
        cdef vec* peaks = shares + self.n_parts * block
        cdef vec* sums = peaks + block
        cdef double* logs
        fill(<double*>peaks, -DBL_MAX, n * width)
        fill(<double*>sums, 0, n * width)
        for i in range(self.n_parts):
            logs = scratch + i * self.block
            (<Source>self.part[i]).log_rows(time, n, logs, <double*>(sums + block))
            for t in range(n):
                add(logs + t * width, self.log_weights + i * width, width)
            for j in range(n * width // LANES):
                peaks[j] = vmax(peaks[j], vectors(logs)[j])
        for i in range(self.n_parts):
            for j in range(n * width // LANES):
                shares[i * block + j] = vexp(shares[i * block + j] - peaks[j])
                sums[j] += shares[i * block + j]

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t j
        cdef const vec* peaks = vectors(scratch + self.n_parts * self.block)
        cdef const vec* sums = peaks + self.block // LANES
        self.weigh_parts(time, n, scratch)
        for j in range(n * self.width // LANES):
            vectors(out)[j] = peaks[j] + vlog(sums[j])

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef vec* sums = vectors(scratch + (self.n_parts + 1) * self.block)
        cdef double* shares
        self.weigh_parts(time, n, scratch)
        for j in range(n * self.width // LANES):
            sums[j] = vectors(posteriors)[j] / vmax(sums[j], splat(1))
        for i in range(self.n_parts):
            shares = scratch + i * self.block
            for j in range(n * self.width // LANES):
                vectors(shares)[j] *= sums[j]
            (<Source>self.part[i]).gather(time, n, shares, statistics, <double*>sums + self.block)
            statistics += (<Source>self.part[i]).n_statistics
