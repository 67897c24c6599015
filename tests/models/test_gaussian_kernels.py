"""Gaussian densities and moments against SciPy, at the sizes where the kernels change their ways."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

import hmmc

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

LENGTHS = [1, 2, 3, 5, 9, 16, 17, 33, 34, 70]


def draw_case(kind, n_states, dims, spread, offset):
    rng = np.random.default_rng([n_states, dims])
    roots = rng.normal(size=(n_states, dims, 2 * dims))
    covars = roots @ roots.swapaxes(1, 2) / dims
    covars = covars * np.eye(dims) if kind == "diag" else covars[[0] * n_states] if kind == "tied" else covars
    model = hmmc.GaussianHMM(n_states, kind, min_covar=0, init_params="", n_iter=1)
    model.startprob_ = rng.dirichlet(np.ones(n_states))
    model.transmat_ = rng.dirichlet(np.full(n_states, 5), n_states)
    model.means_, model.covars_ = offset + rng.normal(0, spread, (n_states, dims)), covars
    return model, covars, model.sample(sum(LENGTHS), random_state=0)[0], rng


def condition(x, mean, covariance):
    """The log density of what is observed, and the mean and covariance of the row given that."""
    seen = ~np.isnan(x)
    gain = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen]).T
    gap = (x - mean)[seen]
    log_density = multivariate_normal.logpdf(gap, cov=covariance[np.ix_(seen, seen)]) if seen.any() else 0
    return log_density, gain @ gap, covariance - gain @ covariance[seen]


def check_against_logs(model, X, logs):
    problem = model.startprob_, model.transmat_, logs, LENGTHS
    assert_allclose(model.score(X, LENGTHS), hmmc.inference.log_likelihood(*problem), 1e-12)
    assert_allclose(model.decode(X, LENGTHS)[0], hmmc.inference.viterbi(*problem)[0], 1e-12)
    posteriors = hmmc.inference.smooth(*problem)[1]
    assert_allclose(model.predict_proba(X, LENGTHS), posteriors, atol=1e-11)
    return posteriors


@pytest.mark.parametrize("kind", ["diag", "tied", "full"])
@pytest.mark.parametrize(
    ("n_states", "dims"), [(1, 1), (2, 1), (9, 1), (3, 2), (8, 2), (5, 3), (4, 4), (2, 5), (12, 7), (3, 17)]
)
@pytest.mark.parametrize(("spread", "offset"), [(0.5, 0), (0.5, 1e9), (30, 0), (1e7, 0)])
def test_complete_rows(kind, n_states, dims, spread, offset):
    model, covars, X, _ = draw_case(kind, n_states, dims, spread, offset)
    gaps = X[None] - model.means_[:, None]
    logs = np.column_stack([multivariate_normal.logpdf(g, cov=c) for g, c in zip(gaps, covars, strict=True)])
    shares = check_against_logs(model, X, logs).T
    mass = shares.sum(axis=1)
    shifts = np.einsum("kt,ktd->kd", shares, gaps) / mass[:, None]
    gaps, means = gaps - shifts[:, None], model.means_ + shifts
    squares = np.einsum("kt,ktd,kte->kde", shares, gaps, gaps) * (np.eye(dims) if kind == "diag" else 1)
    covars = squares.sum(axis=0) / mass.sum() if kind == "tied" else squares / mass[:, None, None]
    model.fit(X, LENGTHS)
    assert_allclose(model.means_, means, 1e-15, 1e-10)
    assert_allclose(model.covars_, np.broadcast_to(covars, squares.shape), atol=1e-8)


@pytest.mark.parametrize("kind", ["diag", "tied", "full"])
@pytest.mark.parametrize(("n_states", "dims"), [(2, 2), (9, 3), (3, 11), (9, 8)])
def test_rows_with_gaps(kind, n_states, dims):
    model, covars, X, rng = draw_case(kind, n_states, dims, 0.5, 3)
    X[:100][rng.random((100, dims)) < 0.2] = np.nan
    X[110:130, 0] = X[[7, 180]] = np.nan
    parts = [[condition(x, *law) for x in X] for law in zip(model.means_, covars, strict=True)]
    logs, gaps, doubts = (np.array([[row[i] for row in state] for state in parts]) for i in range(3))
    shares = check_against_logs(model, X, logs.T).T
    counted = ~np.isnan(X) if kind == "diag" else ~np.isnan(X).all(axis=1, keepdims=True)
    shares = shares[..., None] * counted
    mass = shares.sum(axis=1)
    shifts = (shares * gaps).sum(axis=1) / mass
    gaps, means = gaps - shifts[:, None], model.means_ + shifts
    squares = (shares[..., None] * (gaps[..., None] * gaps[:, :, None] + doubts)).sum(axis=1)
    squares *= np.eye(dims) if kind == "diag" else 1
    covars = squares.sum(axis=0) / mass.sum() if kind == "tied" else squares / mass[..., None]
    model.fit(X, LENGTHS)
    assert_allclose(model.means_, means, atol=1e-10)
    assert_allclose(model.covars_, np.broadcast_to(covars, squares.shape), atol=1e-10)


@pytest.mark.parametrize("kind", ["diag", "tied", "full"])
@pytest.mark.parametrize(
    ("n_states", "n_mix", "dims"), [(1, 2, 1), (3, 1, 1), (3, 3, 2), (2, 11, 3), (9, 2, 9)]
)
@pytest.mark.parametrize("missing", [0, 0.05])
def test_mixtures(kind, n_states, n_mix, dims, missing):
    parts, covars, X, rng = draw_case("diag" if kind == "diag" else "full", n_states * n_mix, dims, 0.5, 3)
    covars = covars.reshape(n_states, n_mix, dims, dims)
    covars = covars[:, [0] * n_mix] if kind == "tied" else covars
    model = hmmc.GMMHMM(n_states, n_mix=n_mix, covariance_type=kind, init_params="", n_iter=1)
    model.startprob_, model.transmat_ = (
        rng.dirichlet(np.ones(n_states)),
        rng.dirichlet([5] * n_states, n_states),
    )
    model.weights_, model.means_ = (
        rng.dirichlet([5] * n_mix, n_states),
        parts.means_.reshape(n_states, n_mix, -1),
    )
    model.covars_ = {"diag": covars.diagonal(0, 2, 3), "tied": covars[:, 0], "full": covars}[kind]
    X[rng.random(len(X)) < missing, 0] = np.nan
    gappy, logs = np.isnan(X[:, 0]), np.zeros((len(X), n_states, n_mix))
    for at in np.ndindex(n_states, n_mix):
        logs[~gappy, *at] = multivariate_normal.logpdf(X[~gappy], model.means_[at], covars[at])
        logs[gappy, *at] = [condition(x, model.means_[at], covars[at])[0] for x in X[gappy]]
    logs += np.log(model.weights_)
    shares = check_against_logs(model, X, logsumexp(logs, axis=2))[..., None] * softmax(logs, axis=2)
    shares[np.isnan(X).all(axis=1)] = 0
    model.fit(X, LENGTHS)
    assert_allclose(model.weights_, shares.sum(axis=0) / shares.sum(axis=(0, 2))[:, None], 1e-10)
    assert_allclose(
        model.means_[..., -1], np.tensordot(np.nan_to_num(X[:, -1]), shares, 1) / shares.sum(axis=0), 1e-10
    )


def test_collinear_columns_cost_no_digits_where_they_are_missing():
    rng = np.random.default_rng(0)
    covariance, X = np.eye(9), rng.normal(size=(200, 9))
    covariance[0, 1] = covariance[1, 0] = 1 - 1e-13
    X[:, :2] = np.nan
    model = hmmc.GaussianHMM(1, "full")
    model.startprob_, model.transmat_, model.means_, model.covars_ = (
        [1],
        [[1]],
        np.zeros((1, 9)),
        [covariance],
    )
    assert_allclose(model.score(X), multivariate_normal.logpdf(X[:, 2:], np.zeros(7)).sum(), 1e-13)
