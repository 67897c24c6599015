"""A filter that takes one observation at a time.

It has no history to redo, so its belief is kept in logs, where nothing underflows.
"""

from hmmc._core.passes import ImpossibleSequence

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, log

from hmmc._core.arrays cimport doubles, new_vector, reserve
from hmmc._core.chain cimport FORWARD, Chain, Run
from hmmc._core.checks cimport as_floats
from hmmc._core.logspace cimport LogPass
from hmmc._core.rows cimport copy, exponentiate, fill, pad_rows, total, unpad_rows
from hmmc._core.source cimport Source

cnp.import_array()


@cython.final
cdef class OnlineFilter:
    cdef readonly Py_ssize_t n_steps
    cdef LogPass logs
    cdef Chain chain
    cdef readonly double log_scale
    cdef double mass
    cdef double* belief
    cdef double* products  # two slots: the belief without logs, and the prediction
    cdef double* ones  # two slots
    cdef double* evidence
    cdef double* scratch
    cdef Py_ssize_t n_scratch
    cdef list memory

    def __cinit__(self, Chain chain not None):
        cdef Py_ssize_t width = chain.width
        self.chain, self.logs, self.memory, self.mass = chain, LogPass(chain, Source(), False, False), [], 1
        self.belief = reserve(self.memory, 6 * width)
        self.products, self.ones = self.belief + width, self.belief + 3 * width
        self.evidence = self.belief + 5 * width
        fill(self.belief, 0, 3 * width)
        fill(self.ones, 1, 2 * width)

    @property
    def log_likelihood(self):
        return self.log_scale + log(self.mass)

    def log_belief(self):
        """Logs of the filtered probabilities, up to a constant."""
        cdef cnp.ndarray out = new_vector(self.chain.n_states, cnp.NPY_DOUBLE)
        unpad_rows(doubles(out), self.belief, 1, self.chain.n_states, self.chain.width, 0)
        return out

    def resume(self, Py_ssize_t n_steps, double log_scale, log_belief):
        """Go on from where a filter of the same chain was."""
        cdef cnp.ndarray logs = as_floats(log_belief, "log_belief")
        if n_steps < 0 or cnp.PyArray_SIZE(logs) != self.chain.n_states:
            raise ValueError("the belief does not suit this stream")
        if n_steps:
            pad_rows(self.belief, doubles(logs), 1, self.chain.n_states, self.chain.width, -INFINITY)
            self.settle(n_steps, log_scale)

    cdef void settle(self, Py_ssize_t n_steps, double log_scale) noexcept:
        """Make the rest agree with a new `belief`."""
        exponentiate(self.products, self.belief, self.chain.width)
        self.n_steps, self.log_scale = n_steps, log_scale
        self.mass = total(self.products, self.chain.width)

    def update(self, Source source not None, Py_ssize_t row):
        """Take in one row of a source, and return the filtered probabilities. An error changes nothing."""
        cdef Py_ssize_t width = self.chain.width, n_states = self.chain.n_states, j
        cdef Py_ssize_t one = 1, time = self.n_steps - 1
        cdef double* prediction = self.products + width
        cdef Run run = Run(self.products, self.ones, NULL, NULL, 1, &one, &time)
        if source.n_states != n_states or not 0 <= row < source.n_steps:
            raise ValueError("the observation does not suit this stream")
        if source.n_scratch > self.n_scratch:
            self.scratch, self.n_scratch = reserve(self.memory, source.n_scratch), source.n_scratch
        source.prepare(True, False)
        source.log_rows(row, 1, self.evidence, self.scratch)
        source.check()
        if self.n_steps:
            self.chain.move(FORWARD, &run, 1, 0, 1)
            self.logs.predict(time, self.belief, prediction)
        else:
            copy(prediction, self.logs.log_start, width)
        cdef double gain = self.logs.condition(prediction, prediction, self.evidence)
        if gain == -INFINITY:
            raise ImpossibleSequence(
                f"the observation at step {self.n_steps} is impossible: no state that the model can be in "
                "by then can emit it"
            )
        copy(self.belief, prediction, width)
        self.settle(self.n_steps + 1, self.log_scale + gain)
        cdef cnp.ndarray out = new_vector(n_states, cnp.NPY_DOUBLE)
        for j in range(n_states):
            doubles(out)[j] = self.products[j] / self.mass
        return out
