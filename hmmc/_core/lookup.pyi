import numpy as np

from hmmc._core.source import Source

class LogTable(Source):
    def __init__(self, logs: np.ndarray, codes: np.ndarray) -> None: ...

class KnownStates(Source):
    def __init__(self, states: np.ndarray, n_states: int) -> None: ...
