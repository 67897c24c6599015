"""Finding the best optimum: starts race on a subsample, and the winner is repaired and run to the end.

With many states, even the best start tends to spend two states on one regime and one on two. EM
cannot undo that. A repair does: it frees the state that is least missed, and splits another in two.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hmmc._arguments import Seed, as_generator
from hmmc._core.categorical import MISSING
from hmmc._core.passes import Problem
from hmmc._core.source import LogArray
from hmmc._dataset import Dataset, joined
from hmmc._em import UNSEEN, Learner, Run, pose
from hmmc._memory import require_memory
from hmmc._monitor import ConvergenceMonitor
from hmmc._sparse import row_sums
from hmmc._sparse_transitions import SparseTransitions
from hmmc._surprises import find_surprises
from hmmc._transitions import Transitions
from hmmc.emissions._base import Parameters

HEATS = {6: 3, 20: 8}  # after this many iterations, at most one in this many of the starts goes on
LONGEST_RACE = 100  # iterations
TRIAL_STEPS = 8192  # of the subsample, at least
TRIAL_STEPS_PER_STATE = 800
TRIAL_TOLERANCE = 0.01
REVIVAL = 0.01  # of an even share, for whatever the race has all but ruled out
STARTS_PER_FAILURE = 6  # so many starts buy one repair that does not help
MOST_REPAIRS = 10  # also the most states that one repair tries to free, or to split


def trial_size(transitions: Transitions, given: Parameters) -> tuple[int, bool]:
    """The steps on which starts race, and whether those may be windows.

    A window begins and ends in mid-sequence, which only a chain that we start ourselves allows.
    """
    may_cut = transitions.may_cut and not transitions.has_end and given.keys().isdisjoint(transitions.letters)
    return max(TRIAL_STEPS, TRIAL_STEPS_PER_STATE * transitions.n_states), may_cut


@dataclass
class Search:
    learner: Learner
    given: Parameters  # what every start shares
    n_iter: int
    new_monitor: Callable[[], ConvergenceMonitor]
    on_step: Callable[[float], object]

    def best_run(self, data: Dataset, n_init: int | None, seed: Seed, more_to_come: bool) -> Run:
        learner, family = self.learner, self.learner.family
        if self.given.keys() >= {*family.letters, *learner.transitions.letters}:
            return self._finish(learner.checked(self.given), data)
        rng = as_generator(seed)
        all_known = data.states is not None and (data.states != MISSING).all()
        if all_known or self.n_iter == 0 or self.given.keys() >= family.letters.keys():
            n_init = 1
        starts = list(self._starts(data, n_init or family._n_starts(learner.transitions.n_states), rng))
        symmetric = data.states is None and self._treats_states_alike(starts[0])
        best = self._finish(self._choose(starts, data, symmetric, rng) if starts[1:] else starts[0], data)
        if more_to_come or data.states is not None:
            best.parameters = learner.revived(best.parameters, starts[0], REVIVAL if more_to_come else UNSEEN)
        if symmetric:
            best.parameters = self._in_order(best.parameters)
        return best

    def _starts(self, data: Dataset, n_init: int, rng: np.random.Generator) -> Iterator[Parameters]:
        family, transitions = self.learner.family, self.learner.transitions
        has_emissions = self.given.keys() >= family.letters.keys()
        n_states, request = transitions.n_states, "fitting {} states from {} starts"
        if "transmat_" not in self.given and not isinstance(transitions, SparseTransitions):
            require_memory(8 * n_states**2 * (n_init + 2), request, n_states, n_init)
        starter = None if has_emissions else family.starter(self.given, data.X, transitions.n_states)
        guide, local = data.states, data.at_hand
        if guide is None and transitions.runs_left_to_right(self.given):
            guide = local.equal_segments(transitions.n_states)
        for attempt in range(n_init):
            start = transitions.start(attempt, rng)
            if starter:
                start |= starter(rng)
            if starter and guide is not None and attempt % 2 == 0:
                for state in range(transitions.n_states):
                    start |= family._restarted(self.given | start, [state], local.X[guide == state], rng)
            if attempt == 0:
                size = sum(getattr(start[name], "nbytes", 0) for name in start.keys() - self.given.keys())
                require_memory(size * (n_init + 2), request, n_states, n_init)
            yield self.learner.checked(start | self.given)

    def _choose(
        self, starts: list[Parameters], data: Dataset, symmetric: bool, rng: np.random.Generator
    ) -> Parameters:
        """The parameters from which the final run sets out."""
        learner, transitions = self.learner, self.learner.transitions
        # A few sequences would settle on their first states early, and for good.
        held = {"startprob_"} if data.n_sequences <= transitions.n_states else set()
        trial = replace(self, learner=replace(learner, free=learner.free - held))
        repairable = symmetric and transitions.n_states > 2 and learner.free >= learner.family.letters.keys()

        def winner_on(sample: Dataset) -> Parameters:
            best = trial._race(starts, sample)
            if repairable:
                best = trial._repaired(best, sample, len(starts) // STARTS_PER_FAILURE, rng)
            return learner.revived(best.parameters, starts[0], REVIVAL)

        size, may_cut = trial_size(transitions, self.given)
        local = data.at_hand
        if local is data and data.n_steps <= 1.5 * size:
            return winner_on(data)
        learner.expect(starts[0], data)  # so that an error names a row of the data, not of a sample
        sample = local.sample(size, may_cut, rng) if local is data else local
        finalists = [winner_on(sample)]
        if surprises := find_surprises(learner, finalists[0], data, sample, size // 4, may_cut):
            finalists.append(winner_on(joined([sample, surprises])))
        return trial._race(finalists, data).parameters

    def _race(self, starts: list[Parameters], data: Dataset, champion: Run | None = None) -> Run:
        """The best run from these starts, or the `champion` if none beats it."""
        tol = TRIAL_TOLERANCE * data.mean_weight
        runs = [Run(start, ConvergenceMonitor(tol, self.n_iter)) for start in starts]
        best = champion or runs[0]
        for iteration in range(min(3, self.n_iter), min(LONGEST_RACE, self.n_iter) + 1):
            for run in runs:
                if not run.monitor.converged:
                    run.climb(self.learner, data, iteration, self.on_step)
                    run.spikes = self._count_spikes(run)
            runs.sort(key=self._merit, reverse=True)
            if iteration in HEATS:
                runs = runs[: math.ceil(len(starts) / HEATS[iteration])]
            best = max([champion, *runs] if champion else runs, key=self._merit)
            lead, hope = self._merit(best), self.learner.family.hope
            runs = [run for run in runs if self._merit(run, hope * run.last_gain) >= lead]
            if all(run.monitor.converged for run in runs):
                break
        return best

    def _repaired(self, best: Run, data: Dataset, patience: int, rng: np.random.Generator) -> Run:
        failures = 0
        for _ in range(MOST_REPAIRS):
            repairs = self._repairs(best, failures, data, rng)
            winner = self._race(repairs, data, best) if repairs else best
            helped = self._merit(winner) > self._merit(best, margin=data.mean_weight)
            best, failures = winner, 0 if helped else failures + 1
            if not helped and failures >= min(patience, self.learner.transitions.n_states):
                break
        return best

    def _repairs(self, run: Run, rank: int, data: Dataset, rng: np.random.Generator) -> list[Parameters]:
        """Starts in which one state takes over half of another. The state of `rank` 0 is least missed."""
        learner, family, n_states = self.learner, self.learner.family, self.learner.transitions.n_states
        even = {name: np.ones_like(run.parameters[name]) for name in (*learner.free, *family.letters)}
        base = learner.revived(run.parameters, even, REVIVAL) | learner.transitions.start(0, rng)
        logs = family._source(base, data.X, n_states).log_likelihoods()

        def without(state: int) -> Problem:
            others = np.where(np.arange(n_states) == state, -np.inf, logs)
            return pose(
                base, LogArray(others, n_states), data.lengths, learner.n_jobs, covariates=data.covariates
            )

        by_use = run.moves.sum(axis=1).argsort().tolist()
        scores = [(without(state).score(), state) for state in by_use[:MOST_REPAIRS]]
        score, freed = sorted(scores, reverse=True)[rank]
        if score == -np.inf:
            return []
        _, path = without(freed).viterbi()
        changes = [
            family._restarted(base, [state, freed], data.X[path == state], rng)
            for state in by_use[-MOST_REPAIRS:]
            if state != freed
        ]
        exchange = np.triu(run.moves + run.moves.T, 1)
        entangled = divmod(int(np.argsort(-exchange, axis=None)[rank]), n_states)
        changes += family._trades(base, *entangled)
        return [base | change for change in changes]

    def _finish(self, parameters: Parameters, data: Dataset) -> Run:
        run = Run(parameters, self.new_monitor())
        run.climb(self.learner, data, self.n_iter, self.on_step)
        return run

    def _count_spikes(self, run: Run) -> int:
        """Rare, passing states on single values, where the likelihood has no bound."""
        if not self.learner.family.may_collapse:
            return 0
        visits = row_sums(run.moves)
        passing = (visits < 0.1 * visits.sum()) & (run.moves.diagonal() <= 0.5 * visits)
        return int((passing & self.learner.family._collapsed(run.parameters)).sum()) if passing.any() else 0

    def _merit(self, run: Run, margin: float = 0) -> tuple[int, float]:
        """The likelihood, but a run is worse for each spike."""
        return -run.spikes, run.monitor.history[-1] + margin

    def _treats_states_alike(self, parameters: Parameters) -> bool:
        """Whether nothing that the user gave tells one state from another."""
        family, transitions = self.learner.family, self.learner.transitions
        return (
            self.given.keys().isdisjoint([*family.letters, *transitions.letters])
            and transitions.treats_states_alike()
            and _alike(parameters["priors"])
        )

    def _in_order(self, parameters: Parameters) -> Parameters:
        family = self.learner.family
        keys = family._order_keys(parameters)
        spread = np.ptp(keys, axis=0)
        telling = spread > 1e-12 * np.abs(keys).max(axis=0)  # and not just rounding
        ranks = np.round((keys - keys.min(axis=0))[:, telling] / spread[telling], 6)
        order = np.lexsort([np.arange(len(keys)), *ranks.T[::-1]])
        moved = {name: parameters[name][order] for name in family.letters}
        return parameters | moved | self.learner.transitions.renumbered(parameters, order)


def _alike(prior: Any) -> bool:
    """Whether priors are the same for every state."""
    if isinstance(prior, tuple):
        return all(map(_alike, prior))
    return np.ndim(prior) == 0 or (prior == prior[0]).all()
