"""Reading the models that pictures are drawn from."""

from typing import Any

import numpy as np

from hmmc._estimators import BaseHMM
from hmmc.plot._style import Names


def as_estimator(model: Any, state_names: Names = None) -> tuple[Any, Names]:
    """A fitted estimator, and the names of its states: those given, or a tagging model's own."""
    if hasattr(model, "to_hmm"):
        estimator = model.to_hmm()
        own_names = model.tags_ if hasattr(model, "tags_") else model.states
        return estimator, own_names if state_names is None else state_names
    if not isinstance(model, BaseHMM):
        raise ValueError(f"model must be a fitted hmmc estimator, not a {type(model).__name__}")
    model._require_fitted()
    return model, state_names


def is_model(value: Any) -> bool:
    return hasattr(value, "predict")


def as_dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix, float)
