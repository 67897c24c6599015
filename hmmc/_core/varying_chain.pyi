import numpy as np
from numpy.typing import ArrayLike

from hmmc._core.chain import Chain

class VaryingChain(Chain):
    flows: np.ndarray
    matrices: np.ndarray
    def __init__(self, startprob: ArrayLike, transmat: ArrayLike, n_steps: int) -> None: ...
    def walk(self, state: int, uniforms: np.ndarray) -> np.ndarray: ...
