"""The most probable path, in bounded memory.

Tracing back wants each step's scores, last first. When they do not all fit, the run is cut into pieces,
only the scores before each piece are kept, and the pieces are traced in the same way, last first.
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
PLANE_OVERHEAD = 1200


def pieces_per_level(n_steps: int, n_planes: int) -> int:
    """The widest cut, and so the fewest passes, whose levels together keep no more than `n_planes`."""
    for levels in itertools.count(1):
        pieces = max(2, math.ceil(n_steps ** (1 / levels)))
        if levels * (pieces - 1) <= n_planes or pieces == 2:
            break
    return pieces


class Decoder:
    def __init__(self, model: Model, actions: list[Any], readings: list[Any]) -> None:
        self.model, self.actions, self.readings = model, actions, readings
        self.sweep = model.sweep()
        self.pieces = pieces_per_level(len(actions), MEMORY // (8 * model.geometry.n_cells + PLANE_OVERHEAD))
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
            belief.step(
                self.model.motions.find(self.actions[0]).forward, self.model.sensor.find(self.readings[0])
            )
        except ValueError as error:
            raise at_step(0, error) from None
        return viterbi.start(belief.current)

    def advance(self, steps: range, before: Plane) -> Plane:
        """The scores after some steps. Those before them are left as they are."""
        source = before
        for step in steps:
            target = self.unused.pop() if self.unused else Plane(self.model.geometry.n_cells)
            try:
                logs = self.model.motions.find(self.actions[step]).logs
                viterbi.advance(self.sweep, logs, self.model.sensor.find(self.readings[step]), source, target)
            except ValueError as error:
                raise at_step(step, error) from None
            if source is not before:
                self.unused.append(source)
            source = target
        return source

    def trace(self, steps: range, before: Plane, cell: int | None) -> int:
        """Fill in the path over `steps`, which ends at `cell` or else at the best one. Return its source."""
        if len(steps) == 1:
            if cell is None:
                cell = viterbi.best_cell(self.sweep, self.advance(steps, before))
            self.path[steps[0]] = cell
            logs = self.model.motions.find(self.actions[steps[0]]).logs
            return viterbi.best_source(self.sweep, logs, before, cell)

        length = math.ceil(len(steps) / self.pieces)
        pieces = [steps[start : start + length] for start in range(0, len(steps), length)]
        saved = [before]
        for piece in pieces[:-1]:
            saved.append(self.advance(piece, saved[-1]))
        for piece in pieces[:0:-1]:
            cell = self.trace(piece, saved[-1], cell)
            self.unused.append(saved.pop())
        return self.trace(pieces[0], before, cell)
