"""Awkward training data, on which other libraries return broken models."""

import numpy as np
import pytest
from models import COVARIANCE_TYPES, GAUSSIAN_KINDS, blank, draw, parameters_of, random_model, stepped
from numpy.testing import assert_allclose, assert_array_equal

import hmmc

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

REGIMES = np.arange(400) // 25 % 2
POINTS = np.random.default_rng(0).normal(8 * REGIMES[:, None], size=(400, 2))
STICKY = {"startprob_": [0.5, 0.5], "transmat_": [[0.9, 0.1], [0.1, 0.9]]}


def started(estimator, parameters, **options):
    model = estimator(len(parameters["startprob_"]), init_params="", **options)
    for name, value in parameters.items():
        setattr(model, name, value)
    return model


def assert_usable(model, *data):
    for name, value in parameters_of(model).items():
        assert np.isfinite(value).all(), name
        if name in ("startprob_", "transmat_", "emissionprob_", "weights_"):
            assert_allclose(value.sum(axis=-1), 1)
    assert np.isfinite(model.score(*data))
    assert_allclose(model.predict_proba(*data).sum(axis=1), 1)


def assert_separates(model, *data, regimes=REGIMES):
    assert_usable(model, *data)
    path = model.predict(*data)
    assert len(set(zip(path, regimes, strict=True))) == len(set(path)) == len(set(regimes))


def test_a_state_without_mass_keeps_its_parameters():
    chain = {"startprob_": np.full(3, 1 / 3), "transmat_": np.full((3, 3), 1 / 3)}
    model = started(hmmc.GaussianHMM, chain | {"means_": [[1], [7], [1e4]], "covars_": [[1]] * 3})
    assert_separates(model.fit(POINTS[:, 0]), POINTS[:, 0])
    assert (model.means_[2, 0], model.covars_[2, 0, 0]) == (1e4, 1)


@pytest.mark.parametrize("prior", [1, 3])
def test_an_unreachable_state_stays_so(kind, prior):
    model, X = random_model(kind, startprob_prior=prior, transmat_prior=prior), draw(kind, 200)[0]
    model.startprob_, model.transmat_ = [0.5, 0.5, 0], [[0.9, 0.1, 0], [0.1, 0.9, 0], [0.2, 0.2, 0.6]]
    model = stepped(model, X, n_iter=5)
    assert_usable(model, X)
    assert_array_equal([model.startprob_[2], *model.transmat_[:2, 2]], 0)


@pytest.mark.parametrize("kind", ["diag", "full", "tied"])
@pytest.mark.parametrize(
    "X",
    [np.c_[POINTS, np.full(400, 0.1)], POINTS[:, [0, 1, 1]], 1e8 * POINTS[:, [0, 1, 1]]],
    ids=["constant", "duplicated", "duplicated and huge"],
)
def test_a_redundant_column(kind, X):
    assert_separates(blank(kind, 2, random_state=0).fit(X), X)


@pytest.mark.parametrize("rows", [[0], [0] * 50, [0, 1] * 20, [0, 1, 2]], ids=len)
def test_fewer_distinct_rows_than_states(kind, rows):
    X = draw(kind, 3)[0][rows]
    assert_usable(blank(kind, 5, random_state=0, n_iter=10, n_init=3).fit(X), X)


def test_a_state_seen_only_at_the_last_step():
    model = started(hmmc.CategoricalHMM, STICKY | {"emissionprob_": [[0.5, 0.5, 0], [0, 0, 1]]})
    X = np.append(REGIMES, 2)
    assert_separates(model.fit(X), X, regimes=X == 2)


@pytest.mark.parametrize("kind", [*GAUSSIAN_KINDS, "poisson"])
def test_a_last_point_that_is_an_outlier(kind):
    X = draw(kind, 200)[0]
    X[-1] = 10**6
    assert_usable(blank(kind, random_state=0, n_iter=20, n_init=3).fit(X), X)


def test_an_outlier_goes_to_the_nearest_state():
    X = np.where(np.arange(400) == 60, 1e4, POINTS[:, 0])
    model = stepped(started(hmmc.GaussianHMM, STICKY | {"means_": [[0], [8]], "covars_": [[1], [1]]}), X)
    assert model.means_[1, 0] == pytest.approx(X[(REGIMES == 1) | (X == 1e4)].mean(), abs=0.1)


