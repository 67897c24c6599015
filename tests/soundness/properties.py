"""Every pass on one hostile case, against the wide oracle."""

import numpy as np
import pytest
from scipy.sparse import csr_array, issparse
from soundness import wide
from soundness.hostile import pick

import hmmc
from hmmc import inference
from hmmc._core.passes import Problem
from hmmc._core.source import LogArray
from hmmc._core.sparse_chain import chain_for

TOLERANCE = 1e-10


def check(draw_case, seed):
    rng = np.random.default_rng(seed)
    case = draw_case(rng)
    transmat = csr_array(case.transmat) if rng.random() < 0.2 else case.transmat
    subject = (Estimator if case.parameters else Functions)(case, transmat, pick(rng, 1, 2, 3))
    parts = np.split(case.logs, np.cumsum(case.lengths)[:-1])
    answers = list(map(wide.Oracle(case.start, case.transmat).solve, parts))
    try:
        if any(isinstance(answer, int) for answer in answers):
            check_impossible(subject, answers)
        else:
            check_possible(subject, case, answers, rng)
    except Exception as error:
        error.add_note(case.description + ", sparse" * issparse(transmat))
        raise


class Functions:
    """hmmc.inference."""

    def __init__(self, case, transmat, n_jobs):
        self.case, self.transmat, self.n_jobs = case, transmat, n_jobs

    def ask(self, function):
        return function(self.case.start, self.transmat, self.case.X, self.case.lengths, n_jobs=self.n_jobs)

    def score(self):
        return self.ask(inference.log_likelihood)

    def filter(self):
        return self.ask(inference.filter).filtered

    def smooth(self):
        return self.ask(inference.smooth)

    def viterbi(self):
        return self.ask(inference.viterbi)

    def expect(self, weights):
        source = self.source()
        problem = Problem(chain_for(self.case.start, self.transmat), source, self.case.lengths, self.n_jobs)
        return *problem.expect(weights), source

    def source(self):
        return LogArray(self.case.X, len(self.case.start), "logs", len(self.case.X))

    def statistics(self, source, posteriors):
        """Names, what the source gathered, what it should have, and the size of that sum's terms together."""
        yield "gathered posteriors", source.posteriors, posteriors, 1


class Estimator(Functions):
    """CategoricalHMM or GaussianHMM."""

    def __init__(self, case, transmat, n_jobs):
        super().__init__(case, transmat, n_jobs)
        if "covars_" in case.parameters:
            self.full = case.parameters["covars_"].ndim == 3
            self.model = hmmc.GaussianHMM(len(case.start), "full" if self.full else "diag", n_jobs=n_jobs)
        else:
            self.model = hmmc.CategoricalHMM(len(case.start), n_jobs=n_jobs)
        for name, value in (case.parameters | {"startprob_": case.start, "transmat_": transmat}).items():
            setattr(self.model, name, value)

    def score(self):
        return self.model.score(self.case.X, self.case.lengths)

    def filter(self):
        return self.model.filter_proba(self.case.X, self.case.lengths)

    def smooth(self):
        return self.model.score_samples(self.case.X, self.case.lengths)

    def viterbi(self):
        return self.model.decode(self.case.X, self.case.lengths)

    def source(self):
        family, parameters = self.model._family(), self.case.parameters
        return family._source(parameters, family._encode(parameters, self.case.X), len(self.case.start))

    def statistics(self, source, posteriors):
        got = self.model._family()._gathered(self.case.parameters, self.case.X, source)
        seen = ~np.isnan(self.case.X[:, 0])
        X, posteriors, n_steps = self.case.X[seen], posteriors[seen], len(seen)
        if "counts" in got:
            size = self.case.parameters["emissionprob_"].shape[1]
            counts = [np.bincount(X[:, 0].astype(int), column, size) for column in posteriors.T]
            yield "symbol counts", got["counts"], np.array(counts), n_steps
            return
        gaps = X - self.case.parameters["means_"][:, None]
        weighted, reach = posteriors.T[:, :, None] * gaps, np.abs(gaps).max(initial=0)
        second = weighted.mT @ gaps
        yield "mass", got["mass"], posteriors.sum(axis=0)[:, None], n_steps
        yield "first moments", got["first"], weighted.sum(axis=1), n_steps * reach
        yield (
            "second moments",
            got["second"],
            second if self.full else second.diagonal(0, 1, 2),
            n_steps * reach**2,
        )


