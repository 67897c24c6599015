from typing import Any

import numpy as np

from hmmc._core.source import Source

class Regressions(Source):
    def __init__(
        self,
        intercepts: np.ndarray,
        coefs: np.ndarray,
        covars: np.ndarray,
        centres: np.ndarray,
        lagged: np.ndarray,
    ) -> None: ...

def with_lags(X: np.ndarray, order: int, lengths: Any) -> np.ndarray: ...
def refit(
    products: np.ndarray,
    intercepts: np.ndarray,
    coefs: np.ndarray,
    centres: np.ndarray,
    fits_intercepts: bool,
    fits_coefs: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
def accumulate(coefs: np.ndarray, states: np.ndarray, series: np.ndarray) -> np.ndarray: ...
