"""What a fit with default settings promises: the best optimum, in any units, in a canonical order."""

import numpy as np
import pytest
from models import GAUSSIAN_KINDS, assert_same_parameters, blank, draw, normalised, random_model
from numpy.testing import assert_allclose, assert_array_equal

import hmmc


@pytest.mark.parametrize(
    ("kind", "n"),
    [("diag", 10), ("full", 8), ("tied", 8), ("spherical", 10), ("poisson", 7), ("mixture-diag", 3)],
)
def test_a_planted_chain_is_found(kind, n):
    X, _ = draw(kind, 200 * n, n=n, spread=5)
    best = random_model(kind, n, spread=5).fit(X).score(X)
    assert blank(kind, n, random_state=0).fit(X).score(X) > best - 1


@pytest.mark.parametrize("kind", GAUSSIAN_KINDS)
@pytest.mark.parametrize(("unit", "offset"), [(1e-6, 0), (1e6, 0), ([1e-6, 1, 1e6], 0), (1, 1e9)])
def test_units_and_offsets_do_not_matter(kind, unit, offset):
    unit = np.broadcast_to(np.max(unit) if kind.endswith("spherical") else unit, 3)
    moved = draw(kind, 300, n=2, spread=5)[0] * unit + offset
    X = (moved - offset) / unit
    plain, scaled = (blank(kind, 2, random_state=0, n_init=4).fit(data) for data in (X, moved))
    assert scaled.score(moved) + len(X) * np.log(unit).sum() == pytest.approx(plain.score(X), abs=1e-3)
    assert_allclose(
        np.sort((scaled.means_ - offset) / unit, 1 if "mix" in kind else 0),
        np.sort(plain.means_, 1 if "mix" in kind else 0),
        atol=1e-3,
    )
    assert_array_equal(scaled.predict(moved), plain.predict(X))


@pytest.mark.parametrize("kind", ["full", "poisson", "multinomial", "categorical"])
def test_every_seed_numbers_the_states_alike(kind):
    X, _ = draw(kind, 1000, n=2, spread=5)
    assert_same_parameters(*(blank(kind, 2, random_state=seed).fit(X) for seed in (0, 1)), 0.02, 0.01)


def test_states_are_in_order_of_their_means_unless_a_prior_names_them():
    X = np.random.default_rng(0).normal(np.repeat([[9, 0], [0, 5], [4, 9]], 50, axis=0))
    for seed in range(4):
        shared = hmmc.GaussianHMM(3, means_prior=[1, 2], means_weight=0.1, random_state=seed).fit(X)
        assert_allclose(shared.means_[:, 0], [0, 4, 9], atol=0.5)
    named = hmmc.GaussianHMM(2, means_prior=[[9, 0], [0, 9]], means_weight=1e4, random_state=0).fit(X)
    assert_allclose(named.means_, [[9, 0], [0, 9]], atol=0.1)


def test_a_seed_fixes_the_fit_and_a_refit_forgets():
    X, model = draw("diag", 300, spread=3)[0], blank("diag", random_state=0)
    model.fit(X[:100, :2] + 5).fit(X)
    assert_same_parameters(model, blank("diag", random_state=0).fit(X), 0, 0)


def test_what_the_subsample_lacks_is_still_learned():
    X = np.random.default_rng(0).integers(3, size=40_000) + np.arange(40_000) // 100 % 2
    X[[7, 20_001, 39_999]] = 5, 6, 7
    assert np.isfinite(blank("categorical", 2, random_state=0, n_init=3).fit(X).score(X))


@pytest.mark.parametrize("seed", range(3))
def test_a_left_to_right_chain_is_started_in_order(seed):
    rng = np.random.default_rng(seed)
    means = 5.0 * rng.permutation(8)
    sequences = [rng.normal(means.repeat(rng.integers(20, 40, 8))) for _ in range(3)]
    model = hmmc.GaussianHMM(8, init_params="mc", random_state=seed)
    model.startprob_, model.transmat_ = np.eye(8)[0], normalised(9 * np.eye(8) + np.eye(8, k=1))
    assert_allclose(model.fit(sequences).means_[:, 0], means, atol=0.5)


@pytest.mark.parametrize("seed", range(3))
def test_a_regime_that_comes_once_in_a_long_series(seed):
    means = np.arange(200_000) // 50 % 2 * 4.0
    means[60_000 * seed :][:1000] = 8
    X = np.random.default_rng(seed).normal(means)
    assert_allclose(hmmc.GaussianHMM(3, random_state=seed).fit(X).means_[:, 0], [0, 4, 8], atol=0.15)
