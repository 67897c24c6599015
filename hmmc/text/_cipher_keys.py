"""Likely keys of a substitution cipher, from first-order models whose emissions are fitted by EM."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from hmmc._dataset import Dataset
from hmmc._em import Learner, Run
from hmmc._monitor import ConvergenceMonitor
from hmmc._transitions import Transitions
from hmmc.emissions import Categorical
from hmmc.text._letter_model import LetterModel
from hmmc.text._letters import SPACE
from hmmc.text._probabilities import normalised

MAX_STATES = 50  # rarer letters are left for the full model to place
MIN_STARTS, MAX_STARTS = 8, 40  # a short text has more optima, and a start costs less
N_ITER, TOLERANCE = 60, 0.05
N_KEYS = 4


def best_key(counts: np.ndarray, typed_space: int) -> np.ndarray:
    """The one-to-one key that explains most counts. Where they are silent, a letter stands for itself."""
    gains = counts + 0.1 * np.eye(len(counts))
    gains[SPACE, typed_space] = 2 * gains.sum()
    return linear_sum_assignment(gains, maximize=True)[1]


def propose_keys(model: LetterModel, symbols: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The likeliest few keys. The space stands for itself, or is one of the two commonest symbols."""
    size = len(model.code.alphabet)
    symbols = np.where(symbols == model.code.gap, SPACE, symbols)[symbols != model.code.unknown]
    symbols = np.append(symbols, SPACE)
    states = np.union1d(SPACE, np.argsort(-model.letter_counts, kind="stable")[:MAX_STATES])
    states = states[(model.letter_counts[states] > 0) | (states == SPACE)]
    bigrams = np.bincount(model.ngrams[:, -2] * size + model.ngrams[:, -1], model.counts, size**2)
    transitions = normalised(bigrams.reshape(size, size)[np.ix_(states, states)] + 0.1)

    learner = Learner(
        Transitions(len(states), 1.0, 1.0, False), Categorical(), frozenset(["emissionprob_"]), 1
    )
    chain = {"startprob_": transitions[SPACE], "transmat_": transitions}
    text, frequencies = Dataset(symbols, np.array([len(symbols)])), np.bincount(symbols, minlength=size) + 0.1

    def fit(typed_space: int) -> tuple[float, np.ndarray]:
        emissions = frequencies * rng.uniform(0.5, 1.5, (len(states), size))
        emissions[SPACE] = emissions[:, typed_space] = 0
        emissions[SPACE, typed_space] = 1
        start = learner.checked(chain | {"emissionprob_": normalised(emissions)})
        run = Run(start, ConvergenceMonitor(TOLERANCE, N_ITER))
        run.climb(learner, text, N_ITER, float)
        log_likelihood, statistics = learner.expect(run.parameters, text)
        counts = np.zeros((size, size))
        counts[states] = statistics["emission"]["counts"]
        return log_likelihood, best_key(counts, typed_space)

    n_starts = np.clip(MIN_STARTS * 1000 // len(symbols), MIN_STARTS, MAX_STARTS)
    spaces = np.union1d(SPACE, np.argsort(-frequencies, kind="stable")[:2])
    fits = sorted(map(fit, np.repeat(spaces, n_starts)), key=lambda result: -result[0])
    return list(np.unique([key for _, key in fits[:N_KEYS]], axis=0))
