import numpy as np
import pytest
from models import Enumeration, assert_same_parameters, blank, draw, normalised, random_model, stepped
from numpy.testing import assert_allclose

import hmmc


def test_a_rate_of_one_is_a_step_of_em(kind):
    X, model = draw(kind, 300, seed=1)[0], random_model(kind, learning_rate=1)
    expected = stepped(model, X, n_iter=2)
    assert_same_parameters(model.partial_fit(X).partial_fit(X), expected, 1e-6, 1e-8)


def test_statistics_move_by_the_rate():
    model, (first, second) = random_model("full", learning_rate=0.25), np.split(draw("full", 10)[0], 2)
    mass = Enumeration(model, first).posteriors.sum(axis=0)[:, None]
    sums = mass * model.means_
    squares = mass[..., None] * (model.covars_ + np.einsum("ki,kj->kij", model.means_, model.means_))
    for batch in first, second:
        shares = Enumeration(model, batch).posteriors
        mass = 0.75 * mass + 0.25 * shares.sum(axis=0)[:, None]
        sums = 0.75 * sums + 0.25 * shares.T @ batch
        squares = 0.75 * squares + 0.25 * np.einsum("tk,ti,tj->kij", shares, batch, batch)
        means = sums / mass
        assert_allclose(model.partial_fit(batch).means_, means)
        assert_allclose(model.covars_, squares / mass[..., None] - np.einsum("ki,kj->kij", means, means))


def test_batches_approach_the_truth(kind):
    truth, model = random_model(kind, 2, spread=5), blank(kind, 2, random_state=0)
    X = truth.sample(15_000, random_state=0)[0]
    for batch in np.split(X, 50):
        model.partial_fit(batch)
    assert model.score(X) > truth.score(X) - 0.02 * len(X)


@pytest.mark.parametrize("symbols", [[0, 1, 2], ["b", "c", "a"]])
def test_later_batches_may_bring_new_symbols(symbols):
    model = hmmc.CategoricalHMM().partial_fit(symbols[:2] * 10)
    for _ in range(100):
        model.partial_fit([symbols[0], symbols[2]] * 10)
    assert_allclose([np.exp(model.score([symbol])) for symbol in symbols], [0.5, 0, 0.5], atol=1e-3)


def test_parameters_set_between_batches_count():
    X = draw("categorical", 200)[0]
    model, fresh = random_model("categorical").partial_fit(X), random_model("categorical")
    model.emissionprob_ = normalised(np.arange(1.0, 16).reshape(3, 5))
    for name in "startprob_", "transmat_", "emissionprob_":
        setattr(fresh, name, getattr(model, name))
    assert_same_parameters(model.partial_fit(X), fresh.partial_fit(X))
