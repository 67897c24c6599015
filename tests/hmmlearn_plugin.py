"""A pytest plugin that turns the installed hmmlearn's own tests on our estimators."""

import hmmlearn.hmm
import numpy as np
import pytest

import hmmc

for name in "CategoricalHMM", "GaussianHMM", "GMMHMM", "MultinomialHMM", "PoissonHMM":
    setattr(hmmlearn.hmm, name, getattr(hmmc, name))

# By a test's name, and its file where that matters.
CANNOT_PASS = {
    "test_attributes": "calls _check",
    "test_bad_covariance_type": "calls _check",
    "test_check_bad_covariance_type": "calls _check",
    "test_check_good_covariance_type": "calls _check",
    "test__check_and_set_categorical_n_features": "calls _check_and_set_n_features",
    "test__check_and_set_multinomial_n_features_n_trials": "calls _check_and_set_n_features",
    "test_covar_is_writeable": "calls _init",
    "test_fit_sparse_data": "calls _init",
    "test_fit_too_little_data": "calls _init",
    "test_fit_with_init": "calls _init",
    "test_init": "calls _init",
    "test_score_samples_and_decode@test_gaussian_hmm": "calls _init",
    "test_fit_with_priors": "reads _covars_, and needs a start so poor that EM improves on it",
}


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        names = {item.originalname, f"{item.originalname}@{item.path.stem}"}
        fails_on_hmmlearn = item.get_closest_marker("xfail")
        repeats = "scaling" in item.name  # `implementation` has no effect on ours
        return not (names & CANNOT_PASS.keys() or fails_on_hmmlearn or repeats)

    items[:] = filter(is_wanted, items)


@pytest.fixture(autouse=True)
def seeded():
    np.random.seed(0)  # noqa: NPY002
