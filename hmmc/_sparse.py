"""SciPy's sparse matrices as transitions. SciPy is imported only once one of them has been met."""

import sys
from typing import Any

import numpy as np

from hmmc._core.checks import as_floats, as_probabilities, explain_row


def is_sparse(value: Any) -> bool:
    sparse = None if type(value) is np.ndarray else sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(value)


def with_values(matrix: Any, values: np.ndarray) -> Any:
    """A CSR matrix with the same stored entries, holding other values."""
    return type(matrix)((values, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)


def same_entries(a: Any, b: Any) -> bool:
    if is_sparse(a) and is_sparse(b):
        return a.shape == b.shape and not (a != b).nnz
    return not (is_sparse(a) or is_sparse(b)) and np.array_equal(a, b)


def origins(matrix: Any) -> np.ndarray:
    """The row of each stored entry of a CSR matrix."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def row_sums(matrix: Any, values: np.ndarray | None = None) -> np.ndarray:
    """Of a matrix, dense or sparse, or of other `values` in the places of a CSR matrix's."""
    if values is None:
        return np.asarray(matrix.sum(axis=1)).ravel()
    return np.bincount(origins(matrix), values, matrix.shape[0])


def as_sparse_transitions(transmat: Any, name: str, n_states: int | None = None) -> Any:
    """A checked copy in CSR form, with each possible move stored once and no other."""
    n = transmat.shape[0] if n_states is None else n_states
    if transmat.shape != (n, n) or not n:
        raise ValueError(f"{name} must have shape {n, n}, for {n} states, but has shape {transmat.shape}")
    if transmat.format in ("csr", "csc"):  # SciPy trusts their indices, and so do the kernels
        transmat.check_format(full_check=True)
    matrix = transmat.tocsr(copy=True)
    matrix.data = as_floats(matrix.data, name)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    sums = row_sums(matrix)
    sums[origins(matrix)[matrix.data < 0] if (matrix.data < 0).any() else []] = np.nan
    worst = int(np.abs(sums - 1).argmax())
    row = np.append(matrix.data[matrix.indptr[worst] : matrix.indptr[worst + 1]], 0)
    try:
        as_probabilities(row, name, 1)
    except ValueError:
        raise ValueError(explain_row(row, f"row {worst} of {name}")) from None
    return matrix


def sparse_stationary(matrix: Any, start: np.ndarray, group: np.ndarray, recurrent: np.ndarray) -> np.ndarray:
    """Where `start` settles, given each state's communicating `group` and whether that is closed.

    It works on the chain of jumps, in which no state stays, so that stickiness costs nothing.
    """
    from scipy.sparse import csr_array, diags_array

    jumps = csr_array(matrix) - diags_array(matrix.diagonal())
    outflow = row_sums(jumps)
    outflow[outflow == 0] = 1
    jumps = csr_array(diags_array(1 / outflow) @ jumps)
    arrivals, group = start[recurrent], group[recurrent]
    if not recurrent.all() and np.ptp(group):
        leaving = jumps[~recurrent]
        arrivals = arrivals + _visits(leaving[:, ~recurrent], start[~recurrent]) @ leaving[:, recurrent]
    shares = np.bincount(group, arrivals)[group] if np.ptp(group) else 1
    weights = _balance(jumps[recurrent][:, recurrent], group) * (outflow.min() / outflow[recurrent])
    distribution = np.zeros(len(start))
    distribution[recurrent] = shares * weights / np.bincount(group, weights)[group]
    return distribution / distribution.sum()


# Iteration settles quickly where a chain mixes well, and that is just where elimination fills in.
ITERATIONS = 1000


def _solver(jumps: Any, leak: float) -> Any:
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import splu

    return splu(((1 + leak) * eye_array(jumps.shape[0]) - jumps.T).tocsc()).solve


def _visits(jumps: Any, start: np.ndarray) -> np.ndarray:
    visits, remaining = start.copy(), start
    for _ in range(ITERATIONS):
        remaining = remaining @ jumps
        visits += remaining
        if remaining.sum() <= 1e-17:
            return visits
    return _solver(jumps, 0)(start)


def _balance(jumps: Any, group: np.ndarray) -> np.ndarray:
    """Weights that the jumps leave unchanged, within each closed group."""
    alone = np.bincount(group)[group] == 1
    weights = 1 + np.arange(len(group)) * 0.6180339887498949 % 1
    for _ in range(ITERATIONS):
        change = np.where(alone, 0, weights @ jumps - weights)
        if (np.abs(change) <= 1e-14 * weights).all():
            return weights
        weights += 0.8 * change  # less than all of it, or a periodic chain would never settle
    solve = _solver(jumps, 1e-14)
    for _ in range(8):  # inverse iteration
        weights = np.abs(solve(weights))
        weights /= np.bincount(group, weights)[group]
    return weights
