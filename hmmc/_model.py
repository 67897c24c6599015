"""A model's parameters, and how data reach them. Fitting and inference both build on this."""

from typing import Any

import numpy as np
from numpy import ndarray  # as an attribute of the module, it is slow to look up
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from hmmc._arguments import Seed, check_integer
from hmmc._core.passes import Problem
from hmmc._covariate_transitions import CovariateTransitions
from hmmc._covariates import as_covariates, centred, n_covariates, require_covariates
from hmmc._em import pose
from hmmc._left_to_right import LeftToRight
from hmmc._sequences import Columns, is_lazy
from hmmc._sparse import is_sparse
from hmmc._sparse_transitions import SparseTransitions
from hmmc._stationary_transitions import StationaryTransitions, stationary_start
from hmmc._storage import Saveable
from hmmc._transitions import Transitions
from hmmc.emissions._base import Emission, Parameters

ENDLESS = ("stationary=True", "covariates")  # kinds of chain that have no end state


class Model(Saveable, BaseEstimator):
    """Parameters are plain attributes and are read afresh by each call, so they may be set or changed."""

    n_components: int
    startprob_prior: Any
    transmat_prior: Any
    end_state: bool
    stationary: bool = False
    left_to_right: bool | int = False
    params: str | None
    random_state: Seed
    n_jobs: int | None

    startprob_: Any
    transmat_: Any

    __slots__ = ("_made_family",)  # apart from the parameters, so that it is not copied, pickled or saved
    _made_family: Emission | None

    def __setattr__(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)
        if name[-1:] != "_":  # a setting, which the family may hold
            object.__setattr__(self, "_made_family", None)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__.copy()

    def _family(self) -> Any:
        if (family := getattr(self, "_made_family", None)) is None:
            family = self._make_family()
            object.__setattr__(self, "_made_family", family)
        return family

    def _make_family(self) -> Emission:
        raise NotImplementedError

    def _transitions(self, parameters: Parameters) -> Transitions:
        n_states = check_integer(self.n_components, "n_components", 1)
        has_end = bool(self.end_state) or "endprob_" in parameters
        shared = n_states, self.startprob_prior, self.transmat_prior, has_end
        kinds: dict[str, Transitions] = {}
        if self.stationary:
            kinds["stationary=True"] = StationaryTransitions(*shared)
        if self.left_to_right:
            flag = isinstance(self.left_to_right, bool | np.bool_)
            reach = 1 if flag else check_integer(self.left_to_right, "left_to_right", 1)
            kinds["left_to_right"] = LeftToRight(*shared, reach)
        if "transcoef_" in parameters or "covariate reach" in parameters:
            size = n_covariates(parameters) or len(parameters.get("covariate reach", ()))
            kinds["covariates"] = CovariateTransitions(*shared, size)
        if is_sparse(matrix := self.__dict__.get("transmat_")):
            kinds["a sparse transmat_"] = SparseTransitions(*shared, matrix)
        if not kinds:
            return Transitions(*shared)
        clashing = [*kinds, *["an end state"] * (has_end and not kinds.keys().isdisjoint(ENDLESS))]
        if len(clashing) > 1:
            raise ValueError(f"{clashing[0]} cannot be combined with {clashing[1]}")
        return kinds.popitem()[1]

    def _named_by(self, option: str, letters: dict[str, str]) -> set[str]:
        """The parameters whose letters `params` or `init_params` holds; None holds them all."""
        chosen = getattr(self, option)
        if chosen is not None and not isinstance(chosen, str):
            raise ValueError(f"{option} must be a string of the letters {''.join(letters.values())!r}")
        return {name for name, letter in letters.items() if chosen is None or letter in chosen}

    def _unset(self) -> list[str]:
        needed = [*["startprob_"] * (not self.stationary), "transmat_", *self._family().letters]
        needed += ["endprob_"] * bool(self.end_state)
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
        check_integer(self.__dict__.get("n_features_in_", 1), "n_features_in_", 1)
        if self.__sklearn_is_fitted__():
            self._parameters()

    @staticmethod
    def _read(
        family: Emission, parameters: Parameters, X: Any, lengths: Any
    ) -> tuple[np.ndarray, Any, Columns]:
        """X as one array, the lengths of its sequences, and its column names."""
        if type(X) is not ndarray and is_lazy(X):
            raise ValueError(
                "a Dask collection can be given to fit, partial_fit, score, score_sequences, predict, "
                "predict_proba, filter_proba, aic and bic; compute it for anything else"
            )
        return family._read(parameters, X, lengths)

    def _covariates(self, covariates: Any, n_steps: int, lengths: Any) -> np.ndarray | None:
        """Checked and centred."""
        own = self.__dict__
        require_covariates(own, covariates)
        return (
            None if covariates is None else centred(own, as_covariates(own, covariates, n_steps, lengths)[0])
        )

    def _pose(
        self,
        X: Any,
        lengths: Any,
        covariates: Any = None,
        states: np.ndarray | None = None,
        ended: bool = True,
    ) -> Problem:
        family, parameters = self._family(), self.__dict__
        try:
            if type(X) is ndarray and X.ndim == 2:
                X = family._encode(parameters, X, lengths)
            elif (direct := family._encode_directly(parameters, X)) and (
                direct[1] is None or lengths is None
            ):
                X, lengths = direct[0], direct[1] if lengths is None else lengths
            else:
                X, lengths, _ = self._read(family, parameters, X, lengths)
                X = family._encode(parameters, X, lengths)
            if self.end_state or self.stationary or covariates is not None:
                self._require_fitted()
                covariates = self._covariates(covariates, len(X), lengths)
                if self.stationary:
                    parameters = parameters | {"startprob_": stationary_start(parameters["transmat_"])}
            source = family._source(parameters, X, self.n_components)
            return pose(parameters, source, lengths, self.n_jobs, states, ended, covariates)
        except (KeyError, TypeError, OverflowError):  # looking for the cause only now keeps short calls quick
            self._require_fitted()
            check_integer(self.n_components, "n_components", 1)
            raise

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags
