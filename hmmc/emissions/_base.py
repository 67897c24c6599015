"""What a family of emissions must say, and how the estimators use it."""

from collections.abc import Callable, Collection
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from hmmc._core.checks import as_floats
from hmmc._core.distributions import NO_MASS
from hmmc._core.source import LogArray, Source
from hmmc._sequences import Columns, as_numbers, check_columns, holds_numeric_sequences, split_or_keep
from hmmc._storage import Saveable
from hmmc.emissions._clusters import Clusters

Parameters = dict[str, Any]
Statistics = dict[str, Any]
Starter = Callable[[np.random.Generator], Parameters]
Reader = Callable[[Any], tuple[Source, int]]

IMPLYING_DRAWS = 2**18


def has_mass(mass: np.ndarray) -> np.ndarray:
    return mass > NO_MASS * mass.sum()


def as_row(x: Any, size: int | None) -> np.ndarray:
    """One observation as floats."""
    if x is None or x is np.ma.masked:
        return np.full(size or 1, np.nan)
    if type(x) is list and set(map(type, x)) <= {float, int}:
        row = as_floats(x, "an observation")
    else:
        row = as_numbers(x if hasattr(x, "__len__") and getattr(x, "shape", None) != () else [x]).ravel()
    if row.size != (size or row.size):
        raise ValueError(f"an observation must have {size} features, not {row.size}")
    return row


