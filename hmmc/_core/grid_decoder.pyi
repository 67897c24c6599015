from typing import Any

import numpy as np
from numpy.typing import NDArray

class Decoder:
    def __init__(self, model: Any, actions: list[Any], readings: list[Any], pieces: int) -> None: ...
    @property
    def step(self) -> int: ...
    def decode(self) -> NDArray[np.intp]: ...
