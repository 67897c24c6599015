"""Inputs on which scaled arithmetic goes wrong, with answers computed in 80 digits."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import path_log_prob

import hmmc

CASES = {file.stem: json.loads(file.read_text()) for file in (Path(__file__).parent / "hard_cases").iterdir()}
POSSIBLE = sorted(name for name, case in CASES.items() if case["expected"]["log_likelihood"] is not None)


def build(name):
    case = CASES[name]
    options = {"covariance_type": case["covariance_type"]} if "covariance_type" in case else {}
    model = getattr(hmmc, case["model"])(len(case["params"]["startprob_"]), **options)
    for parameter, value in case["params"].items():
        setattr(model, parameter, value)
    tolerance = {"log_likelihood": 1e-11, "posterior": 1e-9} | case.get("tolerance", {})
    return model, np.array(case["X"]), case["lengths"], case["expected"], tolerance


def test_none_is_lost():
    assert (len(CASES), len(POSSIBLE)) == (36, 33)


@pytest.mark.parametrize("name", POSSIBLE)
def test_score_and_posteriors(name):
    model, X, lengths, expected, tolerance = build(name)
    total, posteriors = model.score_samples(X, lengths)
    assert_allclose([model.score(X, lengths), total], expected["log_likelihood"], tolerance["log_likelihood"])
    assert_allclose(posteriors.sum(axis=1), 1, 1e-12)
    assert 0 <= posteriors.min() <= posteriors.max() <= 1
    for step, row in expected["posterior_rows"].items():
        assert_allclose(posteriors[int(step)], row, 0, tolerance["posterior"])
    assert_allclose(model.filter_proba(X, lengths)[-1], posteriors[-1], 0, tolerance["posterior"])


@pytest.mark.parametrize("name", POSSIBLE)
def test_viterbi(name):
    model, X, lengths, expected, tolerance = build(name)
    log_prob, path = model.decode(X, lengths)
    assert_allclose(log_prob, expected["viterbi_log_prob"], tolerance["log_likelihood"])
    if expected["viterbi_path"] is not None:
        assert_array_equal(path, expected["viterbi_path"])
    else:  # several paths tie
        with np.errstate(divide="ignore"):
            logs = np.log(np.transpose(model.emissionprob_))[X[:, 0]]
        assert_allclose(path_log_prob(model.startprob_, model.transmat_, logs, path), log_prob)


@pytest.mark.parametrize("name", sorted(CASES.keys() - POSSIBLE))
def test_impossible(name):
    model, X, lengths, _, _ = build(name)
    assert model.score(X, lengths) == -np.inf
    for method in model.decode, model.predict_proba, model.filter_proba:
        with pytest.raises(hmmc.ImpossibleSequence, match=r"sequence \d+ is impossible at step \d+"):
            method(X, lengths)
