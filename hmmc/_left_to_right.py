"""A chain that begins in state 0 and never goes back."""

from dataclasses import dataclass

import numpy as np

from hmmc._transitions import Transitions
from hmmc.emissions._base import Parameters


@dataclass
class LeftToRight(Transitions):
    """A move goes at most `reach` states on. EM keeps zeros, so only the start has to say so."""

    reach: int

    may_cut = False

    def _jumps(self) -> np.ndarray:
        return np.tri(self.n_states, k=self.reach) - np.tri(self.n_states)

    def start(self, attempt: int, rng: np.random.Generator) -> Parameters:
        return super().start(attempt, rng) | {"startprob_": np.eye(1, self.n_states)[0]}

    def _start_moves(self, attempt: int, rng: np.random.Generator) -> np.ndarray:
        jumps = 0.1 * np.eye(self.n_states, k=1) + 0.02 * self._jumps() / self.reach
        return jumps + np.diag(1 - jumps.sum(axis=1))

    def runs_left_to_right(self, parameters: Parameters) -> bool:
        return True

    def treats_states_alike(self) -> bool:
        return False

    def n_parameters(self, parameters: Parameters) -> dict[str, int]:
        return super().n_parameters(parameters) | {"startprob_": 0, "transmat_": int(self._jumps().sum())}
