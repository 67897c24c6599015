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

cnp.import_array()

cdef Py_ssize_t BLOCK = 1 << 17  # terms between checks for signals
cdef enum:
    SHELVES = 32


cdef inline double weigh_edges(
    double* out, Edges edges, const double* alpha, const double* logs, bint running
) noexcept nogil:
    """Write each edge's weight, or their `running` sums. Returns the total."""
    cdef Py_ssize_t e
    cdef double mass = 0, peak = -INFINITY, weight
    for e in range(edges.size):
        weight = alpha[edges.origins[e]] * edges.probabilities[e]
        mass += weight
        out[e] = mass if running else weight
    if mass >= TRUSTED:
        return mass
    mass = 0
    for e in range(edges.size):
        peak = max(peak, logs[edges.origins[e]] + edges.logs[e])
    for e in range(edges.size):
        weight = exp(logs[edges.origins[e]] + edges.logs[e] - peak)
        mass += weight
        out[e] = mass if running else weight
    return mass


cdef cnp.ndarray as_beliefs(log_beliefs, Chain chain):
    cdef cnp.ndarray logs = as_floats(log_beliefs, "log_beliefs")
    if np.ndim(logs) != 2 or np.shape(logs)[1] != chain.n_states or not len(logs):
        raise ValueError(f"beliefs must have shape (n_steps, {chain.n_states})")
    chain.prepare_edges()
    return logs


def sample_backward(Chain chain not None, log_beliefs, bounds, Py_ssize_t n_paths, rng):
    """(n_paths, n_steps) states. Paths that are in the same state share its running sums."""
    cdef cnp.ndarray beliefs = as_beliefs(log_beliefs, chain), uniforms, alphas
    cdef Py_ssize_t n_steps = len(beliefs), n = chain.n_states, stop = n_steps
    cdef Py_ssize_t first, t, p, state
    cdef cnp.ndarray paths = np.empty((n_paths, n_steps), np.intp), closes = np.zeros(n_steps, np.uint8)
    closes[np.asarray(bounds)[1:] - 1] = closes[n_steps - 1] = 1
    cdef const char* is_last = cnp.PyArray_BYTES(closes)
    cdef const double* logs = doubles(beliefs)
    cdef const double* uniform
    cdef list memory = []
    cdef double* shelves = reserve(memory, min(n, <Py_ssize_t>SHELVES) * n)
    cdef double* alpha
    cdef double* sums
    cdef Py_ssize_t* out = indices(paths)
    cdef Py_ssize_t shelved[SHELVES]  # the step and state whose sums each shelf holds
    cdef Edges edges
    cdef size_t shelf
    for shelf in range(SHELVES):
        shelved[shelf] = -1
    while stop and n_paths:
        first = max(0, stop - 1 - BLOCK // (n * n_paths))
        uniforms, alphas = rng.random((stop - first) * n_paths), np.exp(beliefs[first:stop])
        uniform, alpha = doubles(uniforms), doubles(alphas) + (stop - first) * n
        with nogil:
            for t in range(stop - 1, first - 1, -1):
                alpha -= n
                for state in range(1, n if is_last[t] else 0):
                    alpha[state] += alpha[state - 1]
                for p in range(n_paths):
                    if is_last[t]:
                        out[p * n_steps + t] = invert(alpha, n, uniform[p])
                        continue
                    state = out[p * n_steps + t + 1]
                    shelf = <size_t>state % SHELVES
                    sums = shelves + shelf * n
                    edges = chain.edges(t, state)
                    if shelved[shelf] != t * n + state:
                        shelved[shelf] = t * n + state
                        weigh_edges(sums, edges, alpha, logs + t * n, True)
                    out[p * n_steps + t] = edges.origins[invert(sums, edges.size, uniform[p])]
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
                mass = weigh_edges(weights, edges, doubles(alphas) + t * n, doubles(beliefs) + t * n, False)
                for e in range(edges.size):
                    gamma[t * n + edges.origins[e]] += weights[e] / mass * gamma[(t + 1) * n + j]
        PyErr_CheckSignals()
    return posteriors
