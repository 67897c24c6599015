"""Counts of how often each symbol came up in a number of trials."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmc._arguments import check_integer
from hmmc._core.checks import as_floats
from hmmc._core.count_draws import draw_multinomial
from hmmc._core.counts import Counts
from hmmc._core.source import Source
from hmmc.emissions._base import Parameters, Starter, Statistics
from hmmc.emissions._clusters import Clusters
from hmmc.emissions._table import SymbolTable, perturbed


class Multinomial(SymbolTable):
    """Rows of counts of symbols, each trial drawn from a row of ``emissionprob_``.

    Parameters
    ----------
    n_trials : int or array-like of int, optional
        What every row sums to, or what each does. Without it rows may have any sum, and a row with a
        missing count is wholly missing.
    emissionprob_prior : float or array-like of shape (n_states, n_features), default=1.0
        A Dirichlet prior on each row; 2 adds one to every count.
    """

    surveyed = ("n_trials_",)

    def __init__(self, n_trials: ArrayLike | None = None, emissionprob_prior: ArrayLike = 1.0) -> None:
        self.n_trials = n_trials
        self.emissionprob_prior = emissionprob_prior

    @property
    def _trials_by_row(self) -> bool:
        return self.n_trials is not None and np.ndim(self.n_trials) > 0

    def _trials(self, parameters: Parameters) -> int:
        """The one number of trials that draws and forecasts need."""
        trials = np.unique(parameters.get("n_trials_", []) if self.n_trials is None else self.n_trials)
        if len(trials) != 1:
            raise ValueError("set n_trials to one number, the trials that each row is to hold")
        return check_integer(trials[0], "n_trials", 0)

    def sample(self, parameters: Parameters, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return draw_multinomial(self._trials(parameters), parameters["emissionprob_"], states, rng)

    def starter(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Starter:
        counts = np.abs(Clusters(X).filled)  # a negative count is reported by the first E-step
        clusters = Clusters(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))

        def start(rng: np.random.Generator) -> Parameters:
            if rng.random() < 0.3:
                return {"emissionprob_": perturbed(counts.sum(axis=0) + 1, n_states, rng)}
            shares = clusters.shares(n_states, rng)
            table = (shares + 0.1 / n_states).T @ counts + 1
            return {"emissionprob_": table / table.sum(axis=1, keepdims=True)}

        return start

    def mean(self, parameters: Parameters) -> np.ndarray:
        return self._trials(parameters) * parameters["emissionprob_"]

    def variance(self, parameters: Parameters) -> np.ndarray:
        return self.mean(parameters) * (1 - parameters["emissionprob_"])

    def _survey(self, parameters: Parameters, X: np.ndarray) -> Parameters:
        totals = X @ np.ones(X.shape[1])
        if self._trials_by_row and not np.array_equal(as_floats(self.n_trials, "n_trials"), totals):
            raise ValueError("n_trials must be one number, or the sum of each row of X")
        totals = totals[np.isfinite(totals)]
        alike = len(totals) and totals.min() == totals.max() == parameters.get("n_trials_", totals[0])
        return {"n_trials_": int(totals[0]) if alike else None}

    def _witnesses(self, X: np.ndarray) -> np.ndarray:
        totals = X.sum(axis=1)
        return np.array([np.nan_to_num(totals, nan=np.inf).argmin(), np.nan_to_num(totals).argmax()])

    def _source(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Source:
        fixed = self.n_trials is not None and not self._trials_by_row
        trials = check_integer(self.n_trials, "n_trials", 0) if fixed else np.nan
        return Counts(self._checked(parameters, n_states)["emissionprob_"], X, trials)

    def _gathered(self, parameters: Parameters, X: np.ndarray, source: Any) -> Statistics:
        totals, dims = source.totals, X.shape[1]
        return {"counts": totals[:, :dims] + parameters["emissionprob_"] * totals[:, dims + 1 :]}
