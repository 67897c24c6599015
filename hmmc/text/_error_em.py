"""Learning an error model from typed text alone, by EM under a fixed letter model.

Typed text is taken to be a substitution by some key, usually the identity, plus slips. A cipher's key
is far from any one start, so first-order fits from random starts, which are cheap, propose keys. The
full letter model then tries each of them, and the identity, and finishes the best.
"""

import math
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from hmmc._core.ngram_posterior import state_posteriors
from hmmc.text._cipher_keys import best_key, propose_keys
from hmmc.text._letter_model import LetterModel
from hmmc.text._letters import SPACE
from hmmc.text._probabilities import normalised
from hmmc.text._search import Lattice, SparseRows, in_batches

MAX_LETTERS = 300
PIECE = 4000  # steps; a longer text is cut, which bounds memory and lets threads share it
TRIAL_LETTERS, ROUGH_LETTERS = 1000, 20_000
TOLERANCE = 1e-3  # of the log-likelihood of one step
# Chosen on a development split of verse.
START_SLIPS, PRIOR_COUNT, PRICE_OF_A_SLIP = 0.2, 10.0, 2.5


class Effort(NamedTuple):
    n_iter: int
    beam: float


TRIAL, THOROUGH, ONCE = Effort(4, 1e-2), Effort(30, 1e-3), Effort(1, 1e-3)


class Estimate(NamedTuple):
    errors: np.ndarray
    key: np.ndarray  # letter i is meant to be typed as key[i]
    log_likelihood: float = -math.inf
    n_slips: int = 0  # the kinds that the text seems to have


def learn_errors(
    model: LetterModel, texts: list[str], rng: np.random.Generator, n_jobs: int | None
) -> np.ndarray:
    """P(typed letter | intended letter)."""
    size = len(model.code.alphabet)
    if size - 1 > MAX_LETTERS:
        raise ValueError(f"there are {size - 1} distinct letters, and the limit for EM is {MAX_LETTERS}")
    trial = _opening(model, texts, TRIAL_LETTERS)
    identity = np.arange(size)
    proposed = propose_keys(model, model.code.steps(trial, True).symbols, rng)
    keys = [identity, *(key for key in proposed if (key != identity).any())]
    trials = [_improve(model, trial, Estimate(_around(key, START_SLIPS), key), TRIAL, n_jobs) for key in keys]
    price_of_a_key = math.lgamma(np.count_nonzero(model.letter_counts))  # it is one of that many factorial
    best = max(trials, key=lambda each: each.log_likelihood - price_of_a_key * (each is not trials[0]))
    if sum(map(len, texts)) > 2 * ROUGH_LETTERS:
        best = _improve(model, _opening(model, texts, ROUGH_LETTERS), best, THOROUGH, n_jobs)
    best = _improve(model, texts, best, THOROUGH, n_jobs)
    # Even faultless text has rare words that look like slips. Each kind of slip has to pay its way.
    faultless = Estimate(_around(best.key, 0), best.key)
    gain = best.log_likelihood - _improve(model, texts, faultless, ONCE, n_jobs).log_likelihood
    return best.errors if gain > best.n_slips * PRICE_OF_A_SLIP else faultless.errors


def _opening(model: LetterModel, texts: list[str], n_letters: int) -> list[str]:
    """The texts, as far as their first `n_letters` letters."""
    joined = "\n".join(texts)
    symbols = model.code.symbols(joined)
    letters = np.flatnonzero((symbols != SPACE) & (symbols < model.code.gap))
    if not len(letters):
        raise ValueError("the typed text has no letters to learn from")
    return [joined[: letters[:n_letters][-1] + 1]]


def _around(key: np.ndarray, slips: float) -> np.ndarray:
    """The error model that follows a key, but for slips from any letter to any letter alike."""
    errors = np.full((len(key), len(key)), slips / (len(key) - 1))
    errors[SPACE] = errors[:, key[SPACE]] = 0
    errors[np.arange(len(key)), key] += 1 - errors.sum(axis=1)
    return errors


def _improve(
    model: LetterModel, texts: list[str], estimate: Estimate, effort: Effort, n_jobs: int | None
) -> Estimate:
    errors, key = estimate.errors, estimate.key
    is_cipher = (key != np.arange(len(key))).any()
    symbols, bounds, _ = model.code.steps(texts, spaces_can_be_typos=key[SPACE] != SPACE)
    pieces = [
        symbols[first:end] for first, end in pairwise(np.union1d(bounds, np.arange(0, len(symbols), PIECE)))
    ]
    previous = -math.inf
    for _ in range(effort.n_iter):
        parts = in_batches(partial(_expect, model, model.table(errors), effort.beam), pieces, n_jobs)
        log_likelihood, counts = sum(part[0] for part in parts), np.sum([part[1] for part in parts], axis=0)
        if is_cipher:
            key = best_key(counts, key[SPACE])
        slips = 1 - counts[np.arange(len(key)), key][1:].sum() / (counts[1:].sum() + 0.01)
        n_slips = int(np.count_nonzero(counts[_around(key, 0) == 0] > 0.5))
        # As in variational Bayes, this takes about a half from each count, so that chance slips fade.
        counts = np.exp(digamma(counts + 0.01)) * (counts > 0) + PRIOR_COUNT * _around(key, slips)
        errors = normalised(counts)
        if log_likelihood < previous + TOLERANCE * len(symbols):
            break
        previous = log_likelihood
    return Estimate(errors, key, log_likelihood, n_slips)


def _expect(
    model: LetterModel,
    table: SparseRows,
    beam: float,
    pieces: list[np.ndarray],
    first: int,
    stopped: bytearray,
) -> list[tuple[float, np.ndarray]]:
    """The log-likelihood, and how often each letter is expected to have been typed as each."""
    size, symbols = len(model.code.alphabet), np.concatenate(pieces)
    lattice = Lattice(symbols, np.cumsum([0, *map(len, pieces)]), table, table)
    (starts, letters, posteriors), totals = state_posteriors(model.chain, lattice, beam, stopped)
    counts = np.bincount(np.repeat(symbols, np.diff(starts)) * size + letters, posteriors, size**2)
    return [(totals.sum(), counts[: size**2].reshape(size, size).T)]
