"""A family for each column."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone
from slow_passes import forward_backward, never_falls, repeated

import hmmc
from hmmc.emissions import Autoregressive, Categorical, Gamma, Gaussian, Poisson, VonMises

LENGTHS = [168, 134, 137]


@pytest.fixture
def speed(data):
    return pd.read_csv(data / "series/speed.csv")


def published(**options):
    model = hmmc.HMM(2, emission={"rt": Gaussian(), "corr": Categorical()}, **options)
    model.startprob_, model.transmat_ = [0, 1], [[0.899, 0.101], [0.084, 0.916]]
    model.rt_means_, model.rt_covars_ = [[5.52], [6.39]], [[0.202**2], [0.24**2]]
    model.corr_symbols_, model.corr_emissionprob_ = ["inc", "cor"], [[0.472, 0.528], [0.098, 0.902]]
    return model


def test_depmix_parameters_score_as_published_from_every_form_of_data(speed):
    pairs, series = speed[["rt", "corr"]], [part for _, part in speed.groupby("series")]
    forms = speed, speed.to_dict("list"), speed.to_records(), pairs.to_numpy(), pairs.to_numpy().tolist()
    scores = [published().score(X, LENGTHS) for X in forms]
    scores += [published().score(X) for X in (series, [part.to_dict("list") for part in series])]
    assert_allclose(scores, -296.115107102, atol=1e-9, rtol=0)


@pytest.mark.parametrize("seed", range(3))
def test_a_fit_does_at_least_as_well(speed, seed, tmp_path):
    model = clone(published(random_state=seed)).fit(speed, LENGTHS)
    assert model.score(speed, LENGTHS) > -296.115107102
    assert_allclose(model.rt_means_.ravel(), [5.52, 6.39], atol=0.01)
    assert model.aic(speed, LENGTHS) == pytest.approx(2 * 9 - 2 * model.score(speed, LENGTHS))
    model.save(tmp_path / "model")
    assert hmmc.load(tmp_path / "model").score(speed) == model.score(speed)


def test_a_given_start_keeps_its_symbols(speed):
    model = published(init_params="").fit(speed, LENGTHS).fit(speed, LENGTHS)
    assert list(model.corr_symbols_) == ["inc", "cor"]
    assert_allclose(model.corr_emissionprob_[:, 1], [0.528, 0.902], atol=0.01)


def test_the_bear_rests_and_travels(data):
    bear = pd.read_csv(data / "series/bear.csv")
    model = hmmc.HMM(2, {"step_m": Gamma(zero_mass=True), "angle": VonMises()}, random_state=0).fit(bear)
    step, angle = bear[["step_m"]].to_numpy(), bear[["angle"]].to_numpy()
    zeros, shapes, scales = (
        getattr(model, f"step_m_{name}_").T for name in ("zero_probs", "shapes", "scales")
    )
    steps = np.log1p(-zeros) + stats.gamma.logpdf(step + (step == 0), shapes, scale=scales)
    turns = stats.vonmises.logpdf(angle, model.angle_concentrations_.T, model.angle_means_.T)
    logs = np.nan_to_num(np.where(step == 0, np.log(zeros), steps)) + np.nan_to_num(turns)
    expected = forward_backward(model.startprob_, repeated(model.transmat_, len(bear)), logs)[0]
    assert model.score(bear) == pytest.approx(expected)
    assert never_falls(model)
    resting, travelling = (shapes * scales)[0]
    assert travelling > 10 * resting
    assert np.cos(model.angle_means_[0, 0]) < 0 < np.cos(model.angle_means_[1, 0])


def test_gaps_streams_and_forecasts(speed):
    model, rows = published(), speed[["corr", "rt"]].head(12).copy()
    rows.loc[[2, 5], "rt"], rows.loc[[5, 7], "corr"] = np.nan, None
    times = np.nan_to_num(stats.norm.logpdf(rows[["rt"]], [5.52, 6.39], [0.202, 0.24]))
    chances = {"inc": [0.472, 0.098], "cor": [0.528, 0.902]}
    logs = times + np.log([chances.get(answer, [1, 1]) for answer in rows["corr"]])
    filtered = forward_backward(model.startprob_, repeated(model.transmat_, 12), logs)[1]
    assert_allclose(model.filter_proba(rows), filtered, atol=1e-12)
    for items in (
        [row for _, row in rows.iterrows()],
        rows.to_dict("records"),
        rows[["rt", "corr"]].to_numpy(),
    ):
        stream = model.stream()
        assert_allclose([stream.update(item) for item in items], filtered, atol=1e-12)
    ahead = filtered[-1] @ model.transmat_
    assert_allclose(
        model.forecast(rows).mean[0], ahead @ np.hstack([model.rt_means_, model.corr_emissionprob_])
    )
    assert_allclose(stream.update(None), ahead)


def test_samples_can_be_refitted_in_batches_or_with_known_states():
    X, states = published().sample(8000, random_state=0)
    stepwise = clone(published(random_state=0))
    for batch in np.split(X, 20):
        stepwise.partial_fit(batch)
    some = np.where(np.arange(8000) % 50, -1, 1 - states)
    swapped = clone(stepwise).fit(X, some)
    assert_allclose([stepwise.rt_means_, swapped.rt_means_[::-1]], [[[5.52], [6.39]]] * 2, atol=0.03)


def test_numbered_and_grouped_columns_with_many_states():
    rng = np.random.default_rng(0)
    states = np.repeat(rng.integers(4, size=120), 25)
    noise = rng.normal(size=(3000, 2))
    X = np.column_stack(
        [noise[:, 0] + 4 * (states % 2), states, rng.poisson(2 + 12 * (states // 2)), noise.sum(axis=1)]
    )
    model = hmmc.HMM(4, {2: Poisson(), (0, 3): Gaussian("full")}, random_state=0).fit(X)
    assert len(set(zip(model.predict(X)[12::25], states[12::25], strict=True))) == 4
    assert_allclose(model.x0_x3_covars_, [[[1, 1], [1, 2]]] * 4, atol=0.3)
    draws = model.sample(500, random_state=0)[0]
    assert np.isnan(draws[:, 1]).all()
    assert np.isfinite(model.score(draws))


@pytest.mark.parametrize(
    ("emission", "X", "message"),
    [
        ({}, [[1]], "some columns"),
        ({"a": Poisson(), 0: Poisson()}, [[1, 1]], "all by name"),
        ({"a": Poisson(), ("a", "b"): Poisson()}, [[1, 1]], "once each"),
        ({"a": Poisson}, [[1]], "must be a family"),
        ({"a": Autoregressive()}, [[1]], "must be a family"),
        ({1.5: Poisson()}, [[1]], "name or number"),
        ({"a": Poisson()}, {"b": [1]}, "lacks the column 'a'"),
        ({"a": Poisson()}, [[1, 2]], "the columns"),
        ({3: Poisson()}, [[1, 2]], "the columns"),
        ({"a": Poisson(), "b": Gamma()}, {"a": [1, 2], "b": [1]}, "one value for every step"),
        ({"a": Poisson(), "b": Gamma()}, {"a": [1, 2], "b": [1, -1]}, r"emission\['b'\]: row 1"),
        ({"a": Gaussian()}, {"a": ["x", "y"]}, r"emission\['a'\]: .*real numbers"),
    ],
)
def test_bad_columns_are_named(emission, X, message):
    with pytest.raises(ValueError, match=message):
        hmmc.HMM(2, emission).fit(X)
