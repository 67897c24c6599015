"""Published and independently measured figures on public data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hmmc


@pytest.fixture
def series(data):
    return lambda name: pd.read_csv(data / "series" / f"{name}.csv")


@pytest.fixture
def bits(data):
    return (data / "toy/binary_sequence.txt").read_text().strip()


@pytest.mark.parametrize(
    ("n", "best", "aic", "bic"), [(2, -341.8787, 693.7574, 707.1216), (3, -328.5275, 679.0550, 708.4561)]
)
def test_earthquakes(series, n, best, aic, bic):
    counts = series("earthquakes")["count"]
    model = hmmc.PoissonHMM(n, random_state=0).fit(counts)
    assert_allclose([model.score(counts), model.aic(counts), model.bic(counts)], [best, aic, bic], atol=2e-3)


@pytest.mark.parametrize(
    ("name", "column", "best", "means"),
    [
        ("geyser", "waiting", -1092.3995, [59.15, 82.48]),
        ("geyser", "waiting", -1050.3263, [55.31, 75.34, 84.95]),
        ("speed", "rt", -88.7306, [5.510, 6.385]),
    ],
)
def test_gaussian_series(series, name, column, best, means):
    X = series(name)[[column]]
    model = hmmc.GaussianHMM(len(means), random_state=0).fit(X)
    assert model.score(X) == pytest.approx(best, abs=2e-3)
    assert_allclose(model.means_[:, 0], means, rtol=1e-3)


@pytest.mark.parametrize("unit", [1, 100])
@pytest.mark.parametrize(("n", "best"), [(2, -7131.6536), (3, -6900.7383)])
def test_stock_returns(series, n, best, unit):
    returns = np.diff(np.log(series("sp500_daily")["Adj Close"]))
    score = hmmc.GaussianHMM(n, random_state=0).fit(unit * returns).score(unit * returns)
    assert score + len(returns) * np.log(unit / 100) == pytest.approx(best, abs=5e-3)


def test_phage_lambda(data):
    genome = "".join((data / "genome/lambda_virus.fa").read_text().splitlines()[1:])
    model = hmmc.CategoricalHMM(2, random_state=0).fit(genome)
    assert model.score(genome) == pytest.approx(-66678.071, abs=5e-3)
    changes = np.flatnonzero(np.diff(model.predict(genome))) + 1
    assert changes.tolist() == [176, 22_499, 31_224, 33_186, 38_365, 46_493]


def test_the_binary_sequence(bits):
    model = hmmc.CategoricalHMM(4, random_state=0).fit(bits[:100])
    assert_allclose([model.score(bits[:100]), model.score(bits[100:])], [-37.774, -36.301], atol=2e-3)
    assert model.fit(bits).score(bits) == pytest.approx(-73.014, abs=2e-3)


def test_held_out_likelihood_picks_four_states_for_the_binary_sequence(bits):
    selection = hmmc.select_model(hmmc.CategoricalHMM(random_state=0), bits, [2, 4, 8, 16], "heldout")
    assert selection.best_model.n_components == 4


def test_typos_in_the_sonnets(data):
    clean, typed = (
        np.unique(list((data / f"shakespeare/Shakespeare_{name}.txt").read_text()), return_inverse=True)[1]
        for name in ("correct", "typos")
    )
    model = hmmc.CategoricalHMM(27, transmat_prior=2, emissionprob_prior=2, params="te").fit(typed, clean)
    assert ((typed != clean).sum(), (model.predict(typed) != clean).sum()) == (9786, 3670)
