from typing import Any

import numpy as np

from hmmc._core.timed_chain import TimedChain

class VaryingChain(TimedChain):
    flows: np.ndarray
    def __init__(self, startprob: Any, transmat: Any, n_steps: int) -> None: ...
