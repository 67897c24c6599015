"""The Python side of the n-gram decoder: candidate tables, and batches on threads."""

from collections.abc import Callable
from itertools import chain
from operator import length_hint
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from hmmc._core.team import share
from hmmc._threads import thread_count

MIN_BATCH, MAX_BATCH = 4096, 65_536  # steps
N_BATCHES = 8  # enough to share out, and few enough that the garbage collector seldom wakes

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


def in_batches(
    work: Callable[[list[Any], int, bytearray], list[Result]], sequences: list[Any], n_jobs: int | None
) -> list[Result]:
    """Join the results of `work(batch, index of its first sequence, stop flag)`, run on threads."""
    stopped = bytearray(1)
    n_steps = sum(map(length_hint, sequences)) if len(sequences) > 1 else 0
    if n_steps <= MIN_BATCH:
        return work(sequences, 0, stopped)
    size = max(1, len(sequences) * min(max(n_steps // N_BATCHES, MIN_BATCH), MAX_BATCH) // n_steps)
    results: list[list[Result]] = [[]] * -(-len(sequences) // size)
    tickets = iter(range(len(results)))

    def take_batches() -> None:
        for ticket in tickets:
            if not stopped[0]:
                results[ticket] = work(sequences[ticket * size : (ticket + 1) * size], ticket * size, stopped)

    share(take_batches, min(thread_count(n_jobs), len(results)), lambda: stopped.__setitem__(0, 1))
    return list(chain.from_iterable(results))
