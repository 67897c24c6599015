"""Carrying a belief forward, into the kind of forecast that suits the model."""

from typing import Any

import numpy as np

from hmmc._core.ahead import each_step
from hmmc._covariates import transition_matrices
from hmmc._forecast import Forecast, snapshot
from hmmc._lagged_forecast import LaggedForecast
from hmmc._sparse import is_sparse
from hmmc.emissions._base import Emission, Parameters


def forecast(
    family: Emission,
    parameters: Parameters,
    belief: np.ndarray,
    horizon: int,
    covariates: np.ndarray | None,
    recent: Any,
) -> Forecast:
    """From the latest step's filtered probabilities, the `covariates` from then on, and the `recent` rows."""
    parameters = snapshot(parameters)
    moves = _moves(parameters, horizon, covariates)
    plain = Forecast(family, parameters, each_step(belief, moves))
    return LaggedForecast(plain, moves, recent) if family.looks_back else plain


def _moves(parameters: Parameters, horizon: int, covariates: np.ndarray | None) -> Any:
    """The matrix that leads into each step ahead, less any chance of ending."""
    if covariates is not None:
        if len(covariates) < horizon:
            raise ValueError(
                f"a horizon of {horizon} needs covariates for {horizon - 1} steps beyond the last"
            )
        return transition_matrices(parameters, covariates[:horizon])
    matrix = parameters["transmat_"]
    if "endprob_" in parameters:
        survival = 1 - parameters["endprob_"][:, None]
        matrix = matrix.multiply(survival).tocsr() if is_sparse(matrix) else matrix * survival
    return [matrix] * horizon
