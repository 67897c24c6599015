"""The second argument of ``fit``: states that are known, or else hmmlearn's lengths."""

from typing import Any

import numpy as np

from hmmc import _symbols
from hmmc._core.categorical import MISSING
from hmmc._core.checks import as_bounds
from hmmc._sequences import join


def means_lengths(y: Any, n_steps: int, own: np.ndarray | None) -> bool:
    """Whether y is positive and sums to the rows. Sequences in a list have their `own` lengths."""
    try:
        bounds = as_bounds(y, n_steps)
    except ValueError:
        return False
    if own is None or np.array_equal(y, own):
        return True
    if len(bounds) <= n_steps:
        raise ValueError("X is a list of sequences, which have their own lengths; leave lengths out")
    return False  # all ones, and so states


def as_states(y: Any, lengths: np.ndarray, n_states: int) -> np.ndarray | None:
    """Known states as codes, or None if none is known."""
    n_steps = int(lengths.sum())
    if isinstance(y, list | tuple) and len(y) and _symbols.holds_symbol_sequences(y):
        labels, own = join(y, _symbols.as_symbols)
        if not np.array_equal(own, lengths):
            raise ValueError("the sequences in y must be as long as those in X")
    else:
        stacked = getattr(y, "shape", None) == (len(lengths), lengths[0])
        labels = _symbols.as_symbols(np.ravel(y) if stacked else y)
    if len(labels) != n_steps:
        raise ValueError(
            f"the second argument must be either a state for each of the {n_steps} steps, or positive "
            f"lengths that sum to {n_steps}; it has {len(labels)} entries"
        )
    if not _symbols.is_numeric(labels):
        raise ValueError("y must hold states as integers; np.unique(y, return_inverse=True) numbers others")
    states = _symbols.as_codes(labels, "y").astype(np.int64)
    states[states == -1] = MISSING
    wrong = (states != MISSING) & ((states < 0) | (states >= n_states))
    if wrong.any():
        raise ValueError(
            f"row {wrong.argmax()} of y holds the state {states[wrong][0]}, but n_components is {n_states}; "
            "states count from 0, and -1 or None means unknown"
        )
    return states if (states != MISSING).any() else None


def means_states(y: Any, bounds: np.ndarray, n_states: int) -> bool:
    try:
        as_states(y, np.diff(bounds), n_states)
    except ValueError:
        return False
    return True
