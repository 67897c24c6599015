"""A chain whose moves follow a multinomial logit of covariates.

The M-step is one step of Newton's method, so that the gradient and Hessian are all that an E-step
hands on, and they add over batches and machines. No line search is needed. Along a step that moves
a row's logits apart by at most d, the curvature grows at most e^d-fold, so log(1 + d) / d of that
step is sure to gain.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmc._core.checks import as_floats
from hmmc._covariates import centred, logit_chain
from hmmc._sequences import Columns
from hmmc._transitions import Transitions
from hmmc.emissions._base import Parameters, Statistics

RIDGE = 1e-7  # of a state's visits: it steadies moves that are all but never made
LEAST_LOGIT = -600  # a possible move stays possible


def survey(given: Parameters, rows: np.ndarray, names: Columns) -> Parameters:
    """Coefficients that were given keep their origin. Others are fitted about the mean."""
    origin = np.zeros(rows.shape[1]) if "transcoef_" in given else rows[0] + (rows - rows[0]).mean(axis=0)
    found = {"covariate_means_": given.get("covariate_means_", origin)}
    found["covariate reach"] = np.abs(centred(found, rows)).max(axis=0)
    if not found["covariate reach"].max() < 1e140:
        raise ValueError("the covariates' squares are beyond the range of a float; rescale them")
    return found if names is None else found | {"covariate_names_": np.fromiter(names, object)}


@dataclass
class CovariateTransitions(Transitions):
    n_covariates: int

    @property
    def letters(self) -> dict[str, str]:
        return super().letters | {"transcoef_": "t"}

    def start(self, attempt: int, rng: np.random.Generator) -> Parameters:
        return super().start(attempt, rng) | {
            "transcoef_": np.zeros((self.n_states, self.n_states, self.n_covariates))
        }

    def checked(self, parameters: Parameters) -> Parameters:
        logit_chain(parameters, self.n_states, np.zeros((1, self.n_covariates)))  # it checks them
        return {name: as_floats(parameters[name], name) for name in self.letters}

    def priors(self) -> tuple[Any, Any]:
        starts, moves = super().priors()
        if np.min(moves) < 1:
            raise ValueError("transmat_prior must be at least 1 when there are covariates")
        return starts, moves

    def gathered(self, problem: Any, starts: np.ndarray, moves: Any) -> Statistics:
        moves, gradient, hessian = problem.chain.derivatives(moves)
        return super().gathered(problem, starts, moves) | {"gradient": gradient, "hessian": hessian}

    def maximise(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        new = super().maximise(parameters, statistics, {"startprob_"}.intersection(free))
        if "transmat_" not in free:
            return new
        matrix, step = parameters["transmat_"], self._newton_step(parameters, statistics)
        with np.errstate(divide="ignore"):
            logits = np.log(matrix) + step[..., 0]
        odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), LEAST_LOGIT)) * (matrix > 0)
        slopes, states = parameters["transcoef_"] + step[..., 1:], np.arange(self.n_states)
        reference = np.where(matrix.diagonal() > 0, states, (matrix > 0).argmax(axis=1))
        slopes = (slopes - slopes[states, reference][:, None]) * (matrix > 0)[..., None]
        return new | {"transmat_": odds / odds.sum(axis=1, keepdims=True), "transcoef_": slopes}

    def _newton_step(self, parameters: Parameters, statistics: Statistics) -> np.ndarray:
        """(n_states, n_states, 1 + n_covariates): the change of each move's intercept and slopes."""
        n, matrix, reach = self.n_states, parameters["transmat_"], np.append(1, parameters["covariate reach"])
        units = np.tile(np.where(reach > 0, reach, 1), n)
        gradient, hessian = statistics["gradient"] / units, statistics["hessian"] / units / units[:, None]
        # The prior is so many more moves, made at the covariates' means.
        extra, terms = (parameters["chain priors"][1] - 1) * (matrix > 0), len(reach)
        weighted = extra.sum(axis=1, keepdims=True) * matrix
        gradient[:, ::terms] += extra - weighted
        hessian[:, ::terms, ::terms] += weighted[..., None] * (np.eye(n) - matrix[:, None])
        visits = statistics["moves"].sum(axis=1) + weighted.sum(axis=1)
        ridge = RIDGE * np.minimum(visits, 1e3) + 1e-13 * visits.sum() + 1e-300
        hessian += ridge[:, None, None] * np.eye(n * terms)
        step = np.linalg.solve(hessian, gradient[..., None]).reshape(n, n, terms)
        apart = np.ptp(step, axis=1).sum(axis=1) + 1e-300
        return step * (np.log1p(apart) / apart)[:, None, None] / units[:terms]

    def implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        level = {"gradient": np.zeros_like(statistics["gradient"]), "hessian": statistics["hessian"]}
        return super().implied(parameters, statistics) | level

    def carried(self, statistics: Statistics, old: Parameters, new: Parameters) -> Statistics:
        before, after = old["transmat_"], new["transmat_"]
        intercepts = np.log(np.divide(after, before, out=np.ones_like(before), where=before > 0))
        change = np.dstack([intercepts, new["transcoef_"] - old["transcoef_"]]).reshape(self.n_states, -1, 1)
        return statistics | {"gradient": statistics["gradient"] - (statistics["hessian"] @ change)[..., 0]}

    def renumbered(self, parameters: Parameters, order: np.ndarray) -> Parameters:
        slopes = np.ascontiguousarray(parameters["transcoef_"][order][:, order])
        return super().renumbered(parameters, order) | {"transcoef_": slopes}

    def n_parameters(self, parameters: Parameters) -> dict[str, int]:
        sizes = super().n_parameters(parameters)
        return sizes | {"transcoef_": sizes["transmat_"] * self.n_covariates}
