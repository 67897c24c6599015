"""Counts of events that happen at a steady rate."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hmmc._arguments import as_prior
from hmmc._core.checks import as_floats
from hmmc._core.count_draws import draw_poisson
from hmmc._core.counts import Counts
from hmmc._core.source import Source
from hmmc.emissions._base import CompiledEmission, Parameters, Starter, Statistics, has_mass
from hmmc.emissions._clusters import Clusters

LEAST_RATE = 1e-12  # a fitted rate of zero would rule out every later count


class Poisson(CompiledEmission):
    """Rows of independent counts, with the rates ``lambdas_`` of shape (n_states, n_features).

    Parameters
    ----------
    lambdas_prior, lambdas_weight : float or array-like, default=0.0
        A gamma prior on the rates: as if each state had also seen ``lambdas_prior`` events in
        ``lambdas_weight`` steps.
    """

    letters: ClassVar = {"lambdas_": "l"}

    def __init__(self, lambdas_prior: ArrayLike = 0.0, lambdas_weight: ArrayLike = 0.0) -> None:
        self.lambdas_prior = lambdas_prior
        self.lambdas_weight = lambdas_weight

    def sample(self, parameters: Parameters, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return draw_poisson(parameters["lambdas_"], states, rng)

    def starter(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Starter:
        clusters = Clusters(X)

        def start(rng: np.random.Generator) -> Parameters:
            shares = clusters.shares(n_states, rng)
            return {"lambdas_": np.maximum(shares.T @ clusters.filled, 0.1) / shares.sum(axis=0)[:, None]}

        return start

    def mean(self, parameters: Parameters) -> np.ndarray:
        return parameters["lambdas_"]

    variance = mean

    def _checked(self, parameters: Parameters, n_states: int) -> Parameters:
        rates = as_floats(parameters["lambdas_"], "lambdas_")
        if rates.ndim != 2 or len(rates) != n_states or not rates.size:
            raise ValueError(f"lambdas_ must have shape ({n_states}, n_features), not {rates.shape}")
        if not (rates.min() >= 0 and rates.max() < 1e200):
            raise ValueError("lambdas_ must be finite and not negative")
        return {"lambdas_": rates}

    def _priors(self, parameters: Parameters) -> tuple[Any, ...]:
        shape = parameters["lambdas_"].shape
        return (
            as_prior(self.lambdas_prior, "lambdas_prior", shape),
            as_prior(self.lambdas_weight, "lambdas_weight", shape),
        )

    def _source(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Source:
        return Counts(self._checked(parameters, n_states)["lambdas_"], X)

    def _gathered(self, parameters: Parameters, X: np.ndarray, source: Any) -> Statistics:
        totals, dims = source.totals, X.shape[1]
        return {"events": totals[:, :dims], "mass": totals[:, dims : dims + 1] - totals[:, dims + 1 :]}

    def _maximise(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        if "lambdas_" not in free:
            return {}
        (events, steps), old, mass = parameters["priors"], parameters["lambdas_"], statistics["mass"]
        rates = np.divide(statistics["events"] + events, mass + steps, out=old.copy(), where=has_mass(mass))
        return {"lambdas_": np.maximum(rates, np.minimum(old, LEAST_RATE))}

    def _implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        return {"events": parameters["lambdas_"] * statistics["mass"], "mass": statistics["mass"]}
