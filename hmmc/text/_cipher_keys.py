"""Likely keys of a substitution cipher, from first-order models whose emissions are fitted by EM."""

import numpy as np
from scipy.optimize import linear_sum_assignment

import hmmc
from hmmc.text._letter_model import LetterModel
from hmmc.text._letters import SPACE

MAX_STATES = 50  # rarer letters are left for the full model to place
N_STARTS = 8
N_ITER = 60
N_KEYS = 2


def best_key(counts: np.ndarray, typed_space: int) -> np.ndarray:
    """The one-to-one key that explains most counts. Where they are silent, a letter stands for itself."""
    gains = counts + 0.1 * np.eye(len(counts))
    gains[SPACE, typed_space] = 2 * gains.sum()
    return linear_sum_assignment(gains, maximize=True)[1]


def propose_keys(model: LetterModel, symbols: np.ndarray, random: np.random.RandomState) -> list[np.ndarray]:
    """The likeliest keys that leave the space alone, and the likeliest that need not."""
    size = len(model.code.alphabet)
    symbols = np.where(symbols == model.code.gap, SPACE, symbols)[symbols != model.code.unknown]
    symbols = np.append(symbols, SPACE)
    states = np.union1d(SPACE, np.argsort(-model.letter_counts, kind="stable")[:MAX_STATES])
    states = states[(model.letter_counts[states] > 0) | (states == SPACE)]
    bigrams = np.bincount(model.ngrams[:, -2] * size + model.ngrams[:, -1], model.counts, size**2)
    transitions = _normalised(bigrams.reshape(size, size)[np.ix_(states, states)] + 0.1)

    keys = []
    for space_is_kept in (True, False):
        fits = []
        for _ in range(N_STARTS):
            emissions = random.uniform(0.5, 1.5, (len(states), size)) * (
                np.bincount(symbols, minlength=size) + 0.1
            )
            if space_is_kept:
                emissions[SPACE, 1:] = emissions[1:, SPACE] = 0
            hmm = hmmc.CategoricalHMM(
                len(states), n_features=size, n_iter=N_ITER, tol=0.05, params="e", init_params=""
            )
            hmm.startprob_, hmm.transmat_, hmm.emissionprob_ = (
                transitions[SPACE],
                transitions,
                _normalised(emissions),
            )
            fits.append((hmm.fit(symbols[:, None]).score(symbols[:, None]), hmm))
        for _, hmm in sorted(fits, key=lambda fit: -fit[0])[:N_KEYS]:
            counts = np.zeros((size, size))
            counts[states] = hmm.emissionprob_ * hmm.predict_proba(symbols[:, None]).sum(axis=0)[:, None]
            keys.append(best_key(counts, counts[SPACE].argmax()))
    return list(np.unique(keys, axis=0))


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True)