def check_impossible(subject, answers):
    assert subject.score() == -np.inf
    sequence, step = next(pair for pair in enumerate(answers) if isinstance(pair[1], int))
    for question in subject.filter, subject.smooth, subject.viterbi, lambda: subject.expect(None):
        with pytest.raises(
            hmmc.ImpossibleSequence, match=f"sequence {sequence} is impossible at step {step} "
        ):
            question()


def check_possible(subject, case, answers, rng):
    totals, filtered, posteriors, transitions, best = zip(*answers, strict=True)
    filtered, posteriors, firsts = (
        np.vstack(filtered),
        np.vstack(posteriors),
        np.cumsum(case.lengths) - case.lengths,
    )
    n_steps = len(filtered)

    # A double holds a log-likelihood to 16 digits, so probabilities can be no better than that.
    sizes = np.abs(case.logs).astype(float)
    sizes[np.isinf(sizes)] = 0
    slack = TOLERANCE + 1e-15 * (sizes * np.maximum(filtered, posteriors)).sum()
    # While a state that will revive is buried, each step rounds a log as large as its depth.
    buried = ((filtered < 1e-290) & (posteriors > 0.01)).any(axis=1)
    gains = ((filtered - posteriors) * np.where(np.isinf(case.logs), 0, case.logs)).sum(axis=1)
    slack += 1e-16 * float(np.abs(np.cumsum(gains * buried))[buried].sum())

    def close(name, got, expected, unit=1):
        got = got.toarray() if issparse(got) else got
        error = np.abs(got - expected)
        assert np.ndim(got) == np.ndim(expected), f"{name} has the shape {np.shape(got)}"
        allowed = slack * unit + (1e-13 + 1e-16 * n_steps) * np.abs(expected)
        assert (error <= allowed).all(), f"{name}: off by {error.max():.3g}"

    def close_table(name, got, expected):
        close(name, got, expected)
        assert got.min() >= 0, f"{name}: negative"
        chances = got[expected == 0]
        if name == "posteriors" and case.lengths.max() >= 64:  # what a seam's tolerance lets through
            chances = chances[(chances < 1e-220) | (chances > 1e-12)]
        assert not chances.any(), f"{name}: an impossible state has a chance"

    close("score", subject.score(), sum(totals))
    close_table("filtered", subject.filter(), filtered)
    total, smoothed, *moves = subject.smooth()
    close("smoother's score", total, sum(totals))
    close_table("posteriors", smoothed, posteriors)
    for got in moves:
        close("transitions", got, sum(transitions), n_steps)

    log_prob, path = subject.viterbi()
    close("Viterbi's score", log_prob, sum(best))
    assert path.min() >= 0
    chances = case.transmat[np.roll(path, 1), path]
    chances[firsts] = case.start[path[firsts]]
    assert chances.all(), "Viterbi's path makes an impossible move"
    terms = np.log(chances) + case.logs[np.arange(len(path)), path]
    close("the score of Viterbi's path", float(terms.sum()), sum(best))

    given = pick(rng, None, 1 - rng.random(len(firsts)), rng.choice([1, 0.5, 1e-300], len(firsts)))
    weights = np.ones(len(firsts)) if given is None else given
    total, starts, moves, source = subject.expect(given)
    close("E-step's score", total, weights @ totals)
    close("expected starts", starts, weights @ posteriors[firsts])
    close("expected transitions", moves, np.tensordot(weights, transitions, 1), n_steps)
    for statistic in subject.statistics(source, posteriors * weights.repeat(case.lengths)[:, None]):
        close(*statistic)
