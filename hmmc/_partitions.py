"""Sequences that Dask holds. They stay with the workers, which run the same compiled passes on them.

Everything is a task of Dask's own graph, so any scheduler will do, and what a lost worker held is
made again from where it came.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hmmc._dataset import WINDOW, Dataset, make_dataset
from hmmc._sequences import Columns, check_columns
from hmmc.emissions._base import Emission, Parameters

Held = tuple[Dataset, Columns]  # a partition's rows as they were read, and their column names


def refuse(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise ValueError(
                f"{name} cannot be given with a Dask collection, which holds whole sequences alone"
            )


def _delayed(X: Any) -> list[Any]:
    return X.to_delayed() if hasattr(X, "npartitions") else list(X) if isinstance(X, list | tuple) else [X]


def _map(function: Callable[..., Any], partitions: dict[int, Any]) -> dict[int, Any]:
    """Lazily. The function goes whole, so that Dask does not search its arguments for collections."""
    from dask import delayed

    return {
        number: delayed(partial(_blaming, number, function), pure=False, traverse=False)(partition)
        for number, partition in partitions.items()
    }


def _blaming(number: int, function: Callable[..., Any], partition: Any) -> Any:
    try:
        return function(partition)
    except ValueError as error:
        error.args = (f"partition {number}: {error}",)
        raise


def _compute(partitions: dict[int, Any]) -> dict[int, Any]:
    from dask import compute

    return dict(zip(partitions, compute(*partitions.values(), optimize_graph=False), strict=True))


def _persist(partitions: dict[int, Any]) -> dict[int, Any]:
    from dask import persist

    return dict(zip(partitions, persist(*partitions.values()), strict=True))


def _read(family: Emission, parameters: Parameters, items: Any) -> Held | None:
    """A list holds sequences, and anything else is read as X is."""
    items = list(items) if isinstance(items, Iterator) else items
    several = isinstance(items, list | tuple)
    if several and not items:
        return None
    X, lengths, names = family._read(parameters, items, None, several)
    return make_dataset(X, lengths, None, None, 1), names


# Questions.


def _ask(model: Any, method: str, items: Any) -> list[Any]:
    """An answer for each sequence."""
    held = _read(model._family(), vars(model), items)
    if held is None:
        return []
    data = held[0]
    answers = getattr(model, method)(data.X, data.lengths)
    if method == "score_sequences":
        return answers.tolist()
    return np.split(answers, np.cumsum(data.lengths)[:-1])


def _score(model: Any, items: Any) -> tuple[float, int]:
    held = _read(model._family(), vars(model), items)
    return (0, 0) if held is None else (model.score(held[0].X, held[0].lengths), held[0].n_steps)


def ask_lazily(model: Any, method: str, X: Any) -> Any:
    """A bag with an answer for each sequence, from the model as it is now."""
    from dask.bag import from_delayed

    model._require_fitted()
    answers = _map(partial(_ask, copy.deepcopy(model), method), dict(enumerate(_delayed(X))))
    return from_delayed(list(answers.values()))


def score(model: Any, X: Any) -> tuple[float, int]:
    """The log-likelihood, and the number of steps."""
    model._require_fitted()
    scores, sizes = zip(
        *_compute(_map(partial(_score, model), dict(enumerate(_delayed(X))))).values(), strict=True
    )
    if not any(sizes):
        raise ValueError("there are no observations; pass at least one")
    return float(sum(scores)), sum(sizes)


# Fitting.


def _describe(family: Emission, held: Held | None) -> tuple[int, int, Columns, np.ndarray] | None:
    if held is None:
        return None
    data, names = held
    return data.n_steps, len(data.lengths), names, data.X[family._witnesses(data.X)]


def _sample(n_steps: int, may_cut: bool, held: Held) -> Dataset:
    return held[0].sample(n_steps, may_cut, np.random.default_rng(0))


def _encode(family: Emission, parameters: Parameters, held: Held) -> Dataset:
    return replace(held[0], X=family._encode(parameters, held[0].X, held[0].lengths))


class Unencoded:
    """The partitions, read and held, and the little of them that the client needs to set a fit up.

    That is a sample of about `n_steps` steps, and then rows that show every symbol.
    """

    def __init__(self, X: Any, family: Emission, given: Parameters, n_steps: int, may_cut: bool) -> None:
        held = _persist(_map(partial(_read, family, given), dict(enumerate(_delayed(X)))))
        found = {
            number: facts
            for number, facts in _compute(_map(partial(_describe, family), held)).items()
            if facts
        }
        if not found:
            raise ValueError("there are no observations; pass at least one")
        steps, sequences, names, witnesses = zip(*found.values(), strict=True)
        self.held, self.n_steps, self.n_sequences = (
            {number: held[number] for number in found},
            sum(steps),
            sum(sequences),
        )
        self.names = next((each for each in names if each is not None), None)
        for each in names:
            check_columns(each, self.names)

        stretch = min(self.n_steps / self.n_sequences, WINDOW if may_cut else np.inf)
        n_sampled = int(np.clip(n_steps // stretch, 1, len(found)))
        chosen = np.array(list(found))[np.linspace(0, len(found) - 1, n_sampled).round().astype(int)].tolist()
        sampling = _map(
            partial(_sample, n_steps // n_sampled, may_cut), {number: held[number] for number in chosen}
        )
        samples = list(_compute(sampling).values())
        self.sampled = np.concatenate([sample.lengths for sample in samples])
        extra = [rows for rows in witnesses if len(rows)]
        self.X = family._read({}, [sample.X for sample in samples] + extra, None, True)[0]
        self.lengths = np.append(self.sampled, np.ones(sum(map(len, extra)), np.intp))

    def encoded(self, family: Emission, parameters: Parameters, local: Dataset) -> "Partitions":
        """`local` is the encoding of `X` and `lengths`."""
        sample = Dataset(local.X[: self.sampled.sum()], self.sampled)
        held = _persist(_map(partial(_encode, family, parameters), self.held))
        return Partitions(held, self.n_steps, self.n_sequences, local.X, sample)


@dataclass
class Partitions:
    """What EM and the restarts need of a Dataset."""

    held: dict[int, Any]
    n_steps: int
    n_sequences: int
    X: np.ndarray  # rows from which to start the emissions
    at_hand: Dataset  # a sample

    states = None
    mean_weight = 1.0

    def each(self, function: Callable[[Dataset], Any]) -> list[Any]:
        return list(_compute(_map(function, self.held)).values())
