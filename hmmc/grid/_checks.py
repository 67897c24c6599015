"""Checks of the numbers that users pass in."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

SUM_TOLERANCE = 1e-6


def as_numbers(values: ArrayLike, name: str) -> NDArray:
    """An array of booleans, integers or floats."""
    if type(values) is not np.ndarray and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries: fill them with the value that you mean")
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must be an array of numbers, with rows of equal length") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be an array of real numbers, not of {array.dtype}")
    return array


def as_weights(values: ArrayLike, name: str) -> NDArray[np.float64]:
    """A contiguous copy, in which each entry is finite and not negative."""
    weights = np.array(as_numbers(values, name), dtype=np.float64, order="C")
    if not (weights.min(initial=0) >= 0 and weights.max(initial=0) < np.inf):
        bad = weights[~(np.isfinite(weights) & (weights >= 0))][0]
        raise ValueError(f"{name} must be finite and not negative, but holds {bad}")
    return weights


def as_distributions(values: ArrayLike, name: str) -> NDArray[np.float64]:
    """Probabilities that sum to one along the last axis; what rounding left over is divided out."""
    weights = as_weights(values, name)
    with np.errstate(over="ignore"):
        sums = weights.sum(axis=-1, keepdims=True)
    wrong = np.flatnonzero(abs(sums - 1) > SUM_TOLERANCE)
    if len(wrong):
        row = f"row {wrong[0]} of " if weights.ndim > 1 else ""
        raise ValueError(f"{row}{name} must sum to 1, not {sums.flat[wrong[0]]:.8g}")
    return weights / sums


def as_probability(value: object, name: str) -> float:
    if not isinstance(value, Real) or value < 0 or not value <= 1:
        raise ValueError(f"{name} must be a probability between 0 and 1, not {value!r:.60}")
    return float(value)
