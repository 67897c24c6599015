"""What the families share whose columns are independent given the state."""

from collections.abc import Callable, Collection
from typing import Any, ClassVar

import numpy as np

from hmmc._core.checks import as_floats
from hmmc._core.linear import Linear
from hmmc._core.source import Source
from hmmc._sequences import as_numbers
from hmmc.emissions._base import CompiledEmission, Parameters, Reader, Starter, Statistics, as_row, has_mass
from hmmc.emissions._clusters import MOST_ROWS, Clusters, spread_rows

Rule = tuple[str, Callable[[np.ndarray], Any]]  # what values must be, and the test of that

FINITE: Rule = ("be finite", np.isfinite)
POSITIVE: Rule = ("be positive and finite", lambda values: (values >= 1e-290) & (values <= 1e290))
NOT_NEGATIVE: Rule = ("be finite and not negative", lambda values: (values >= 0) & (values <= 1e290))
PROBABILITY: Rule = ("lie between 0 and 1", lambda values: (values >= 0) & (values <= 1))

CACHED_ROWS = 8192
LEAST_PROBABILITY = 1e-12  # a fitted 0 would rule out every later event


def held_off_certainty(probabilities: np.ndarray, old: np.ndarray) -> np.ndarray:
    """Within LEAST_PROBABILITY of 0 or 1, unless they were closer before."""
    return probabilities.clip(np.minimum(old, LEAST_PROBABILITY), np.maximum(old, 1 - LEAST_PROBABILITY))


def moments(points: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and variance under each column of `shares`, which sum to 1."""
    means = shares.T @ points
    return means, np.array(
        [share @ (points - mean) ** 2 for share, mean in zip(shares.T, means, strict=True)]
    )


class Columnwise(CompiledEmission):
    """Every parameter has shape (n_states, n_columns), and so has the statistic "mass"."""

    rules: ClassVar[dict[str, Rule]]

    def _support(self) -> Rule:
        return "be finite; use NaN for a missing value", np.isfinite

    def _points(self, X: np.ndarray) -> np.ndarray:
        """Encoded rows as a start should cluster them, with NaN for what is missing."""
        raise NotImplementedError

    def _guess(self, parameters: Parameters, means: np.ndarray, variances: np.ndarray) -> Parameters:
        """Parameters under which the points would have about these moments."""
        raise NotImplementedError

    def _estimate(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        """The M-step, which may give anything where there is no mass."""
        raise NotImplementedError

    def _n_columns(self, parameters: Parameters) -> int | None:
        name = next(iter(self.letters))
        table = as_floats(parameters.get(name, ()), name)
        return table.shape[1] if table.ndim == 2 else None

    def _seen(self, X: np.ndarray) -> np.ndarray:
        return ~np.isnan(X)

    def _has_every_column(self, X: np.ndarray) -> bool:
        return bool(self._seen(X).any(axis=0).all())

    def starter(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Starter:
        rows = spread_rows(X, MOST_ROWS)
        if not self._seen(rows).all():
            rows = spread_rows(X[self._seen(X).any(axis=1)], MOST_ROWS)
        clusters = Clusters(self._points(rows) if len(rows) else rows)

        def start(rng: np.random.Generator) -> Parameters:
            shares = clusters.shares(n_states, rng)
            blur = rng.choice(
                [0, 0.1, 0.5]
            )  # overlapping states leave more for the order of the rows to decide
            shares = (1 - blur) * shares / shares.sum(axis=0) + blur / len(shares)
            return self._guess(parameters, *moments(clusters.filled, shares))

        return start

    def _encode(self, parameters: Parameters, X: np.ndarray, lengths: Any = None) -> np.ndarray:
        X, (rule, holds), expected = as_numbers(X), self._support(), self._n_columns(parameters)
        if expected not in (None, X.shape[1]):
            raise ValueError(f"X has {X.shape[1]} features, but the model is expecting {expected}")
        valid = holds(X)
        if not valid.all() and (wrong := ~(valid | np.isnan(X))).any():
            raise ValueError(
                f"row {wrong.any(axis=1).argmax()} of X holds {X[wrong][0]:g}; {type(self).__name__} "
                f"observations must {rule}"
            )
        return self._features(X)

    def _features(self, X: np.ndarray) -> np.ndarray:
        return X

    def _checked(self, parameters: Parameters, n_states: int) -> Parameters:
        arrays = {name: as_floats(parameters[name], name) for name in self.letters}
        n_columns = self._n_columns(arrays)
        for name, array in arrays.items():
            if array.shape != (n_states, n_columns) or not array.size:
                width = n_columns if array.ndim == 2 else "n_features"
                raise ValueError(f"{name} must have shape ({n_states}, {width}), not {array.shape}")
            rule, holds = self.rules[name]
            if not holds(array).all():
                raise ValueError(f"{name} must {rule}, but holds {array[~holds(array)][0]:g}")
        return arrays

    def _maximise(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        with np.errstate(all="ignore"):
            new = self._estimate(parameters, statistics, free)
        used = has_mass(statistics["mass"])
        return {name: np.where(used, new[name], parameters[name]) for name in new if name in free}

    def _reader(self, parameters: Parameters, n_states: int) -> Reader:
        return lambda x: (self._source(parameters, self._encode_one(parameters, x), n_states), 0)

    def _encode_one(self, parameters: Parameters, x: Any) -> np.ndarray:
        return self._encode(parameters, as_row(x, self._n_columns(parameters))[None])


class ExponentialFamily(Columnwise):
    """Its log density is linear in some features of each column, whose sums are the statistics.

    A row is encoded as a block of columns for each feature. The first is 1, unless the value is missing.
    """

    features: ClassVar[tuple[str, ...]]

    def _write_features(self, X: np.ndarray, *blocks: np.ndarray) -> None:
        """Fill each feature after the first. What a missing value gets does not matter."""
        raise NotImplementedError

    def _coefficients(self, parameters: Parameters) -> list[np.ndarray]:
        raise NotImplementedError

    def _blocks(self, X: np.ndarray) -> list[np.ndarray]:
        dims = X.shape[1] // len(self.features)
        return [X[:, first : first + dims] for first in range(0, X.shape[1], dims)]

    def _features(self, X: np.ndarray) -> np.ndarray:
        encoded = np.empty((len(X), len(self.features) * X.shape[1]))
        with np.errstate(divide="ignore", invalid="ignore"):
            for first in range(0, len(X), CACHED_ROWS):
                rows, out = X[first : first + CACHED_ROWS], encoded[first : first + CACHED_ROWS]
                out.fill(1)
                blocks, missing = self._blocks(out), np.isnan(rows)
                self._write_features(rows, *blocks[1:])
                for block in blocks if missing.any() else ():
                    block[missing] = 0
        return encoded

    def _seen(self, X: np.ndarray) -> np.ndarray:
        return self._blocks(X)[0] > 0

    def _source(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Source:
        with np.errstate(divide="ignore"):
            return Linear(np.concatenate(self._coefficients(self._valid(parameters, n_states)), axis=1), X)

    def _gathered(self, parameters: Parameters, X: np.ndarray, source: Any) -> Statistics:
        return dict(zip(self.features, self._blocks(source.totals), strict=True))

    def _reader(self, parameters: Parameters, n_states: int) -> Reader:
        row = self._encode_one(parameters, None)
        source = self._source(parameters, row, n_states)

        def read(x: Any) -> tuple[Source, int]:
            row[:] = self._encode_one(parameters, x)
            return source, 0

        return read
