from typing import Any

import numpy as np

from hmmc._core.source import Source

class Counts(Source):
    def __init__(self, rates: np.ndarray, X: Any, trials: float | None = None) -> None: ...
