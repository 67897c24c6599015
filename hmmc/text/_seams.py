"""The best path through one long sequence, by pieces on threads.

Now and then the beam narrows to a single hypothesis, and from there on the search depends on nothing but
its context. So where two overlapping pieces narrow to the same context at the same step, the path of the
first goes on as that of the second, exactly as in one search. Pieces that never do so are of no use.
"""

from functools import partial
from itertools import pairwise

import numpy as np

from hmmc._core.ngram_viterbi import best_states
from hmmc._threads import thread_count
from hmmc.text._ngrams import Chain
from hmmc.text._search import Lattice, in_batches

SHORTEST_PIECE, OVERLAP = 8192, 512  # steps
PIECES_PER_THREAD = 4


def path_by_pieces(chain: Chain, lattice: Lattice, beam: float, n_jobs: int | None) -> np.ndarray | None:
    """For one sequence, whose every path is possible. None means that it has to be searched whole."""
    n_steps = len(lattice.symbols)
    if n_steps < 2 * SHORTEST_PIECE or not beam or thread_count(n_jobs) == 1:
        return None
    n_pieces = min(n_steps // SHORTEST_PIECE, PIECES_PER_THREAD * thread_count(n_jobs)) // 2 * 2
    cuts = [n_steps * piece // n_pieces for piece in range(n_pieces + 1)]
    pieces = [lattice.symbols[first : end + OVERLAP] for first, end in pairwise(cuts)]
    found = in_batches(partial(_search, chain, lattice, beam), pieces, n_jobs)

    path = np.empty(n_steps, np.int32)
    path[: len(pieces[0])] = found[0][0]
    for cut, ((_, before), (states, after)) in zip(cuts[1:-1], pairwise(found), strict=True):
        seams = np.flatnonzero((before[-OVERLAP:] == after[:OVERLAP]) & (after[:OVERLAP] >= 0))
        if not len(seams):
            return None
        path[cut + seams[0] + 1 : cut + len(states)] = states[seams[0] + 1 :]
    return path


def _search(
    chain: Chain, lattice: Lattice, beam: float, pieces: list[np.ndarray], first: int, stopped: bytearray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each piece's path, and the context at each step where there was only one."""
    found = []
    for symbols in pieces:
        piece = lattice._replace(symbols=symbols, bounds=np.array([0, len(symbols)], np.int64))
        contexts = np.empty(len(symbols) + 1, np.int32)
        found.append((best_states(chain, piece, beam, stopped, contexts)[0], contexts[:-1]))
    return found
