"""What lies ahead of a sequence."""

import copy
from typing import Any

import numpy as np

from hmmc._arguments import Seed, as_generator, check_integer
from hmmc._core.distributions import draw
from hmmc._memory import require_memory
from hmmc.emissions._base import Emission, Parameters


class Forecast:
    """The law of the states and observations at each of the next steps.

    An observation's law is the mixture of the states' own, weighted by ``state_proba``. If the model
    has ``endprob_``, each step's law is given that the sequence lasts until then.

    Attributes
    ----------
    state_proba : ndarray of shape (horizon, n_components)
        Row 0 is the step just after the last observation.
    """

    def __init__(self, family: Emission, parameters: Parameters, state_proba: np.ndarray) -> None:
        self._family, self._parameters = family, parameters
        self.state_proba = state_proba

    @property
    def mean(self) -> np.ndarray:
        """The expected observation, (horizon, n_features). For symbols, the probability of each."""
        return self.state_proba @ self._family.mean(self._parameters)

    @property
    def variance(self) -> np.ndarray:
        """The variance of each column, (horizon, n_features)."""
        variances = self._family.variance(self._parameters)
        endless = np.isinf(variances)  # such a state counts only where it is possible
        within = np.where(
            self.state_proba @ endless > 0, np.inf, self.state_proba @ np.where(endless, 0, variances)
        )
        means = self._family.mean(self._parameters)
        return within + [
            row @ (means - mean) ** 2 for row, mean in zip(self.state_proba, self.mean, strict=True)
        ]

    def log_density(self, X: Any) -> np.ndarray:
        """The log-likelihood of each observation in X at each step ahead, (horizon, len(X))."""
        from scipy.special import logsumexp

        logs = self._log_densities(X)
        with np.errstate(divide="ignore"):
            return np.array([logsumexp(logs + weights, axis=1) for weights in np.log(self.state_proba)])

    def _log_densities(self, X: Any) -> np.ndarray:
        family, parameters = self._family, self._parameters
        X = family._encode(parameters, family._as_array(X))
        return family._source(parameters, X, self.state_proba.shape[1]).log_likelihoods()

    def sample(self, n: int = 1, random_state: Seed = None) -> np.ndarray:
        """n draws from each step's law, (horizon, n, n_features), for quantiles. Steps are independent."""
        rng, horizon = as_generator(random_state), len(self.state_proba)
        states = draw(self.state_proba, np.arange(horizon).repeat(self._checked_count(n)), rng)
        return self._family.sample(self._parameters, states, rng).reshape(horizon, n, -1)

    def _checked_count(self, n: int) -> int:
        n, horizon = check_integer(n, "n", 1), len(self.state_proba)
        size = 8 * (1 + self._family._row_size(self._parameters))
        require_memory(size * n * horizon, "{} draws at each of {} steps", n, horizon)
        return n


def snapshot(parameters: Parameters) -> Parameters:
    """Parameters that later changes to the model will not touch."""
    return {
        name: value.copy() if type(value) is np.ndarray else copy.deepcopy(value)
        for name, value in parameters.items()
        if name[-1] == "_" and name not in ("monitor_", "running_")
    }
