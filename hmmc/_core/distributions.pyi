from typing import Any

import numpy as np

NO_MASS: float

def estimate(counts: np.ndarray, prior: Any, previous: np.ndarray, keep_zeros: bool = True) -> np.ndarray: ...
def draw(
    probabilities: np.ndarray, rows: np.ndarray | None, rng: np.random.Generator, n: int = 0, first: int = 0
) -> np.ndarray: ...
