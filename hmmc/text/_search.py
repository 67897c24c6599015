"""The Python side of the n-gram decoder: candidate tables, posteriors, and batches on threads."""

from collections.abc import Callable
from itertools import chain
from operator import length_hint
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from hmmc._core.ngram_search import Search
from hmmc._threads import share, thread_count
from hmmc.text._ngrams import Chain

BATCH_STEPS = 8192  # about two milliseconds of work, in arrays that stay in the cache

Result = TypeVar("Result")
SparseRows = tuple[np.ndarray, np.ndarray, np.ndarray]


class Lattice(NamedTuple):
    """Sequences of symbols. A table gives each symbol's candidate states and their log weights."""

    symbols: np.ndarray
    bounds: np.ndarray
    table: SparseRows
    extra_table: SparseRows  # for the symbols ~0, ~1, ...


def sparse_rows(matrix: csr_array) -> SparseRows:
    """A matrix in the types that the kernels expect."""
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(np.float64)


def candidate_table(weights: csr_array) -> SparseRows:
    """The table for positive emission weights, with a row for each symbol and a column for each state."""
    starts, states, values = sparse_rows(weights)
    order = np.lexsort((-values, np.repeat(np.arange(len(starts) - 1), np.diff(starts))))
    return starts, states[order], np.log(values[order])


def best_states(model: Chain, lattice: Lattice, beam: float, stopped: bytearray) -> tuple[np.ndarray, int]:
    """The Viterbi paths, end to end, and the index of the first impossible sequence or else -1."""
    symbols, bounds, table, extra_table = lattice
    return Search(model, table, extra_table, beam, stopped).decode(symbols, bounds)


def state_posteriors(
    model: Chain, lattice: Lattice, beam: float, stopped: bytearray
) -> tuple[SparseRows, np.ndarray]:
    """A row of posteriors for each step, and the log of each sequence's total weight."""
    symbols, bounds, table, extra_table = lattice
    search = Search(model, table, extra_table, beam, stopped)
    return search.smooth(symbols, bounds)


def in_batches(
    work: Callable[[list[Any], int, bytearray], list[Result]], sequences: list[Any], n_jobs: int | None
) -> list[Result]:
    """Join the results of `work(batch, index of its first sequence, stop flag)`, run on threads."""
    stopped = bytearray(1)
    n_steps = sum(map(length_hint, sequences)) if len(sequences) > 1 else 0
    if n_steps <= BATCH_STEPS:
        return work(sequences, 0, stopped)
    size = max(1, len(sequences) * BATCH_STEPS // n_steps)
    results: list[list[Result]] = [[]] * -(-len(sequences) // size)
    tickets = iter(range(len(results)))

    def take_batches() -> None:
        for ticket in tickets:
            if not stopped[0]:
                results[ticket] = work(sequences[ticket * size : (ticket + 1) * size], ticket * size, stopped)

    share(take_batches, min(thread_count(n_jobs), len(results)), lambda: stopped.__setitem__(0, 1))
    return list(chain.from_iterable(results))
