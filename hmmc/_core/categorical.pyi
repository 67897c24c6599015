from typing import Any

import numpy as np

from hmmc._core.source import Source

MISSING: int

class Table(Source):
    def __init__(self, matrix: Any, symbols: np.ndarray, n_states: int, name: str | None) -> None: ...
    @property
    def n_symbols(self) -> int: ...
