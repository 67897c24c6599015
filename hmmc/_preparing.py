"""What comes before a fit: the parameters that it keeps, and its data, read, surveyed and encoded."""

import logging
import warnings
from typing import Any

import numpy as np

from hmmc import _covariates, _partitions
from hmmc._arguments import check_integer
from hmmc._covariate_transitions import survey
from hmmc._dataset import Dataset, make_dataset
from hmmc._em import Learner
from hmmc._known_states import means_lengths
from hmmc._model import Model
from hmmc._restarts import trial_size
from hmmc._sequences import Columns, is_lazy
from hmmc._threads import check_n_jobs
from hmmc.emissions._base import Emission, Parameters
from hmmc.emissions._clusters import MOST_ROWS

_log = logging.getLogger("hmmc")
_CHAIN_LETTERS = {"startprob_": "s", "transmat_": "t", "endprob_": "t", "transcoef_": "t"}
OF_THE_DATA = ("n_features_in_", "feature_names_in_")


class Preparing(Model):
    def _kept(self) -> Parameters:
        """The attributes that a fit starts from."""
        own, family = self.__dict__, self._family()
        fitted_before = "converged_" in own
        letters = _CHAIN_LETTERS | family.letters
        if self.stationary:
            del letters["startprob_"]
        started = self._named_by("init_params", letters)
        if started and not fitted_before and (lost := sorted(started.intersection(own))):
            _log.warning(
                "%s will be overwritten; to keep it, take its letter out of init_params", ", ".join(lost)
            )
        names = [name for name in letters if name in own and name not in started]
        if not family.letters.keys().isdisjoint(names):
            names += OF_THE_DATA
        for name in own.keys() & family.surveyed:
            table = name.removesuffix("symbols_") + "emissionprob_"
            if name.endswith("symbols_") and (table in names or not fitted_before):
                names.append(name)
        if "transcoef_" in names:
            names += _covariates.SURVEYED
        return {name: own[name] for name in names if name in own}

    def _prepare(
        self, given: Parameters, X: Any, y: Any, lengths: Any, weights: Any, covariates: Any = None
    ) -> tuple[Learner, Parameters, Dataset]:
        check_n_jobs(self.n_jobs)
        family = self._family()
        if type(X) is not np.ndarray and is_lazy(X):
            _partitions.refuse(y=y, lengths=lengths, sample_weight=weights, covariates=covariates)
            return self._prepare_partitions(family, given, X)
        items, n_states = X, check_integer(self.n_components, "n_components", 1)
        X, own_lengths, names = self._read(family, given, X, lengths)
        if (
            own_lengths is not lengths
            and _might_be_rows(items, X, own_lengths)
            and not family._n_columns(given)
        ):
            warnings.warn(
                f"X is read as {len(items)} sequences of {own_lengths[0]} steps and one column. If its items "
                "are the rows of one sequence, pass np.array(X); if not, pass np.array(X)[..., None]",
                stacklevel=3,
            )
        if y is not None and lengths is None and means_lengths(y, len(X), own_lengths):
            if own_lengths is None and len(y) == len(X) and n_states > 1:
                warnings.warn(
                    "a second argument of all ones is read as lengths. If it holds states, also pass "
                    "lengths=[len(X)]; if not, pass it as lengths=",
                    stacklevel=3,
                )
            y, own_lengths = None, y
        if covariates is not None:
            rows, labels = _covariates.as_covariates(given, covariates, len(X), own_lengths)
            given = given | survey(given, rows, labels)
            covariates = _covariates.centred(given, rows)
        return self._surveyed(
            family, given, make_dataset(X, own_lengths, y, weights, n_states, covariates), names
        )

    def _prepare_partitions(
        self, family: Emission, given: Parameters, X: Any
    ) -> tuple[Learner, Parameters, Any]:
        """The fit is set up on a sample, as if that were all the data."""
        needs_start = not given.keys() >= family.letters.keys()
        size = trial_size(self._transitions(given), given) if needs_start else (MOST_ROWS // 4, True)
        held = _partitions.Unencoded(X, family, given, *size)
        learner, given, sample = self._surveyed(family, given, Dataset(held.X, held.lengths), held.names)
        return learner, given, held.encoded(family, given, sample)

    def _surveyed(
        self, family: Emission, given: Parameters, data: Dataset, names: Columns
    ) -> tuple[Learner, Parameters, Dataset]:
        """With what is to be read off the data, and the data encoded."""
        X, transitions = data.X, self._transitions(given)
        given = {"n_features_in_": X.shape[1] if X.ndim == 2 else 1} | given | family._survey(given, X)
        if names is not None:
            given["feature_names_in_"] = np.fromiter(names, object)
        free = self._named_by("params", transitions.letters | family.letters)
        encoded = family._encode(given, X, data.lengths)
        data = Dataset(encoded, data.lengths, data.states, data.weights, data.covariates)
        return Learner(transitions, family, free, self.n_jobs), given, data


def _might_be_rows(items: Any, X: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether the sequences look like ``list(table)``: flat, equally long, and more than they are long."""
    return (
        X.shape[1:] == (1,) and len(lengths) > lengths[0] and np.ndim(items[0]) == 1 and not np.ptp(lengths)
    )
