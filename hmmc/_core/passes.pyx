"""The questions that can be asked of a chain and its evidence, each by the fastest pass that is exact.

A sequence that a scaled pass doubts goes on to the next, and last to the log-space pass, which
alone may call it impossible.
"""

import numpy as np

from hmmc._threads import check_n_jobs

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY

from hmmc._core.arrays cimport doubles, indices, new_matrix, new_vector
from hmmc._core.backward cimport Smoother
from hmmc._core.chain cimport Chain
from hmmc._core.checks cimport as_bounds, as_floats
from hmmc._core.forward cimport Forward
from hmmc._core.log_pass cimport LogPass
from hmmc._core.pieces cimport solve
from hmmc._core.rows cimport add, unpad_rows
from hmmc._core.source cimport Source
from hmmc._core.sweep cimport Sweep
from hmmc._core.viterbi cimport Viterbi

cnp.import_array()


class ImpossibleSequence(ValueError):
    """The data have probability zero under the model."""

    __module__ = "hmmc"


@cython.final
@cython.no_gc
cdef class Problem:
    """A chain, the evidence about its states, and the sequences into which that is divided."""

    cdef readonly Chain chain
    cdef readonly Source source
    cdef readonly cnp.ndarray log_probs  # of each sequence, from the latest pass
    cdef readonly cnp.ndarray bounds  # where each sequence begins, and then where the last ends
    cdef cnp.ndarray weights

    def __cinit__(self, Chain chain not None, Source source not None, lengths, n_jobs):
        if chain.n_states == 0 or chain.n_states != source.n_states:
            raise ValueError(f"the chain has {chain.n_states} states, and the emissions {source.n_states}")
        if n_jobs is not None:
            check_n_jobs(n_jobs)
        self.chain, self.source, chain.team.n_jobs, chain.team.size = chain, source, n_jobs, 0
        source.team = chain.team
        self.bounds = as_bounds(lengths, source.n_steps)
        self.log_probs = new_vector(cnp.PyArray_SIZE(self.bounds) - 1, cnp.NPY_DOUBLE)

    cdef cnp.ndarray run(self, Sweep sweep, cnp.ndarray sequences, cnp.ndarray out=None):
        if out is not None:
            sweep.out = doubles(out)
        return solve(sweep, self.bounds, sequences, doubles(self.log_probs))

    cdef double total(self, const double* weights=NULL) noexcept:
        cdef Py_ssize_t i
        cdef double total = 0
        cdef double* log_probs = doubles(self.log_probs)
        cdef bint impossible = False
        for i in range(cnp.PyArray_SIZE(self.log_probs)):
            if not log_probs[i] > -INFINITY:  # NaN too, where huge log-likelihoods came before a zero
                log_probs[i], impossible = -INFINITY, True
            total += log_probs[i] if weights == NULL else weights[i] * log_probs[i]
        return -INFINITY if impossible else total

    cdef double possible_total(self, const double* weights=NULL) except? -1:
        cdef double total = self.total(weights)
        if total > -INFINITY:
            return total
        cdef Py_ssize_t sequence = np.argmin(self.log_probs)
        cdef Py_ssize_t begin = self.bounds[sequence], end = self.bounds[sequence + 1]
        cdef cnp.ndarray logs = new_matrix(end - begin, self.chain.n_states)
        cdef LogPass sweep = LogPass(self.chain, self.source, False, False)
        sweep.writes_logs, sweep.out = True, doubles(logs)
        sweep.first_out = begin
        self.run(sweep, np.array([sequence], np.intp))
        dead = np.isneginf(logs).all(axis=1)
        if not dead.any():
            raise ImpossibleSequence(f"the log-likelihood of sequence {sequence} overflows a float")
        raise ImpossibleSequence(
            f"sequence {sequence} is impossible at step {dead.argmax()} (both counted from 0): no state that "
            "the model can be in by then can emit that observation"
        )

    def score(self):
        cdef cnp.ndarray doubted = self.run(Forward(self.chain, self.source), None)
        if doubted is not None:
            doubted = self.run(Smoother(self.chain, self.source, False), doubted)
        if doubted is not None:
            self.run(LogPass(self.chain, self.source, False, False), doubted)
        return self.total()

    def filter(self):
        cdef cnp.ndarray out = new_matrix(self.source.n_steps, self.chain.n_states)
        cdef cnp.ndarray doubted = self.run(Forward(self.chain, self.source), None, out)
        if doubted is not None:
            self.run(LogPass(self.chain, self.source, False, False), doubted, out)
        return self.possible_total(), out

    def log_filter(self):
        """Logs of the filtered probabilities, each row up to a constant. They never underflow."""
        cdef cnp.ndarray out = new_matrix(self.source.n_steps, self.chain.n_states)
        cdef LogPass sweep = LogPass(self.chain, self.source, False, False)
        sweep.writes_logs = True
        self.run(sweep, None, out)
        return self.possible_total(), out

    def posteriors(self):
        cdef cnp.ndarray out = new_matrix(self.source.n_steps, self.chain.n_states)
        cdef cnp.ndarray doubted = self.run(Smoother(self.chain, self.source, False), None, out)
        if doubted is not None:
            self.run(LogPass(self.chain, self.source, True, False), doubted, out)
        return self.possible_total(), out

    def smooth(self):
        """Log-likelihood, posteriors and expected transitions."""
        cdef cnp.ndarray out = new_matrix(self.source.n_steps, self.chain.n_states)
        total, _, transitions = self.gather(NULL, out)
        return total, out, transitions

    def expect(self, weights=None):
        """The E-step: log-likelihood, expected starts and expected transitions.

        The source is left holding its own statistics. Weights, one for each sequence, lie in (0, 1].
        """
        if weights is None:
            return self.gather(NULL, None)
        self.weights = as_floats(weights, "weights")
        if not cnp.PyArray_SAMESHAPE(self.weights, self.log_probs):
            raise ValueError("there must be one weight for each sequence")
        return self.gather(doubles(self.weights), None)

    cdef tuple gather(self, const double* weights, cnp.ndarray out):
        cdef Sweep scaled = Smoother(self.chain, self.source, True)
        cdef Py_ssize_t width = scaled.width, n_emission = self.source.n_statistics
        scaled.weights = weights
        cdef cnp.ndarray doubted = self.run(scaled, None, out)
        cdef LogPass exact = scaled.stand_in
        cdef double* emissions = scaled.totals + scaled.n_statistics - n_emission
        transitions = self.chain.expected_transitions(scaled.totals + width)
        if doubted is not None:
            exact = exact or LogPass(self.chain, self.source, True, True)
            exact.weights, exact.serves_window = weights, False
            self.run(exact, doubted, out)
        if exact is not None and exact.totals != NULL:
            transitions = transitions + self.chain.counted_transitions(exact.totals + width)
            add(scaled.totals, exact.totals, width)
            add(emissions, exact.totals + exact.n_statistics - n_emission, n_emission)
        cdef cnp.ndarray starts = new_vector(scaled.n_states, cnp.NPY_DOUBLE)
        unpad_rows(doubles(starts), scaled.totals, 1, scaled.n_states, width, INFINITY)
        self.source.keep_totals(emissions)
        return self.possible_total(weights), starts, transitions

    cdef cnp.ndarray best_path(self, cnp.ndarray scores):
        cdef cnp.ndarray path = new_vector(self.source.n_steps, cnp.NPY_INTP)
        cdef Viterbi sweep = Viterbi(self.chain, self.source)
        sweep.path = indices(path)
        self.run(sweep, None, scores)
        return path

    def viterbi(self):
        path = self.best_path(None)
        return self.possible_total(), path

    def viterbi_scores(self):
        """As `viterbi`, and the score of the best path into each state, each row up to a constant."""
        scores = new_matrix(self.source.n_steps, self.chain.n_states)
        path = self.best_path(scores)
        return self.possible_total(), path, scores
