"""A model's parameters, and how data reach them. Fitting and inference both build on this."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from hmmc._arguments import Seed, check_integer
from hmmc._core.passes import Problem
from hmmc._em import pose
from hmmc._sequences import Columns, check_columns, split_or_keep
from hmmc._storage import Saveable
from hmmc._transitions import Transitions
from hmmc.emissions._base import Emission, Parameters


class Model(Saveable, BaseEstimator):
    """Parameters are plain attributes and are read afresh by each call, so they may be set or changed."""

    n_components: int
    startprob_prior: Any
    transmat_prior: Any
    end_state: bool
    params: str | None
    random_state: Seed
    n_jobs: int | None

    startprob_: Any
    transmat_: Any

    def _family(self) -> Emission:
        raise NotImplementedError

    def _transitions(self, parameters: Parameters) -> Transitions:
        n_states = check_integer(self.n_components, "n_components", 1)
        has_end = bool(self.end_state) or "endprob_" in parameters
        return Transitions(n_states, self.startprob_prior, self.transmat_prior, has_end)

    def _named_by(self, option: str, letters: dict[str, str]) -> frozenset[str]:
        """The parameters whose letters `params` or `init_params` holds; None holds them all."""
        chosen = getattr(self, option)
        if chosen is not None and not isinstance(chosen, str):
            raise ValueError(f"{option} must be a string of the letters {''.join(letters.values())!r}")
        return frozenset(name for name, letter in letters.items() if chosen is None or letter in chosen)

    def _unset(self) -> list[str]:
        needed = ["startprob_", "transmat_", *self._family().letters, *["endprob_"] * bool(self.end_state)]
        return [name for name in needed if name not in self.__dict__]

    def __sklearn_is_fitted__(self) -> bool:
        return not self._unset()

    def _require_fitted(self) -> None:
        if unset := self._unset():
            raise NotFittedError(
                f"this {type(self).__name__} is not fitted: call fit, or set {', '.join(unset)}"
            )

    def _parameters(self) -> Parameters:
        """The parameters as checked arrays."""
        self._require_fitted()
        parameters = self.__dict__ | self._transitions(self.__dict__).checked(self.__dict__)
        return parameters | self._family()._checked(parameters, self.n_components)

    def _check_loaded(self) -> None:
        if self.__sklearn_is_fitted__():
            self._parameters()

    @staticmethod
    def _read(
        family: Emission, parameters: Parameters, X: Any, lengths: Any
    ) -> tuple[np.ndarray, Any, Columns]:
        """X as one array, the lengths of its sequences, and its column names."""
        X, lengths, names = split_or_keep(
            X, lengths, family._as_array, lambda items: family._holds_sequences(parameters, items)
        )
        check_columns(names, parameters.get("feature_names_in_"))
        return X, lengths, names

    def _pose(self, X: Any, lengths: Any, states: np.ndarray | None = None, ended: bool = True) -> Problem:
        family, parameters = self._family(), self.__dict__
        try:
            if type(X) is not np.ndarray or X.ndim != 2:
                X, lengths, _ = self._read(family, parameters, X, lengths)
            if self.end_state:
                self._require_fitted()
            source = family._source(parameters, family._encode(parameters, X), self.n_components)
            return pose(parameters, source, lengths, self.n_jobs, states, ended)
        except (KeyError, TypeError):  # looking for the cause only now keeps short calls quick
            self._require_fitted()
            check_integer(self.n_components, "n_components", 1)
            raise

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags
