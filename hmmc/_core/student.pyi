import numpy as np

from hmmc._core.source import Source

class Students(Source):
    def __init__(
        self, means: np.ndarray, scales: np.ndarray, dofs: np.ndarray, constants: np.ndarray, X: np.ndarray
    ) -> None: ...
