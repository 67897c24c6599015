"""Streams, fixed-lag smoothing and forecasts."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from models import Enumeration, draw, log_densities, random_model
from numpy.testing import assert_allclose

import hmmc


def test_a_stream_agrees_with_whole_passes(kind):
    model, X = random_model(kind), draw(kind, 12)[0].astype(float)
    X[4] = X[7, 0] = np.nan
    stream = model.stream(lag=3)
    for t, row in enumerate(X):
        observation = None if t == 4 else row.tolist() if t % 2 else row
        assert_allclose(stream.update(observation), model.filter_proba(X)[t], atol=1e-12)
        assert_allclose(stream.smoothed(), model.predict_proba(X[: t + 1])[-4:], atol=1e-12)
    assert (stream.n_steps, stream.log_likelihood) == (12, pytest.approx(model.score(X)))
    assert_allclose(stream.forecast(3).state_proba, model.forecast(X, 3).state_proba)


def test_a_state_that_has_underflowed_comes_back():
    model = hmmc.CategoricalHMM(2)
    model.startprob_, model.transmat_ = [0.5, 0.5], np.eye(2)
    model.emissionprob_ = [[0.99, 0.01], [0.01, 0.99]]
    stream = model.stream()
    assert_allclose([stream.update(x) for x in [0] * 500 + [1] * 501][-1], [0.01, 0.99])


def test_memory_is_constant():
    stream, X = random_model("full").stream(lag=5), draw("full", 5000)[0]
    tracemalloc.start()
    for row in X:
        stream.update(row)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < len(X) * 4


def test_a_bad_observation_changes_nothing(kind):
    model, X = random_model(kind), draw(kind, 2)[0]
    stream = model.stream()
    stream.update(X[0])
    for bad in [1.0, 2.0], np.full(X.shape[1], np.inf), "text", np.zeros((2, 3)):
        with pytest.raises(ValueError, match=r"features|symbol|inf|real numbers"):
            stream.update(bad)
    assert_allclose(stream.update(X[1]), model.filter_proba(X)[1])


def test_a_stream_keeps_its_own_parameters():
    model, X = random_model("diag"), draw("diag", 1)[0]
    stream, expected = model.stream(), model.filter_proba(X)[0]
    model.means_ += 5
    model.startprob_[:] = [1, 0, 0]
    assert_allclose(stream.update(X[0]), expected)


def test_a_stream_of_words():
    model = hmmc.CategoricalHMM(2, random_state=0).fit(["sun"] * 9 + ["rain"] * 9 + ["sun", "rain"])
    stream, words = model.stream(), ["sun", "hail", None, "rain"]
    assert_allclose([stream.update(word) for word in words], model.filter_proba(words), atol=1e-12)


@pytest.mark.parametrize("ends", [None, [0.1, 0.5, 0.2]])
def test_a_forecast_is_the_posterior_of_missing_steps(kind, ends):
    model, X = random_model(kind), draw(kind, 3)[0]
    if ends:
        model.endprob_ = np.array(ends)
    forecast = model.forecast(X, 2)
    for ahead in 1, 2:
        padded = np.vstack([X, np.full((ahead, X.shape[1]), np.nan)])
        assert_allclose(
            forecast.state_proba[ahead - 1], Enumeration(model, padded, ended=False).posteriors[-1]
        )
    assert_allclose(np.exp(forecast.log_density(X)), forecast.state_proba @ np.exp(log_densities(model, X)).T)


def test_a_forecast_has_the_moments_of_its_draws(kind):
    forecast = random_model(kind).forecast(draw(kind, 5)[0], 2)
    draws = forecast.sample(30_000, random_state=0)
    draws = np.eye(5)[draws[..., 0]] if kind == "categorical" else draws
    assert_allclose(forecast.mean, draws.mean(axis=1), atol=0.05)
    assert_allclose(forecast.variance, draws.var(axis=1), rtol=0.08)


@pytest.mark.parametrize("twin_of", [lambda stream: pickle.loads(pickle.dumps(stream)), copy.copy])
@pytest.mark.parametrize("n_before", [0, 5])
@pytest.mark.parametrize("case", ["categorical", "full", "lagged", "driven"])
def test_a_copy_goes_on_from_where_the_stream_was(case, n_before, twin_of):
    kind = "full" if case in ("lagged", "driven") else case
    model, X, Z = random_model(kind), draw(kind, 60)[0], None
    if case == "lagged":
        model = hmmc.AutoregressiveHMM(2, order=2, n_init=1, tol=1, random_state=0).fit(X)
    if case == "driven":
        model.transcoef_, Z = np.sin(np.arange(9)).reshape(3, 3, 1), np.cos(np.arange(7))[:, None]
    steps, stream = list(zip(X[:7], [None] * 7 if Z is None else Z, strict=True)), model.stream(lag=3)
    for step in steps[:n_before]:
        stream.update(*step)
    for each in twin_of(stream), stream:
        rows = [each.update(*step) for step in steps[n_before:]]
        assert_allclose(rows, model.filter_proba(X[:7], covariates=Z)[n_before:], atol=1e-12)
        assert_allclose(each.smoothed(), model.predict_proba(X[:7], covariates=Z)[-4:], atol=1e-12)
        assert (each.n_steps, each.log_likelihood) == (7, pytest.approx(model.score(X[:7], covariates=Z)))
