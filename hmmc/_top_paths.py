"""The k best paths, from one Viterbi pass.

Read from its end, any path takes the best back-pointer except at a few detours, and each detour
loses a known amount. So the next best path is always an earlier one with one more detour, placed
before all of its others.
"""

import heapq
from itertools import count

import numpy as np

from hmmc._core.passes import Problem
from hmmc._memory import require_memory

BLOCK = 1 << 20  # entries of the table of losses that exist at once


def top_paths(problem: Problem, k: int) -> tuple[np.ndarray, np.ndarray]:
    best, path, delta = problem.viterbi_scores()
    chain, n_steps = problem.chain, len(path)

    def scores(path: np.ndarray, first: int, stop: int) -> np.ndarray:
        """For these steps, the score of each state as the one before the path's next."""
        last = min(stop, n_steps - 1)
        moves = chain.log_moves_into(first, path[first + 1 : last + 1])
        return delta[first:stop] + np.pad(moves, [(0, stop - last), (0, 0)])

    def detours(path: np.ndarray, stop: int, n: int) -> list[tuple[float, int, int]]:
        """The n that lose least, before step `stop`: (loss, step, state)."""
        found, steps = [], max(1, BLOCK // chain.n_states)
        for first in range(0, stop, steps):
            table = scores(path, first, min(first + steps, stop))
            taken = np.arange(len(table)), path[first : first + len(table)]
            losses = np.maximum(table[taken][:, None] - table, 0)
            losses[taken] = np.inf
            for place in np.argpartition(losses, min(n, losses.size) - 1, axis=None)[:n].tolist():
                step, state = divmod(place, chain.n_states)
                found.append((float(losses[step, state]), first + step, state))
        return [detour for detour in heapq.nsmallest(n, found) if detour[0] < np.inf]

    paths, log_probs, stop = [path], [best], n_steps
    waiting: list[tuple[float, int, np.ndarray, int, int]] = []
    tie_breaker = count()
    while len(paths) < k:
        for loss, step, state in detours(paths[-1], stop, k - len(paths)):
            heapq.heappush(waiting, (loss - log_probs[-1], next(tie_breaker), paths[-1], step, state))
        n_paths = min(k, len(paths) + len(waiting))  # at least so many will be returned
        require_memory(16 * n_steps * n_paths + 150 * len(waiting), "the best {} paths", k)
        if not waiting:
            break
        cost, _, parent, stop, state = heapq.heappop(waiting)
        path = parent.copy()
        path[stop] = state
        for step in range(stop - 1, -1, -1):
            path[step] = scores(path, step, step + 1).argmax()
            if path[step] == parent[step]:  # from here back the parent follows the same pointers
                break
        paths.append(path)
        log_probs.append(-cost)
    return np.array(log_probs), np.array(paths)
