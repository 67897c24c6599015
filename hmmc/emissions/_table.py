"""What the categorical and multinomial families share: a table of symbol probabilities."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hmmc._arguments import as_prior
from hmmc._core.checks import as_probabilities
from hmmc._core.distributions import estimate
from hmmc.emissions._base import CompiledEmission, Parameters, Statistics


def perturbed(frequencies: np.ndarray, n_states: int, rng: np.random.Generator) -> np.ndarray:
    """Distributions scattered about some frequencies, narrowly or widely."""
    rows = frequencies * (rng.gamma(rng.choice([1.0, 3.0, 10.0]), size=(n_states, len(frequencies))) + 1e-3)
    return rows / rows.sum(axis=1, keepdims=True)


class SymbolTable(CompiledEmission):
    """Its statistics are the expected "counts" of each symbol in each state."""

    letters: ClassVar = {"emissionprob_": "e"}
    distributions = ("emissionprob_",)
    may_collapse = False
    emissionprob_prior: ArrayLike

    def _checked(self, parameters: Parameters, n_states: int) -> Parameters:
        return {"emissionprob_": as_probabilities(parameters["emissionprob_"], "emissionprob_", 2, n_states)}

    def _priors(self, parameters: Parameters) -> tuple[Any, ...]:
        return (as_prior(self.emissionprob_prior, "emissionprob_prior", parameters["emissionprob_"].shape),)

    def _maximise(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        if "emissionprob_" not in free:
            return {}
        (prior,), previous = parameters["priors"], parameters["emissionprob_"]
        return {"emissionprob_": estimate(statistics["counts"], prior, previous, False)}

    def _implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        return {"counts": parameters["emissionprob_"] * statistics["counts"].sum(axis=1, keepdims=True)}

    def _order_keys(self, parameters: Parameters) -> np.ndarray:
        table = parameters["emissionprob_"]
        return np.column_stack([table @ np.arange(table.shape[1]), table[:, :8]])
