"""A family for each column, or group of columns."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmc._core.composite import Joint
from hmmc._core.source import Source
from hmmc._sequences import Columns, is_pandas
from hmmc.emissions._base import Emission, Parameters, Reader, Starter, Statistics


@dataclass(frozen=True)
class Encoded:
    """Each part's encoding of the same rows."""

    parts: list[np.ndarray]

    def __len__(self) -> int:
        return len(self.parts[0])

    @staticmethod
    def concatenate(batches: list["Encoded"]) -> "Encoded":
        return Encoded(
            [np.concatenate(parts) for parts in zip(*(each.parts for each in batches), strict=True)]
        )

    def __getitem__(self, rows: Any) -> "Encoded":
        return Encoded([part[rows] for part in self.parts])


class Part:
    """One family, and the translation between its names and the model's."""

    def __init__(self, key: Any, family: Any, number: int, first: int) -> None:
        self.key, self.family, self.number = key, family, number
        self.labels = list(key) if isinstance(key, tuple) else [key]
        if not self.labels or not all(type(label) in (str, int) for label in self.labels):
            raise ValueError(
                f"a key of emission must be a column's name or number, or a tuple of them: {key!r}"
            )
        if not isinstance(family, Emission) or isinstance(family, Mixed) or family.looks_back:
            raise ValueError(f"emission[{key!r}] must be a family such as Poisson(), not {family!r}")
        self.places = list(range(first, first + len(self.labels)))
        words = (f"x{label}" if isinstance(label, int) else label.strip("_") for label in self.labels)
        self.prefix = "_".join(words) + "_"

    def own(self, parameters: Parameters) -> Parameters:
        names = (*self.family.letters, *self.family.surveyed)
        found = {name: parameters[self.prefix + name] for name in names if self.prefix + name in parameters}
        shared = {"converged_": parameters["converged_"]} if "converged_" in parameters else {}
        if "priors" in parameters:
            shared["priors"] = parameters["priors"][self.number]
        return found | shared | {"n_features_in_": len(self.labels)}

    def named(self, own: Mapping[str, Any]) -> dict[str, Any]:
        return {self.prefix + name: value for name, value in own.items()}

    @contextmanager
    def blamed(self) -> Iterator[Emission]:
        try:
            yield self.family
        except ValueError as error:
            raise ValueError(f"emission[{self.key!r}]: {error}") from None


