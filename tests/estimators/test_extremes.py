"""Fits on data whose scale strains a float."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hmmc

X = np.random.default_rng(0).normal(size=(60, 2))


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
