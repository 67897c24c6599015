"""Fits on data whose scale strains a float."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hmmc

X = np.random.default_rng(0).normal(size=(60, 2))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("offset", [1e5, 1e9])
@pytest.mark.parametrize("kind", ["diag", "full"])
@pytest.mark.parametrize("mixture", [False, True])
def test_one_step_from_distant_means_keeps_the_digits_of_the_variance(offset, kind, mixture):
    model = (hmmc.GMMHMM if mixture else hmmc.GaussianHMM)(covariance_type=kind, init_params="", n_iter=1)
    means, covars = np.zeros((1, 2)), np.eye(2)[None] if kind == "full" else np.ones((1, 2))
    model.startprob_, model.transmat_ = [1], [[1]]
    model.means_, model.covars_ = (means[None], covars[None]) if mixture else (means, covars)
    if mixture:
        model.weights_ = [[1]]
    covars = model.fit(X + offset).covars_.squeeze()
    assert_allclose(
        covars if covars.ndim == 1 else covars.diagonal(), (X + offset - offset).var(axis=0), 1e-9
    )


@pytest.mark.parametrize("fill_value", [1e12, 1e20, 9.97e36])
@pytest.mark.parametrize("seed", range(4))
def test_a_fill_value_gets_a_state_of_its_own(fill_value, seed):
    data = np.vstack([X, [fill_value, fill_value]])
    model = hmmc.GaussianHMM(2, "full", random_state=seed).fit(data)
    assert model.predict(data).tolist() == [0] * 60 + [1]
    assert_allclose(model.covars_[0], np.cov(X.T, bias=True), 1e-6)


def test_a_matrix_that_only_rounding_keeps_from_being_singular_is_refused():
    model = hmmc.GaussianHMM(1, "full")
    model.startprob_, model.transmat_, model.means_ = [1], [[1]], [[0, 0]]
    model.covars_ = [np.outer([0.1, 0.7], [0.1, 0.7])]
    with pytest.raises(ValueError, match="positive definite"):
        model.score(X)