def test_the_alphabet_keeps_symbols_that_training_lacks():
    model = hmmc.CategoricalHMM(2, n_features=4, random_state=0).fit(2 * REGIMES)
    assert model.emissionprob_.shape == (2, 4)
    assert model.score([0, 1, 2]) < 0 > model.score([0, 3, 2])


def test_sequences_of_one_step():
    data = POINTS[:, :1], [1] * 400
    by_hand = started(hmmc.GaussianHMM, STICKY | {"means_": [[1], [7]], "covars_": [[1], [1]]})
    for model in by_hand, hmmc.GaussianHMM(2, random_state=0):
        assert_separates(model.fit(data[0], lengths=data[1]), *data)


def test_counts_include_a_state_that_underflowed_and_came_back():
    chain = {"startprob_": [1, 0], "transmat_": [[0.9, 0.1], [0, 1]]}
    model = started(hmmc.CategoricalHMM, chain | {"emissionprob_": [[0.99, 0.01], [0.01, 0.99]]})
    model = stepped(model, np.repeat([0, 1, 0, 1], [100, 200, 700, 50]))
    assert_allclose([model.transmat_[0, 1], model.emissionprob_[0, 1]], [0.001, 0.2], rtol=1e-3)


@pytest.mark.parametrize("prior", [0, 0.01, 0.9])
def test_priors_below_one(kind, prior):
    model, X = blank(kind, 4, random_state=0, n_iter=20, n_init=2), draw(kind, 40)[0]
    names = {"startprob_prior", "transmat_prior", "emissionprob_prior", "weights_prior"} & {
        *model.get_params()
    }
    assert_usable(model.set_params(**dict.fromkeys(names, prior)).fit(X), X)


def test_variances_are_about_the_frozen_means():
    start = STICKY | {"means_": [[0], [3]], "covars_": [[1], [1]]}
    model, X = started(hmmc.GaussianHMM, start, params="c"), np.array([[-1.0], [1], [2], [4]])
    shares = model.predict_proba(X)
    expected = (shares * (X - [0, 3]) ** 2).sum(axis=0) / shares.sum(axis=0)
    assert_allclose(stepped(model, X).covars_.ravel(), expected)


@pytest.mark.parametrize("kind", ["full", "tied", "mixture-full"])
def test_small_independent_columns_stay_uncorrelated(kind):
    X = np.random.default_rng(0).normal(scale=1e-3, size=(2000, 2))
    model = hmmc.GMMHMM(covariance_type="full") if kind == "mixture-full" else blank(kind, 1)
    assert_allclose(model.fit(X).covars_.squeeze(), np.cov(X.T, ddof=0))


def test_float32_far_from_zero():
    X = np.random.default_rng(0).normal(10_000, 0.3, 1000).astype(np.float32)
    assert hmmc.GaussianHMM().fit(X).covars_.item() == pytest.approx(X.astype(float).var())


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16])
def test_the_largest_symbol_of_a_type(dtype):
    largest = np.iinfo(dtype).max
    model = hmmc.CategoricalHMM().fit(np.array([0, largest, largest, largest], dtype))
    assert model.emissionprob_[0, largest] == pytest.approx(0.75)


@pytest.mark.parametrize("seed", range(5))
def test_poisson_columns_of_unlike_size(seed):
    rates = np.array([[2, 1000], [5, 1200]])
    X = np.random.default_rng(seed).poisson(rates[REGIMES])
    assert_allclose(hmmc.PoissonHMM(2, random_state=seed).fit(X).lambdas_, rates, rtol=0.15)


@pytest.mark.parametrize("kind", GAUSSIAN_KINDS)
def test_covariances_may_be_assigned_to_themselves(kind):
    model = stepped(random_model(kind), X := draw(kind, 200)[0])
    before = model.score(X)
    model.covars_ = model.covars_
    assert model.score(X) == before
    assert kind not in COVARIANCE_TYPES or model.covars_.shape == (3, 3, 3)
