"""A chain that has been running for ever, so that it starts from its stationary distribution."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmc._core.stationary import improve
from hmmc._markov import settled
from hmmc._transitions import Transitions
from hmmc.emissions._base import Parameters, Statistics


def stationary_start(transmat: Any) -> np.ndarray:
    return settled(transmat, None, "transmat_", "stationary=True cannot choose one")


@dataclass
class StationaryTransitions(Transitions):
    @property
    def letters(self) -> dict[str, str]:
        return {"transmat_": "t"}

    def derived(self, parameters: Parameters) -> Parameters:
        return {"startprob_": stationary_start(parameters["transmat_"])}

    def checked(self, parameters: Parameters) -> Parameters:
        start = self.derived(parameters)
        return super().checked(parameters | start) | start

    def maximise(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        if "transmat_" not in free:
            return {}
        matrix, moves, starts = parameters["transmat_"], statistics["moves"], statistics["starts"]
        prior = parameters["chain priors"][1]
        counts, start = (
            np.maximum(moves + (prior - 1), 1e-10 * moves) * (matrix > 0),
            parameters["startprob_"],
        )
        if start.all():
            matrix, start = improve(matrix, start, counts, starts)
        else:  # the other states are never entered
            closed, matrix, start = np.flatnonzero(start), matrix.copy(), start.copy()
            block = np.ix_(closed, closed)
            matrix[block], start[closed] = improve(
                matrix[block], start[closed], counts[block], starts[closed]
            )
        return {"transmat_": matrix, "startprob_": start}

    def renumbered(self, parameters: Parameters, order: np.ndarray) -> Parameters:
        return super().renumbered(parameters, order) | {"startprob_": parameters["startprob_"][order]}
