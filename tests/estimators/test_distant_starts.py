"""One update from parameters that lie millions of deviations from the data keeps its digits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hmmc
from hmmc import emissions

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(60, 2))
DISTANCES = [1e5, 1e9, 1e40]


def model_of(family, n_states=1, **parameters):
    model = hmmc.HMM(n_states, emission=family, init_params="", n_iter=1, learning_rate=1)
    model.startprob_, model.transmat_ = np.full(n_states, 1 / n_states), np.eye(n_states)
    vars(model).update(parameters)
    return model


@pytest.fixture(params=["fit", "partial_fit"])
def update(request):
    return lambda model, *data, **options: getattr(model, request.param)(*data, **options)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("kind", ["spherical", "diag", "tied", "full"])
@pytest.mark.parametrize("mixture", [False, True])
def test_gaussians(update, distance, kind, mixture):
    matrix = np.cov(X.T, bias=True)
    expected = {"spherical": matrix.trace() / 2, "diag": matrix.diagonal()}.get(kind, matrix)
    shape = (1, 1) if mixture else (1,)
    covars = np.eye(2) if kind in ("tied", "full") else np.ones_like(expected)
    model = model_of(
        emissions.GaussianMixture(1, kind) if mixture else emissions.Gaussian(kind),
        means_=np.full((*shape, 2), distance),
        covars_=covars.reshape(shape[kind == "tied" :] + covars.shape),
        weights_=np.ones((1, 1)),
    )
    update(model, X)
    assert_allclose(model.means_.ravel(), X.mean(axis=0), 1e-10)
    assert_allclose(model.covars_.squeeze(), expected, 1e-10)


def test_the_next_iteration_starts_from_the_right_variance():
    model = model_of(emissions.Gaussian(), means_=[[1e9, 1e9]], covars_=[[1, 1]]).set_params(n_iter=3, tol=-1)
    best = -len(X) * np.log(2 * np.pi * np.e * X.var(axis=0)).sum() / 2
    assert_allclose(list(model.fit(X).monitor_.history)[1:], best, 1e-12)


def test_a_state_that_earlier_batches_hardly_used():
    model = model_of(emissions.Gaussian(), means_=[[0, 0]], covars_=[[1, 1]]).set_params(learning_rate=0.5)
    far = X + 1e9
    model.partial_fit(X, sample_weight=[1e-30]).partial_fit(far)
    assert_allclose(model.covars_[0], (far - 1e9).var(axis=0), 1e-9)
    assert_allclose(model.partial_fit(far).covars_[0], (far - 1e9).var(axis=0), 1e-7)


@pytest.mark.parametrize("distance", DISTANCES)
def test_mixed_columns(update, distance):
    families = {0: emissions.Gaussian(), 1: emissions.Poisson()}
    model = model_of(families, x0_means_=[[distance]], x0_covars_=[[1]], x1_lambdas_=[[1]])
    update(model, np.column_stack([X[:, 0], np.arange(60)]))
    assert_allclose([model.x0_covars_.item(), model.x1_lambdas_.item()], [X[:, 0].var(), 29.5], 1e-10)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("width", [1, 1e-2])
def test_student_t(update, distance, width):
    scale = width * distance
    model = model_of(emissions.StudentT(), means_=[[distance]], scales_=[[scale]], dofs_=[[4]])
    x = np.append(X[:, 0], X[:, 0] + 1e-9)  # so fine a resolution keeps the floor out of the way
    weights = 5 / (4 + ((x - distance) / scale) ** 2)
    mean = np.average(x, weights=weights)
    update(model, x)
    assert_allclose(model.means_.item(), mean, 1e-10)
    assert_allclose(model.scales_.item() ** 2, np.mean(weights * (x - mean) ** 2), 1e-10)


def least_squares(x):
    """The slope on one lag, and the variance that it leaves."""
    lags, values = x[:-1] - x[0], x[1:] - x[0]
    slope, intercept = np.polyfit(lags, values, 1)
    return slope, np.var(values - slope * lags - intercept)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("name", ["intercepts_", "coefs_"])
def test_autoregressions(update, distance, name):
    start = {"intercepts_": [[0]], "coefs_": [[0]], name: [[distance]]}
    model = update(model_of(emissions.Autoregressive(), covars_=[[[1]]], **start), X[:, 0])
    assert_allclose([model.coefs_.item(), model.covars_.item()], least_squares(X[:, 0]), 1e-10)


def test_autoregressions_at_distant_levels(update, tmp_path):
    series = [np.cumsum(X[:, 0]), np.cumsum(X[:, 1]) + 1e8]
    start = {"intercepts_": [[0], [1e8]], "coefs_": [[0], [0]], "covars_": np.full((2, 1, 1), 10)}
    model = update(model_of(emissions.Autoregressive(), 2, **start), series)
    model.save(tmp_path / "model")
    again = hmmc.load(tmp_path / "model").set_params(learning_rate=0.5).partial_fit(series)
    for each in model, again:
        found = np.column_stack([each.coefs_.ravel(), each.covars_.ravel()])
        assert_allclose(found, [least_squares(x) for x in series], 1e-6)
