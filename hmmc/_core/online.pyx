"""A filter that takes one observation at a time.

It has no history to redo, so its belief is kept in logs, where nothing underflows. A prediction still
comes from the product exp(belief) A wherever that is large enough to trust; the rest are summed by edge.
"""

from hmmc._core.passes import ImpossibleSequence

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, exp, log

from hmmc._core.arrays cimport doubles, new_vector, reserve
from hmmc._core.chain cimport FORWARD, TRUSTED, Chain, Edges, Run
from hmmc._core.checks cimport as_floats
from hmmc._core.logspace cimport condition
from hmmc._core.rows cimport copy, exponentiate, fill, pad_rows, take_logs, total, unpad_rows
from hmmc._core.source cimport Source

cnp.import_array()

cdef double LOG_TRUSTED = log(TRUSTED)
cdef double NEGLIGIBLE = -50  # a term this far below the greatest cannot change a sum


cdef double sum_edges(Edges edges, const double* belief) noexcept:
    """The log of the mass that comes along these edges."""
    cdef Py_ssize_t e
    cdef double mass = 0, peak = -INFINITY, term
    for e in range(edges.size):
        peak = max(peak, belief[edges.origins[e]] + edges.logs[e])
    for e in range(edges.size):
        term = belief[edges.origins[e]] + edges.logs[e] - peak
        if term > NEGLIGIBLE:
            mass += exp(term) if term < 0 else 1
    return peak + log(mass) if mass > 1 else peak


@cython.final
cdef class OnlineFilter:
    cdef readonly Py_ssize_t n_steps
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
        chain.prepare(FORWARD)
        chain.prepare_edges()
        self.chain, self.memory, self.mass = chain, [], 1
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
            take_logs(prediction, prediction, width)
            for j in range(n_states):
                if prediction[j] < LOG_TRUSTED:
                    prediction[j] = sum_edges(self.chain.edges(time, j), self.belief)
        else:
            take_logs(prediction, self.chain.start, width)
        cdef double gain = condition(prediction, prediction, self.evidence, width)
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
