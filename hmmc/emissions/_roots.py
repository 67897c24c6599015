"""Many one-dimensional M-steps at once."""

from collections.abc import Callable

import numpy as np

MOST_STEPS = 60
SETTLED = 1e-6  # Newton's next step would be about the square of this


def climb(
    derivatives: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    start: np.ndarray,
    least: float | np.ndarray,
    most: float | np.ndarray,
) -> np.ndarray:
    """Where each of some single-peaked functions of a positive number is greatest, within bounds.

    `derivatives` gives their slopes and negative curvatures in the log of that number. Newton's method
    runs on the log, and gives way to bisection when it leaves the bracket. SciPy's bracketing solvers
    cannot begin from the last M-step's answer, which is usually two steps from this one.
    """
    low, high = np.log(least) - 1, np.log(most) + 1  # beyond the bounds, so that a step may land on one
    value = np.clip(start, least, most)
    for _ in range(MOST_STEPS):
        place, (slope, curvature) = np.log(value), derivatives(value)
        low, high = np.where(slope > 0, place, low), np.where(slope < 0, place, high)
        step = np.where(curvature > 0, slope / curvature, 2 * np.sign(slope)).clip(-2, 2)
        step[np.isnan(step)] = 0
        inside = (low <= place + step) & (place + step <= high)
        value = np.exp(np.where(inside, place + step, (low + high) / 2)).clip(least, most)
        if np.abs(np.log(value) - place).max() < SETTLED:
            break
    return value
