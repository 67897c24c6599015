"""A first-order model whose states have names, with start and end states."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmmc._arguments import check_choice
from hmmc._core.categorical import MISSING
from hmmc._estimators import CategoricalHMM
from hmmc._storage import Saveable
from hmmc.text._probabilities import normalised, quiet_log

START, END = "<S>", "<E>"
ROUNDING = 1e-3  # how far the sum of a row may be from 1


class Trellis(NamedTuple):
    """The result of :meth:`JsonModel.trellis`. The arrays have shape (n_words, n_states)."""

    log_forward: np.ndarray  #: log P(the words so far, and this state).
    log_viterbi: np.ndarray  #: The same, along the best path to this state only.
    path: list[Any]  #: The best path through the whole sentence, its end included.


class JsonModel(Saveable):
    """The model of :func:`read_json_model`. Its methods take one sentence, as a list of words.

    Parameters
    ----------
    states : list
        The states' names, without the start and the end.
    symbols : list of str
    transitions : array-like of shape (n_states + 1, n_states + 1)
        Row 0 is the start, and column 0 is the end. The states follow in order.
    emissions : array-like of shape (n_states, n_symbols)
    handle_unknown : {"error", "missing"}, default="error"
        What a word outside ``symbols`` is taken for. A missing one says nothing about the state.

    Examples
    --------
    >>> model = JsonModel(["N", "V"], ["fish"], [[0, 1, 0], [0.2, 0, 0.8], [0.6, 0.4, 0]], [[1], [1]])
    >>> model.predict(["fish", "fish", "fish"])
    ['N', 'V', 'N']
    """

    def __init__(
        self,
        states: Sequence[Hashable],
        symbols: Sequence[str],
        transitions: ArrayLike,
        emissions: ArrayLike,
        handle_unknown: str = "error",
    ) -> None:
        check_choice(handle_unknown, "handle_unknown", ("error", "missing"))
        self.states, self.symbols, self.handle_unknown = tuple(states), tuple(symbols), handle_unknown
        for name, items in ("states", self.states), ("symbols", self.symbols):
            if not items or len(set(items)) != len(items):
                raise ValueError(f"there must be some {name}, and none may be named twice")
        self.transitions = _distributions(transitions, "transitions", [START, *states], len(states) + 1)
        self.emissions = _distributions(emissions, "emissions", states, len(symbols))
        if not self.transitions[0, 1:].any() or not self.transitions[1:, 0].any():
            raise ValueError(f"some state must follow {START}, and some state must lead to {END}")

    def __repr__(self) -> str:
        return f"<JsonModel: {len(self.states)} states, {len(self.symbols)} symbols>"

    def predict(self, words: Iterable[str]) -> list[Any]:
        """The names of the states on the likeliest path. An impossible sentence raises a ValueError."""
        return self.decode(words)[1]

    def decode(self, words: Iterable[str]) -> tuple[float, list[Any]]:
        """The log-probability of the likeliest path from start to end with these words, and that path."""
        if not len(codes := self._codes(words)):
            if not self.transitions[0, 0]:
                raise ValueError("the empty sentence is impossible in this model")
            return self.score([]), []
        log_prob, path = self._coded_hmm.decode(codes)
        return log_prob + self._log_begins(), [self.states[state] for state in path.tolist()]

    def score(self, words: Iterable[str]) -> float:
        """The log-probability of the sentence, which includes its ending where it does."""
        if not len(codes := self._codes(words)):
            return float(quiet_log(self.transitions[0, 0] / self.transitions[0].sum()))
        return self._coded_hmm.score(codes) + self._log_begins()

    def forward(self, words: Iterable[str]) -> list[dict[Any, float]]:
        """The forward beliefs: for each word, P(state | the words up to it), by the state's name."""
        beliefs = self._coded_hmm.filter_proba(codes).tolist() if len(codes := self._codes(words)) else []
        return [dict(zip(self.states, row, strict=True)) for row in beliefs]

    def trellis(self, words: Iterable[str]) -> Trellis:
        """The forward and Viterbi scores of every node, as they are worked by hand."""
        words = _as_words(words)
        moves, emissions = quiet_log(normalised(self.transitions)), normalised(self.emissions)
        evidence = [
            0.0 if code is None else quiet_log(emissions[:, code]) for code in map(self._index.get, words)
        ]

        def scores(combine: Callable[..., np.ndarray]) -> np.ndarray:
            rows, arriving = np.empty((len(words), len(self.states))), moves[0, 1:]
            for row, log_emission in zip(rows, evidence, strict=True):
                row[:] = arriving + log_emission
                arriving = combine(row[:, None] + moves[1:, 1:], axis=0)
            return rows

        return Trellis(scores(np.logaddexp.reduce), scores(np.max), self.predict(words))

    def to_hmm(self) -> CategoricalHMM:
        """The same model of sentences that are not empty, with state i standing for ``states[i]``."""
        hmm = self._new_hmm()
        hmm.symbols_ = np.fromiter(self.symbols, object)
        return hmm

    def _new_hmm(self) -> Any:
        hmm: Any = CategoricalHMM(
            len(self.states), end_state=True, init_params="", handle_unknown=self.handle_unknown
        )
        moves = self.transitions[1:, 1:]  # a state that always ends has none, and any row will do
        hmm.startprob_ = normalised(self.transitions[0, 1:])
        hmm.transmat_ = normalised(np.where(moves.any(axis=1, keepdims=True), moves, 1))
        hmm.endprob_ = normalised(self.transitions)[1:, 0].copy()
        hmm.emissionprob_ = normalised(self.emissions)
        return hmm

    @cached_property
    def _index(self) -> dict[str, int]:
        return {symbol: code for code, symbol in enumerate(self.symbols)}

    @cached_property
    def _coded_hmm(self) -> CategoricalHMM:
        return self._new_hmm()  # with symbols_, each call would index the whole vocabulary again

    def _codes(self, words: Iterable[str]) -> np.ndarray:
        words = _as_words(words)
        if self.handle_unknown == "error" and (
            unknown := [word for word in words if word not in self._index]
        ):
            raise ValueError(f"the model has no word {unknown[0]!r:.60}: see handle_unknown")
        return np.array([self._index.get(word, MISSING) for word in words], np.int64)[:, None]

    def _log_begins(self) -> float:
        return float(np.log(self.transitions[0, 1:].sum() / self.transitions[0].sum()))


def _as_words(words: Iterable[str]) -> list[str]:
    listed = list(words)
    if isinstance(words, str) or not all(isinstance(word, str) for word in listed):
        raise TypeError("expected one sentence, as a list of words")
    return listed


def _distributions(rows: ArrayLike, name: str, row_names: Sequence[Hashable], n_columns: int) -> np.ndarray:
    matrix = np.array(rows, np.float64)
    if matrix.shape != (len(row_names), n_columns) or not ((matrix >= 0) & (matrix <= 1)).all():
        raise ValueError(f"{name} must be a {len(row_names)} by {n_columns} matrix of probabilities")
    for row_name, total in zip(row_names, matrix.sum(axis=1), strict=True):
        if abs(total - 1) > ROUNDING:
            raise ValueError(f"the {name} from {row_name!r} sum to {total:g}, not to 1")
    matrix.flags.writeable = False
    return matrix
