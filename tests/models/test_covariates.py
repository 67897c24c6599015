"""Transitions that follow covariates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import log_softmax, logsumexp, softmax
from slow_passes import best_score, every_path, forward_backward, log, never_falls

import hmmc
from hmmc.emissions import Categorical, Gamma, Gaussian, VonMises


def planted(**options):
    model, rng = hmmc.GaussianHMM(3, **options), np.random.default_rng(0)
    model.startprob_, model.transmat_ = np.full(3, 1 / 3), 0.55 * np.eye(3) + 0.15
    model.transcoef_ = rng.normal(size=(3, 3, 2)) * (1 - np.eye(3))[..., None]
    model.means_, model.covars_ = np.array([[-3.0], [0], [3]]), np.ones((3, 1))
    return model


def draws(n, spread=1):
    Z = spread * np.random.default_rng(1).normal(size=(n, 2))
    return planted().sample(n, random_state=0, covariates=Z)[0], Z


def slow_problem(model, X, Z):
    logits = log(model.transmat_) + np.einsum(
        "ijc,tc->tij", model.transcoef_, Z - getattr(model, "covariate_means_", 0)
    )
    logs = stats.norm.logpdf(X, model.means_.T, np.sqrt(model.covars_[:, 0].T))
    return model.startprob_, log_softmax(logits, axis=2), logs


def switching_logits(model):
    """Of a two-state model: the intercept and slope of leaving each state."""
    leave = model.transition_matrices([0.0, 1.0])[:, [0, 1], [1, 0]]
    logits = np.log(leave / (1 - leave))
    return np.column_stack([logits[0], logits[1] - logits[0]])


def standardised(column):
    return (column - column.mean()) / column.std()


@pytest.mark.parametrize(("n", "spread"), [(1, 1), (70, 1), (3000, 1), (70, 900)])
def test_inference_matches_the_slow_passes(n, spread):
    model, (X, Z) = planted(), draws(n, spread)
    X = X[::-1] * spread  # hostile data force moves whose probability is below the least float
    problem = slow_problem(model, X, Z)
    total, filtered, smoothed, _ = forward_backward(*problem)
    assert model.score(X, covariates=Z) == pytest.approx(total, rel=1e-12)
    assert model.decode(X, covariates=Z)[0] == pytest.approx(best_score(*problem), rel=1e-12)
    assert_allclose(model.filter_proba(X, covariates=Z), filtered, atol=1e-6)
    assert_allclose(model.predict_proba(X, covariates=Z), smoothed, atol=1e-6)


@pytest.mark.parametrize("outlier", [0, 500])
def test_what_newtons_method_is_given(outlier):
    model, (X, Z) = planted(), draws(3000)
    X[1500], Z[1500] = -outlier, -outlier  # this goes to log space
    start, log_moves, logs = slow_problem(model, X, Z)
    flows, chances = forward_backward(start, log_moves, logs)[3], np.exp(log_moves[:-1])
    terms, expected = np.column_stack([np.ones(2999), Z[:-1]]), flows.sum(axis=2, keepdims=True) * chances
    spreads = expected[..., None] * (np.eye(3) - chances[:, :, None])
    problem = model._pose(X, None, Z)
    moves, gradient, hessian = problem.chain.derivatives(problem.expect()[2])
    assert_allclose(moves, flows.sum(axis=0))
    assert_allclose(gradient.ravel(), np.einsum("tij,ta->ija", flows - expected, terms).ravel(), atol=1e-4)
    assert_allclose(hessian.ravel(), np.einsum("tijk,ta,tb->ijakb", spreads, terms, terms).ravel(), atol=1e-4)


def test_paths_match_enumeration():
    model, (X, Z) = planted(), draws(5)
    paths, scores = every_path(*slow_problem(model, X, Z))
    best = np.argsort(-scores)[:6]
    assert_allclose(model.decode_top(X, 6, covariates=Z)[0], scores[best])
    drawn = model.sample_paths(X, 20_000, random_state=0, covariates=Z)
    assert_allclose(
        [(drawn == path).all(axis=1).mean() for path in paths[best]], softmax(scores)[best], atol=0.012
    )
    assert model.score(X, covariates=Z) == pytest.approx(logsumexp(scores))


def test_streams_and_forecasts():
    model, (X, Z) = planted(), draws(23)
    model.covariate_means_ = [0.5, -1]
    hidden = np.vstack([X[:20], np.full((3, 1), np.nan)])
    start, moves, logs = slow_problem(model, hidden, Z)
    _, filtered, smoothed, _ = forward_backward(start, moves, np.nan_to_num(logs))
    stream = model.stream(lag=4)
    for x, z, expected in zip(X[:20], Z, filtered, strict=False):
        with pytest.raises(ValueError, match="infinity"):
            stream.update(np.inf, z + 1)
        assert_allclose(stream.update(x, z), expected, atol=1e-12)
    assert_allclose(stream.smoothed(), smoothed[15:20], atol=1e-12)
    assert_allclose(stream.forecast(3, Z[20:22]).state_proba, filtered[20:])
    assert_allclose(model.forecast(X[:20], 3, covariates=Z[:22]).state_proba, filtered[20:])
    with pytest.raises(ValueError, match="2 steps beyond"):
        model.forecast(X[:20], 3, covariates=Z[:21])


@pytest.mark.parametrize("seed", range(3))
def test_speed_reaches_depmix(data, seed):
    speed = pd.read_csv(data / "series/speed.csv")
    z = standardised(speed.Pacc)
    model = hmmc.GaussianHMM(2, random_state=seed).fit(speed.rt, covariates=z)
    assert model.score(speed.rt, covariates=z) == pytest.approx(-44.1995, abs=1e-3)
    assert_allclose(switching_logits(model), [[-0.9518, 1.3924], [-2.472, -3.581]], atol=0.02)
    both = hmmc.HMM(2, {"rt": Gaussian(), "corr": Categorical()}, random_state=seed)
    series = [part for _, part in speed.groupby("series")]
    drivers = [part[["Pacc"]] for part in series]
    assert both.fit(series, covariates=drivers).score(series, covariates=drivers) == pytest.approx(
        -248.9722, abs=1e-3
    )


def test_elk_match_movehmm(data):
    elk = pd.read_csv(data / "series/elk.csv")
    z = standardised(elk.dist_water).groupby(elk.ID).shift(-1)  # moveHMM's row t drives the move into t
    model = hmmc.HMM(2, {"step_km": Gamma(zero_mass=True), "angle": VonMises()}, random_state=0)
    model.fit(elk, lengths=[194, 159, 164, 218], covariates=z)
    shapes, scales = model.step_km_shapes_.ravel(), model.step_km_scales_.ravel()
    assert_allclose([shapes * scales, np.sqrt(shapes) * scales], [[0.355, 3.364], [0.378, 4.329]], rtol=0.015)
    assert_allclose(model.step_km_zero_probs_.ravel(), [0.00198, 0], atol=1e-4)
    assert_allclose(model.angle_means_.ravel(), [-2.996, 0.125], atol=0.05)
    assert_allclose(model.angle_concentrations_.ravel(), [0.600, 0.228], atol=0.02)
    assert_allclose(switching_logits(model), [[-2.051, -0.360], [-0.690, 1.078]], atol=0.06)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e9, 1e3), (0, 1e-9)])
def test_the_default_fit_recovers_the_slopes_whatever_their_units(offset, unit, tmp_path):
    X, Z = draws(14_000)
    Z = Z * unit + offset
    model = hmmc.GaussianHMM(3, random_state=0).fit(X, covariates=Z)
    assert_allclose(model.transcoef_ * unit, planted().transcoef_, atol=0.25)
    assert model.aic(X, covariates=Z) / 2 + model.score(X, covariates=Z) == pytest.approx(2 + 6 * 3 + 6)
    model.save(tmp_path / "model")
    assert hmmc.load(tmp_path / "model").score(X, covariates=Z) == model.score(X, covariates=Z)
    assert not hasattr(model.set_params(stationary=True).fit(X[:300]), "transcoef_")


@pytest.mark.parametrize("prior", [1, 3])
def test_em_climbs_to_a_flat_point_and_keeps_zeros(prior):
    (X, Z), model = draws(400), planted(init_params="", params="t", tol=1e-10, transmat_prior=prior)
    model.transmat_[0], model.transcoef_ = [0.8, 0.2, 0], -3 * model.transcoef_
    model.fit(X, covariates=Z)
    assert model.transmat_[0, 2] == 0
    assert prior > 1 or never_falls(model)

    def posterior(change):
        trial, change = planted(), change.reshape(3, 3, 3)
        trial.transmat_ = softmax(log(model.transmat_) + change[..., 0], axis=1)
        trial.transcoef_ = model.transcoef_ + change[..., 1:]
        return trial.score(X, covariates=Z) + (prior - 1) * np.log(trial.transmat_[model.transmat_ > 0]).sum()

    assert_allclose(optimize.approx_fprime(np.zeros(27), posterior, 1e-6), 0, atol=1e-3)


def test_weights_count_sequences_again():
    X, Z = (np.split(array, 2) for array in draws(500))
    weighted = planted(init_params="", tol=1e-9).fit(X, covariates=Z, sample_weight=[2, 1])
    doubled = planted(init_params="", tol=1e-9).fit([X[0], *X], covariates=[Z[0], *Z])
    assert_allclose(weighted.transcoef_, doubled.transcoef_, atol=1e-4)


def test_redundant_and_separating_covariates_do_no_harm():
    z = np.random.default_rng(0).normal(size=400)
    X = 8.0 * (np.roll(z, 1) > 0) + np.random.default_rng(1).normal(size=400)
    Z = np.column_stack([z, 2 * z, np.full(400, 0.1)])
    model = hmmc.GaussianHMM(2, random_state=0).fit(X, covariates=Z)
    assert never_falls(model)
    assert (model.transition_matrices([[-0.2, -0.4, 0.1], [0.2, 0.4, 0.1]])[[0, 1], :, [0, 1]] > 0.99).all()


def test_partial_fit_and_model_selection():
    (X, Z), model = draws(30_000), hmmc.GaussianHMM(3, random_state=0)
    for batch, drivers in zip(np.split(X, 50), np.split(Z, 50), strict=True):
        model.partial_fit(batch, covariates=drivers)
    assert_allclose(model.transcoef_, planted().transcoef_, atol=0.3)
    for criterion in "bic", "heldout":
        assert (
            hmmc.select_model(model, X[:900], [2, 3], criterion, covariates=Z[:900]).best_model.n_components
            == 3
        )


@pytest.mark.parametrize(
    ("covariates", "message"),
    [
        (None, "pass covariates="),
        (np.zeros((3, 2)), "each of the 4 steps"),
        (np.zeros((4, 3)), "3 covariates, but the model has 2"),
        ([[0, 0], [np.nan, 0], [0, 0], [0, 0]], "row 1 of the covariates"),
        ([["a", "b"]] * 4, "real numbers"),
        ([np.zeros((2, 2))] * 2, "same lengths"),
    ],
)
def test_bad_covariates_are_named(covariates, message):
    model = planted(init_params="")
    for method in model.score, model.fit, model.partial_fit, model.predict:
        with pytest.raises(ValueError, match=message):
            method(np.zeros((4, 1)), covariates=covariates)
    assert_allclose(model.transcoef_, planted().transcoef_, rtol=0)


def test_covariates_must_suit_the_model():
    X, Z = draws(60)
    frame = pd.DataFrame(Z, columns=["a", "b"])
    with pytest.raises(ValueError, match="has no covariates"):
        hmmc.GaussianHMM(2, random_state=0).fit(X).score(X, covariates=Z)
    with pytest.raises(ValueError, match="has no covariates"):
        hmmc.GaussianHMM(1).fit(X).partial_fit(X, covariates=Z)
    with pytest.raises(ValueError, match="same order"):
        hmmc.GaussianHMM(1).fit(X, covariates=frame).score(X, covariates=frame[["b", "a"]])
    with pytest.raises(ValueError, match="pass covariates="):
        planted().sample(5)
    for option in "stationary", "end_state", "left_to_right":
        with pytest.raises(ValueError, match="cannot be combined"):
            hmmc.GaussianHMM(2, **{option: True}).fit(X, covariates=Z)
