"""A plain Markov chain, with no observations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmc._arguments import check_integer
from hmmc._core.ahead import after_moves
from hmmc._core.checks import as_probabilities
from hmmc._core.stationary import balance
from hmmc._sparse import as_sparse_transitions, is_sparse, origins, row_sums, sparse_stationary, with_values


def _as_square(transmat: Any, name: str) -> np.ndarray:
    matrix = as_probabilities(transmat, name, 2)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be square, but has shape {matrix.shape}")
    return matrix


def _as_transitions(transmat: Any, name: str) -> Any:
    if is_sparse(transmat):
        matrix = as_sparse_transitions(transmat, name)
        return with_values(matrix, matrix.data / row_sums(matrix)[origins(matrix)])
    matrix = _as_square(transmat, name)
    return matrix / matrix.sum(axis=1, keepdims=True)


def n_step_distribution(startprob: ArrayLike, transmat: ArrayLike, n: int) -> np.ndarray:
    """The distribution of the state after ``n`` moves.

    Examples
    --------
    >>> n_step_distribution([1, 0], [[0.5, 0.5], [0, 1]], 2)
    array([0.25, 0.75])
    """
    if not is_sparse(transmat):
        matrix = _as_square(transmat, "transmat")
        start = as_probabilities(startprob, "startprob", 1, len(matrix))
        return after_moves(start, matrix, check_integer(n, "n", 0, np.inf))
    matrix = _as_transitions(transmat, "transmat")
    distribution = as_probabilities(startprob, "startprob", 1, matrix.shape[0])
    for _ in range(check_integer(n, "n", 0)):
        distribution = distribution @ matrix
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
    return settled(transmat, startprob, "transmat", "pass startprob")


def settled(transmat: Any, startprob: ArrayLike | None, name: str, remedy: str) -> np.ndarray:
    if not is_sparse(transmat) and np.count_nonzero(matrix := _as_square(transmat, name)) == matrix.size:
        if startprob is not None:
            as_probabilities(startprob, "startprob", 1, len(matrix))
        return balance(matrix)  # plainly one closed group
    matrix = _as_transitions(transmat, name)
    n_states = matrix.shape[0]
    start = np.full(n_states, 1 / n_states) if startprob is None else startprob
    start = as_probabilities(start, "startprob", 1, n_states)
    from scipy.sparse.csgraph import connected_components

    n_groups, group = connected_components(matrix > 0, connection="strong")
    left, entered = (group[states] for states in matrix.nonzero())
    closed = np.setdiff1d(np.arange(n_groups), left[left != entered])
    if startprob is None and len(closed) > 1:
        raise ValueError(
            f"the chain has {len(closed)} closed groups of states, so its stationary distribution depends "
            f"on where it starts; {remedy}"
        )
    if is_sparse(matrix):
        return sparse_stationary(matrix, start, group, np.isin(group, closed))

    # The start is one more state, which nothing enters. Bypassing transient states empties it into the rest.
    moves = np.vstack([matrix, start])
    for state in np.flatnonzero(~np.isin(group, closed)) if len(closed) > 1 else ():
        np.fill_diagonal(moves, 0)  # staying changes no destination, and would let rare exits underflow
        moves /= np.maximum(moves.sum(axis=1, keepdims=True), np.finfo(float).smallest_subnormal)
        moves += np.outer(moves[:, state], moves[state])
        moves[:, state] = 0
    distribution = np.zeros(len(matrix))
    for members in (group == label for label in closed):
        share = moves[-1, members].sum() if len(closed) > 1 else 1
        distribution[members] = share * balance(matrix[np.ix_(members, members)])
    return distribution / distribution.sum()
