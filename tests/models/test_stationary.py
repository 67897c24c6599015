"""Chains that start from their stationary distribution."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.special import softmax
from slow_passes import never_falls

import hmmc


def by_hand(transmat, **options):
    model = hmmc.PoissonHMM(len(transmat), **options)
    model.transmat_, model.lambdas_ = np.array(transmat), 3.0 ** np.arange(len(transmat))[:, None]
    return model


@pytest.mark.parametrize(
    ("n", "score", "aic", "bic", "rates"),
    [
        (2, -342.3183, 692.6365, 703.3278, [15.472, 26.125]),
        (3, -329.4603, 676.9206, 700.9760, [13.146, 19.721, 29.714]),
        (4, -327.8316, 687.6632, 730.4284, [11.283, 13.853, 19.695, 29.700]),
    ],
)
def test_earthquakes_reach_zucchini_and_macdonald(data, n, score, aic, bic, rates, tmp_path):
    counts = pd.read_csv(data / "series/earthquakes.csv").iloc[:, -1]
    hmmc.PoissonHMM(n, stationary=True, random_state=0).fit(counts).save(tmp_path / "model")
    model = hmmc.load(tmp_path / "model")
    assert_allclose(
        [model.score(counts), model.aic(counts), model.bic(counts)], [score, aic, bic], atol=5e-4, rtol=0
    )
    assert_allclose(model.lambdas_.ravel(), rates, atol=0.02)
    assert_allclose(model.startprob_ @ model.transmat_, model.startprob_, atol=1e-14)


def test_the_start_follows_the_transitions_as_they_are_now():
    model, free = by_hand([[0.5, 0.5], [0.5, 0.5]], stationary=True), by_hand([[0.9, 0.1], [0.3, 0.7]])
    model.startprob_, model.transmat_[:], free.startprob_ = [1, 0], free.transmat_, [0.75, 0.25]
    assert model.score([1, 4, 2]) == pytest.approx(free.score([1, 4, 2]))
    assert_allclose(model.stream().update(None), [0.75, 0.25])


@pytest.mark.parametrize("length", [1, 2, 5, 200])
def test_em_matches_direct_maximisation_even_when_starts_outweigh_moves(length):
    rng = np.random.default_rng(length)
    source = by_hand(0.7 * np.eye(3) + 0.3 * rng.dirichlet(np.ones(3), 3))
    source.startprob_ = [0.1, 0.1, 0.8]
    X, lengths = (
        np.vstack([source.sample(length, rng)[0] for _ in range(600 // length)]),
        [length] * (600 // length),
    )
    model = by_hand(source.transmat_, stationary=True, init_params="", params="t", tol=1e-5).fit(
        X, lengths=lengths
    )
    direct = optimize.minimize(
        lambda logits: -by_hand(softmax(logits.reshape(3, 3), axis=1), stationary=True).score(X, lengths),
        np.log(source.transmat_).ravel(),
        method="L-BFGS-B",
    )
    assert never_falls(model)
    assert model.score(X, lengths) > -direct.fun - 0.02


def test_partial_fit_and_known_states_keep_the_start_stationary():
    X, states = by_hand([[0.9, 0.1], [0.3, 0.7]], stationary=True).sample(6000, random_state=0)
    stepwise = hmmc.PoissonHMM(2, stationary=True, random_state=0)
    for batch in np.split(X, 6):
        stepwise.partial_fit(batch)
    counted = hmmc.PoissonHMM(2, stationary=True).fit(X, states)
    for model in stepwise, counted:
        assert_allclose(model.startprob_ @ model.transmat_, model.startprob_, atol=1e-14)
    assert_allclose(counted.startprob_, [0.75, 0.25], atol=0.03)


def test_a_state_that_cannot_recur_takes_no_part_in_a_fit():
    X = by_hand([[0.9, 0.1], [0.3, 0.7]], stationary=True).sample(300, random_state=0)[0]
    two = by_hand([[0.8, 0.2], [0.2, 0.8]], stationary=True, init_params="").fit(X)
    three = by_hand([[0.8, 0.2, 0], [0.2, 0.8, 0], [0.5, 0, 0.5]], stationary=True, init_params="").fit(X)
    assert_allclose(three.startprob_, [*two.startprob_, 0], atol=1e-9)


def test_a_chain_with_two_stationary_distributions_is_refused():
    with pytest.raises(ValueError, match="stationary=True cannot choose"):
        by_hand(np.eye(2), stationary=True).score([1, 2])
