"""A start for a character model with many states.

From a random start, EM spends most of its time learning that each state should stand for one
character in one kind of context. Counting can find such states: begin with one for each common
character, and keep splitting off the pairs of states that best predict the character after them.
"""

import numpy as np
from scipy.special import xlogy

from hmmc._core.ngram_keys import Numbering
from hmmc.text._probabilities import normalised

MAX_OUTCOMES = 64  # rarer characters count as one when a split is judged


def counted_start(
    codes: np.ndarray, n_symbols: int, n_states: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    frequencies = np.bincount(codes, minlength=n_symbols) + 1.0
    frequencies /= frequencies.sum()
    ranks = np.argsort(np.argsort(-frequencies, kind="stable"))[codes]
    n_common = min(int((frequencies * n_states > 0.1).sum()), 2 * n_states // 3)
    states = _split(np.minimum(ranks, n_common), np.roll(np.minimum(ranks, MAX_OUTCOMES), -1), n_states)

    moves = _table(states[:-1], states[1:], n_states, n_states)
    emitted = _table(states, codes, n_states, n_symbols)
    visits = emitted.sum(axis=1) + 1.0
    # The noise tells apart any states that a short or repetitive text has left unused.
    return {
        "startprob_": normalised(visits),
        "transmat_": 0.8 * normalised(moves + 1e-3)
        + 0.2 * normalised(visits * rng.exponential(size=moves.shape)),
        "emissionprob_": 0.7 * normalised(emitted + frequencies) + 0.3 * frequencies,
    }


def _split(states: np.ndarray, outcomes: np.ndarray, n_states: int) -> np.ndarray:
    n_used, n_outcomes = int(states.max()) + 1, int(outcomes.max()) + 1
    while n_used < n_states:
        pairs, firsts = Numbering().add(states * n_states + np.roll(states, 1))
        owners = states[firsts]
        parts = _table(pairs, outcomes, len(firsts), n_outcomes)
        wholes = _table(states, outcomes, n_used, n_outcomes)[owners]
        gains = _log_likelihood(parts) + _log_likelihood(wholes - parts) - _log_likelihood(wholes)
        ranked = np.argsort(-gains, kind="stable")
        _, last = np.unique(owners[ranked[::-1]], return_index=True)  # each state must keep one part
        best = np.delete(ranked, len(ranked) - 1 - last)[: min(n_states - n_used, 1 + n_used // 3)]
        if not len(best):
            break
        owners[best] = n_used + np.arange(len(best))
        states, n_used = owners[pairs], n_used + len(best)
    return states


def _table(rows: np.ndarray, columns: np.ndarray, n_rows: int, n_columns: int) -> np.ndarray:
    return np.bincount(rows * n_columns + columns, minlength=n_rows * n_columns).reshape(n_rows, n_columns)


def _log_likelihood(counts: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=1)
    return xlogy(counts, counts).sum(axis=1) - xlogy(totals, totals)
