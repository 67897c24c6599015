"""A chain whose moves follow a multinomial logit of covariates.

Row i of step t's matrix is the softmax over j of log A[i, j] + coefficients[i, j] . z[t]. A group of
steps fills the lanes of a vector, however few the states are. The logs that Viterbi and the
log-space pass read come from the logits, so a move too rare for a float is still possible.
"""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

from hmmc._core.arrays cimport doubles, reserve
from hmmc._core.chain cimport MAXIMISE, Move
from hmmc._core.checks cimport as_floats, as_probabilities, as_rows
from hmmc._core.rows cimport fill
from hmmc._core.varying_chain cimport VaryingChain
from hmmc._core.vector cimport LANES, hsum, lane, splat, vec, vexp, vlog, vmax

cnp.import_array()


cdef inline void read_steps(
    vec* out, const double* rows, Py_ssize_t size, Py_ssize_t stride, Py_ssize_t steps
) noexcept:
    """Entry k of each of `steps` rows goes to a lane of out[k]. Lanes beyond them get 0."""
    cdef Py_ssize_t k, t
    for t in range(LANES):
        for k in range(size):
            (<double*>out)[k * LANES + t] = rows[t * stride + k] if t < steps else 0


cdef class LogitChain(VaryingChain):
    cdef cnp.ndarray intercepts, coefficients, covariates
    cdef Py_ssize_t n_covariates
    cdef bint written

    def __init__(self, startprob, transmat, coefficients, covariates, Py_ssize_t n_states):
        """`coefficients` is (n_states, n_states, n_covariates), and `covariates` has a row for each step."""
        self.set_start(startprob, "startprob_", n_states)
        with np.errstate(divide="ignore"):
            self.intercepts = np.log(as_probabilities(transmat, "transmat_", 2, n_states))
        self.coefficients = as_floats(coefficients, "transcoef_")
        shape = np.shape(self.coefficients)
        if len(shape) != 3 or not shape[:2] == np.shape(self.intercepts) == (n_states, n_states):
            raise ValueError(f"transcoef_ of shape {shape} does not suit transmat_, {np.shape(transmat)}")
        self.n_covariates = shape[2]
        self.covariates = as_rows(covariates, self.n_covariates)
        self.set_matrices(np.empty((len(self.covariates), n_states, n_states)))

    cdef int prepare(self, Move move) except -1:
        if move != MAXIMISE and not self.written:
            self.refresh()
        return VaryingChain.prepare(self, move)

    cdef int prepare_edges(self) except -1:
        if not self.written:
            self.refresh()
        return VaryingChain.prepare_edges(self)

    def refresh(self):
        """Write `matrices`, which Viterbi can do without, from the covariates as they are now."""
        self.write(doubles(self.matrices), False)
        self.written = True
        if self.logs_into != NULL:
            self.write_logs()
        if self.probabilities_into != NULL:
            self.write_probabilities()
        return self

    cdef int write_logs(self) except -1:
        return self.write(self.logs_into, True)

    cdef int write(self, double* out, bint as_logs) except -1:
        cdef Py_ssize_t n = self.n_states, size = self.n_covariates, group, first, steps, i, j, c, t
        cdef list memory = []
        cdef vec* z = <vec*>reserve(memory, (size + 2 * n) * LANES)
        cdef vec* logits = z + size
        cdef vec* odds = logits + n
        cdef const double* coefficients = doubles(self.coefficients)
        cdef vec peak, total, result, faults = splat(0)
        for group in range((self.n_matrices + LANES - 1) // LANES):
            first = group * LANES
            steps = min(<Py_ssize_t>LANES, self.n_matrices - first)
            read_steps(z, doubles(self.covariates) + first * size, size, size, steps)
            for i in range(n):
                peak, total = splat(-INFINITY), splat(0)
                for j in range(n):
                    result = splat(0)
                    for c in range(size):
                        result += splat(coefficients[(i * n + j) * size + c]) * z[c]
                    faults += result * splat(0)  # NaN unless it is finite
                    logits[j] = result + splat(doubles(self.intercepts)[i * n + j])
                    peak = vmax(peak, logits[j])
                for j in range(n):
                    odds[j] = vexp(logits[j] - peak)
                    total += odds[j]
                total = vlog(total) if as_logs else splat(1) / total
                for j in range(n):
                    result = logits[j] - peak - total if as_logs else odds[j] * total
                    for t in range(steps):
                        out[(first + t) * n * n + (j * n + i if as_logs else i * n + j)] = lane(result, t)
            if group % 4096 == 0:
                PyErr_CheckSignals()
        if hsum(faults) != 0:
            raise ValueError("the covariates times transcoef_ must be finite")
        return 0

    def derivatives(self):
        """After an E-step, the gradient and negative Hessian of sum(flows * log(matrices)).

        Each state's parameters run over targets, and within each over the intercept and the covariates.
        """
        cdef Py_ssize_t n = self.n_states, terms = 1 + self.n_covariates, size = n * terms
        cdef Py_ssize_t group, first, steps, i, j, k, a, b
        cdef cnp.ndarray gradient = np.zeros((n, size)), hessian = np.zeros((n, n, terms, n, terms))
        cdef list memory = []
        cdef Py_ssize_t n_sums = size + n * (n - 1) // 2 * terms * terms
        cdef vec* z = <vec*>reserve(memory, (terms + 2 * n + n_sums) * LANES)
        cdef vec* chances = z + terms
        cdef vec* flows = chances + n
        cdef vec* sums = flows + n
        cdef vec* pair
        cdef vec visits, weight
        cdef double* out
        cdef double value
        if self.flows is None:
            raise ValueError("there has been no E-step")
        z[0] = splat(1)
        for i in range(n):
            fill(<double*>sums, 0, n_sums * LANES)
            for group in range((self.n_matrices + LANES - 1) // LANES):
                first = group * LANES
                steps, visits, pair = self.n_matrices - first, splat(0), sums + size
                read_steps(z + 1, doubles(self.covariates) + first * (terms - 1), terms - 1, terms - 1, steps)
                read_steps(chances, self.matrix + (first * n + i) * n, n, n * n, steps)
                read_steps(flows, self.flow + (first * n + i) * n, n, n * n, steps)
                for j in range(n):
                    visits += flows[j]
                for j in range(n):
                    for a in range(terms):
                        sums[j * terms + a] += (flows[j] - visits * chances[j]) * z[a]
                    for k in range(j):
                        for a in range(terms):
                            weight = visits * chances[j] * chances[k] * z[a]
                            for b in range(terms):
                                pair[a * terms + b] += weight * z[b]
                        pair += terms * terms
                if group % 4096 == 0:
                    PyErr_CheckSignals()
            # The covariance of a one-hot vector is a sum over pairs of targets, which cancels nothing.
            out, pair = doubles(hessian) + i * size * size, sums + size
            for j in range(n):
                for a in range(terms):
                    doubles(gradient)[i * size + j * terms + a] = hsum(sums[j * terms + a])
                for k in range(j):
                    for a in range(terms):
                        for b in range(terms):
                            value = hsum(pair[a * terms + b])
                            out[(j * terms + a) * size + j * terms + b] += value
                            out[(k * terms + a) * size + k * terms + b] += value
                            out[(j * terms + a) * size + k * terms + b] -= value
                            out[(k * terms + a) * size + j * terms + b] -= value
                    pair += terms * terms
        return gradient, hessian.reshape(n, size, size)