class Emission(Saveable, BaseEstimator):
    """The base of all emission families.

    A family holds settings only. Its parameters are passed to it as a dict of arrays, each with one
    entry for every state along its first axis, and they appear as attributes of the fitted model.

    To add a family, set ``letters`` and write :meth:`log_density`, :meth:`statistics`, :meth:`update`
    and :meth:`sample`. They are given ``X`` as floats of shape (n_steps, n_columns). Rows that are
    wholly missing never reach them, and a state that got no data keeps its parameters.

    Attributes
    ----------
    letters : dict
        Each parameter's name, which ends in an underscore, and its letter in ``params``.
    """

    letters: ClassVar[dict[str, str]]
    distributions: ClassVar[tuple[str, ...]] = ()  # parameters whose rows are probabilities
    surveyed: ClassVar[tuple[str, ...]] = ()  # what `_survey` may add to the parameters
    may_collapse: ClassVar[bool] = True  # if not, `_collapsed` is never asked
    hope: ClassVar[float] = 30  # a start is dropped if so many gains like its last would leave it behind
    looks_back: ClassVar[bool] = False  # whether a row's law depends on the rows before it

    def log_density(self, parameters: Parameters, X: np.ndarray) -> np.ndarray:
        """The log-likelihood of each row in each state, of shape (n_steps, n_states)."""
        raise NotImplementedError

    def statistics(self, parameters: Parameters, X: np.ndarray, posteriors: np.ndarray) -> Statistics:
        """A dict of sums over the rows, weighted by ``posteriors`` of shape (n_steps, n_states)."""
        raise NotImplementedError

    def update(self, parameters: Parameters, statistics: Statistics) -> Parameters:
        """The parameters that best fit the statistics. ``statistics["mass"]`` is each state's weight."""
        raise NotImplementedError

    def sample(self, parameters: Parameters, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One row drawn in each of these states."""
        raise NotImplementedError

    def starter(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Starter:
        """A function from a random generator to parameters that a fit may start from.

        By default it clusters the rows, and calls :meth:`statistics` and :meth:`update` with no
        parameters yet. Override it if they need some.
        """
        clusters = Clusters(X)

        def start(rng: np.random.Generator) -> Parameters:
            shares = clusters.shares(n_states, rng)
            statistics = self.statistics({}, clusters.rows, shares)
            return self.update({}, {"mass": shares.sum(axis=0), **statistics})

        return start

    def mean(self, parameters: Parameters) -> np.ndarray:
        """Each state's expected observation, of shape (n_states, n_columns). Forecasts need it."""
        raise NotImplementedError(f"{type(self).__name__} does not define its mean")

    def variance(self, parameters: Parameters) -> np.ndarray:
        """Each state's variance in each column, of shape (n_states, n_columns). Forecasts need it."""
        raise NotImplementedError(f"{type(self).__name__} does not define its variance")

    def n_parameters(self, parameters: Parameters) -> dict[str, int]:
        """How many free numbers each parameter holds, for AIC and BIC."""
        sizes = {name: np.size(parameters[name]) for name in self.letters}
        return sizes | {name: sizes[name] - len(parameters[name]) for name in self.distributions}

    # Reading data. These need overriding only for observations other than rows of numbers.

    def _read(
        self, parameters: Parameters, X: Any, lengths: Any, several: bool = False
    ) -> tuple[Any, Any, Columns]:
        """X as one array, the lengths of its sequences, and its column names. `several` says it is a list."""
        if type(X) is np.ndarray and X.ndim < 3 and not X.dtype.hasobject:
            return self._as_array(X), lengths, None
        X, lengths, names = split_or_keep(
            X, lengths, self._as_array, lambda items: several or self._holds_sequences(parameters, items)
        )
        check_columns(names, parameters.get("feature_names_in_"))
        return X, lengths, names

    def _holds_sequences(self, parameters: Parameters, X: Any) -> bool:
        return holds_numeric_sequences(X, self._n_columns(parameters))

    def _n_columns(self, parameters: Parameters) -> int | None:
        return parameters.get("n_features_in_")

    def _row_size(self, parameters: Parameters) -> int:
        """The least number of values in a row that `sample` draws."""
        return self._n_columns(parameters) or 1

    def _as_array(self, sequence: Any) -> np.ndarray:
        return as_numbers(sequence)

    def _survey(self, parameters: Parameters, X: np.ndarray) -> Parameters:
        """Parameters that are read off the training data, or must grow to take them in."""
        return {}

    def _witnesses(self, X: np.ndarray) -> np.ndarray:
        """The rows that a sample must include, for `_survey` and `starter` to find what they would in X."""
        return np.zeros(0, np.intp)

    def _encode(self, parameters: Parameters, X: np.ndarray, lengths: Any = None) -> np.ndarray:
        """What `_source` reads. A plain 2-D array comes here without passing `_as_array`."""
        return X

    def _encode_directly(self, parameters: Parameters, X: Any) -> tuple[np.ndarray, Any] | None:
        """The encoding of X and the lengths of its sequences, if there is a shorter way than `_read`."""
        return None

    # The steps of EM.

    def _checked(self, parameters: Parameters, n_states: int) -> Parameters:
        """The family's parameters as arrays, once they are found valid."""
        arrays = {name: as_floats(parameters[name], name) for name in self.letters}
        for name, array in arrays.items():
            if array.shape[:1] != (n_states,):
                raise ValueError(f"{name} must have length {n_states}, but has shape {array.shape}")
        return arrays

    def _valid(self, parameters: Parameters, n_states: int) -> Parameters:
        """As `_checked`, except within a fit, where they were checked at the start and have priors."""
        return parameters if "priors" in parameters else self._checked(parameters, n_states)

    def _priors(self, parameters: Parameters) -> tuple[Any, ...]:
        """Numbers, or arrays with the states first. `_maximise` finds them in ``parameters["priors"]``."""
        return ()

    def _source(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Source:
        parameters = parameters | self._checked(parameters, n_states)
        X = as_numbers(X)
        if np.isinf(X).any():
            raise ValueError(f"row {np.isinf(X).any(axis=1).argmax()} of X holds an infinity")
        if X.shape[1] != (self._n_columns(parameters) or X.shape[1]):
            raise ValueError(f"X has {X.shape[1]} features, but the model has {self._n_columns(parameters)}")
        seen = ~np.isnan(X).all(axis=1)
        name = f"{type(self).__name__}.log_density"
        if seen.all():
            return LogArray(self.log_density(parameters, X), n_states, name, len(X))
        logs = np.zeros((len(X), n_states))
        logs[seen] = self.log_density(parameters, X[seen])
        return LogArray(logs, n_states, name)

    def _gathered(self, parameters: Parameters, X: np.ndarray, source: Any) -> Statistics:
        """The statistics that an E-step left in the source."""
        seen = ~np.isnan(X).all(axis=1)
        X, posteriors = (X, source.posteriors) if seen.all() else (X[seen], source.posteriors[seen])
        return {"mass": posteriors.sum(axis=0), **self.statistics(parameters, X, posteriors)}

    def _maximise(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        """New values for the `free` parameters."""
        with np.errstate(divide="ignore", invalid="ignore"):
            updated = self.update(parameters, statistics)
        new = {name: np.array(updated[name], float) for name in self.letters if name in free}
        unused = ~has_mass(statistics["mass"])
        for name, array in new.items():
            array[unused] = parameters[name][unused]
        return new

    def _recentred(self, old: Parameters, new: Parameters, statistics: Statistics) -> Parameters:
        """New origins for the moments, if the update went so far from the `old` ones as to lose digits."""
        return {}

    def _implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        """Statistics of the same mass that would leave the parameters as they are; here, by sampling."""
        n_states, mass = len(statistics["mass"]), statistics["mass"]
        draws = max(IMPLYING_DRAWS // n_states, 4096)
        states = np.repeat(np.arange(n_states), draws)
        X = as_numbers(self.sample(parameters, states, np.random.default_rng(0)))
        parts = [
            self.statistics(parameters, X[states == state], np.tile(share / draws, (draws, 1)))
            for state, share in enumerate(np.diag(mass))
        ]
        return {"mass": mass} | {name: sum(part[name] for part in parts) for name in parts[0]}

    def _carried(self, statistics: Statistics, old: Parameters, new: Parameters) -> Statistics:
        """Statistics that were gathered under `old`, as they would stand under `new`."""
        return statistics

    # Choosing among fits.

    def _n_starts(self, n_states: int) -> int:
        return max(min(4 * (n_states - 1), 12 if n_states < 7 else 24), 1)

    def _has_every_column(self, X: np.ndarray) -> bool:
        return bool((~np.isnan(X)).any(axis=0).all())

    def _restarted(
        self, parameters: Parameters, states: list[int], X: np.ndarray, rng: np.random.Generator
    ) -> Parameters:
        """The family's parameters, with some `states` started afresh to share the rows X between them."""
        new = {name: np.array(parameters[name], float) for name in self.letters}
        if self._has_every_column(X):
            surveyed = {name: value for name, value in parameters.items() if name not in new}
            for name, value in self.starter(surveyed, X, len(states))(rng).items():
                new[name][states] = value
        return new

    def _trades(self, parameters: Parameters, state: int, other: int) -> list[Parameters]:
        """The family's parameters after each way in which two states could exchange parts."""
        return []

    def _order_keys(self, parameters: Parameters) -> np.ndarray:
        """Columns by which to sort the states, the first foremost."""
        if type(self).mean is not Emission.mean:
            return self.mean(parameters)
        return np.hstack([np.reshape(parameters[name], (len(parameters[name]), -1)) for name in self.letters])

    def _collapsed(self, parameters: Parameters) -> np.ndarray | bool:
        """The states that have shrunk onto single values, where the likelihood has no bound."""
        return False

    def _reader(self, parameters: Parameters, n_states: int) -> Reader:
        """A function from one observation to a source and the row of it that holds that observation."""
        return lambda x: (
            self._source(parameters, as_row(x, self._n_columns(parameters))[None], n_states),
            0,
        )


class CompiledEmission(Emission):
    """A family with a source of its own in ``hmmc._core``, which also gathers its statistics."""

    def log_density(self, parameters: Parameters, X: np.ndarray) -> np.ndarray:
        n_states = len(parameters[next(iter(self.letters))])
        return self._source(parameters, self._encode(parameters, X), n_states).log_likelihoods()

    def _n_columns(self, parameters: Parameters) -> int | None:
        name = next(iter(self.letters))
        shape = as_floats(parameters.get(name, ()), name).shape
        return shape[-1] if len(shape) > 1 else None

    def _reader(self, parameters: Parameters, n_states: int) -> Reader:
        row = np.zeros((1, self._n_columns(parameters) or 1))
        source, values = self._source(parameters, row, n_states), row[0]
        size, shape = values.size, values.shape

        def read(x: Any) -> tuple[Source, int]:
            if size == 1 and (isinstance(x, (float, np.integer)) or (type(x) is int and abs(x) < 1e308)):
                values[0] = x
                return source, 0
            if type(x) is not np.ndarray or x.shape != shape or x.dtype.kind not in "biuf":
                x = as_row(x, size)
            values[:] = x
            return source, 0

        return read
