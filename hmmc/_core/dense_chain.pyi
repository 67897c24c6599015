from typing import Any

import numpy as np

from hmmc._core.chain import Chain

class DenseChain(Chain):
    def __init__(
        self, startprob: Any, transmat: Any, n_states: int = -1, survival: np.ndarray | None = None
    ) -> None: ...
