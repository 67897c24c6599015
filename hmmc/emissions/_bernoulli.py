"""Yes-or-no outcomes."""

from collections.abc import Collection
from typing import ClassVar

import numpy as np

from hmmc.emissions._base import Parameters, Statistics
from hmmc.emissions._columnwise import PROBABILITY, ExponentialFamily, Rule, held_off_certainty


class Bernoulli(ExponentialFamily):
    """Rows of independent zeros and ones.

    The chances of a one are ``probs_`` (letter "p"), of shape (n_states, n_features).
    """

    letters: ClassVar = {"probs_": "p"}
    rules: ClassVar = {"probs_": PROBABILITY}
    may_collapse = False
    features = ("mass", "ones", "zeros")

    def sample(self, parameters: Parameters, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        probs = parameters["probs_"].take(states, axis=0)
        return (rng.random(probs.shape) < probs).astype(np.int64)

    def mean(self, parameters: Parameters) -> np.ndarray:
        return parameters["probs_"]

    def variance(self, parameters: Parameters) -> np.ndarray:
        return parameters["probs_"] * (1 - parameters["probs_"])

    def _support(self) -> Rule:
        return "be 0 or 1", lambda X: (X == 0) | (X == 1)

    def _write_features(self, X: np.ndarray, *blocks: np.ndarray) -> None:
        ones, zeros = blocks
        ones[:] = X
        zeros -= X

    def _coefficients(self, parameters: Parameters) -> list[np.ndarray]:
        probs = parameters["probs_"]
        return [np.zeros_like(probs), np.log(probs), np.log1p(-probs)]

    def _points(self, X: np.ndarray) -> np.ndarray:
        """Each row is blended with its neighbour, since one outcome says little about its state."""
        points = np.where(self._seen(X), self._blocks(X)[1], np.nan)
        neighbours = points[np.minimum(np.arange(len(X)) ^ 1, len(X) - 1)]
        return np.where(np.isnan(neighbours), points, 0.7 * points + 0.3 * neighbours)

    def _guess(self, parameters: Parameters, means: np.ndarray, variances: np.ndarray) -> Parameters:
        return {"probs_": (0.8 * means + 0.2 * means.mean(axis=0)).clip(1e-4, 1 - 1e-4)}

    def _estimate(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        return {"probs_": held_off_certainty(statistics["ones"] / statistics["mass"], parameters["probs_"])}

    def _implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        mass, probs = statistics["mass"], parameters["probs_"]
        return {"mass": mass, "ones": mass * probs, "zeros": mass * (1 - probs)}
