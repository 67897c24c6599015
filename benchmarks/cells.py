"""What the areas of the sweep have in common: a cell, and ways to draw its shape."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass
class Cell:
    """One operation on one shape. An area has checked that the peers' answers agree with hmmc's."""

    shape: str
    operation: str
    ours: Callable[[], object]
    peers: dict[str, Callable[[], object]]  # empty if no peer can do it
    multiply_adds: float = 0  # that the operation cannot do without
    bytes_moved: float = 0  # of input and output
    peer_share: float = 1  # of the data that the peers are given, where all of it would take too long


def log_uniform(rng, low, high):
    """An integer from low to high, each order of magnitude as likely as the next."""
    return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]
