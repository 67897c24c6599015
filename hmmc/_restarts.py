"""Finding the best optimum: many starts race on a subsample, and the leaders are run to the end."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from hmmc._arguments import Seed, as_generator
from hmmc._core.categorical import MISSING
from hmmc._dataset import Dataset
from hmmc._em import UNSEEN, Learner, Run
from hmmc._monitor import ConvergenceMonitor
from hmmc.emissions._base import Parameters

HEATS = ((6, 8), (20, 3))  # after this many iterations, this many runs go on
TRIAL_STEPS = 8192  # of the subsample, at least
TRIAL_STEPS_PER_STATE = 800


@dataclass(frozen=True)
class Search:
    learner: Learner
    given: Parameters  # what every start shares
    new_monitor: Callable[[], ConvergenceMonitor]
    on_step: Callable[[float], object]

    def best_run(self, data: Dataset, n_init: int, n_iter: int, seed: Seed, more_to_come: bool) -> Run:
        learner = self.learner
        if all(name in self.given for name in (*learner.family.letters, *learner.transitions.letters)):
            return self._finish(learner.checked(self.given), data, n_iter)
        rng = as_generator(seed)
        all_known = data.states is not None and (data.states != MISSING).all()
        if all_known or n_iter == 0 or all(name in self.given for name in learner.family.letters):
            n_init = 1
        starts = list(self._starts(data, n_init, rng))
        finalists = self._race(starts, data, n_iter, rng) if n_init > 1 else starts
        best = max((self._finish(parameters, data, n_iter) for parameters in finalists), key=self._merit)
        if more_to_come or data.states is not None:
            best.parameters = learner.revived(best.parameters, starts[0], 0.01 if more_to_come else UNSEEN)
        if data.states is None and self._is_symmetric(best.parameters):
            best.parameters = self._in_order(best.parameters)
        return best

    def _starts(self, data: Dataset, n_init: int, rng: np.random.Generator) -> Iterator[Parameters]:
        family, n_states = self.learner.family, self.learner.transitions.n_states
        has_emissions = all(name in self.given for name in family.letters)
        starter = None if has_emissions else family.starter(self.given, data.X, n_states)
        for attempt in range(n_init):
            start = self.learner.transitions.start(attempt, rng)
            if data.states is not None and attempt == 0 and not has_emissions:
                # All states alike, so that the known ones alone decide which is which.
                pooled = family.starter(self.given, data.X, 1)(rng)
                start |= {name: np.repeat(value, n_states, axis=0) for name, value in pooled.items()}
            elif starter:
                start |= starter(rng)
            yield self.learner.checked(start | self.given)

    def _race(
        self, starts: list[Parameters], data: Dataset, n_iter: int, rng: np.random.Generator
    ) -> list[Parameters]:
        learner, transitions = self.learner, self.learner.transitions
        # A window begins and ends in mid-sequence, which only a chain that we start ourselves allows.
        may_cut = not transitions.has_end and not any(name in self.given for name in transitions.letters)
        sample = data.subsample(max(TRIAL_STEPS, TRIAL_STEPS_PER_STATE * transitions.n_states), may_cut, rng)
        tol = self.new_monitor().tol
        runs = [Run(start, ConvergenceMonitor(tol, n_iter)) for start in starts]
        for iterations, survivors in HEATS:
            for run in runs:
                run.climb(learner, sample, min(iterations, n_iter), self.on_step)
            runs = sorted(runs, key=self._merit, reverse=True)[:survivors]
        # Early iterations may have all but ruled out a first state, or what the subsample lacks.
        fresh = {"startprob_": starts[0]["startprob_"]} if "startprob_" not in self.given else {}
        finalists = [learner.revived(run.parameters, starts[0], 0.01) | fresh for run in runs]
        if sample is data:
            return finalists
        runs = sorted((self._finish(start, sample, n_iter) for start in finalists), key=self._merit)
        return [learner.revived(runs[-1].parameters, starts[0], 0.01) | fresh]

    def _finish(self, parameters: Parameters, data: Dataset, n_iter: int) -> Run:
        run = Run(parameters, self.new_monitor())
        run.climb(self.learner, data, n_iter, self.on_step)
        return run

    def _merit(self, run: Run) -> tuple[int, float]:
        """The likelihood, but a run is worse for each spike: a rare, passing state on a single value."""
        if run.moves is None:
            return 0, 0
        visits = run.moves.sum(axis=1)
        passing = (visits < 0.1 * visits.sum()) & (run.moves.diagonal() <= 0.5 * visits)
        spikes = passing & self.learner.family._collapsed(run.parameters) if passing.any() else passing
        return -int(spikes.sum()), run.monitor.history[-1]

    def _is_symmetric(self, parameters: Parameters) -> bool:
        """Whether nothing that the user gave tells one state from another."""
        if any(
            name in self.given for name in (*self.learner.family.letters, *self.learner.transitions.letters)
        ):
            return False
        return _all_alike([parameters["priors"], parameters["chain priors"]])

    def _in_order(self, parameters: Parameters) -> Parameters:
        family = self.learner.family
        keys = family._order_keys(parameters)
        spread = np.ptp(keys, axis=0)
        telling = spread > 1e-12 * np.abs(keys).max(axis=0)  # and not just rounding
        ranks = np.round((keys - keys.min(axis=0))[:, telling] / spread[telling], 6)
        order = np.lexsort([np.arange(len(keys)), *ranks.T[::-1]])
        moved = {name: parameters[name][order] for name in family.letters}
        return parameters | moved | self.learner.transitions.renumbered(parameters, order)


def _all_alike(priors: object) -> bool:
    """Whether priors hold no more than one value, or one on a diagonal and one off it."""
    if isinstance(priors, list | tuple):
        return all(map(_all_alike, priors))
    array = np.asarray(0 if priors is None else priors)
    if array.ndim >= 2 and array.shape[-1] == array.shape[-2]:
        diagonal = np.eye(array.shape[-1], dtype=bool)
        return len(np.unique(array[..., diagonal])) == 1 and len(np.unique(array[..., ~diagonal])) <= 1
    return len(np.unique(array)) == 1
