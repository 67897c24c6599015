"""Expectation-maximisation: the one loop by which every model is fitted."""

from collections.abc import Callable, Set
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from hmmc._core.checks import as_bounds
from hmmc._core.composite import Joint
from hmmc._core.lookup import KnownStates
from hmmc._core.passes import Problem
from hmmc._core.source import Source
from hmmc._dataset import Dataset
from hmmc._monitor import ConvergenceMonitor
from hmmc._transitions import Transitions, chain_of, ending_evidence, revived_rows
from hmmc.emissions._base import Emission, Parameters, Statistics

UNSEEN = 1e-9  # the chance left for events that counting has not met
MOST_GATHERINGS = 24  # for one update; each brings the origins of the moments about 15 digits closer


def pose(
    parameters: Parameters,
    source: Source,
    lengths: Any,
    n_jobs: int | None,
    states: np.ndarray | None = None,
    ended: bool = True,
    covariates: np.ndarray | None = None,
) -> Problem:
    """The inference problem of a model's chain and its emissions' source.

    Known `states` and, if they have `ended`, the ends of the sequences are just more evidence.
    """
    chain = chain_of(parameters, source.n_states, covariates)
    if states is not None or "endprob_" in parameters:
        parts = [source] if states is None else [source, KnownStates(states, source.n_states)]
        if ended and "endprob_" in parameters:
            parts.append(ending_evidence(parameters, source.n_states, as_bounds(lengths, source.n_steps)))
        source = Joint(parts) if parts[1:] else source
    return Problem(chain, source, lengths, n_jobs)


def combine(a: Any, weight_a: float, b: Any = None, weight_b: float = 0) -> Any:
    """A weighted sum of statistics, or a multiple of one set."""
    if isinstance(a, dict):
        return {name: combine(a[name], weight_a, b and b[name], weight_b) for name in a}
    return a * weight_a if b is None else a * weight_a + b * weight_b


@dataclass
class Learner:
    """The two steps of EM for one kind of model, changing only the `free` parameters."""

    transitions: Transitions
    family: Emission
    free: Set[str]
    n_jobs: int | None

    def checked(self, parameters: Parameters) -> Parameters:
        """Valid parameters as arrays, with the priors that the M-step reads."""
        parameters = parameters | self.transitions.checked(parameters)
        parameters |= self.family._checked(parameters, self.transitions.n_states)
        parameters["chain priors"] = self.transitions.priors()
        parameters["priors"] = self.family._priors(parameters)
        return parameters

    def expect(
        self, parameters: Parameters, data: Dataset, origins: Parameters | None = None
    ) -> tuple[float, Statistics]:
        """The E-step, made wherever the data lie, and added in the order of their partitions.

        Moments are about the `origins`, which by default are the parameters themselves.
        """
        if type(data) is not Dataset:
            totals, parts = zip(*data.each(partial(self.expect, parameters, origins=origins)), strict=True)
            return sum(totals), reduce(lambda a, b: combine(a, 1, b, 1), parts)
        family, transitions, weights = self.family, self.transitions, data.weights
        if weights is not None and (unit := weights.max()) != 1:  # the kernels take weights up to 1
            total, statistics = self.expect(parameters, replace(data, weights=weights / unit), origins)
            return float(total * unit), combine(statistics, unit)
        source = family._source(parameters, data.X, transitions.n_states)
        if origins is not None:
            source.take_origins(family._source(origins, data.X, transitions.n_states))
        problem = pose(parameters, source, data.lengths, self.n_jobs, data.states, True, data.covariates)
        total, starts, moves = problem.expect(weights)
        return total, {
            "chain": transitions.gathered(problem, starts, moves),
            "emission": family._gathered(parameters, data.X, source),
        }

    def maximise(self, parameters: Parameters, statistics: Statistics) -> Parameters:
        new = parameters | self.transitions.maximise(parameters, statistics["chain"], self.free)
        new |= self.family._maximise(parameters, statistics["emission"], self.free)
        return new

    def update(
        self, parameters: Parameters, data: Dataset, blend: Callable[..., Statistics] | None = None
    ) -> tuple[float, Parameters, Statistics, Parameters]:
        """Both steps: the log-likelihood, the new parameters, and their statistics with the origins of those.

        Moments about a point far from the data lose the digits of the variance. The update shows where the
        data lie, so they are then gathered again about that.
        """
        origins = parameters
        moved: Parameters = {}
        for _ in range(MOST_GATHERINGS):
            origins = origins | moved if moved else parameters
            log_likelihood, statistics = self.expect(parameters, data, origins if moved else None)
            if blend is not None:
                statistics = blend(statistics, origins)
            new = self.maximise(origins, statistics)
            if not (moved := self.family._recentred(origins, new, statistics["emission"])):
                break
        return log_likelihood, new, statistics, origins

    def revived(self, parameters: Parameters, start: Parameters, least: float) -> Parameters:
        """Give a chance to whatever was possible at the `start` and has merely not been seen since."""
        emissions = revived_rows(parameters, start, least, self.free & {*self.family.distributions})
        return parameters | emissions | self.transitions.revived(parameters, start, least, self.free)


@dataclass
class Run:
    """Parameters on their way to an optimum."""

    parameters: Parameters
    monitor: ConvergenceMonitor
    moves: np.ndarray = field(init=False)  # the expected transitions of the latest E-step
    spikes: int = 0  # as a race counts them

    @property
    def last_gain(self) -> float:
        history = self.monitor.history
        return abs(history[-1] - history[-2]) if len(history) > 1 else np.inf

    def climb(self, learner: Learner, data: Dataset, n_iter: int, on_step: Callable[[float], object]) -> None:
        """Iterate until convergence, or until `n_iter` iterations have been made in all."""
        monitor, parameters = self.monitor, self.parameters
        if monitor.iter >= n_iter or (monitor.iter and monitor.converged):
            return
        for _ in range(monitor.iter, n_iter):
            log_likelihood, parameters, statistics, _origins = learner.update(parameters, data)
            monitor.report(log_likelihood)
            on_step(log_likelihood)
            if monitor.converged:
                break
        self.parameters, self.moves = parameters, statistics["chain"]["moves"]


def step(
    learner: Learner, parameters: Parameters, running: Statistics | None, data: Dataset, rate: float
) -> tuple[float, Parameters, Statistics]:
    """Stepwise EM: move the `running` statistics toward a batch's by `rate`, and maximise them."""
    family = learner.family

    def blend(batch: Statistics, origins: Parameters) -> Statistics:
        earlier, before = running, parameters
        if earlier is None:
            before = origins | {name: parameters[name] for name in family.letters}
            earlier = {
                "chain": learner.transitions.implied(parameters, batch["chain"]),
                "emission": family._implied(before, batch["emission"]),
            }
        if origins is not parameters:
            earlier = earlier | {"emission": family._carried(earlier["emission"], before, origins)}
        return combine(earlier, 1 - rate, batch, rate)

    log_likelihood, new, blended, origins = learner.update(parameters, data, blend)
    new = learner.revived(new, parameters, UNSEEN)
    carried = {
        "chain": learner.transitions.carried(blended["chain"], parameters, new),
        "emission": family._carried(blended["emission"], origins, new),
    }
    return log_likelihood, new, carried
