"""Looking through all the data for a regime that a sample of them lacks."""

from functools import partial

import numpy as np

from hmmc._dataset import Dataset, joined
from hmmc._em import Learner, pose
from hmmc.emissions._base import Parameters

SURPRISE = 3  # times the greatest departure in the sample


def find_surprises(
    learner: Learner, parameters: Parameters, data: Dataset, sample: Dataset, n_steps: int, may_cut: bool
) -> Dataset | None:
    """About `n_steps` steps of the pieces whose likelihood is least like any in the sample, if any is."""
    scores = _scores(learner, parameters, sample)
    usual = scores.sum() / sample.n_steps
    limit = SURPRISE * _departures(scores, sample, usual).max()
    search = partial(_most_unusual, learner, parameters, usual, limit, n_steps, may_cut)
    found = [pieces for pieces in data.each(search) if pieces]
    return search(joined(found)) if found[1:] else found[0] if found else None


def _scores(learner: Learner, parameters: Parameters, data: Dataset) -> np.ndarray:
    source = learner.family._source(parameters, data.X, learner.transitions.n_states)
    problem = pose(parameters, source, data.lengths, learner.n_jobs, data.states, True, data.covariates)
    problem.score()
    return problem.log_probs


def _departures(scores: np.ndarray, data: Dataset, usual: float) -> np.ndarray:
    return np.abs(scores - usual * data.lengths) / np.sqrt(data.lengths)


def _most_unusual(
    learner: Learner,
    parameters: Parameters,
    usual: float,
    limit: float,
    n_steps: int,
    may_cut: bool,
    data: Dataset,
) -> Dataset | None:
    pieces = data.in_windows() if may_cut else data
    departures = _departures(_scores(learner, parameters, pieces), pieces, usual)
    order = np.argsort(-departures)[: (departures > limit).sum()]
    return pieces.select(pieces.pick(n_steps, order)) if len(order) else None
