from typing import Any

import numpy as np

from hmmc._core.source import Source

class Gaussians(Source):
    def __init__(self, means: np.ndarray, covars: np.ndarray, X: Any, /) -> None: ...
    @property
    def moments(self) -> dict[str, np.ndarray]: ...
