from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

class Stencil:
    @property
    def kidnapping(self) -> float: ...
    def logarithm(self, n_free: int) -> Stencil: ...
    def draw(self, cell: int, uniform: float) -> int: ...

def assemble(
    moves: Iterable[tuple[int, float, NDArray[np.uint32]]], kidnapping: float, transposed: bool
) -> Stencil: ...
