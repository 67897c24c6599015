"""A plain Markov chain, with no observations."""

import numpy as np
from numpy.typing import ArrayLike

from hmmc._arguments import check_integer
from hmmc._core.checks import as_probabilities


def _as_transitions(transmat: ArrayLike) -> np.ndarray:
    matrix = as_probabilities(transmat, "transmat", 2)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"transmat must be square, but has shape {matrix.shape}")
    return matrix / matrix.sum(axis=1, keepdims=True)


def n_step_distribution(startprob: ArrayLike, transmat: ArrayLike, n: int) -> np.ndarray:
    """The distribution of the state after ``n`` moves.

    Examples
    --------
    >>> n_step_distribution([1, 0], [[0.5, 0.5], [0, 1]], 2)
    array([0.25, 0.75])
    """
    n = check_integer(n, "n", 0)
    power = _as_transitions(transmat)
    distribution = as_probabilities(startprob, "startprob", 1, len(power))
    while n > len(power):  # squaring costs as much as that many single steps
        if n % 2:
            distribution = distribution @ power
        power, n = power @ power, n // 2
        power /= power.sum(axis=1, keepdims=True)  # or rounding would double with each squaring
    for _ in range(n):
        distribution = distribution @ power
    return distribution / distribution.sum()


def stationary_distribution(transmat: ArrayLike, startprob: ArrayLike | None = None) -> np.ndarray:
    """The distribution that a move leaves unchanged: the long-run share of time in each state.

    A chain with several closed groups of states has many such distributions. ``startprob`` then
    chooses the one that the chain reaches; without it, that is a ValueError.

    Examples
    --------
    >>> stationary_distribution([[0.9, 0.1], [0.3, 0.7]])
    array([0.75, 0.25])
    """
    from scipy.sparse.csgraph import connected_components

    matrix = _as_transitions(transmat)
    n_groups, group = connected_components(matrix > 0, connection="strong")
    leaves = ((matrix > 0) & (group != group[:, None])).any(axis=1)
    closed = np.setdiff1d(np.arange(n_groups), group[leaves])
    if startprob is None and len(closed) > 1:
        raise ValueError(
            f"the chain has {len(closed)} closed groups of states, so its stationary distribution depends "
            "on where it starts; pass startprob"
        )
    start = np.full(len(matrix), 1 / len(matrix)) if startprob is None else startprob
    start = as_probabilities(start, "startprob", 1, len(matrix))

    # The start is one more state, which nothing enters. Bypassing transient states empties it into the rest.
    moves = np.vstack([matrix, start])
    for state in np.flatnonzero(~np.isin(group, closed)) if len(closed) > 1 else ():
        moves[state, state] = 0
        moves += np.outer(moves[:, state], moves[state] / moves[state].sum())
        moves[:, state] = 0
    distribution = np.zeros(len(matrix))
    for members in (group == label for label in closed):
        share = moves[-1, members].sum() if len(closed) > 1 else 1
        distribution[members] = share * _balance(matrix[np.ix_(members, members)])
    return distribution / distribution.sum()


def _balance(matrix: np.ndarray) -> np.ndarray:
    """Grassmann, Taksar and Heyman's elimination. It never subtracts, so rare moves keep their digits."""
    outflow = np.ones(len(matrix))
    for last in range(len(matrix) - 1, 0, -1):
        outflow[last] = max(matrix[last, :last].sum(), np.finfo(float).smallest_subnormal)
        matrix[:last, :last] += np.outer(matrix[:last, last], matrix[last, :last] / outflow[last])
    weights = np.ones(len(matrix))
    for state in range(1, len(matrix)):
        inflow = weights[:state] @ matrix[:state, state]
        weights[:state] *= outflow[state] / (inflow + outflow[state])
        weights[state] = inflow / (inflow + outflow[state])
    return weights
