import numpy as np
import pytest
from models import normalised, random_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats


def test_a_long_sample_gives_back_its_model(kind):
    model = random_model(kind)
    X, states = model.sample(60_000, random_state=0)
    moves = np.bincount(3 * states[:-1] + states[1:]).reshape(3, 3)
    assert_allclose(normalised(moves), model.transmat_, atol=0.015)
    rows = X[states == 1]
    if kind == "categorical":
        assert stats.chisquare(np.bincount(rows[:, 0]), len(rows) * model.emissionprob_[1]).pvalue > 1e-3
        return
    if kind == "poisson":
        mean, covariance = model.lambdas_[1], np.diag(model.lambdas_[1])
    elif kind == "multinomial":
        law = stats.multinomial(model.n_trials, model.emissionprob_[1])
        mean, covariance = law.mean(), law.cov()
    elif kind.startswith("mixture"):
        weights, means, covars = model.weights_[1], model.means_[1], model.covars_[1]
        within = covars if kind.endswith("tied") else np.tensordot(weights, covars, 1)
        within = within if np.ndim(within) == 2 else within * np.eye(3)
        mean, covariance = weights @ means, within + np.cov(means.T, aweights=weights, ddof=0)
    else:
        mean, covariance = model.means_[1], model.covars_[1]
    deviations = np.sqrt(np.diag(covariance))
    assert (np.abs(rows.mean(axis=0) - mean) < 5 * deviations / len(rows) ** 0.5).all()
    errors = np.outer(deviations, deviations) * (2 / len(rows)) ** 0.5
    assert (np.abs(np.cov(rows.T) - covariance) < 5 * errors).all()


@pytest.mark.parametrize("seeded", [int, np.random.RandomState, np.random.default_rng])
def test_a_seed_fixes_the_sample(seeded):
    first, again, other = (random_model("full").sample(20, seeded(seed))[0] for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).all()


def test_the_first_state_is_drawn_or_given():
    model, rng = random_model("categorical"), np.random.default_rng(0)
    firsts = [model.sample(1, rng)[1][0] for _ in range(1000)]
    assert stats.chisquare(np.bincount(firsts), 1000 * model.startprob_).pvalue > 1e-3
    assert [model.sample(n, currstate=n - 1)[1][0] for n in (1, 2, 3)] == [0, 1, 2]


def test_an_end_state_ends_the_sample():
    model = random_model("categorical", 2)
    model.startprob_, model.endprob_ = [1, 0], [0, 1]
    X, states = model.sample(10_000, random_state=0)
    assert states.tolist() == [0] * (len(X) - 1) + [1]


@pytest.mark.parametrize("n", [30, 40_000])
def test_poisson_counts_at_any_rate(n):
    model, rates = random_model("poisson", 1), [0.01, 3, 700, 1e5]
    model.lambdas_ = [[0, *rates]]
    X, _ = model.sample(n, random_state=0)
    assert not X[:, 0].any()
    for counts, law in zip(X.T[1:], map(stats.poisson, rates), strict=True):
        uniform = law.cdf(counts) - law.pmf(counts) * np.random.default_rng(1).random(n)
        assert stats.kstest(uniform, "uniform").pvalue > 1e-3


def test_symbols_without_a_name_are_drawn_as_none():
    model = random_model("categorical")
    model.symbols_ = list("abc")
    assert set(model.sample(200, random_state=0)[0][:, 0]) == {"a", "b", "c", None}
