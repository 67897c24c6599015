"""Reading the covariates that drive a model's transitions."""

from typing import Any

import numpy as np

from hmmc._core.checks import as_bounds, as_floats
from hmmc._core.logit_chain import LogitChain
from hmmc._sequences import Columns, as_numbers, check_columns, holds_numeric_sequences, split_or_keep
from hmmc._sparse import is_sparse
from hmmc.emissions._base import Parameters

SURVEYED = ("covariate_means_", "covariate_names_")


def n_covariates(parameters: Parameters) -> int | None:
    if "transcoef_" not in parameters:
        return None
    shape = as_floats(parameters["transcoef_"], "transcoef_").shape
    if len(shape) != 3 or not shape[2]:
        raise ValueError(
            f"transcoef_ must have shape (n_components, n_components, n_covariates), not {shape}"
        )
    return shape[2]


def require_covariates(parameters: Parameters, covariates: Any) -> None:
    if "transcoef_" in parameters and covariates is None:
        raise ValueError("this model's transitions depend on covariates; pass covariates=")
    if "transcoef_" not in parameters and covariates is not None:
        raise ValueError("this model has no covariates: fit it with some, or set transcoef_")


def read_rows(parameters: Parameters, covariates: Any) -> tuple[np.ndarray, Any, Columns]:
    """The covariates as one array of floats, the lengths of any sequences they came in, and their names."""
    expected = n_covariates(parameters)
    try:
        rows, lengths, names = split_or_keep(
            covariates, None, as_numbers, lambda items: holds_numeric_sequences(items, expected)
        )
        check_columns(names, parameters.get("covariate_names_"))
    except ValueError as error:
        raise ValueError(f"covariates are read as X is, and {error}") from None
    if expected not in (None, rows.shape[1]):
        raise ValueError(f"there are {rows.shape[1]} covariates, but the model has {expected}")
    return rows, lengths, names


def as_covariates(
    parameters: Parameters, covariates: Any, n_steps: int, lengths: Any
) -> tuple[np.ndarray, Columns]:
    """One finite row for each step. A sequence's last row drives no move, so it may be missing."""
    (rows, own, names), bounds = read_rows(parameters, covariates), as_bounds(lengths, n_steps)
    if len(rows) != n_steps or (own is not None and not np.array_equal(own, np.diff(bounds))):
        raise ValueError(
            f"covariates must have a row for each of the {n_steps} steps, in sequences of the same "
            f"lengths; they have {len(rows)}"
        )
    if np.isfinite(rows).all():
        return rows, names
    wrong = ~np.isfinite(rows).all(axis=1)
    filled = np.where(wrong[:, None], 0 if wrong.all() else rows[~wrong].mean(axis=0), rows)
    wrong[bounds[1:] - 1] = False
    if wrong.any():
        raise ValueError(f"row {wrong.argmax()} of the covariates holds NaN or infinity; fill it in")
    return filled, names


def centred(parameters: Parameters, rows: np.ndarray) -> np.ndarray:
    if "covariate_means_" not in parameters:
        return rows
    means = as_floats(parameters["covariate_means_"], "covariate_means_")
    if means.shape != rows.shape[1:]:
        raise ValueError(f"covariate_means_ must have shape {rows.shape[1:]}, not {means.shape}")
    return rows - means


def logit_chain(parameters: Parameters, n_states: int, rows: Any) -> LogitChain:
    """`rows` have been `centred`."""
    require_covariates(parameters, rows)
    if "endprob_" in parameters:
        raise ValueError("covariates cannot be combined with an end state")
    if is_sparse(parameters["transmat_"]):
        raise ValueError("covariates cannot be combined with a sparse transmat_")
    return LogitChain(
        parameters["startprob_"], parameters["transmat_"], parameters["transcoef_"], rows, n_states
    )


def transition_matrices(parameters: Parameters, rows: np.ndarray) -> np.ndarray:
    return logit_chain(parameters, len(parameters["startprob_"]), centred(parameters, rows)).matrices()
