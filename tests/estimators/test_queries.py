"""Scores, posteriors and paths, against the enumeration of every path."""

import numpy as np
import pytest
from models import Enumeration, draw, random_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import hmmc


@pytest.fixture(params=["open", "ending"])
def model(request, kind):
    model = random_model(kind)
    if request.param == "ending":
        model.endprob_ = np.array([0.1, 0.0, 0.4])
    return model


def test_one_sequence(model, kind):
    X, _ = draw(kind, 5)
    exact = Enumeration(model, X)
    assert model.score(X) == pytest.approx(exact.score)
    assert model.score_samples(X)[0] == pytest.approx(exact.score)
    assert_allclose(model.predict_proba(X), exact.posteriors, atol=1e-12)
    assert model.decode(X)[0] == pytest.approx(exact.log_probs.max())
    assert_array_equal(model.predict(X), exact.paths[exact.log_probs.argmax()])

    log_prob, path = model.decode(X, algorithm="map")
    assert_array_equal(path, exact.posteriors.argmax(axis=1))
    assert log_prob == pytest.approx(exact.log_probs[(exact.paths == path).all(axis=1)][0])

    log_probs, paths = model.decode_top(X, 20)
    best = np.argsort(-exact.log_probs)[:20]
    assert_allclose(log_probs, exact.log_probs[best])
    assert_allclose(exact.log_probs[paths @ 3 ** np.arange(5)[::-1]], log_probs)
    assert len(np.unique(paths, axis=0)) == 20


def test_filtering_does_not_look_ahead(model, kind):
    X, _ = draw(kind, 4)
    exact = [Enumeration(model, X[:stop], ended=False).posteriors[-1] for stop in range(1, 5)]
    assert_allclose(model.filter_proba(X), exact, atol=1e-12)


def test_sequences_are_independent(model, kind):
    X, _ = draw(kind, 8)
    parts = np.split(X, [3, 4])
    exact = [Enumeration(model, part) for part in parts]
    for data in (X, [3, 1, 4]), (parts,):
        assert_allclose(model.score_sequences(*data), [each.score for each in exact])
        assert_allclose(model.predict_proba(*data), np.vstack([e.posteriors for e in exact]), atol=1e-12)


def test_decode_top_stops_when_the_paths_run_out():
    model = random_model("diag", 2)
    model.startprob_, model.transmat_ = np.array([1.0, 0]), np.array([[0.5, 0.5], [0, 1]])
    log_probs, paths = model.decode_top(X := draw("diag", 4)[0], 100)
    assert sorted(paths.tolist()) == [[0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 1], [0, 1, 1, 1]]
    assert np.logaddexp.reduce(log_probs) == pytest.approx(model.score(X))


@pytest.mark.parametrize("kind", ["categorical"])
def test_sampled_paths_follow_the_posterior(model, kind):
    X, _ = draw(kind, 4)
    paths = model.sample_paths([X[:2], X[2:]], 40_000, random_state=0)
    law = np.outer(Enumeration(model, X[:2]).weights, Enumeration(model, X[2:]).weights).ravel()
    counts = np.bincount(paths @ [27, 9, 3, 1], minlength=81)
    assert not counts[law == 0].any()
    assert stats.chisquare(counts[law > 0], 40_000 * law[law > 0]).pvalue > 1e-3


def test_impossible_data_are_located():
    model = random_model("categorical", 2)
    model.emissionprob_ = [[0.5, 0.5, 0], [0.2, 0.8, 0]]
    sequences = [[0, 1], [1, 0, 2, 1]]
    assert np.isneginf(model.score_sequences(sequences)).tolist() == [False, True]
    for method in model.decode, model.predict_proba, model.filter_proba, model.sample_paths, model.fit:
        with pytest.raises(hmmc.ImpossibleSequence, match="sequence 1 is impossible at step 2"):
            method(sequences)


def test_parameters_may_be_lists_or_be_changed_in_place():
    model = hmmc.GaussianHMM(2)
    model.startprob_, model.transmat_ = [1, 0], [[1, 0], [0, 1]]
    model.means_, model.covars_ = [[0], [1]], [[1], [1]]
    assert model.score([0.5]) == pytest.approx(stats.norm.logpdf(0.5))
    model.covars_[0] *= 4
    model.means_[0][0] = 3
    assert model.score([0.5]) == pytest.approx(stats.norm.logpdf(0.5, 3, 2))


def test_stationary_distribution():
    model = random_model("poisson", 4)
    assert_allclose(model.get_stationary_distribution(), np.linalg.matrix_power(model.transmat_, 500)[0])
