"""Small things to do with arrays of probabilities."""

import numpy as np


def normalised(weights: np.ndarray) -> np.ndarray:
    """Each row divided by its sum."""
    return weights / weights.sum(axis=-1, keepdims=True)


def quiet_log(probabilities: np.ndarray) -> np.ndarray:
    """Logarithms, with no warning for zeros."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)
