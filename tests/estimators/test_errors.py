"""Bad input gets an error that names the cause, and leaves the model as it was."""

import pickle

import numpy as np
import pandas as pd
import pytest
from models import blank, draw, parameters_of, random_model
from sklearn.exceptions import NotFittedError

import hmmc

main_kinds = pytest.mark.parametrize(
    "kind", ["categorical", "poisson", "multinomial", "full", "mixture-diag"]
)


def assert_refused(model, method, words, *arguments, **options):
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=words):
        getattr(model, method)(*arguments, **options)
    assert pickle.dumps(model) == before


def with_value(X, value, row=7):
    X = X.astype(np.result_type(X, value))
    X[row, 0] = value
    return X


BAD_DATA = {
    "no rows": (lambda X: [X[:0]], "no observations|empty"),
    "empty list": (lambda X: [[]], "no observations|feature"),
    "empty sequence": (lambda X: [[X, X[:0]]], "sequence 1 is empty"),
    "scalar": (lambda X: [3.0], "shape"),
    "nothing": (lambda X: [None], "shape"),
    "infinity": (lambda X: [with_value(X, np.inf)], "row 7"),
    "infinity in a later sequence": (lambda X: [with_value(X, -np.inf, 18), [15, 5]], "row 18"),
    "complex": (lambda X: [X + 1j], "[cC]omplex"),
    "four axes": (lambda X: [X[None, None]], "shape"),
    "short lengths": (lambda X: [X, [5, 5]], "sum to"),
    "zero length": (lambda X: [X, [20, 0]], "positive"),
    "negative length": (lambda X: [X, [25, -5]], "positive|sum to"),
    "fractional lengths": (lambda X: [X, [10.5, 9.5]], "integers|sum to"),
    "lengths of a list": (lambda X: [[X[:5], X[5:]], [10, 10]], "own lengths"),
}


@main_kinds
@pytest.mark.parametrize("fault", BAD_DATA)
def test_bad_data(kind, fault):
    spoil, words = BAD_DATA[fault]
    data = spoil(draw(kind, 20)[0])
    for method in "score", "predict", "predict_proba", "fit", "partial_fit":
        assert_refused(random_model(kind), method, words, *data)
    assert_refused(blank(kind), "fit", words, *data)


@pytest.mark.parametrize("kind", ["categorical", "poisson", "multinomial"])
@pytest.mark.parametrize("value", [-1, 0.5])
@pytest.mark.parametrize("n_steps", [20, 30_000])
def test_what_is_not_a_count(kind, value, n_steps):
    X = draw(kind, n_steps)[0]
    X = with_value(X, value, slice(n_steps - 600 if n_steps > 600 else 7, None))
    row = n_steps - 600 if n_steps > 600 else 7
    assert_refused(random_model(kind), "score", f"row {row} ", X)
    assert_refused(blank(kind), "fit", f"row {row} ", X)


def test_nothing_observed(kind):
    assert_refused(blank(kind), "fit", "missing", draw(kind, 20)[0] * np.nan)


def test_the_wrong_number_of_columns(kind):
    X = draw(kind, 20)[0]
    for wrong in np.hstack([X, X]), X[:, 1:]:
        for method in "score", "decode", "fit", "partial_fit":
            assert_refused(random_model(kind), method, "feature|shape", wrong)


def test_swapped_columns():
    frame = pd.DataFrame(draw("diag", 50)[0], columns=list("abc"))
    model, swapped = blank("diag", 2, random_state=0).fit(frame), frame[list("bac")]
    for method in "score", "predict", "partial_fit", "forecast":
        assert_refused(model, method, "columns", swapped)
    assert_refused(model, "fit", "columns", [frame, swapped])
    with pytest.raises(ValueError, match="columns"):
        model.stream().update(swapped.iloc[0])


@pytest.mark.parametrize("spoil", [lambda a: a[:-1], lambda a: a * np.nan, lambda a: a[..., None, None], str])
def test_bad_parameters(kind, spoil):
    X = draw(kind, 20)[0]
    for name, value in parameters_of(random_model(kind)).items():
        model = random_model(kind)
        setattr(model, name, spoil(value))
        for method, argument in ("score", X), ("fit", X), ("sample", 3), ("stream", 0):
            assert_refused(model, method, name, argument)


@pytest.mark.parametrize(
    ("kind", "name", "value", "words"),
    [
        ("diag", "startprob_", [0.5, 0.6, 0], "sum to 1"),
        ("diag", "transmat_", [[1, 0, 0], [0, 1, 0], [2, -1, 0]], "row 2 of transmat_"),
        ("diag", "endprob_", [0.5, 2, 0], "probabilities"),
        ("diag", "covars_", np.zeros((3, 3)), "positive"),
        ("diag", "covars_", np.ones((3, 3, 3)), "diagonal"),
        ("full", "covars_", np.ones((3, 3, 3)), "positive definite"),
        ("tied", "covars_", np.tri(3), "symmetric"),
        ("poisson", "lambdas_", -np.ones((3, 3)), "negative"),
        ("categorical", "symbols_", list("aabcd"), "twice"),
    ],
)
def test_parameters_out_of_range(kind, name, value, words):
    model = random_model(kind)
    setattr(model, name, value)
    assert_refused(model, "score", words, draw(kind, 20)[0])


