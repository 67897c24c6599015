"""Estimators with sparse and left-to-right transitions."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from slow_passes import never_falls

import hmmc


def ring(n, form=sparse.csr_array, **options):
    states, model = np.arange(n), hmmc.GaussianHMM(n, **options)
    places = np.tile(states, 3), np.hstack([states, states + 1, states + 5]) % n
    model.startprob_, model.transmat_ = (
        np.full(n, 1 / n),
        form(sparse.coo_array((np.repeat([0.6, 0.3, 0.1], n), places))),
    )
    model.means_, model.covars_ = states[:, None] * 1.0, np.full((n, 1), 0.4)
    return model


def dense(matrix):
    return matrix.toarray()


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.dia_array, sparse.lil_matrix])
@pytest.mark.parametrize("ends", [False, True])
def test_every_question_has_the_dense_answer(form, ends, tmp_path):
    ours, theirs = ring(12, form), ring(12, dense)
    X = theirs.sample(80, random_state=0)[0]
    X[7] = np.nan
    if ends:
        ours.endprob_ = theirs.endprob_ = np.linspace(0.01, 0.2, 12)
    ours.save(tmp_path / "model")
    ours = hmmc.load(tmp_path / "model")

    def streamed(model):
        stream = model.stream(lag=3)
        return [stream.update(x) for x in X] + list(stream.smoothed())

    for ask in (
        lambda model: model.score_sequences(X, [30, 50]),
        lambda model: model.predict_proba(X),
        lambda model: model.decode(X)[0],
        lambda model: model.decode(X, algorithm="map")[0],
        lambda model: model.decode_top(X, 5)[0],
        lambda model: model.sample_paths(X, 3, random_state=0),
        lambda model: model.sample(50, random_state=0)[1],
        lambda model: model.forecast(X, 4).mean,
        lambda model: model.get_stationary_distribution(),
        streamed,
    ):
        assert_allclose(ask(ours), ask(theirs), atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"transmat_prior": 2}, {"end_state": True}])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_fitting_has_the_dense_result(options, method):
    batches = np.split(ring(12).sample(1200, random_state=1)[0], 12)
    ours, theirs = (ring(12, form, init_params="", **options) for form in (sparse.csr_matrix, dense))
    for model in ours, theirs:
        if model.end_state:
            model.endprob_ = np.full(12, 0.02)
        getattr(model, method)(batches[:6], sample_weight=np.arange(1, 7))
        getattr(model, method)(batches[6:])
    assert type(ours.transmat_) is sparse.csr_matrix
    assert ours.transmat_.nnz == 36
    assert_allclose(ours.transmat_.toarray(), theirs.transmat_, atol=1e-8)
    assert theirs.aic(batches) - ours.aic(batches) == pytest.approx(2 * (144 - 36))


def test_the_default_fit_keeps_to_the_pattern():
    X, model = ring(6).sample(1500, random_state=2)[0], hmmc.GaussianHMM(6, random_state=0)
    model.transmat_ = sparse.csr_array(ring(6).transmat_)
    assert model.fit(X).score(X) > ring(6).score(X)
    assert np.array_equal(model.transmat_.indices, ring(6).transmat_.indices)


def test_a_hundred_thousand_states_need_no_square_array():
    tracemalloc.start()
    try:
        model = ring(100_000, init_params="", params="t", n_iter=2, tol=np.inf)
        X, states = model.sample(12, random_state=0)
        window = np.arange(states[0] - 10, states[0] + 90)
        small = ring(100, dense)
        small.means_ = window[:, None] * 1.0
        assert model.score(X) == pytest.approx(small.score(X) - np.log(1000))
        assert_allclose(model.predict_proba(X)[:, window], small.predict_proba(X), atol=1e-12)
        assert np.array_equal(model.decode_top(X, 2)[1], window[small.decode_top(X, 2)[1]])
        assert np.array_equal(
            model.decode(X, algorithm="map")[1], window[small.decode(X, algorithm="map")[1]]
        )
        assert_allclose(model.forecast(X, 2).mean, small.forecast(X, 2).mean)
        assert_allclose(model.stream().update(X[0])[window], small.filter_proba(X)[0], atol=1e-12)
        assert np.abs(model.sample_paths(X, random_state=0) - states).max() < 5
        assert_allclose(model.get_stationary_distribution(), 1e-5)
        before = model.score(X)
        assert model.fit(X).score(X) > before
        assert model.fit(X, states).transmat_.nnz == 300_000
        assert tracemalloc.get_traced_memory()[1] < 6e8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("reach", [True, 2])
def test_a_left_to_right_fit_finds_the_stages_in_their_order(reach):
    rng, levels = np.random.default_rng(0), np.array([3.0, 0, 6, 0, 3, -3])
    sequences = [rng.normal(np.repeat(levels, rng.integers(3, 25, 6))) for _ in range(25)] + [np.array([3.0])]
    model = hmmc.GaussianHMM(6, left_to_right=reach, random_state=0).fit(sequences)
    assert_allclose(model.means_.ravel(), levels, atol=0.25)
    assert model.startprob_.tolist() == [1, 0, 0, 0, 0, 0]
    assert not np.tril(model.transmat_, -1).any()
    assert not np.triu(model.transmat_, reach + 1).any()
    assert never_falls(model)
    assert model.aic(sequences) / 2 + model.score(sequences) == pytest.approx(
        12 + (5 if reach is True else 9)
    )


def test_a_left_to_right_fit_of_symbols():
    words = [list("a" * i + "b" * j + "a" * j + "c" * i) for i in range(2, 7) for j in range(2, 7)]
    model = hmmc.CategoricalHMM(4, left_to_right=True, random_state=0).fit(words)
    assert model.predict("aabbbaacc").tolist() == [0, 0, 1, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transmat_prior": np.ones((6, 6))}, "one number"),
        ({"stationary": True}, "cannot be combined with a sparse"),
        ({"left_to_right": -1}, "left_to_right must be"),
        ({"n_components": 5}, r"transmat_ must have shape \(5, 5\)"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ring(6).set_params(**options).fit(np.arange(9.0))
