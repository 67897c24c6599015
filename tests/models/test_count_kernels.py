"""Counts against SciPy, at the sizes where the kernels change their ways."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import hmmc

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

LENGTHS = [1, 2, 9, 17, 33, 70]
SHAPES = [(1, 2), (3, 3), (9, 8), (17, 13)]


def with_chain(model, rng):
    n = model.n_components
    model.startprob_, model.transmat_ = rng.dirichlet(np.ones(n)), rng.dirichlet(np.full(n, 5), n)
    return model.set_params(init_params="", n_iter=1)


def sample_with_gaps(model, share, rng):
    X = model.sample(sum(LENGTHS), rng)[0]
    return np.where(rng.random(X.shape) < share, np.nan, X) if share else X


def posteriors_of(model, X, logs):
    problem = model.startprob_, model.transmat_, logs, LENGTHS
    assert_allclose(model.score(X, LENGTHS), hmmc.inference.log_likelihood(*problem), 1e-10)
    assert_allclose(model.decode(X, LENGTHS)[0], hmmc.inference.viterbi(*problem)[0], 1e-10)
    return hmmc.inference.smooth(*problem)[1]


@pytest.mark.parametrize(("n_states", "dims"), SHAPES)
@pytest.mark.parametrize("size", [2, 2048])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_poisson(n_states, dims, size, missing):
    rng = np.random.default_rng(0)
    model = with_chain(hmmc.PoissonHMM(n_states), rng)
    model.lambdas_ = size + rng.uniform(-0.3, 0.3, (n_states, dims)) * size**0.5
    X = sample_with_gaps(model, missing, rng)
    shares = posteriors_of(model, X, np.nansum(stats.poisson.logpmf(X[:, None], model.lambdas_), axis=2)).T
    assert_allclose(model.fit(X, LENGTHS).lambdas_, shares @ np.nan_to_num(X) / (shares @ ~np.isnan(X)), 1e-9)


@pytest.mark.parametrize(("n_states", "dims"), SHAPES)
@pytest.mark.parametrize("trials", [7, 6000])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_multinomial(n_states, dims, trials, missing):
    rng = np.random.default_rng(0)
    model = with_chain(hmmc.MultinomialHMM(n_states, n_trials=trials), rng)
    table = model.emissionprob_ = rng.dirichlet(np.full(dims, 3.0 * trials), n_states)
    X = sample_with_gaps(model, missing, rng)
    seen, counts = ~np.isnan(X), np.nan_to_num(X)
    pooled, unseen = ~seen @ table.T, trials - counts.sum(axis=1)
    logs = [
        [stats.multinomial.logpmf([*x[at], left], trials, [*p[at], p[~at].sum()]) for p in table]
        if not at.all()
        else stats.multinomial.logpmf(x, trials, table)
        for x, at, left in zip(counts, seen, unseen, strict=True)
    ]
    shares = posteriors_of(model, X, np.array(logs)).T
    expected = shares @ counts + table * ((shares * unseen / np.maximum(pooled.T, 1e-300)) @ ~seen)
    assert_allclose(model.fit(X, LENGTHS).emissionprob_, expected / expected.sum(axis=1, keepdims=True), 1e-9)


@pytest.mark.parametrize("row", [0, 40, 69])
@pytest.mark.parametrize("value", [-1, 2**60, 0.5, 2.0**51 + 0.5, -1e-300, np.inf])
def test_one_value_that_is_no_count_is_found(row, value):
    model = with_chain(hmmc.PoissonHMM(2), np.random.default_rng(0))
    model.lambdas_ = np.ones((2, 9))
    X = np.ones((70, 9), type(value))
    X[row, 8] = value
    with pytest.raises(ValueError, match=f"row {row} of X"):
        model.score(X)


@pytest.mark.parametrize("trials", [0, 5, 40, 3000, 10**7])
def test_multinomial_draws_have_binomial_margins(trials):
    rng, n = np.random.default_rng(0), 30_000
    model = with_chain(hmmc.MultinomialHMM(1, n_trials=trials), rng)
    model.emissionprob_ = [[0.5, 0, 0.3, 0.19, 0.01]]
    X = model.sample(n, rng)[0]
    assert (X.sum(axis=1) == trials).all()
    assert not X[:, 1].any()
    for counts, chance in [(X[:, 0], 0.5), (X[:, 4], 0.01), (X[:, 0] + X[:, 2], 0.8)]:
        law = stats.binom(trials, chance)
        assert stats.kstest(law.cdf(counts) - law.pmf(counts) * rng.random(n), "uniform").pvalue > 1e-3
