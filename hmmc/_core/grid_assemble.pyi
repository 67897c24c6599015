from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hmmc._core.grid_stencil import Stencil

def assemble(
    moves: Iterable[tuple[int, float, NDArray[np.uint32]]], kidnapping: float, transposed: bool
) -> Stencil: ...
