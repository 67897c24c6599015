"""Emissions from one of each state's components.

The components of all the states are the states of one inner source, so the data are read once. Scaled
likelihoods take out a step's greatest component and add up the rest, which needs no log.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport log

from hmmc._core.arrays cimport doubles, reserve
from hmmc._core.batches cimport log_batch
from hmmc._core.checks cimport as_floats
from hmmc._core.rows cimport pad_rows, take_logs
from hmmc._core.source cimport Source
from hmmc._core.strip_source cimport StripSource
from hmmc._core.strips cimport (
    STRIP, exponentiate_strips, is_wide, level_strips, pad_strips, read_strip, strip_steps, write_rows,
)
from hmmc._core.vector cimport LANES, splat, vec, vectors, vmax

cnp.import_array()


cdef inline void add_strips(vec* sums, const vec* strips, Py_ssize_t n_strips, int count) noexcept nogil:
    cdef Py_ssize_t i, v
    for v in range(count):
        sums[v] = strips[v]
    for i in range(1, n_strips):
        for v in range(count):
            sums[v] += strips[i * STRIP + v]


@cython.final
cdef class Mixture(StripSource):
    """`weights` is (n_states, n_mix), and holds distributions. The `components` keep the statistics."""

    cdef readonly Source components
    cdef Py_ssize_t n_mix
    cdef double* log_weights

    def __cinit__(self, Source components not None, weights):
        cdef cnp.ndarray table = as_floats(weights, "weights_")
        cdef Py_ssize_t width = components.width
        if cnp.PyArray_SIZE(table) != components.n_states:
            raise ValueError("weights_ must have an entry for each component")
        self.components, self.n_mix = components, components.n_states // len(table)
        self.set_strips(components.n_steps, len(table), 2 * width)
        self.n_scratch += components.n_scratch
        self.n_statistics, self.cost = components.n_statistics, components.cost + width / 2.0
        self.log_weights = reserve(self.memory, width)
        pad_rows(self.log_weights, doubles(table), 1, components.n_states, width, 1)
        take_logs(self.log_weights, self.log_weights, width)

    cdef int check(self) except -1:
        return self.components.check()

    def take_origins(self, other):
        self.components.take_origins(other.components)

    cdef int keep_totals(self, const double* statistics) except -1:
        return self.components.keep_totals(statistics)

    cdef inline void weigh(self, Py_ssize_t time, Py_ssize_t n, vec* logs, int count) noexcept nogil:
        """A strip for each component, of its weighted log density. The spare strips follow."""
        cdef Py_ssize_t width = self.components.width, i, v
        cdef double* rows = <double*>(logs + width * STRIP)
        self.components.log_rows(time, n, rows, rows + width * STRIP * LANES)
        read_strip(logs, rows, n, width, count)
        for i in range(self.components.n_states):
            for v in range(count):
                logs[i * STRIP + v] += splat(self.log_weights[i])

    cdef inline void fill_logs(
        self, Py_ssize_t time, Py_ssize_t n, vec* logs, vec* parts, int count
    ) noexcept nogil:
        cdef vec peaks[STRIP]
        cdef vec sums[STRIP]
        cdef Py_ssize_t n_mix = self.n_mix, state, v
        self.weigh(time, n, parts, count)
        for state in range(self.n_states):
            exponentiate_strips(parts + state * n_mix * STRIP, peaks, n_mix, count, True)
            add_strips(sums, parts + state * n_mix * STRIP, n_mix, count)
            log_batch(sums, sums, count)
            for v in range(count):
                logs[state * STRIP + v] = peaks[v] + sums[v]

    cdef void log_strip(self, Py_ssize_t time, Py_ssize_t n, vec* logs, vec* spare) noexcept nogil:
        if is_wide(n):
            self.fill_logs(time, n, logs, spare, STRIP)
        else:
            self.fill_logs(time, n, logs, spare, 1)

    cdef inline vec fill_scaled(self, Py_ssize_t time, Py_ssize_t n, vec* out, int count) noexcept nogil:
        cdef vec sums[STRIP]
        cdef vec* parts = out + self.width * STRIP
        cdef Py_ssize_t n_mix = self.n_mix, state, v
        cdef vec share = splat(1.0 / n_mix)  # so that no sum exceeds 1
        self.weigh(time, n, parts, count)
        cdef vec peaks = level_strips(parts, n, self.components.n_states, count, False)
        for state in range(self.n_states):
            add_strips(sums, parts + state * n_mix * STRIP, n_mix, count)
            for v in range(count):
                out[state * STRIP + v] = sums[v] * share
        return peaks + splat(n * log(n_mix) / LANES)

    cdef void scaled_strip(self, Py_ssize_t time, Py_ssize_t n, vec* out, vec* peaks) noexcept nogil:
        peaks[0] += self.fill_scaled(time, n, out, STRIP) if is_wide(n) else self.fill_scaled(time, n, out, 1)

    cdef inline void share_out(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, vec* masses, vec* parts, int count
    ) noexcept nogil:
        """Divide each state's posterior among the strips of its components."""
        cdef vec peaks[STRIP]
        cdef vec sums[STRIP]
        cdef Py_ssize_t n_mix = self.n_mix, state, i, v
        self.weigh(time, n, parts, count)
        read_strip(masses, posteriors, n, self.width, count)
        for state in range(self.n_states):
            exponentiate_strips(parts, peaks, n_mix, count, True)
            add_strips(sums, parts, n_mix, count)
            for v in range(count):
                sums[v] = masses[state * STRIP + v] / vmax(sums[v], splat(1))
            for i in range(n_mix):
                for v in range(count):
                    parts[i * STRIP + v] *= sums[v]
            parts += n_mix * STRIP

    cdef void gather(
        self, Py_ssize_t time, Py_ssize_t n, const double* posteriors, double* statistics, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t width = self.components.width, steps
        cdef vec* parts = vectors(scratch) + self.width * STRIP
        cdef double* rows = <double*>(parts + width * STRIP)
        while n:
            steps = strip_steps(n)
            if is_wide(steps):
                self.share_out(time, steps, posteriors, vectors(scratch), parts, STRIP)
            else:
                self.share_out(time, steps, posteriors, vectors(scratch), parts, 1)
            pad_strips(parts, self.components.n_states, width, 0)
            write_rows(rows, parts, steps, width)
            self.components.gather(time, steps, rows, statistics, rows + width * STRIP * LANES)
            time, n, posteriors = time + steps, n - steps, posteriors + steps * self.width
