from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmc._core.chain import Chain

FEWEST_STATES: int

def chain_for(startprob: ArrayLike, transmat: Any, n_states: int = -1, survival: Any = None) -> Chain: ...

class SparseChain(Chain):
    def __init__(
        self, startprob: ArrayLike, transmat: Any, n_states: int = -1, survival: Any = None
    ) -> None: ...
    def walk(self, state: int, uniforms: np.ndarray) -> np.ndarray: ...
