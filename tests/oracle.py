"""Independent answers for one sequence, from a start, transitions and log emissions.

`exact` works in 60 digits with unbounded exponents, and `by_enumeration` checks it path by path.
`in_logs` is quick enough for long sequences.
"""

import itertools
from typing import NamedTuple

import numpy as np
from mpmath import mp, mpf


class Answers(NamedTuple):
    log_likelihood: float
    filtered: np.ndarray
    posteriors: np.ndarray
    transitions: np.ndarray
    best_log_prob: float


def _precise(start, transmat, log_emission):
    lift = np.frompyfunc(lambda x: mpf(float(x)), 1, 1)
    return lift(start), lift(transmat), np.frompyfunc(lambda x: mp.exp(float(x)), 1, 1)(log_emission)


@mp.workdps(60)
def exact(start, transmat, log_emission):
    """None if the sequence is impossible."""
    start, A, B = _precise(start, transmat, log_emission)
    alphas, best = [start * B[0]], start * B[0]
    for b in B[1:]:
        alphas.append(alphas[-1] @ A * b)
        best = (best[:, None] * A).max(axis=0) * b
    total = alphas[-1].sum()
    if not total:
        return None
    beta, posteriors, transitions = np.full(len(A), mpf(1)), [alphas[-1] / total], 0 * A
    for alpha, b in zip(alphas[-2::-1], B[:0:-1], strict=True):
        transitions += alpha[:, None] * A * (b * beta) / total
        beta = A @ (b * beta)
        posteriors.append(alpha * beta / total)
    filtered = [alpha / alpha.sum() for alpha in alphas]
    tables = (np.array(table, float) for table in (filtered, posteriors[::-1], transitions))
    return Answers(float(mp.log(total)), *tables, float(mp.log(best.max())))


@mp.workdps(60)
def by_enumeration(start, transmat, log_emission):
    start, A, B = _precise(start, transmat, log_emission)

    def paths(n_steps):
        for path in itertools.product(range(len(A)), repeat=n_steps):
            moves = mp.fprod(A[i, j] for i, j in itertools.pairwise(path))
            yield path, start[path[0]] * moves * mp.fprod(B[t, state] for t, state in enumerate(path))

    total = mp.fsum(p for _, p in paths(len(B)))
    if not total:
        return None
    filtered, posteriors, transitions = 0 * B, 0 * B, 0 * A
    for path, p in paths(len(B)):
        posteriors[range(len(B)), path] += p / total
        for move in itertools.pairwise(path):
            transitions[move] += p / total
    for t, row in enumerate(filtered):
        for path, p in paths(t + 1):
            row[path[-1]] += p
        row /= row.sum()
    tables = (table.astype(float) for table in (filtered, posteriors, transitions))
    return Answers(float(mp.log(total)), *tables, float(mp.log(max(p for _, p in paths(len(B))))))


@np.errstate(divide="ignore", under="ignore", invalid="ignore")
def in_logs(start, transmat, log_emission):
    log_A, logs = np.log(np.asarray(transmat, float)), np.asarray(log_emission, float)
    add = np.logaddexp.reduce
    alphas, gains, best_gains = np.empty_like(logs), [], []
    prediction = best = np.log(np.asarray(start, float))
    for t, row in enumerate(logs):
        gains.append(add(prediction + row))
        if gains[-1] == -np.inf:
            return None
        alphas[t] = prediction + row - gains[-1]
        prediction = add(alphas[t][:, None] + log_A, axis=0)
        best_gains.append((best + row).max())
        best = ((best + row - best_gains[-1])[:, None] + log_A).max(axis=0)
    posteriors, transitions = np.exp(alphas), np.zeros_like(log_A)
    for t in range(len(logs) - 2, -1, -1):
        pairs = alphas[t][:, None] + log_A
        pairs = np.nan_to_num(np.exp(pairs - add(pairs, axis=0))) * posteriors[t + 1]
        pairs /= pairs.sum()
        posteriors[t] = pairs.sum(axis=1)
        transitions += pairs
    return Answers(np.sum(gains), np.exp(alphas), posteriors, transitions, np.sum(best_gains))


@np.errstate(divide="ignore")
def path_log_prob(start, transmat, log_emission, path):
    moves = np.log(np.asarray(transmat)[path[:-1], path[1:]]).sum()
    return np.log(start[path[0]]) + moves + log_emission[np.arange(len(path)), path].sum()
