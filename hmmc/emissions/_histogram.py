"""The statistic of a family that has no smaller one: each state's mass on each count seen.

It is kept as a sparse array with a column for every possible count, which adds, scales and saves as
any other statistic does.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hmmc._sparse import origins

MOST_COUNT = 2**53


def distinct(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some values that take in all of the counts, and each count's place among them; -1 for NaN."""
    whole = np.fmax(counts, -1).astype(np.intp)
    top = int(whole.max(initial=0))
    if top < 64:
        return np.arange(top + 1), whole
    if top > 8 * len(whole) + 4096:  # sorting is then quicker than tallying
        values, places = np.unique(np.append(whole, -1), return_inverse=True)
        return values[1:], places[:-1] - 1
    seen = np.bincount(whole + 1)[1:] > 0
    return np.flatnonzero(seen), np.append(np.cumsum(seen) - 1, -1)[whole]


def pack(values: np.ndarray, masses: np.ndarray) -> Any:
    """`masses` is (n_states, n_values), for sorted `values`."""
    n_states, size = masses.shape
    parts = masses.ravel(), np.tile(values, n_states), np.arange(n_states + 1) * size
    return csr_array(parts, shape=(n_states, MOST_COUNT + 1))


def unpack(histogram: Any) -> tuple[np.ndarray, np.ndarray]:
    values, places = np.unique(histogram.indices, return_inverse=True)
    masses = np.zeros((histogram.shape[0], len(values)))
    masses[origins(histogram), places] = histogram.data
    return values, masses
