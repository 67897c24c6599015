"""Directions on a circle."""

from collections.abc import Collection
from typing import ClassVar

import numpy as np
from scipy.special import i0e, i1e, ive

from hmmc.emissions._base import Parameters, Statistics
from hmmc.emissions._columnwise import FINITE, NOT_NEGATIVE, ExponentialFamily
from hmmc.emissions._roots import climb

LEAST_CONCENTRATION, MOST_CONCENTRATION = 1e-10, 1e6


def _resultant(concentrations: np.ndarray) -> np.ndarray:
    """The length of the expected (cos, sin)."""
    return i1e(concentrations) / i0e(concentrations)


def _rough_concentration(length: np.ndarray) -> np.ndarray:
    """Nearly the inverse of `_resultant`."""
    length = np.nan_to_num(length).clip(0, 1 - 0.5 / MOST_CONCENTRATION)
    return length * (2 - length**2) / (1 - length**2)


class VonMises(ExponentialFamily):
    """Rows of independent angles, in radians.

    The parameters are the directions ``means_`` (letter "m") and the ``concentrations_`` ("k") about
    them, of shape (n_states, n_features). A concentration of 0 makes every direction alike.
    """

    letters: ClassVar = {"means_": "m", "concentrations_": "k"}
    rules: ClassVar = {"means_": FINITE, "concentrations_": NOT_NEGATIVE}
    features = ("mass", "cosines", "sines")

    def sample(self, parameters: Parameters, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.vonmises(*(parameters[name].take(states, axis=0) for name in self.letters))

    def mean(self, parameters: Parameters) -> np.ndarray:
        """The expected cosine of each column and then the sine of each, since angles do not average."""
        means, length = parameters["means_"], _resultant(parameters["concentrations_"])
        return np.hstack([length * np.cos(means), length * np.sin(means)])

    def variance(self, parameters: Parameters) -> np.ndarray:
        """Of the cosines and sines, as in :meth:`mean`."""
        concentrations = parameters["concentrations_"]
        doubled = ive(2, concentrations) / i0e(concentrations) * np.cos(2 * parameters["means_"])
        return np.hstack([1 + doubled, 1 - doubled]) / 2 - self.mean(parameters) ** 2

    def _write_features(self, X: np.ndarray, *blocks: np.ndarray) -> None:
        cosines, sines = blocks
        cosines[:], sines[:] = np.cos(X), np.sin(X)

    def _coefficients(self, parameters: Parameters) -> list[np.ndarray]:
        means, concentrations = parameters["means_"], parameters["concentrations_"]
        constant = -np.log(2 * np.pi * i0e(concentrations)) - concentrations
        return [constant, concentrations * np.cos(means), concentrations * np.sin(means)]

    def _points(self, X: np.ndarray) -> np.ndarray:
        return np.where(np.tile(self._seen(X), 2), np.hstack(self._blocks(X)[1:]), np.nan)

    def _guess(self, parameters: Parameters, means: np.ndarray, variances: np.ndarray) -> Parameters:
        cosines, sines = np.hsplit(means, 2)
        concentrations = _rough_concentration(np.hypot(cosines, sines))
        return {"means_": np.arctan2(sines, cosines), "concentrations_": concentrations}

    def _estimate(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        cosines, sines = statistics["cosines"], statistics["sines"]
        means = np.arctan2(sines, cosines) if "means_" in free else parameters["means_"]
        length = (cosines * np.cos(means) + sines * np.sin(means)) / statistics["mass"]

        def derivatives(k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            expected = _resultant(k)
            return length - expected, k * (1 - expected**2) - expected

        found = climb(derivatives, _rough_concentration(length), LEAST_CONCENTRATION, MOST_CONCENTRATION)
        return {"means_": means, "concentrations_": found}

    def _implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        mass, (cosines, sines) = statistics["mass"], np.hsplit(self.mean(parameters), 2)
        return {"mass": mass, "cosines": mass * cosines, "sines": mass * sines}

    def _order_keys(self, parameters: Parameters) -> np.ndarray:
        return np.hstack([parameters["means_"], parameters["concentrations_"]])

    def _collapsed(self, parameters: Parameters) -> np.ndarray:
        return (parameters["concentrations_"] > 0.99 * MOST_CONCENTRATION).any(axis=1)