class Mixed(Emission):
    """Columns that are independent given the state, each from a family of its own.

    :class:`hmmc.HMM` makes one of a dict. A parameter takes its column's name as a prefix, as in
    ``rt_means_``; the column numbered 0 gives ``x0_means_``.

    Parameters
    ----------
    families : dict
        A family for each column's name, for each column's number, or for a tuple of either. Names
        select from a DataFrame, a dict or a structured array; a plain array holds those columns in order.
    """

    def __init__(self, families: Mapping[Any, Emission]) -> None:
        self.families = families

    def _parts(self) -> list[Part]:
        known = vars(self).get("_known")
        if known is None or known[0] != list(self.families.items()):
            parts: list[Part] = []
            for key, family in self.families.items():
                parts.append(Part(key, family, len(parts), parts[-1].places[-1] + 1 if parts else 0))
            labels = [label for part in parts for label in part.labels]
            if len(set(map(type, labels))) != 1 or len(set(labels)) < len(labels):
                raise ValueError(
                    "emission must list some columns, once each, and all by name or all by number"
                )
            if len({part.prefix for part in parts}) < len(parts):
                raise ValueError("two keys of emission would give their parameters the same names")
            known = self._known = list(self.families.items()), parts
        return known[1]

    def _labels(self) -> list[Any]:
        return [label for part in self._parts() for label in part.labels]

    def _merged(self, each: Callable[[Part], Mapping[str, Any]]) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for part in self._parts():
            with part.blamed():
                merged |= part.named(each(part))
        return merged

    @property
    def letters(self) -> dict[str, str]:  # type: ignore[override]
        return {
            part.prefix + name: each for part in self._parts() for name, each in part.family.letters.items()
        }

    @property
    def distributions(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(part.prefix + name for part in self._parts() for name in part.family.distributions)

    @property
    def surveyed(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(part.prefix + name for part in self._parts() for name in part.family.surveyed)

    @property
    def hope(self) -> float:  # type: ignore[override]
        return max(part.family.hope for part in self._parts())

    @property
    def may_collapse(self) -> bool:  # type: ignore[override]
        return any(part.family.may_collapse for part in self._parts())

    def log_density(self, parameters: Parameters, X: np.ndarray) -> np.ndarray:
        n_states = len(parameters[next(iter(self.letters))])
        return self._source(
            parameters, self._encode(parameters, self._as_array(X)), n_states
        ).log_likelihoods()

    def sample(self, parameters: Parameters, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        draws = np.hstack([part.family.sample(part.own(parameters), states, rng) for part in self._parts()])
        labels = self._labels()
        if isinstance(labels[0], str):
            return draws
        placed = np.full((len(draws), max(labels) + 1), np.nan, np.result_type(draws, float))
        placed[:, labels] = draws
        return placed

    def mean(self, parameters: Parameters) -> np.ndarray:
        return np.hstack([part.family.mean(part.own(parameters)) for part in self._parts()])

    def variance(self, parameters: Parameters) -> np.ndarray:
        return np.hstack([part.family.variance(part.own(parameters)) for part in self._parts()])

    def n_parameters(self, parameters: Parameters) -> dict[str, int]:
        return self._merged(lambda part: part.family.n_parameters(part.own(parameters)))

    def starter(self, parameters: Parameters, X: Any, n_states: int) -> Starter:
        """One part tells the states apart. The others begin alike in all of them, and follow its lead."""
        parts, varied, pooled = self._parts(), [], []
        for part, rows in zip(parts, X.parts, strict=True):
            with part.blamed() as family:
                varied.append(family.starter(part.own(parameters), rows, n_states))
                pooled.append(family.starter(part.own(parameters), rows, 1))
        turns: list[int] = []

        def start(rng: np.random.Generator) -> Parameters:
            turns.extend(() if turns else rng.permutation(len(parts) + 1))  # the last is for all to lead
            lead = turns.pop()
            new: Parameters = {}
            for place, part in enumerate(parts):
                if lead in (place, len(parts)):
                    new |= part.named(varied[place](rng))
                else:
                    alike = pooled[place](rng)
                    new |= part.named({name: alike[name].repeat(n_states, axis=0) for name in alike})
            return new

        return start

    # Reading data.

    def _read(
        self, parameters: Parameters, X: Any, lengths: Any, several: bool = False
    ) -> tuple[Any, Any, Columns]:
        """Columns are picked by name, so their order and any others do not matter."""
        if several or (isinstance(X, list | tuple) and len(X) and self._holds_sequences(parameters, X)):
            X = [self._as_array(sequence) for sequence in X]
        return *super()._read(parameters, X, lengths, several)[:2], None

    def _holds_sequences(self, parameters: Parameters, X: Any) -> bool:
        first = X[0]
        return isinstance(first, Mapping) or _field_names(first) is not None or np.ndim(first) > 1

    def _as_array(self, sequence: Any) -> np.ndarray:
        labels, names = self._labels(), _field_names(sequence)
        if isinstance(labels[0], str) and names is not None:
            if absent := [label for label in labels if label not in names]:
                raise ValueError(f"X lacks the column {absent[0]!r}; it has {list(names)}")
            return _side_by_side([sequence[label] for label in labels])
        if is_pandas(sequence) and sequence.ndim == 2:
            array = _side_by_side([column for _, column in sequence.items()])
        else:
            array = _plain(sequence)
        array = array[:, None] if array.ndim == 1 else array
        by_name = isinstance(labels[0], str)
        if array.ndim != 2 or (
            array.shape[1] != len(labels) if by_name else not 0 <= min(labels) <= max(labels) < array.shape[1]
        ):
            raise ValueError(
                f"X must have a row for each step and the columns {labels}, not shape {array.shape}"
            )
        return array

    def _columns(self, part: Part, X: np.ndarray) -> np.ndarray:
        columns = X.take(part.places if isinstance(part.labels[0], str) else part.labels, axis=1)
        return part.family._as_array(columns)

    def _survey(self, parameters: Parameters, X: np.ndarray) -> Parameters:
        return self._merged(lambda part: part.family._survey(part.own(parameters), self._columns(part, X)))

    def _witnesses(self, X: np.ndarray) -> np.ndarray:
        return np.unique(
            np.hstack([part.family._witnesses(self._columns(part, X)) for part in self._parts()])
        )

    def _encode(self, parameters: Parameters, X: np.ndarray, lengths: Any = None) -> Any:
        X, encoded = self._as_array(X), []
        for part in self._parts():
            with part.blamed() as family:
                encoded.append(family._encode(part.own(parameters), self._columns(part, X)))
        return Encoded(encoded)

    def _reader(self, parameters: Parameters, n_states: int) -> Reader:
        labels = self._labels()

        def read(x: Any) -> tuple[Source, int]:
            if x is None:
                x = [None] * (len(labels) if isinstance(labels[0], str) else max(labels) + 1)
            elif isinstance(labels[0], str) and (isinstance(x, Mapping) or (is_pandas(x) and x.ndim == 1)):
                x = {name: [value] for name, value in x.items()}
            row = self._as_array(x if _field_names(x) is not None else _plain(x).reshape(1, -1))
            if len(row) != 1:
                raise ValueError(f"an observation must be one row, not {len(row)}")
            return self._source(parameters, self._encode(parameters, row), n_states), 0

        return read

    # The steps of EM.

    def _checked(self, parameters: Parameters, n_states: int) -> Parameters:
        return self._merged(lambda part: part.family._checked(part.own(parameters), n_states))

    def _priors(self, parameters: Parameters) -> tuple[Any, ...]:
        return tuple(part.family._priors(part.own(parameters)) for part in self._parts())

    def _source(self, parameters: Parameters, X: Any, n_states: int) -> Source:
        sources = []
        for part, rows in zip(self._parts(), X.parts, strict=True):
            with part.blamed() as family:
                sources.append(family._source(part.own(parameters), rows, n_states))
        return Joint(sources)

    def _gathered(self, parameters: Parameters, X: Any, source: Any) -> Statistics:
        return {
            part.prefix: part.family._gathered(part.own(parameters), rows, own)
            for part, rows, own in zip(self._parts(), X.parts, source.parts, strict=True)
        }

    def _maximise(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        new: Parameters = {}
        for part in self._parts():
            own, chosen = (
                part.own(parameters),
                {name for name in part.family.letters if part.prefix + name in free},
            )
            new |= part.named(part.family._maximise(own, statistics[part.prefix], chosen))
        return new

    def _recentred(self, old: Parameters, new: Parameters, statistics: Statistics) -> Parameters:
        origins: Parameters = {}
        for part in self._parts():
            origins |= part.named(
                part.family._recentred(part.own(old), part.own(new), statistics[part.prefix])
            )
        return origins

    def _implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        return {
            part.prefix: part.family._implied(part.own(parameters), statistics[part.prefix])
            for part in self._parts()
        }

    def _carried(self, statistics: Statistics, old: Parameters, new: Parameters) -> Statistics:
        return {
            part.prefix: part.family._carried(statistics[part.prefix], part.own(old), part.own(new))
            for part in self._parts()
        }

    # Choosing among fits.

    def _n_starts(self, n_states: int) -> int:
        most = max(part.family._n_starts(n_states) for part in self._parts())
        return most if n_states == 1 else max(2 * most, len(self._parts()) + 1)

    def _has_every_column(self, X: Any) -> bool:
        return all(
            part.family._has_every_column(rows) for part, rows in zip(self._parts(), X.parts, strict=True)
        )

    def _order_keys(self, parameters: Parameters) -> np.ndarray:
        return np.hstack([part.family._order_keys(part.own(parameters)) for part in self._parts()])

    def _collapsed(self, parameters: Parameters) -> np.ndarray:
        return np.any(
            np.broadcast_arrays(*(p.family._collapsed(p.own(parameters)) for p in self._parts())), axis=0
        )


def _field_names(table: Any) -> Any:
    if isinstance(table, Mapping):
        return table.keys()
    return (
        table.columns if hasattr(table, "columns") else getattr(getattr(table, "dtype", None), "names", None)
    )


def _plain(values: Any) -> np.ndarray:
    """An array of floats if the values are all numbers, and otherwise of the objects that they are."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    array = np.asarray(values)
    if array.dtype.kind in "biuf":
        return array.astype(float, copy=False)
    return values.to_numpy(object, na_value=None) if is_pandas(values) else np.asarray(values, object)


def _side_by_side(columns: list[Any]) -> np.ndarray:
    arrays = [_plain(column) for column in columns]
    if any(array.shape != (arrays[0].size,) for array in arrays):
        raise ValueError("the columns of X must each hold one value for every step")
    return np.column_stack(arrays)
