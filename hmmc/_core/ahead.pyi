from collections.abc import Sequence
from typing import Any

import numpy as np

def each_step(belief: np.ndarray, moves: Sequence[Any]) -> np.ndarray: ...
def after_moves(startprob: np.ndarray, transmat: np.ndarray, n_moves: int) -> np.ndarray: ...
