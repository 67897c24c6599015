"""Likelihoods worked out with steps across the lanes of a vector, and then turned into rows.

A strip is a few vectors of consecutive steps. No lane is spent on padding however few the states
are, each parameter is loaded once for the whole strip, and a step's peak needs no shuffle.
"""

from libc.math cimport INFINITY

from hmmc._core.batches cimport exp_batch
from hmmc._core.source cimport Source
from hmmc._core.vector cimport LANES, choose, hsum, lane_numbers, less, splat, vec, vectors, vmax


cdef inline vec exponentiate_strip(vec* logs, Py_ssize_t n, Py_ssize_t n_states, int count) noexcept nogil:
    """Turn logs into likelihoods that peak at 1 in each step. The result's lanes add up to the shifts."""
    cdef vec peaks[STRIP]
    cdef vec shifted[STRIP]
    cdef vec total = splat(0)
    cdef Py_ssize_t state, v
    for v in range(count):
        peaks[v] = logs[v]
    for state in range(1, n_states):
        for v in range(count):
            peaks[v] = vmax(peaks[v], logs[state * STRIP + v])
    for state in range(n_states):
        for v in range(count):
            shifted[v] = logs[state * STRIP + v] - peaks[v]
        exp_batch(logs + state * STRIP, shifted, count)
    for v in range(count):
        if n < count * LANES:
            peaks[v] = choose(less(lane_numbers(), splat(n - v * LANES)), peaks[v], splat(0))
        total += peaks[v]
    return total


cdef class Strips(Source):
    cdef int set_strips(self, Py_ssize_t n_steps, Py_ssize_t n_states, Py_ssize_t n_spare) except -1:
        """As `set_shape`, for a `log_strip` that needs `n_spare` strips to work in."""
        self.set_shape(n_steps, n_states)
        self.n_scratch = (self.width + n_spare) * STRIP * LANES
        return 0

    cdef void log_strip(self, Py_ssize_t time, Py_ssize_t n, vec* logs, vec* spare) noexcept nogil:
        """Write a strip of log-likelihoods for each state, of n <= STRIP * LANES steps from `time` on."""

    cdef void log_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t width = self.width, steps
        cdef vec* logs = vectors(scratch)
        pad_strips(logs, self.n_states, width, -INFINITY)
        while n:
            steps = strip_steps(n)
            self.log_strip(time, steps, logs, logs + width * STRIP)
            write_rows(out, logs, steps, width)
            time, n, out = time + steps, n - steps, out + steps * width

    cdef double scaled_rows(self, Py_ssize_t time, Py_ssize_t n, double* out, double* scratch) noexcept nogil:
        cdef Py_ssize_t width = self.width, done = 0, steps
        cdef vec* logs = vectors(scratch)
        cdef vec peaks = splat(0)
        pad_strips(logs, self.n_states, width, 0)
        while done < n:
            steps = strip_steps(n - done)
            self.log_strip(time + done, steps, logs, logs + width * STRIP)
            if is_wide(steps):
                peaks += exponentiate_strip(logs, steps, self.n_states, STRIP)
            else:
                peaks += exponentiate_strip(logs, steps, self.n_states, 1)
            write_rows(out + done * width, logs, steps, width)
            done += steps
        cdef double total = hsum(peaks)
        if total > -INFINITY:
            return total
        return Source.scaled_rows(self, time, n, out, scratch)  # some step is impossible, or NaN
