"""Switching autoregressions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from slow_passes import forward_backward, never_falls, repeated

import hmmc


def planted(**options):
    model = hmmc.AutoregressiveHMM(2, order=2, **options)
    model.startprob_, model.transmat_ = np.array([0.5, 0.5]), np.array([[0.95, 0.05], [0.1, 0.9]])
    model.intercepts_ = np.array([[-1.0, 0], [1, 0.5]])
    model.coefs_ = np.array(
        [[[[0.5, 0.2], [0, -0.4]], [[0.1, 0], [0.3, 0]]], [[[-0.3, 0], [0.4, 0.6]], [[0, 0.2], [0, -0.2]]]]
    )
    model.covars_ = np.array([[[1, 0.5], [0.5, 1]], [[0.3, -0.1], [-0.1, 2]]])
    return model


def slow_passes(model, X):
    logs = np.zeros((len(X), 2))
    for t, k in np.ndindex(logs.shape):
        if t >= 2 and not np.isnan(X[t - 2 : t + 1]).any():
            mean = model.intercepts_[k] + model.coefs_[k, 0] @ X[t - 1] + model.coefs_[k, 1] @ X[t - 2]
            logs[t, k] = stats.multivariate_normal.logpdf(X[t], mean, model.covars_[k])
    return forward_backward(model.startprob_, repeated(model.transmat_, len(X)), logs)


def test_inference_with_gaps_and_several_sequences():
    model = planted()
    X = model.sample(90, random_state=0)[0]
    X[20], X[41, 1] = np.nan, np.nan
    parts = np.split(X, [1, 3, 60])
    totals, filtered, smoothed, _ = zip(*(slow_passes(model, part) for part in parts), strict=True)
    assert_allclose(model.score_sequences(parts), totals, atol=1e-10)
    assert_allclose(model.predict_proba(X, [1, 2, 57, 30]), np.vstack(smoothed), atol=1e-10)
    stream = model.stream()
    assert_allclose([stream.update(x) for x in parts[2]], filtered[2], atol=1e-10)
    assert_allclose(stream.forecast(3).mean, model.forecast(parts[:3], 3).mean)


@pytest.mark.parametrize(("order", "kind"), [(1, "tied"), (2, "full"), (4, "tied")])
def test_gnp_against_statsmodels(data, order, kind):
    api = pytest.importorskip("statsmodels.tsa.regime_switching.markov_regression")
    growth = pd.read_csv(data / "series/hamilton_gnp.csv").growth.to_numpy()
    lags = np.column_stack([growth[order - lag : -lag] for lag in range(1, order + 1)])
    peer = api.MarkovRegression(growth[order:], 2, exog=lags, switching_variance=kind == "full")
    model = hmmc.AutoregressiveHMM(2, order, covariance_type=kind, stationary=True, random_state=0).fit(
        growth
    )
    variances = model.covars_.ravel()[: 2 if kind == "full" else 1]
    ours = np.hstack([model.transmat_[:, 0], model.intercepts_[:, 0], *model.coefs_[..., 0, 0].T, variances])
    assert model.score(growth) == pytest.approx(peer.loglike(ours), rel=1e-12)
    smoothed = peer.smooth(ours, cov_type="none")
    assert_allclose(model.predict_proba(growth)[order:], smoothed.smoothed_marginal_probabilities, atol=1e-10)
    assert model.aic(growth) == pytest.approx(smoothed.aic)
    assert model.score(growth) > peer.fit(cov_type="none").llf - 1e-3


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e8, 1), (0, 1e-9)])
def test_the_default_fit_recovers_a_var_whatever_its_units(offset, unit, tmp_path):
    truth = planted()
    X = truth.sample(15_000, random_state=1)[0]
    X[::97] = np.nan
    moved = X * unit + offset
    model = hmmc.AutoregressiveHMM(2, 2, random_state=0).fit(moved)
    assert_allclose(model.coefs_, truth.coefs_, atol=0.06)
    assert_allclose(model.covars_ / unit**2, truth.covars_, atol=0.15)
    model.save(tmp_path / "model")
    assert hmmc.load(tmp_path / "model").score(moved) == model.score(moved)


@pytest.mark.parametrize("params", ["mac", "m", "a", "c"])
def test_an_m_step_is_weighted_least_squares(params):
    start = planted()
    X = start.sample(300, random_state=2)[0] + 3
    model = planted(init_params="", params=params, n_iter=1)
    with pytest.warns(Warning, match="n_iter"):
        model.fit(X)
    inputs = np.column_stack([np.ones(298), X[1:-1], X[:-2]])
    free = np.array(["m" in params] + ["a" in params] * 4)
    for k, weights in enumerate(start.predict_proba(X)[2:].T):
        solution, roots = (
            np.vstack([start.intercepts_[k], *start.coefs_[k].swapaxes(1, 2)]),
            np.sqrt(weights)[:, None],
        )
        solution[free] += np.linalg.lstsq(roots * inputs[:, free], roots * (X[2:] - inputs @ solution))[0]
        errors = roots * (X[2:] - inputs @ solution)
        assert_allclose(
            np.vstack([model.intercepts_[k], *model.coefs_[k].swapaxes(1, 2)]), solution, atol=1e-8
        )
        assert_allclose(
            model.covars_[k], errors.T @ errors / weights.sum() if "c" in params else start.covars_[k]
        )


@pytest.mark.parametrize(("kind", "n_covars"), [("tied", 3), ("diag", 4), ("spherical", 2)])
def test_covariance_types(kind, n_covars):
    X = planted().sample(1500, random_state=3)[0]
    model = hmmc.AutoregressiveHMM(3 if kind == "tied" else 2, 2, covariance_type=kind, random_state=0).fit(X)
    n = model.n_components
    assert never_falls(model)
    assert model.aic(X) / 2 + model.score(X) == pytest.approx(n * n - 1 + 10 * n + n_covars)


def test_partial_fit():
    X, model = planted().sample(20_000, random_state=4)[0], hmmc.AutoregressiveHMM(2, 2, random_state=0)
    for batch in np.split(X, 40):
        model.partial_fit(batch)
    assert_allclose(model.coefs_, planted().coefs_, atol=0.08)


def test_forecasts():
    model = planted()
    X = model.sample(30, random_state=5)[0]
    forecast = model.forecast(X, 5)
    draws = forecast.sample(60_000, random_state=0)
    assert_allclose(forecast.mean, draws.mean(axis=1), atol=0.03)
    assert_allclose(forecast.variance, draws.var(axis=1), rtol=0.04)
    means = model.intercepts_ + model.coefs_[:, 0] @ X[-1] + model.coefs_[:, 1] @ X[-2]
    assert_allclose(forecast.mean[0], slow_passes(model, X)[1][-1] @ model.transmat_ @ means)
    assert model.forecast(X[:-1]).log_density(X[-1:]).item() == pytest.approx(
        model.score(X) - model.score(X[:-1])
    )
    with pytest.raises(ValueError, match="horizon=1"):
        forecast.log_density(X)
    with pytest.raises(ValueError, match="the last 2 rows"):
        model.forecast([X, X[:1]])


@pytest.mark.parametrize(
    "X", [np.ones(40), np.arange(40.0), np.repeat(np.arange(20.0) % 3, 2).reshape(20, 2)]
)
def test_degenerate_series_give_a_usable_model(X):
    assert np.isfinite(hmmc.AutoregressiveHMM(2, 3, random_state=0).fit(X).score(X))


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"order": 0}, [1, 2, 3], "order must be"),
        ({"order": 3}, [1, 2, 3], "at least 4 complete rows"),
        ({}, [1, np.inf, 3], "row 1 of X holds an infinity"),
        ({"covariance_type": "round"}, [1, 2, 4], "covariance_type"),
    ],
)
def test_bad_fits_are_named(options, X, message):
    with pytest.raises(ValueError, match=message):
        hmmc.AutoregressiveHMM(2, **options).fit(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [("coefs_", np.zeros((2, 2))), ("covars_", -np.ones((2, 2, 2))), ("intercepts_", [0, 0])],
)
def test_bad_parameters_are_named(name, value):
    model = planted()
    setattr(model, name, value)
    with pytest.raises(ValueError, match=name):
        model.score(np.zeros((4, 2)))
