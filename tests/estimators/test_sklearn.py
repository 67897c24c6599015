import copy

import numpy as np
import pytest
from models import blank, draw
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hmmc

WEIGHTS = "weights are of sequences, not of rows"
ONE_STATE = "it sets n_components=1 and then passes several states as y"
IN_ORDER = "a row's state depends on the rows around it"
CANNOT_APPLY = {
    "check_all_zero_sample_weights_error": WEIGHTS,
    "check_sample_weight_equivalence_on_dense_data": WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": WEIGHTS,
    "check_sample_weights_list": WEIGHTS,
    "check_sample_weights_not_an_array": WEIGHTS,
    "check_sample_weights_not_overwritten": WEIGHTS,
    "check_sample_weights_pandas_series": WEIGHTS,
    "check_sample_weights_shape": WEIGHTS,
    "check_dont_overwrite_parameters": ONE_STATE,
    "check_fit2d_1feature": ONE_STATE,
    "check_methods_sample_order_invariance": IN_ORDER,
    "check_methods_subset_invariance": IN_ORDER,
    "check_fit2d_predict1d": "a 1-D array is a sequence with one column",
    "check_fit_score_takes_y": "the second argument of score has hmmlearn's name, lengths",
    "check_dtype_object": "it wants a TypeError, and all bad data raise a ValueError",
    "check_n_features_in_after_fitting": "it wants the error to name the class, and ours says 'the model'",
}


# The checks' data are not symbols or counts, so the other estimators rightly refuse them.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [estimator(4, n_init=1, n_iter=5) for estimator in (hmmc.HMM, hmmc.GaussianHMM, hmmc.GMMHMM)],
    expected_failed_checks=lambda estimator: CANNOT_APPLY,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_fit_leaves_the_settings_alone_and_a_clone_is_unfitted(kind):
    model = blank(kind, 2, random_state=0, tol=1)
    settings = model.get_params()
    model.fit(draw(kind, 100)[0])
    assert model.get_params() == clone(model).get_params() == settings
    assert not hasattr(clone(model), "transmat_")


def test_settings_may_change_between_fits():
    X = draw("diag", 200)[0]
    model = blank("diag", 2, random_state=0, tol=0.1).fit(X)
    with pytest.warns(ConvergenceWarning):
        model.set_params(n_iter=2, tol=0, n_components=4, covariance_type="full").fit(X)
    assert model.monitor_.iter == 2
    assert np.count_nonzero(model.covars_) == 4 * 3 * 3


def test_a_pipeline():
    X = draw("diag", 200, spread=5)[0]
    pipeline = make_pipeline(StandardScaler(), blank("diag", random_state=0))
    pipeline.fit(X, gaussianhmm__lengths=[150, 50])
    alone = blank("diag", random_state=0).fit(X, [150, 50])
    assert_array_equal(pipeline.predict(X), alone.predict(X))
    assert pipeline.score(X) == pytest.approx(alone.score(X) + len(X) * np.log(X.std(axis=0)).sum())


@pytest.mark.parametrize("kind", ["diag", "categorical"])
@pytest.mark.parametrize("labelled", [False, True])
def test_cross_validation_splits_by_sequence(kind, labelled):
    X, y = (np.split(part, [40, 100, 170]) for part in draw(kind, 250, spread=3))
    model, y = blank(kind, random_state=0, tol=0.1), y if labelled else None
    expected = [
        clone(model).fit(X[2:], y and y[2:]).score(X[:2]),
        clone(model).fit(X[:2], y and y[:2]).score(X[2:]),
    ]
    assert_allclose(cross_val_score(model, X, y, cv=2), expected)


def test_a_grid_search_reaches_the_family():
    X = np.split(draw("full", 900, n=2, spread=3)[0], 6)
    grid = {"n_components": [1, 2], "emission__covariance_type": ["spherical", "full"]}
    search = GridSearchCV(hmmc.HMM(emission=hmmc.emissions.Gaussian(), random_state=0), grid, cv=2).fit(X)
    assert search.best_params_ == {"n_components": 2, "emission__covariance_type": "full"}


def test_settings_may_change_between_questions():
    model = hmmc.CategoricalHMM(2, random_state=0).fit("aaaabbbbaaaabbb")
    lenient, twin = model.score("abz"), copy.copy(model)
    model.handle_unknown = "error"
    with pytest.raises(ValueError, match="not seen"):
        model.score("abz")
    assert twin.score("abz") == model.set_params(handle_unknown="missing").score("abz") == lenient
