"""A family that a user writes gets everything that the built-in ones have."""

from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import hmmc

REGIMES = np.arange(900) // 30 % 3
WAITS = np.random.default_rng(0).exponential(np.array([1, 20, 400])[REGIMES])


class Exponential(hmmc.emissions.Emission):
    letters: ClassVar = {"scales_": "x"}

    def log_density(self, parameters, X):
        return -X / parameters["scales_"] - np.log(parameters["scales_"])

    def statistics(self, parameters, X, posteriors):
        return {"sums": X[:, 0] @ posteriors}

    def update(self, parameters, statistics):
        return {"scales_": statistics["sums"] / statistics["mass"]}

    def sample(self, parameters, states, rng):
        return rng.exponential(parameters["scales_"][states])[:, None]


@pytest.fixture
def model():
    return hmmc.HMM(3, Exponential(), random_state=0).fit(WAITS)


def test_it_is_fitted_and_scored(model):
    assert_allclose(model.scales_, [1, 20, 400], rtol=0.15)
    logs = stats.expon.logpdf(WAITS[:, None], scale=model.scales_)
    assert model.score(WAITS) == pytest.approx(
        hmmc.inference.log_likelihood(model.startprob_, model.transmat_, logs)
    )
    assert model.aic(WAITS) == pytest.approx(2 * 11 - 2 * model.score(WAITS))


def test_it_takes_gaps_and_known_states():
    X = np.where(np.arange(900) % 7 == 0, np.nan, WAITS)
    model = hmmc.HMM(3, Exponential()).fit(X, 2 - REGIMES)
    assert_allclose(model.scales_, [np.nanmean(X[state == REGIMES]) for state in (2, 1, 0)])


def test_it_streams_and_samples(model):
    stream, waits = model.stream(), [0.5, None, 30, np.nan, [2.0]]
    assert_allclose(
        [stream.update(x) for x in waits], model.filter_proba([0.5, None, 30, None, 2]), atol=1e-12
    )
    X, states = model.sample(20_000)
    assert X[states == 1].mean() == pytest.approx(model.scales_[1], rel=0.05)


def test_it_learns_from_batches(model):
    before = model.scales_
    assert_allclose(model.partial_fit(WAITS).scales_, before, rtol=0.01)
    for _ in range(60):
        model.partial_fit(2 * WAITS)
    assert_allclose(model.scales_, 2 * before, rtol=0.02)


def test_it_is_saved(model, tmp_path):
    model.save(tmp_path / "model")
    assert hmmc.load(tmp_path / "model").score(WAITS) == model.score(WAITS)


def test_its_mistakes_are_named():
    class Faulty(Exponential):
        def log_density(self, parameters, X):
            return super().log_density(parameters, X) * np.nan

    with pytest.raises(ValueError, match=r"Faulty\.log_density holds NaN"):
        hmmc.HMM(2, Faulty()).fit(WAITS)
