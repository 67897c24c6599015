"""A table of many symbols is checked and transposed in one pass, on threads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hmmc

N_STATES, N_SYMBOLS = 7, 40_003


@pytest.fixture
def case():
    rng = np.random.default_rng(0)
    model = hmmc.CategoricalHMM(N_STATES, init_params="", n_iter=1)
    model.startprob_ = rng.dirichlet(np.ones(N_STATES))
    model.transmat_ = rng.dirichlet(np.ones(N_STATES), N_STATES)
    table = rng.random((N_STATES, N_SYMBOLS)) * 10.0 ** rng.integers(-200, 1, N_SYMBOLS)
    model.emissionprob_ = table / table.sum(axis=1, keepdims=True)
    return model, rng.permutation(N_SYMBOLS + 99) % N_SYMBOLS


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_every_symbol_is_read_and_counted(case):
    model, X = case
    problem = model.startprob_, model.transmat_, np.log(model.emissionprob_.T[X])
    posteriors = hmmc.inference.smooth(*problem)[1]
    assert_allclose(model.score(X), hmmc.inference.log_likelihood(*problem), 1e-13)
    assert_allclose(model.decode(X)[0], hmmc.inference.viterbi(*problem)[0], 1e-13)
    assert_array_equal(
        model.set_params(n_jobs=1).predict_proba(X), model.set_params(n_jobs=3).predict_proba(X)
    )
    counts = np.array([np.bincount(X, shares) for shares in posteriors.T])
    assert_allclose(model.fit(X).emissionprob_, counts / counts.sum(axis=1, keepdims=True), 1e-9)


@pytest.mark.parametrize("symbol", [0, 20_000, N_SYMBOLS - 1])
@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinity"), (-1e-12, "negative"), (0.01, "sum to 1")]
)
def test_one_bad_entry_is_found(case, symbol, value, cause):
    model, X = case
    model.emissionprob_[6, symbol] = value
    for question in model.score, model.decode:
        with pytest.raises(ValueError, match=f"row 6 of emissionprob_.*{cause}"):
            question(X)
