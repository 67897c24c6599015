"""Likelihoods worked out with steps across the lanes of a vector, and then turned into rows."""

from libc.math cimport INFINITY

from hmmc._core.source cimport Source
from hmmc._core.strips cimport STRIP, is_wide, level_strips, pad_strips, strip_steps, write_rows
from hmmc._core.vector cimport LANES, hsum, splat, vec, vectors


cdef class StripSource(Source):
    cdef int set_strips(self, Py_ssize_t n_steps, Py_ssize_t n_states, Py_ssize_t n_spare) except -1:
        """As `set_shape`, for a `log_strip` that needs `n_spare` strips to work in."""
        self.set_shape(n_steps, n_states)
        self.n_scratch = (self.width + n_spare) * STRIP * LANES
        return 0

    cdef void log_strip(self, Py_ssize_t time, Py_ssize_t n, vec* logs, vec* spare) noexcept nogil:
        """Write a strip of log-likelihoods for each state, of n <= STRIP * LANES steps from `time` on."""

    cdef void scaled_strip(self, Py_ssize_t time, Py_ssize_t n, vec* out, vec* peaks) noexcept nogil:
        """The same, scaled. The logs of the scales join `peaks`, and the spare strips follow `out`."""
        self.log_strip(time, n, out, out + self.width * STRIP)
        if is_wide(n):
            peaks[0] += level_strips(out, n, self.n_states, STRIP, False)
        else:
            peaks[0] += level_strips(out, n, self.n_states, 1, False)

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
            self.scaled_strip(time + done, steps, logs, &peaks)
            write_rows(out + done * width, logs, steps, width)
            done += steps
        cdef double total = hsum(peaks)
        if total > -INFINITY:
            return total
        return Source.scaled_rows(self, time, n, out, scratch)  # some step is impossible, or NaN
