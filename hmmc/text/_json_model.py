"""A first-order model whose states have names, with start and end states."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmmc._arguments import check_choice
from hmmc._core.checks import as_floats
from hmmc._core.passes import ImpossibleSequence, Problem
from hmmc._core.source import LogArray
from hmmc._core.sparse_chain import chain_for
from hmmc._core.text_tokens import flatten, named_rows
from hmmc._estimators import CategoricalHMM
from hmmc._storage import Saveable
from hmmc.text._probabilities import normalised, quiet_log

START, END = "<S>", "<E>"
UNKNOWN, ENDING = -2, -1  # the codes of any other word, and of the end of a sentence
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
        self.states, self.symbols, self.handle_unknown = tuple(states), tuple(symbols), handle_unknown
        for name, items in ("states", self.states), ("symbols", self.symbols):
            if not items or len(set(items)) != len(items):
                raise ValueError(f"there must be some {name}, and none may be named twice")
        self.transitions = _distributions(
            transitions, "transitions", [START, *self.states], len(self.states) + 1
        )
        self.emissions = _distributions(emissions, "emissions", self.states, len(self.symbols))
        if not self.transitions[0, 1:].any() or not self.transitions[1:, 0].any():
            raise ValueError(f"some state must follow {START}, and some state must lead to {END}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "handle_unknown":
            check_choice(value, name, ("error", "missing"))
        elif name in ("states", "symbols", "transitions", "emissions") and name in vars(self):
            raise AttributeError(f"{name} cannot be changed: make a new JsonModel")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.states, self.symbols, self.transitions, self.emissions, self.handle_unknown)

    def __repr__(self) -> str:
        return f"<JsonModel: {len(self.states)} states, {len(self.symbols)} symbols>"

    def predict(self, words: Iterable[str]) -> list[Any]:
        """The names of the states on the likeliest path. An impossible sentence raises a ValueError."""
        return self.decode(words)[1]

    def decode(self, words: Iterable[str]) -> tuple[float, list[Any]]:
        """The log-probability of the likeliest path from start to end with these words, and that path."""
        codes = self._codes(words)
        try:
            log_prob, path = self._pose([*codes, ENDING]).viterbi()
        except ImpossibleSequence as error:
            raise ImpossibleSequence(f"{error}; step {len(codes)} is the end of the sentence") from None
        return log_prob, [self.states[state - 1] for state in path[:-1].tolist()]

    def score(self, words: Iterable[str]) -> float:
        """The log-probability of the sentence, which includes its ending where it does."""
        return self._pose([*self._codes(words), ENDING]).score()

    def forward(self, words: Iterable[str]) -> list[dict[Any, float]]:
        """The forward beliefs: for each word, P(state | the words up to it), by the state's name."""
        codes = self._codes(words)
        return named_rows(self._zeros, self._pose(codes).filter()[1][:, 1:]) if codes else []

    def trellis(self, words: Iterable[str]) -> Trellis:
        """The forward and Viterbi scores of every node, as they are worked by hand."""
        words = _as_words(words)
        moves, evidence = quiet_log(self._moves), self._log_evidence[self._codes(words), 1:]

        def scores(combine: Callable[..., np.ndarray]) -> np.ndarray:
            rows, arriving = np.empty((len(words), len(self.states))), moves[0, 1:]
            for row, log_emission in zip(rows, evidence, strict=True):
                row[:] = arriving + log_emission
                arriving = combine(row[:, None] + moves[1:, 1:], axis=0)
            return rows

        return Trellis(scores(np.logaddexp.reduce), scores(np.max), self.predict(words))

    def to_hmm(self) -> CategoricalHMM:
        """The same model of sentences that are not empty, with state i standing for ``states[i]``."""
        hmm: Any = CategoricalHMM(
            len(self.states), end_state=True, init_params="", handle_unknown=self.handle_unknown
        )
        moves = self.transitions[1:, 1:]  # a state that always ends has none, and any row will do
        hmm.startprob_ = normalised(self.transitions[0, 1:])
        hmm.transmat_ = normalised(np.where(moves.any(axis=1, keepdims=True), moves, 1))
        hmm.endprob_ = normalised(self.transitions)[1:, 0].copy()
        hmm.emissionprob_ = normalised(self.emissions)
        hmm.symbols_ = np.fromiter(self.symbols, object)
        return hmm

    @cached_property
    def _index(self) -> dict[str, int]:
        return {symbol: code for code, symbol in enumerate(self.symbols)}

    @cached_property
    def _zeros(self) -> dict[Any, float]:
        return dict.fromkeys(self.states, 0.0)

    @cached_property
    def _moves(self) -> np.ndarray:
        return normalised(self.transitions)

    @cached_property
    def _log_evidence(self) -> np.ndarray:
        """A row for each symbol, then for UNKNOWN and ENDING. State 0 is the end, and emits only the last."""
        table = np.zeros((len(self.symbols) + 2, len(self.states) + 1))
        table[:UNKNOWN, 1:], table[UNKNOWN, 1:], table[ENDING, 0] = normalised(self.emissions).T, 1, 1
        return quiet_log(table)

    @cached_property
    def _per_thread(self) -> threading.local:
        """A chain takes longer to lay out than a sentence takes to decode, and serves one call at a time."""
        return threading.local()

    def _pose(self, codes: list[int]) -> Problem:
        if (chain := getattr(self._per_thread, "chain", None)) is None:
            chain = self._per_thread.chain = chain_for(self._moves[0], self._moves)
        return Problem(chain, LogArray(self._log_evidence.take(codes, 0), chain.n_states), None, None)

    def _codes(self, words: Iterable[str]) -> list[int]:
        words = _as_words(words)
        codes = list(map(self._index.get, words, repeat(UNKNOWN)))
        if self.handle_unknown == "error" and UNKNOWN in codes:
            raise ValueError(f"the model has no word {words[codes.index(UNKNOWN)]!r:.60}: see handle_unknown")
        return codes


def _as_words(words: Iterable[str]) -> list[str]:
    listed, _ = flatten([words])
    if not all(map(isinstance, listed, repeat(str))):
        raise TypeError("expected one sentence, as a list of words")
    return listed


def _distributions(rows: ArrayLike, name: str, row_names: Sequence[Hashable], n_columns: int) -> np.ndarray:
    matrix = as_floats(rows, name).copy()
    if matrix.shape != (len(row_names), n_columns) or not ((matrix >= 0) & (matrix <= 1)).all():
        raise ValueError(f"{name} must be a {len(row_names)} by {n_columns} matrix of probabilities")
    for row_name, total in zip(row_names, matrix.sum(axis=1), strict=True):
        if abs(total - 1) > ROUNDING:
            raise ValueError(f"the {name} from {row_name!r} sum to {total:g}, not to 1")
    matrix.flags.writeable = False
    return matrix
