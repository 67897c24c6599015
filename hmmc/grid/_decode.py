"""The most probable path, and how the decoder spends its memory."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmc._core.grid_decoder import Decoder
from hmmc.grid._model import Model, at_step

MEMORY = 2**27  # bytes of scores, or log2(steps) planes if that is more
PLANE_OVERHEAD = 1200  # bytes
CELLS_WORTH_REDOING = 2000  # from this size, scores are quicker to work out again than to put in new memory


def pieces_per_level(n_steps: int, n_cells: int) -> int:
    """The widest cut, and so the fewest passes, whose levels together fit the memory."""
    n_planes = MEMORY // (8 * n_cells + PLANE_OVERHEAD)
    for levels in itertools.count(1 if n_cells < CELLS_WORTH_REDOING else 2):
        pieces = max(2, math.ceil(n_steps ** (1 / levels)))
        if levels * (pieces - 1) <= n_planes or pieces == 2:
            break
    return pieces


def decode(model: Model, actions: list[Any], readings: list[Any]) -> NDArray[np.intp]:
    if not actions:
        return model.cells(np.empty(0, np.intp))
    decoder = Decoder(model, actions, readings, pieces_per_level(len(actions), model.geometry.n_cells))
    try:
        return model.cells(decoder.decode())
    except ValueError as error:
        raise at_step(decoder.step, error) from None
