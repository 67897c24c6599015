from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hmmc._core.grid_layout import Layout

def assemble(
    outcomes: Iterable[tuple[int, int, NDArray[np.uint32]]], n_moves: int, transposed: bool
) -> Layout: ...
