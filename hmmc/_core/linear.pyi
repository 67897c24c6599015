import numpy as np

from hmmc._core.source import Source

class Linear(Source):
    def __init__(self, coefficients: np.ndarray, features: np.ndarray) -> None: ...
