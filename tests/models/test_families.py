"""The families whose columns are independent, against scipy.stats."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from slow_passes import forward_backward, never_falls, repeated

import hmmc
from hmmc.emissions import Bernoulli, Gamma, NegativeBinomial, StudentT, VonMises


def zero_gamma(x, shapes, scales, zeros):
    return np.where(
        x == 0, np.log(zeros), np.log1p(-zeros) + stats.gamma.logpdf(x + (x == 0), shapes, scale=scales)
    )


GAMMAS = {"shapes_": [[0.7, 3], [9, 30]], "scales_": [[1, 0.1], [2, 0.05]]}
CASES = {
    "bernoulli": (Bernoulli(), {"probs_": [[0.1, 0.8], [0.85, 0.3]]}, stats.bernoulli.logpmf),
    "negative binomial": (
        NegativeBinomial(),
        {"means_": [[2, 300], [25, 90]], "dispersions_": [[0.8, 0.1], [0.2, 0.5]]},
        lambda x, means, dispersions: stats.nbinom.logpmf(x, 1 / dispersions, 1 / (1 + means * dispersions)),
    ),
    "gamma": (Gamma(), GAMMAS, lambda x, shapes, scales: stats.gamma.logpdf(x, shapes, scale=scales)),
    "zero gamma": (Gamma(zero_mass=True), GAMMAS | {"zero_probs_": [[0.3, 0.2], [0.1, 0.4]]}, zero_gamma),
    "von mises": (
        VonMises(),
        {"means_": [[-2.5, 1], [0.4, 2.9]], "concentrations_": [[2, 0.8], [12, 5]]},
        lambda x, means, concentrations: stats.vonmises.logpdf(x, concentrations, means),
    ),
    "student": (
        StudentT(),
        {"means_": [[-3, 1], [2, 1.5]], "scales_": [[1, 0.3], [0.5, 2]], "dofs_": [[5, 1.5], [3, 6]]},
        lambda x, means, scales, dofs: stats.t.logpdf(x, dofs, means, scales),
    ),
}
every_case = pytest.mark.parametrize("case", CASES)


def planted(case, **options):
    family, parameters, _ = CASES[case]
    model = hmmc.HMM(2, family, **options)
    model.startprob_, model.transmat_ = np.array([0.6, 0.4]), np.array([[0.95, 0.05], [0.1, 0.9]])
    vars(model).update({name: np.array(value, float) for name, value in parameters.items()})
    return model


def gappy_sample(case, n):
    X = planted(case).sample(n, random_state=0)[0].astype(float)
    X[np.random.default_rng(0).random(X.shape) < 0.15] = np.nan
    return X


def slow_logs(case, parameters, X):
    logs = CASES[case][2](np.nan_to_num(X, nan=1)[:, None], *(parameters[name] for name in CASES[case][1]))
    return np.where(np.isnan(X)[:, None], 0, logs).sum(axis=2)


@every_case
def test_inference_matches_scipy(case):
    model, X = planted(case), gappy_sample(case, 150)
    logs = slow_logs(case, vars(model), X)
    total, filtered, smoothed, _ = forward_backward(model.startprob_, repeated(model.transmat_, 150), logs)
    stream = model.stream()
    assert model.score(X) == pytest.approx(total, rel=1e-11)
    assert_allclose(model.predict_proba(X), smoothed, atol=1e-10)
    assert_allclose([stream.update(x) for x in X], filtered, atol=1e-10)
    assert_allclose(stream.update(None), filtered[-1] @ model.transmat_, atol=1e-10)
    assert model.bic(X) == pytest.approx((3 + 4 * len(CASES[case][1])) * np.log(150) - 2 * total)


@every_case
def test_the_default_fit_recovers_the_model_and_survives_saving(case, tmp_path):
    X, truth = gappy_sample(case, 12_000), planted(case)
    model = hmmc.HMM(2, truth.emission, random_state=0).fit(X)
    assert truth.score(X) < model.score(X) < truth.score(X) + 25
    assert never_falls(model)
    for name in [*CASES[case][1], "transmat_"]:
        assert_allclose(getattr(model, name), getattr(truth, name), rtol=0.25)
    model.save(tmp_path / "model")
    assert hmmc.load(tmp_path / "model").score(X) == model.score(X)


@pytest.mark.parametrize(
    ("case", "params"),
    [(case, None) for case in CASES] + [(c, p) for c in CASES for p in CASES[c][0].letters.values()],
)
def test_em_ends_where_scipys_likelihood_is_flat(case, params):
    X = gappy_sample(case, 600)
    model = planted(case, init_params="", params=params, tol=1e-11).fit(X)
    posteriors, start = model.predict_proba(X), planted(case)
    assert never_falls(model)
    for name, letter in model.emission.letters.items():
        fitted = getattr(model, name)
        if params not in (None, letter):
            assert_allclose(fitted, getattr(start, name), rtol=0)
            continue

        def expected(logs, name=name, fitted=fitted):
            trial = vars(model) | {name: fitted * np.exp(logs.reshape(2, 2))}
            return (posteriors * slow_logs(case, trial, X)).sum()

        assert_allclose(optimize.approx_fprime(np.zeros(4), expected, 1e-7), 0, atol=0.01)


@every_case
def test_partial_fit_learns_and_resumes_from_a_file(case, tmp_path):
    X, model = gappy_sample(case, 16_000), hmmc.HMM(2, CASES[case][0], random_state=0)
    for batch in np.split(X, 40):
        model.partial_fit(batch)
    assert model.score(X) > planted(case).score(X) - 60
    model.save(tmp_path / "model")
    assert hmmc.load(tmp_path / "model").partial_fit(X[:99]).score(X) == model.partial_fit(X[:99]).score(X)


@every_case
def test_forecasts_have_the_moments_of_their_draws(case):
    model = planted(case)
    if case == "student":
        model.dofs_ += 6
    forecast = model.forecast(gappy_sample(case, 9), 2)
    draws = forecast.sample(60_000, random_state=0)
    draws = np.dstack([np.cos(draws), np.sin(draws)]) if case == "von mises" else draws
    assert_allclose(forecast.mean, draws.mean(axis=1), rtol=0.03, atol=0.03)
    assert_allclose(forecast.variance, draws.var(axis=1), rtol=0.07)


@pytest.mark.parametrize(
    ("case", "x"),
    [("student", 1e140), ("gamma", 1e-300), ("gamma", 1e12), ("negative binomial", 1e9), ("von mises", 1e3)],
)
def test_outliers_keep_their_digits(case, x):
    model, X = planted(case), np.array([[1, 1], [x, 2], [3, x]])
    expected = forward_backward(
        model.startprob_, repeated(model.transmat_, 3), slow_logs(case, vars(model), X)
    )
    assert model.score(X) == pytest.approx(expected[0], rel=1e-11)


@pytest.mark.parametrize("dispersion", [1e-3, 9e-5, 1e-11, 1e-30])
def test_large_counts_near_the_poisson_limit_keep_their_digits(dispersion):
    mpmath = pytest.importorskip("mpmath")
    model, count, mean = planted("negative binomial"), 1_000_700, 10**6
    model.means_, model.dispersions_ = np.full((2, 1), mean), np.full((2, 1), dispersion)
    with mpmath.workdps(80):
        size = 1 / mpmath.mpf(dispersion)
        chance = mean / (size + mean)
        expected = mpmath.log(mpmath.binomial(count + size - 1, count) * chance**count * (1 - chance) ** size)
    assert model.score([count]) == pytest.approx(float(expected), abs=2e-8, rel=0)


def test_an_infinite_variance_counts_only_in_a_possible_state():
    model = planted("student")
    assert np.isinf(model.forecast([[0, 0]]).variance).tolist() == [[False, True]]
    model.startprob_, model.transmat_ = [0, 1], np.eye(2)
    assert_allclose(model.forecast([[0, 0]]).variance, [[0.75, 6]])


def test_certain_outcomes_can_be_impossible():
    model = planted("bernoulli")
    model.probs_ = [[0.0], [0.0]]
    assert (model.score([0, 0]), model.score([0, 1])) == (pytest.approx(0), -np.inf)


@every_case
@pytest.mark.parametrize(
    "X", [[1.0] * 30, [1.0], [[1.0, np.nan]] * 9], ids=["constant", "one row", "no column"]
)
def test_degenerate_data_give_a_usable_model(case, X):
    assert np.isfinite(hmmc.HMM(3, CASES[case][0], random_state=0).fit(X).score(X))


@pytest.mark.parametrize(("family", "draw"), [(StudentT(), "normal"), (NegativeBinomial(), "poisson")])
def test_a_family_reaches_its_thin_tailed_limit(family, draw):
    X = getattr(np.random.default_rng(0), draw)(np.repeat([5, 20] * 10, 100))
    limit = (hmmc.GaussianHMM if draw == "normal" else hmmc.PoissonHMM)(2, random_state=0).fit(X)
    assert hmmc.HMM(2, family, random_state=0).fit(X).score(X) > limit.score(X) - 0.1


@pytest.mark.parametrize(
    ("case", "value", "message"),
    [
        ("bernoulli", 2, "be 0 or 1"),
        ("negative binomial", 1.5, "be whole"),
        ("gamma", 0, "zero_mass=True"),
        ("zero gamma", -1, "not negative"),
        ("von mises", np.inf, "be finite"),
        ("student", -np.inf, "be finite"),
    ],
)
def test_bad_observations_are_named_and_change_nothing(case, value, message):
    model, X = planted(case, init_params=""), np.array([[1, 1], [1, value]])
    before = copy.deepcopy(vars(model))
    for method in model.score, model.fit, hmmc.HMM(2, model.emission).fit:
        with pytest.raises(ValueError, match=f"row 1 of X holds.*{message}"):
            method(X)
    with pytest.raises(ValueError, match="3 features"):
        model.score(np.ones((2, 3)))
    assert vars(model).keys() == before.keys()
    assert all(np.array_equal(getattr(model, name), before[name]) for name in CASES[case][1])


@every_case
@pytest.mark.parametrize(
    ("value", "message"),
    [(np.full((2, 2), np.nan), "must"), ([1, 1], "must have shape"), (1, "must have shape")],
)
def test_bad_parameters_are_named(case, value, message):
    for name in CASES[case][1]:
        model = planted(case)
        setattr(model, name, value)
        with pytest.raises(ValueError, match=f"{name} {message}"):
            model.score(np.ones((2, 2)))


def test_overdispersed_activity_is_better_fitted_than_by_a_poisson(data):
    steps = pd.read_csv(data / "series/activity_steps.csv").steps
    model = hmmc.HMM(2, NegativeBinomial(), random_state=0).fit(steps)
    assert model.aic(steps) < hmmc.PoissonHMM(4, random_state=0).fit(steps).aic(steps)
    assert model.means_[0, 0] < 5 < 50 < model.means_[1, 0]
