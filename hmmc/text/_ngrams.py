"""Counting n-grams of states, and smoothing the counts into a chain that the decoder can follow.

State 0 is the boundary: it pads the start of a sequence, and ends it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hmmc._core.ngram_chain import pack
from hmmc._core.ngram_keys import Numbering
from hmmc.text._probabilities import quiet_log

BOUNDARY = 0
MAX_ORDER = 10


class Chain(NamedTuple):
    """Transition probabilities, in the decoder's layout."""

    contexts: np.ndarray
    moves: np.ndarray
    start_context: int


def count_ngrams(
    states: np.ndarray, bounds: np.ndarray, order: int, n_states: int
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct runs of `order` + 1 states, as rows, and their counts. Sequences lie between `bounds`."""
    padded = np.insert(states.astype(np.int64), np.repeat(bounds, order), BOUNDARY)
    windows = np.lib.stride_tricks.sliding_window_view(padded, order + 1)
    keys, n_keys = windows[:, 0], n_states
    for column in windows.T[1:]:
        if n_keys * n_states >= 2**63:
            keys, n_keys = Numbering().add(keys)[0], len(keys)
        keys, n_keys = keys * n_states + column, n_keys * n_states
    numbers, firsts = Numbering().add(keys)
    ngrams, counts = windows[firsts], np.bincount(numbers)
    real = (ngrams[:, -1] != BOUNDARY) | (ngrams[:, -2] != BOUNDARY)
    return ngrams[real].astype(np.int32), counts[real]


def check_ngrams(ngrams: np.ndarray, counts: np.ndarray, n_states: int) -> None:
    """Refuse counts that the compiled code, which trusts its indices, must not see."""
    if not (
        ngrams.dtype.kind == counts.dtype.kind == "i"
        and counts.itemsize == 8
        and ngrams.ndim == 2
        and 2 <= ngrams.shape[1] <= MAX_ORDER + 1
        and counts.shape == ngrams.shape[:1] != (0,)
        and 0 <= ngrams.min() <= ngrams.max() < n_states
        and 0 < counts.min() <= counts.max() < 2**40
    ):
        raise ValueError("the model's n-gram counts are invalid")


def additive_chain(bigrams: csr_array, pseudocount: float) -> Chain:
    """The first-order chain whose every move has `pseudocount` added to its count.

    Context 0 gives every state the weight 1, and context 1 + s, which follows state s, backs off to it.
    """
    n_states, seen = bigrams.shape[0], bigrams.tocoo()
    totals = bigrams.sum(axis=1) + pseudocount * n_states
    totals[BOUNDARY] -= pseudocount  # no sequence is empty
    if not totals.all():
        raise ValueError("the model's n-gram counts are invalid")
    log_backoffs = quiet_log(np.append(1, pseudocount / totals))
    log_probs = np.append(np.zeros(n_states), np.log((seen.data + pseudocount) / totals[seen.row]))
    sources = np.append(np.zeros(n_states, np.int64), seen.row + 1)
    states = np.append(np.arange(n_states), seen.col)
    parents = np.zeros(n_states + 1, np.int64)
    return Chain(*pack(n_states, parents, log_backoffs, sources, states, states + 1, log_probs), BOUNDARY + 1)


def smoothed_chain(
    ngrams: np.ndarray,
    counts: np.ndarray,
    n_states: int,
    smoothing: Sequence[tuple[float, float]],
    start_depth: int,
    classes: np.ndarray | None = None,
) -> Chain:
    """Interpolate each context with a shorter one, by power-law discounting (a Pitman-Yor estimate).

    `smoothing` has a (discount, strength) for each depth of context; the last serves all deeper ones.
    A move seen c times is counted c ** discount times in the parent context, and gives up `discount`
    times that. What is given up, plus `strength`, is spread as the parent would spread it.
    With `classes`, a context forgets its oldest state in two steps: first all but its class.
    A sequence starts in the context of `start_depth` boundaries.
    """

    def symbols_of(states: np.ndarray) -> list[np.ndarray]:
        return [states] if classes is None else [classes[states], states]

    columns = ngrams.T.astype(np.int64, order="C")
    tree = _ContextTree([symbols for column in columns[-2::-1] for symbols in symbols_of(column)], n_states)

    levels = []
    rows, states = np.arange(len(ngrams)), columns[-1]
    for depth in range(len(tree.paths) - 1, -1, -1):
        discount, strength = smoothing[min(depth, len(smoothing) - 1)]
        passed = counts**discount
        level = tree.paths[depth][rows], states, counts, discount * passed, strength
        if depth > 1:
            shorter, firsts = Numbering().add(tree.paths[depth - 1][rows] * n_states + states)
            rows, states = rows[firsts], states[firsts]
        else:  # the empty context has a move to every state
            shorter, rows, states = states, np.zeros(n_states, np.int64), np.arange(n_states)
        counts = np.bincount(shorter, passed, len(states))
        levels.append((*level, shorter))

    latest = symbols_of(np.arange(n_states))
    backoffs, probs, targets = np.ones(len(tree.parents)), np.full(n_states, 1 / n_states), tree.find(latest)
    moves = []
    for depth, (sources, states, counts, given_up, strength, shorter) in enumerate(reversed(levels)):
        totals = np.bincount(sources, counts)[sources] + strength
        backoffs[sources] = backoff = (np.bincount(sources, given_up)[sources] + strength) / totals
        probs, targets = (counts - given_up) / totals + backoff * probs[shorter], targets[shorter]
        if depth > 0:
            targets = tree.extend(targets, tree.oldest[sources], len(latest) + depth - 1)
        moves.append((sources, states, targets, np.log(probs)))

    packed = pack(n_states, tree.parents, np.log(backoffs), *map(np.concatenate, zip(*moves, strict=True)))
    start = tree.find([np.array([BOUNDARY])] * start_depth)
    return Chain(*packed, int(start[0]))


class _ContextTree:
    """The contexts that were seen, numbered by depth. A child adds one older symbol to its parent."""

    def __init__(self, history: list[np.ndarray], n_symbols: int) -> None:
        self.n_symbols = n_symbols
        self.numbering = Numbering()
        self.paths = [np.zeros(len(history[0]), np.int64)]  # each n-gram's context at each depth
        parents, oldest = [np.zeros(1, np.int64)], [np.zeros(1, np.int64)]
        for symbols in history:
            numbers, firsts = self.numbering.add(self.paths[-1] * n_symbols + symbols)
            parents.append(self.paths[-1][firsts])
            oldest.append(symbols[firsts])
            self.paths.append(numbers + 1)
        self.parents, self.oldest = np.concatenate(parents), np.concatenate(oldest)
        self.depths = np.repeat(np.arange(len(parents)), [len(level) for level in parents])

    def extend(self, contexts: np.ndarray, symbols: np.ndarray, depth: int) -> np.ndarray:
        """Lengthen each context that has this depth by its symbol, where the result was seen."""
        children = self.numbering.find(contexts * self.n_symbols + symbols) + 1
        return np.where((children > 0) & (self.depths[contexts] == depth), children, contexts)

    def find(self, history: list[np.ndarray]) -> np.ndarray:
        """The longest context that was seen of each history, whose latest symbol comes first."""
        contexts = np.zeros(len(history[0]), np.int64)
        for depth, symbols in enumerate(history):
            contexts = self.extend(contexts, symbols, depth)
        return contexts