BAD_SETTINGS = {
    "n_components": [0, 2.5, "3", None],
    "n_iter": [-1, 1.5, None],
    "n_init": [0, "many"],
    "n_jobs": [0, 1.5],
    "n_mix": [0, 1.5],
    "n_trials": [-1, 1.5, 3],
    "n_features": [0, 1.5, 2],
    "tol": [np.nan, "small"],
    "params": [3],
    "random_state": [-1, "seed"],
    "covariance_type": ["round", None],
    "handle_unknown": ["ignore"],
    "min_covar": [-1, np.nan],
    "means_prior": [np.inf, np.ones(7)],
    "covars_prior": [np.nan, np.ones(7)],
    "covars_weight": [np.nan, np.ones(7)],
} | {
    name: [-1, np.nan, np.ones(7), "flat"]
    for name in [
        "startprob_prior",
        "transmat_prior",
        "emissionprob_prior",
        "weights_prior",
        "lambdas_prior",
        "means_weight",
    ]
}


def test_bad_settings(kind):
    X = draw(kind, 50)[0]
    for name in sorted(BAD_SETTINGS.keys() & blank(kind).get_params()):
        for value in BAD_SETTINGS[name]:
            assert_refused(blank(kind).set_params(**{name: value}), "fit", name, X)


@pytest.mark.parametrize("prior", [-1, -np.eye(3), np.tri(3)], ids=["negative", "indefinite", "asymmetric"])
@pytest.mark.parametrize("kind", ["full", "tied", "mixture-full"])
def test_a_prior_matrix_must_be_a_covariance(kind, prior):
    assert_refused(blank(kind, covars_prior=prior), "fit", "covars_prior", draw(kind, 50)[0])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"y": [0, 1]}, "state for each"),
        ({"y": [0, 0, 0, 3]}, "row 3 of y"),
        ({"y": [0, 0, 0, -2]}, "row 3 of y"),
        ({"y": [0, 0, 0.5, 1]}, "row 2 of y"),
        ({"y": list("abab")}, "integers"),
        ({"y": [[0], [0, 1, 0]], "lengths": [2, 2]}, "as long as"),
        ({"sample_weight": [1, 1]}, "each of the 1 sequences"),
        ({"sample_weight": [-1]}, "negative"),
        ({"sample_weight": [0]}, "zero"),
    ],
)
def test_bad_states_and_weights(options, words):
    assert_refused(random_model("diag"), "fit", words, draw("diag", 4)[0], **options)


def test_bad_arguments():
    model, X = random_model("diag", learning_rate=0), draw("diag", 4)[0]
    assert_refused(model, "decode", "algorithm", X, algorithm="best")
    assert_refused(model, "decode_top", "k must", X, 0)
    assert_refused(model, "decode_top", "one sequence", [X, X], 2)
    assert_refused(model, "sample", "n_samples", 0)
    assert_refused(model, "sample", "currstate", 2, currstate=3)
    assert_refused(model, "sample_paths", "n must", X, -1)
    assert_refused(model, "forecast", "horizon", X, 0)
    assert_refused(model, "stream", "lag", -1)
    assert_refused(model, "partial_fit", "learning_rate", X)
    assert_refused(blank("diag"), "partial_fit", "first batch", X[:1])
    assert_refused(random_model("diag").set_params(init_params="stc"), "fit", "means_ has 3", X[:, :2])
    assert_refused(hmmc.HMM(emission="poisson"), "fit", "emission must", X)


def test_an_unfitted_model(kind):
    X = draw(kind, 4)[0]
    for method, *arguments in ("score", X), ("predict", X), ("bic", X), ("sample",), ("stream",):
        with pytest.raises(NotFittedError, match="startprob_"):
            getattr(blank(kind), method)(*arguments)


def test_an_integer_beyond_any_float():
    model, (X, _) = random_model("diag"), draw("diag", 20)
    assert_refused(model.set_params(tol=10**400), "fit", "tol", X)
    with pytest.raises(ValueError, match="real numbers"):
        hmmc.GaussianHMM().fit(X[:, 0]).stream().update(10**400)


@pytest.mark.parametrize("kind", ["diag", "mixture-diag"])
def test_a_prior_beyond_64_bits_counts_as_a_float(kind):
    model = random_model(kind, means_prior=2, means_weight=10**30, covars_weight=10**30, tol=1e9)
    assert model.fit(draw(kind, 20)[0]).means_ == pytest.approx(2)
