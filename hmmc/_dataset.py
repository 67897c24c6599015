"""Training data: encoded observations, with whatever is known about their sequences and states."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from hmmc._core.checks import as_bounds, as_floats
from hmmc._known_states import as_states

WINDOW = 512  # steps in each stretch that a subsample takes from a long sequence


@dataclass
class Dataset:
    X: np.ndarray
    lengths: np.ndarray
    states: np.ndarray | None = None  # MISSING where unknown
    weights: np.ndarray | None = None  # positive, one for each sequence
    covariates: np.ndarray | None = None  # centred

    @property
    def n_sequences(self) -> int:
        return len(self.lengths)

    @property
    def n_steps(self) -> int:
        return len(self.X)

    @property
    def mean_weight(self) -> float:
        return 1.0 if self.weights is None else float(self.weights @ self.lengths / self.n_steps)

    @property
    def at_hand(self) -> "Dataset":
        """What can be read without asking another machine."""
        return self

    def each(self, function: Callable[["Dataset"], Any]) -> list[Any]:
        """The function's result for each partition of the data. Here there is only one."""
        return [function(self)]

    def equal_segments(self, n: int) -> np.ndarray:
        """For each step, which of n equal parts of its sequence it lies in."""
        return _places(self.lengths) * n // np.repeat(self.lengths, self.lengths)

    def select(self, sequences: np.ndarray) -> "Dataset":
        lengths, firsts = self.lengths[sequences], (np.cumsum(self.lengths) - self.lengths)[sequences]
        return self.stretches(firsts, lengths, sequences)

    def stretches(self, firsts: np.ndarray, lengths: np.ndarray, sequences: np.ndarray) -> "Dataset":
        """Runs of steps from these `sequences`, as sequences of their own."""
        rows = np.repeat(firsts, lengths) + _places(lengths)
        states = None if self.states is None else self.states[rows]
        weights = None if self.weights is None else self.weights[sequences]
        covariates = None if self.covariates is None else self.covariates[rows]
        return Dataset(self.X[rows], lengths, states, weights, covariates)

    def in_windows(self) -> "Dataset":
        """The same steps, with long sequences cut into short ones."""
        parts = np.maximum(self.lengths // WINDOW, 1)
        size, extra = np.divmod(self.lengths.repeat(parts), parts.repeat(parts))
        weights = None if self.weights is None else self.weights.repeat(parts)
        return Dataset(self.X, size + (_places(parts) < extra), self.states, weights, self.covariates)

    def pick(self, n_steps: int, order: np.ndarray) -> np.ndarray:
        """As many of the sequences in `order`, from the first on, as hold `n_steps` steps."""
        return np.sort(order[: np.searchsorted(np.cumsum(self.lengths[order]), n_steps) + 1])

    def sample(self, n_steps: int, may_cut: bool, rng: np.random.Generator) -> "Dataset":
        """About `n_steps` steps at random: whole sequences, or windows if `may_cut`."""
        pieces = self.in_windows() if may_cut else self
        return pieces.select(pieces.pick(n_steps, rng.permutation(pieces.n_sequences)))


def joined(parts: list[Dataset]) -> Dataset:
    """The sequences of them all. An encoding that is not an array brings its own `concatenate`."""

    def end_to_end(name: str) -> Any:
        arrays = [getattr(part, name) for part in parts]
        return None if arrays[0] is None else getattr(arrays[0], "concatenate", np.concatenate)(arrays)

    return Dataset(*(end_to_end(field.name) for field in fields(Dataset)))


def _places(lengths: np.ndarray) -> np.ndarray:
    """A count from 0 through each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def make_dataset(
    X: np.ndarray, lengths: Any, y: Any, weights: Any, n_states: int, covariates: np.ndarray | None = None
) -> Dataset:
    bounds = as_bounds(lengths, len(X))
    lengths = bounds[1:] - bounds[:-1]
    states = None if y is None else as_states(y, lengths, n_states)
    if weights is None:
        return Dataset(X, lengths, states, None, covariates)
    weights = as_floats(weights, "sample_weight")
    if weights.shape != lengths.shape:
        raise ValueError(f"sample_weight must hold one weight for each of the {len(lengths)} sequences")
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise ValueError("sample_weight must be finite and not negative, and not all weights may be zero")
    data = Dataset(X, lengths, states, weights, covariates)
    return data if weights.all() else data.select(np.flatnonzero(weights))
