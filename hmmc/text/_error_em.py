"""Learning an error model from typed text alone, by EM under a fixed letter model.

Typed text is taken to be a substitution (usually none) plus slips. EM from "no substitution" finds
typos. A cipher's key is far from any one start, so first-order fits from random starts, which are
cheap, propose keys, and the full letter model refines them and chooses.
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.utils import check_random_state

from hmmc._core.ngram_posterior import state_posteriors
from hmmc.text._letter_model import LetterModel, spaces_can_be_typos
from hmmc.text._letters import SPACE
from hmmc.text._search import Lattice, in_batches

PIECE = 2000  # steps in one sequence, at about most
BEAM = 1e-3
PRIOR_COUNT = 2.0
PRIOR_SLIPS = 0.1
TOLERANCE = 1e-3  # of the log-likelihood of one step
N_ITER = 30


def learn_errors(model, texts, random_state, n_jobs):
    size = len(model.code.alphabet)
    symbols, bounds, _ = model.code.steps(texts, False)
    return _refine(model, _pieces(symbols, bounds), _around(np.arange(size), 0.2), N_ITER, n_jobs)[1]


def _pieces(symbols, bounds):
    return [symbols[a:b] for a, b in pairwise(bounds)]


def _around(key, slips):
    """The error model that types letter i as `key[i]`, but for slips to any letter alike."""
    size = len(key)
    errors = np.full((size, size), slips / (size - 1))
    errors[SPACE] = errors[:, key[SPACE]] = 0
    errors[np.arange(size), key] += 1 - errors.sum(axis=1)
    return errors


def _refine(model, pieces, errors, n_iter, n_jobs):
    size, n_steps, best = len(errors), sum(map(len, pieces)), -math.inf

    def expect(batch: list[np.ndarray], first: int, stopped: bytearray) -> list[tuple[float, np.ndarray]]:
        symbols, bounds = np.concatenate(batch), np.cumsum([0, *map(len, batch)])
        (starts, letters, posteriors), totals = state_posteriors(
            model.chain, Lattice(symbols, bounds, table, table), BEAM, stopped
        )
        counts = np.bincount(np.repeat(symbols, np.diff(starts)) * size + letters, posteriors, size * size)
        return [(totals.sum(), counts[: size * size].reshape(size, size).T)]

    for it in range(n_iter):
        table = model.table(errors)
        log_likelihood, counts = map(sum, zip(*in_batches(expect, pieces, n_jobs), strict=True))
        key = linear_sum_assignment(counts + 0.1 * np.eye(size), maximize=True)[1]
        if VB:
            from scipy.special import digamma

            counts = np.exp(digamma(counts + VB)) * (counts > 0)
        counts += PRIOR_COUNT * _around(key, PRIOR_SLIPS)
        errors = counts / counts.sum(axis=1, keepdims=True)
        if log_likelihood < best + TOLERANCE * n_steps:
            break
        best = log_likelihood
    return log_likelihood, errors


VB = 0
