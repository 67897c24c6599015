"""The most probable path, in bounded memory.

Tracing back wants each step's scores, last first. When they do not all fit, the run is cut into pieces,
only the scores before each piece are kept, and the pieces are traced in the same way, last first.
By then the path's end is known, so only the cells that can reach it in time are worked out again.
"""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmc._core import grid_viterbi as viterbi
from hmmc._core.grid_plane import Plane
from hmmc.grid._checks import as_weights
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


class Decoder:
    def __init__(self, model: Model, actions: list[Any], readings: list[Any]) -> None:
        self.model, self.actions, self.readings = model, actions, readings
        self.sweep = model.sweep()
        self.pieces = pieces_per_level(len(actions), model.geometry.n_cells)
        self.reach = 0  # of the longest move so far
        self.unused: list[Plane] = []
        self.path = np.empty(len(actions), np.intp)

    def decode(self) -> NDArray[np.intp]:
        if self.actions:
            self.check_readings()
            scores = self.first_scores()
            if len(self.actions) == 1:
                self.path[0] = viterbi.best_cell(self.sweep, scores)
            else:
                self.path[0] = self.trace(range(1, len(self.actions)), scores, None)
        return self.model.cells(self.path)

    def check_readings(self) -> None:
        for step, reading in enumerate(self.readings):
            try:
                likelihood = self.model.sensor.find(reading)
                if likelihood.classes is None:
                    as_weights(likelihood.values[self.model.geometry.free], "the likelihood")
            except ValueError as error:
                raise at_step(step, error) from None

    def first_scores(self) -> Plane:
        """The path starts after the first move, so the cell before it is summed over, as the filter does."""
        belief = self.model.belief(self.model.prior)
        try:
            motion = self.model.motions.find(self.actions[0])
            belief.step(motion.forward, self.model.sensor.find(self.readings[0]))
        except ValueError as error:
            raise at_step(0, error) from None
        return viterbi.start(belief.current)

    def advance(self, steps: range, before: Plane, last_step: int, cell: int | None) -> Plane:
        """The scores after `steps`, for a path that is at `cell` after `last_step`, if that is known."""
        source, n_cells = before, self.model.geometry.n_cells
        for step in steps:
            target = self.unused.pop() if self.unused else Plane(n_cells)
            window = (0, n_cells) if cell is None else (cell, self.reach * (last_step - step))
            try:
                logs = self.model.motions.find(self.actions[step]).logs
                likelihood = self.model.sensor.find(self.readings[step])
                viterbi.advance(self.sweep, logs, likelihood, source, target, *window)
            except ValueError as error:
                raise at_step(step, error) from None
            self.reach = max(self.reach, logs.reach)
            if source is not before:
                self.unused.append(source)
            source = target
        return source

    def trace(self, steps: range, before: Plane, cell: int | None) -> int:
        """Fill in the path over `steps`, which ends at `cell` or else at the best one. Return its source."""
        if len(steps) == 1:
            if cell is None:
                cell = viterbi.best_cell(self.sweep, self.advance(steps, before, steps[-1], None))
            self.path[steps[0]] = cell
            logs = self.model.motions.find(self.actions[steps[0]]).logs
            return viterbi.best_source(self.sweep, logs, before, cell)

        length = math.ceil(len(steps) / self.pieces)
        pieces = [steps[start : start + length] for start in range(0, len(steps), length)]
        saved = [before]
        for piece in pieces[:-1]:
            saved.append(self.advance(piece, saved[-1], steps[-1], cell))
        for piece in pieces[:0:-1]:
            cell = self.trace(piece, saved[-1], cell)
            self.unused.append(saved.pop())
        return self.trace(pieces[0], before, cell)
