"""Choosing the number of states."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from hmmc._arguments import check_choice, check_integer
from hmmc._core.checks import as_bounds
from hmmc._covariates import as_covariates
from hmmc._estimators import BaseHMM


class Selection(NamedTuple):
    """The result of :func:`select_model`."""

    table: dict[str, np.ndarray]  #: Columns with a row for each candidate; ``pandas.DataFrame`` takes it.
    best_model: Any  #: The winner, fitted on all of the data.


def select_model(
    model: BaseHMM,
    X: Any,
    n_components: Iterable[int] = range(1, 9),
    criterion: str = "bic",
    *,
    lengths: ArrayLike | None = None,
    covariates: Any = None,
    heldout: float = 0.5,
) -> Selection:
    """Fit a copy of a model with each number of states, and pick the best.

    Parameters
    ----------
    model : estimator
        Its settings are used; it is not changed.
    X : array-like or list
        As for ``fit``.
    n_components : iterable of int, default=range(1, 9)
    criterion : {"bic", "aic", "heldout"}, default="bic"
        The lowest BIC or AIC wins, or the highest likelihood of data that the fit did not see.
    lengths : array-like of int, optional
    covariates : array-like or list, optional
    heldout : float, default=0.5
        The share that ``criterion="heldout"`` keeps back: the last of several sequences, or the end
        of a single one, which is scored given its beginning.

    Returns
    -------
    table : dict of arrays
        ``n_components``, ``n_parameters``, ``converged``, and on the data fitted ``log_likelihood``,
        ``aic`` and ``bic``; also ``heldout`` if that is the criterion.
    best_model : estimator
    """
    check_choice(criterion, "criterion", ("bic", "aic", "heldout"))
    numbers = n_components if isinstance(n_components, Iterable) else [n_components]
    candidates = [check_integer(n, "n_components", 1) for n in numbers]
    if not candidates:
        raise ValueError("n_components must hold at least one number of states to try")
    rows, lengths_read, _ = model._read(model._family(), {}, X, lengths)
    sizes = np.diff(as_bounds(lengths_read, len(rows)))
    training: tuple[Any, Any] = (
        _training_part(rows, sizes, heldout) if criterion == "heldout" else (X, lengths)
    )
    driving = covariates
    if covariates is not None and criterion == "heldout":
        driving = as_covariates({}, covariates, len(rows), sizes)[0][: len(training[0])]

    def fitted(n: int, X: Any, lengths: Any, covariates: Any) -> BaseHMM:
        return clone(model).set_params(n_components=n).fit(X, lengths=lengths, covariates=covariates)

    models = [fitted(n, *training, driving) for n in candidates]
    table = {
        "n_components": np.array(candidates),
        "n_parameters": np.array([each._n_free_parameters() for each in models]),
        "converged": np.array([each.converged_ for each in models]),
        "log_likelihood": np.array([each.score(*training, covariates=driving) for each in models]),
        "aic": np.array([each.aic(*training, covariates=driving) for each in models]),
        "bic": np.array([each.bic(*training, covariates=driving) for each in models]),
    }
    if criterion != "heldout":
        return Selection(table, models[table[criterion].argmin()])
    whole = np.array([each.score(rows, sizes, covariates=covariates) for each in models])
    table["heldout"] = whole - table["log_likelihood"]
    if not np.isfinite(table["heldout"]).any():
        raise ValueError(
            "the held-out data are impossible under every candidate, as when they hold a symbol that the "
            "rest lacks; give the model a prior above 1, such as emissionprob_prior=1.1"
        )
    return Selection(table, fitted(candidates[table["heldout"].argmax()], X, lengths, covariates))


def _training_part(rows: np.ndarray, sizes: np.ndarray, heldout: float) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(heldout, Real) or not 0 < heldout < 1:
        raise ValueError(f"heldout must lie between 0 and 1, not {heldout!r}")
    if len(rows) < 2:
        raise ValueError("one observation is too few to hold any out")
    n = len(sizes) if len(sizes) > 1 else len(rows)
    kept = min(max(round(n * (1 - heldout)), 1), n - 1)
    sizes = sizes[:kept] if len(sizes) > 1 else np.array([kept])
    return rows[: sizes.sum()], sizes
