"""Going back from filtered beliefs: P(z_t = i | z_t+1 = j, all the data) is alpha_t[i] A[i, j], normalised.

Drawing from that gives a path from the posterior; averaging over it gives smoothed probabilities.
Beliefs come as logs, and are used as such only where the plain product is too small to trust.
"""

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp

from hmmc._core.arrays cimport doubles, indices, reserve
from hmmc._core.chain cimport TRUSTED, Chain, Edges
from hmmc._core.checks cimport as_floats
from hmmc._core.edges cimport invert
from hmmc._core.rows cimport exponentiate, pad_rows

cnp.import_array()

cdef Py_ssize_t BLOCK = 1 << 21  # terms between checks for signals
cdef enum:
    SHELVES = 32


cdef double weigh_edges(double* out, Edges edges, const double* alpha, const double* logs) noexcept nogil:
    """Write each edge's weight, and return their sum."""
    cdef Py_ssize_t e
    cdef double mass = 0, peak = -INFINITY
    for e in range(edges.size):
        out[e] = alpha[edges.origins[e]] * edges.probabilities[e]
        mass += out[e]
    if mass >= TRUSTED:
        return mass
    mass = 0
    for e in range(edges.size):
        peak = max(peak, logs[edges.origins[e]] + edges.logs[e])
    for e in range(edges.size):
        out[e] = exp(logs[edges.origins[e]] + edges.logs[e] - peak)
        mass += out[e]
    return mass


cdef cnp.ndarray as_beliefs(log_beliefs, Chain chain):
    cdef cnp.ndarray logs = as_floats(log_beliefs, "log_beliefs")
    if np.ndim(logs) != 2 or np.shape(logs)[1] != chain.n_states or not len(logs):
        raise ValueError(f"beliefs must have shape (n_steps, {chain.n_states})")
    chain.prepare_edges()
    return logs


cdef inline void accumulate(double* weights, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t e
    cdef double total = 0
    for e in range(size):
        total += weights[e]
        weights[e] = total


def sample_backward(Chain chain not None, log_beliefs, bounds, Py_ssize_t n_paths, rng):
    """(n_paths, n_steps) states. Paths that are in the same state share its running sums."""
    cdef cnp.ndarray beliefs = as_beliefs(log_beliefs, chain), uniforms
    cdef Py_ssize_t n_steps = len(beliefs), n = chain.n_states, width = chain.width, stop = n_steps
    cdef Py_ssize_t first, t, p, state
    cdef cnp.ndarray paths = np.empty((n_paths, n_steps), np.intp), closes = np.zeros(n_steps, np.uint8)
    closes[np.asarray(bounds)[1:] - 1] = closes[n_steps - 1] = 1
    cdef const char* is_last = cnp.PyArray_BYTES(closes)
    cdef const double* logs = doubles(beliefs)
    cdef const double* uniform
    cdef list memory = []
    cdef double* alpha = reserve(memory, (1 + min(n, <Py_ssize_t>SHELVES)) * width)
    cdef double* sums
    cdef Py_ssize_t* out = indices(paths)
    cdef Py_ssize_t shelved[SHELVES]  # the step and state whose sums each shelf holds
    cdef Edges edges[SHELVES]
    cdef size_t shelf
    for shelf in range(SHELVES):
        shelved[shelf] = -1
    while stop and n_paths:
        first = max(0, stop - 1 - BLOCK // (n * n_paths))
        uniforms = rng.random((stop - first) * n_paths)
        uniform = doubles(uniforms)
        with nogil:
            for t in range(stop - 1, first - 1, -1):
                pad_rows(alpha, logs + t * n, 1, n, width, -INFINITY)
                exponentiate(alpha, alpha, width)
                if is_last[t]:
                    accumulate(alpha, n)
                for p in range(n_paths):
                    if is_last[t]:
                        out[p * n_steps + t] = invert(alpha, n, uniform[p])
                        continue
                    state = out[p * n_steps + t + 1]
                    shelf = <size_t>state % SHELVES
                    sums = alpha + (1 + shelf) * width
                    if shelved[shelf] != t * n + state:
                        shelved[shelf], edges[shelf] = t * n + state, chain.edges(t, state)
                        weigh_edges(sums, edges[shelf], alpha, logs + t * n)
                        accumulate(sums, edges[shelf].size)
                    out[p * n_steps + t] = edges[shelf].origins[invert(sums, edges[shelf].size, uniform[p])]
                uniform += n_paths
        stop = first
        PyErr_CheckSignals()
    return paths


def smooth_backward(Chain chain not None, log_beliefs):
    """Posteriors of a run of steps of one sequence, given the data up to the last of them."""
    cdef cnp.ndarray beliefs = as_beliefs(log_beliefs, chain)
    cdef Py_ssize_t n_steps = len(beliefs), n = chain.n_states, t, j, e
    cdef cnp.ndarray alphas = np.exp(beliefs), posteriors = np.zeros((n_steps, n)), work = np.empty(n)
    cdef double* gamma = doubles(posteriors)
    cdef double* weights = doubles(work)
    cdef double mass
    cdef Edges edges
    posteriors[n_steps - 1] = alphas[n_steps - 1] / alphas[n_steps - 1].sum()
    for t in range(n_steps - 2, -1, -1):
        for j in range(n):
            if gamma[(t + 1) * n + j] > 0:
                edges = chain.edges(t, j)
                mass = weigh_edges(weights, edges, doubles(alphas) + t * n, doubles(beliefs) + t * n)
                for e in range(edges.size):
                    gamma[t * n + edges.origins[e]] += weights[e] / mass * gamma[(t + 1) * n + j]
        PyErr_CheckSignals()
    return posteriors
