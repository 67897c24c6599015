"""The robot on rocky ground, and its parts."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmc._arguments import Seed, as_generator, check_integer
from hmmc.grid._checks import as_probability
from hmmc.grid._filter import GridFilter
from hmmc.grid._geometry import count_cells

MAX_CLASSES = 2**15
COMPASS = {"U": (-1, 0), "D": (1, 0), "L": (0, -1), "R": (0, 1)}


def compass_motion(success: float = 0.9) -> dict[str, dict[tuple[int, int], float]]:
    """The actions U, D, L and R, which move one cell with probability `success` and otherwise stay."""
    success = as_probability(success, "success")
    return {action: {offset: success, (0, 0): 1 - success} for action, offset in COMPASS.items()}


def noisy_sensor(accuracy: float = 0.8, n_classes: int = 2) -> NDArray[np.float64]:
    """A table that reports the terrain's class with probability `accuracy`, and otherwise any other."""
    accuracy = as_probability(accuracy, "accuracy")
    n_classes = check_integer(n_classes, "n_classes", 2, MAX_CLASSES)
    return np.where(np.eye(n_classes, dtype=bool), accuracy, (1 - accuracy) / (n_classes - 1))


def rocky_world(
    shape: tuple[int, int] = (15, 15),
    *,
    rocky: float = 0.5,
    success: float = 0.9,
    accuracy: float = 0.8,
    random_state: Seed = None,
    **options: Any,
) -> GridFilter:
    """A robot on a random map of plain (0) and rocky (1) cells, which senses the ground under it.

    Parameters
    ----------
    shape : (int, int), default=(15, 15)
    rocky : float, default=0.5
        The probability that a cell is rocky.
    success : float, default=0.9
        The probability that the action U, D, L or R moves the robot.
    accuracy : float, default=0.8
        The probability that a reading is right.
    random_state : int, RandomState or Generator, optional
        Draws the map.
    **options
        Passed to `GridFilter`.

    Examples
    --------
    >>> robot = rocky_world(random_state=0)
    >>> path, readings = robot.simulate("RRDDLU", random_state=0)
    >>> robot.smooth("RRDDLU", readings).shape
    (6, 15, 15)
    """
    if np.shape(shape) != (2,) or not all(isinstance(size, Integral) for size in shape):
        raise ValueError(f"shape must be (rows, columns), not {shape!r}")
    count_cells(tuple(map(int, shape)))
    terrain = as_generator(random_state).random(shape) < as_probability(rocky, "rocky")
    return GridFilter(terrain.astype(np.uint8), compass_motion(success), noisy_sensor(accuracy), **options)
