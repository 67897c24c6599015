import numpy as np
from numpy.typing import ArrayLike

from hmmc._core.varying_chain import VaryingChain

class LogitChain(VaryingChain):
    def __init__(
        self,
        startprob: ArrayLike,
        transmat: ArrayLike,
        coefficients: ArrayLike,
        covariates: np.ndarray,
        n_states: int,
    ) -> None: ...
    def refresh(self) -> LogitChain: ...
    def derivatives(self) -> tuple[np.ndarray, np.ndarray]: ...
