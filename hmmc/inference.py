"""Inference on log-likelihoods that you have computed yourself, and facts about plain Markov chains.

The four inference functions share their parameters:

startprob : array-like of shape (n_states,)
    The distribution of each sequence's first state.
transmat : array-like of shape (n_states, n_states)
    Row i is the distribution of the state that follows state i. It may be a SciPy sparse matrix, or have
    the shape (n_steps - 1, n_states, n_states), where matrix t leads from step t to step t + 1. A matrix
    at the last step of a sequence is checked and not used, and there may be one for the very last.
log_emission : array-like of shape (n_steps, n_states)
    The log-likelihood of each observation in each state; ``-inf`` where it is impossible.
lengths : array-like of int, optional
    The lengths of the sequences, if ``log_emission`` holds several end to end.
n_jobs : int, optional
    The most threads to use; by default, every core. Results do not depend on it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmmc._core.checks import as_floats
from hmmc._core.passes import Problem
from hmmc._core.source import LogArray
from hmmc._core.sparse_chain import chain_for
from hmmc._core.varying_chain import VaryingChain
from hmmc._markov import n_step_distribution, stationary_distribution

__all__ = [
    "Decoded",
    "Filtered",
    "Smoothed",
    "filter",
    "log_likelihood",
    "n_step_distribution",
    "smooth",
    "stationary_distribution",
    "viterbi",
]


class Filtered(NamedTuple):
    """The result of :func:`filter`."""

    log_likelihood: float
    filtered: np.ndarray  #: P(state at t | observations up to t), of shape (n_steps, n_states).


class Smoothed(NamedTuple):
    """The result of :func:`smooth`."""

    log_likelihood: float
    posteriors: np.ndarray  #: P(state at t | its whole sequence), of shape (n_steps, n_states).
    transitions: (
        np.ndarray
    )  #: The expected number of moves from state i to state j, in the form of ``transmat``.


class Decoded(NamedTuple):
    """The result of :func:`viterbi`."""

    log_prob: float  #: The joint log-probability of the path and the observations.
    path: np.ndarray  #: The state at each step.


def _pose(
    startprob: ArrayLike,
    transmat: ArrayLike,
    log_emission: ArrayLike,
    lengths: ArrayLike | None,
    n_jobs: int | None,
) -> Problem:
    if isinstance(transmat, list | tuple):
        transmat = as_floats(transmat, "transmat")
    if getattr(transmat, "ndim", 2) == 3:
        source = LogArray(log_emission, np.size(startprob))
        return Problem(VaryingChain(startprob, transmat, source.n_steps), source, lengths, n_jobs)
    chain = chain_for(startprob, transmat)
    return Problem(chain, LogArray(log_emission, chain.n_states), lengths, n_jobs)


def log_likelihood(
    startprob: ArrayLike,
    transmat: ArrayLike,
    log_emission: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    n_jobs: int | None = None,
) -> float:
    """The log-probability of the observations; ``-inf`` if they are impossible.

    Examples
    --------
    >>> log_emission = np.log([[0.5, 0.1], [0.5, 0.1]])
    >>> round(log_likelihood([1, 0], [[0.5, 0.5], [0, 1]], log_emission), 4)
    -1.8971
    """
    return _pose(startprob, transmat, log_emission, lengths, n_jobs).score()


def filter(
    startprob: ArrayLike,
    transmat: ArrayLike,
    log_emission: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    n_jobs: int | None = None,
) -> Filtered:
    """State probabilities without look-ahead. Impossible data raise a ValueError."""
    return Filtered(*_pose(startprob, transmat, log_emission, lengths, n_jobs).filter())


def smooth(
    startprob: ArrayLike,
    transmat: ArrayLike,
    log_emission: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    n_jobs: int | None = None,
) -> Smoothed:
    """State probabilities and expected transitions, with hindsight. Impossible data raise a ValueError."""
    problem = _pose(startprob, transmat, log_emission, lengths, n_jobs)
    total, posteriors, transitions = problem.smooth()
    return Smoothed(total, posteriors, getattr(problem.chain, "flows", transitions))


def viterbi(
    startprob: ArrayLike,
    transmat: ArrayLike,
    log_emission: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    n_jobs: int | None = None,
) -> Decoded:
    """The most probable path of states. Impossible data raise a ValueError."""
    return Decoded(*_pose(startprob, transmat, log_emission, lengths, n_jobs).viterbi())
