"""Positive amounts, such as durations and step lengths."""

from collections.abc import Collection
from typing import ClassVar

import numpy as np
from scipy.special import digamma, gammaln, zeta

from hmmc.emissions._base import Parameters, Statistics, has_mass
from hmmc.emissions._columnwise import POSITIVE, PROBABILITY, ExponentialFamily, Rule, held_off_certainty
from hmmc.emissions._roots import climb

LEAST_SHAPE, MOST_SHAPE = 1e-4, 1e8  # beyond the latter, rounding would swamp the log density


class Gamma(ExponentialFamily):
    """Rows of independent positive numbers.

    The parameters are ``shapes_`` (letter "k") and ``scales_`` ("c"), of shape (n_states, n_features).
    A state's mean is their product.

    Parameters
    ----------
    zero_mass : bool, default=False
        Whether a value may be exactly 0. The chance of that is then ``zero_probs_`` ("z").
    """

    rules: ClassVar = {"shapes_": POSITIVE, "scales_": POSITIVE, "zero_probs_": PROBABILITY}
    features = ("mass", "positives", "zeros", "sum", "logs")

    def __init__(self, zero_mass: bool = False) -> None:
        self.zero_mass = zero_mass

    @property
    def letters(self) -> dict[str, str]:  # type: ignore[override]
        return {"shapes_": "k", "scales_": "c"} | ({"zero_probs_": "z"} if self.zero_mass else {})

    def _arrays(self, parameters: Parameters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shapes = parameters["shapes_"]
        zeros = parameters["zero_probs_"] if self.zero_mass else np.zeros_like(shapes)
        return shapes, parameters["scales_"], zeros

    def sample(self, parameters: Parameters, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shapes, scales, zeros = (array.take(states, axis=0) for array in self._arrays(parameters))
        draws = np.maximum(rng.gamma(shapes, scales), np.finfo(float).tiny)  # a small shape can underflow
        return draws * (rng.random(draws.shape) >= zeros) if self.zero_mass else draws

    def mean(self, parameters: Parameters) -> np.ndarray:
        shapes, scales, zeros = self._arrays(parameters)
        return (1 - zeros) * shapes * scales

    def variance(self, parameters: Parameters) -> np.ndarray:
        shapes, scales, zeros = self._arrays(parameters)
        return (1 - zeros) * shapes * scales**2 * (1 + zeros * shapes)

    def _support(self) -> Rule:
        if self.zero_mass:
            return "be finite and not negative", lambda X: (X >= 0) & (X < 1e290)
        return "be positive and finite; Gamma(zero_mass=True) allows zeros", lambda X: (X > 0) & (X < 1e290)

    def _write_features(self, X: np.ndarray, *blocks: np.ndarray) -> None:
        positives, zeros, values, logs = blocks
        is_zero = X == 0
        positives[:], zeros[:], values[:], logs[:] = ~is_zero, is_zero, X, np.log(X + is_zero)

    def _coefficients(self, parameters: Parameters) -> list[np.ndarray]:
        shapes, scales, zeros = self._arrays(parameters)
        constant = np.log1p(-zeros) - gammaln(shapes) - shapes * np.log(scales)
        return [np.zeros_like(shapes), constant, np.log(zeros), -1 / scales, shapes - 1]

    def _points(self, X: np.ndarray) -> np.ndarray:
        """Cube roots, which are nearly Gaussian."""
        return np.where(self._seen(X), np.cbrt(self._blocks(X)[3]), np.nan)

    def _guess(self, parameters: Parameters, means: np.ndarray, variances: np.ndarray) -> Parameters:
        means = np.where(means > 0, means, 1)
        spreads = variances / means**2
        shapes = (1 / np.maximum(9 * spreads, 1 / MOST_SHAPE)).clip(0.3)
        guess = {"shapes_": shapes, "scales_": means**3 * (1 + 3 * spreads) / shapes}
        return guess | ({"zero_probs_": spreads.clip(0.01, 0.5)} if self.zero_mass else {})

    def _estimate(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        shapes, scales, zeros = self._arrays(parameters)
        positives = statistics["positives"]
        used = has_mass(positives)
        mean, mean_log = statistics["sum"] / positives, statistics["logs"] / positives

        def derivatives(k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            if "scales_" not in free:
                return mean_log - np.log(scales) - digamma(k), k * zeta(2, k)
            return mean_log - np.log(mean / k) - digamma(k), k * zeta(2, k) - 1

        if "shapes_" in free:
            gap = np.log(mean) - mean_log
            start = np.where(gap > 0, (1 + np.sqrt(1 + 4 * gap / 3)) / (4 * gap), shapes)  # by Stirling
            shapes = np.where(used, climb(derivatives, start, LEAST_SHAPE, MOST_SHAPE), shapes)
        new = {"shapes_": shapes, "scales_": np.where(used, mean / shapes, scales)}
        if self.zero_mass:
            new["zero_probs_"] = held_off_certainty(statistics["zeros"] / statistics["mass"], zeros)
        return new

    def _implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        (shapes, scales, zeros), mass = self._arrays(parameters), statistics["mass"]
        positive = 1 - zeros
        expected = (
            1,
            positive,
            zeros,
            positive * shapes * scales,
            positive * (digamma(shapes) + np.log(scales)),
        )
        return {name: mass * value for name, value in zip(self.features, expected, strict=True)}

    def _collapsed(self, parameters: Parameters) -> np.ndarray:
        return (parameters["shapes_"] > 0.99 * MOST_SHAPE).any(axis=1)
