"""The expected cell, on axes that may wrap."""

import numpy as np
from numpy.typing import NDArray

BALANCED = 1e-12  # a resultant this short is rounding error, and points nowhere


def _circular_mean(marginal: NDArray[np.float64]) -> float:
    size = len(marginal)
    # Angles are taken from the mode, so that a certain belief gives its cell exactly.
    mode = int(marginal.argmax())
    resultant = (marginal * np.exp(2j * np.pi * (np.arange(size) - mode) / size)).sum()
    if abs(resultant) < BALANCED:
        return np.nan
    position = round(mode + float(np.angle(resultant)) * size / (2 * np.pi), 12)
    return position % size


def mean_cell(belief: NDArray[np.float64], wraps: tuple[bool, ...]) -> NDArray[np.float64]:
    means = []
    for axis, circular in enumerate(wraps):
        marginal = belief.sum(axis=tuple(other for other in range(belief.ndim) if other != axis))
        means.append(_circular_mean(marginal) if circular else (marginal * np.arange(len(marginal))).sum())
    return np.array(means)
