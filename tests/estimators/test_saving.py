import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from models import assert_same_parameters, blank, draw, random_model

import hmmc


@pytest.fixture(params=["file", "pickle"])
def reopened(request, tmp_path):
    def through_a_file(model):
        model.save(tmp_path / "model.hmmc")
        return hmmc.load(tmp_path / "model.hmmc")

    return through_a_file if request.param == "file" else lambda model: pickle.loads(pickle.dumps(model))


def test_a_fitted_model_comes_back_and_goes_on_learning(kind, reopened):
    X = pd.DataFrame(draw(kind, 100)[0]).add_prefix("x")
    model = blank(kind, 2, random_state=0, tol=1, end_state=True).fit(X)
    for _ in range(3):
        copy = reopened(model)
        assert type(copy) is type(model)
        assert vars(copy).keys() == vars(model).keys()
        assert (copy.get_params(), copy.monitor_.history) == (model.get_params(), model.monitor_.history)
        assert copy.score(X) == model.score(X)
        assert_same_parameters(copy.partial_fit(X[:50]), model.partial_fit(X[:50]), 0, 0)


def test_models_set_by_hand_or_not_at_all(kind, reopened):
    assert_same_parameters(reopened(random_model(kind)), random_model(kind), 0, 0)
    assert vars(reopened(blank(kind))) == vars(blank(kind))


def test_symbols_and_the_family_come_back(reopened):
    symbols = ["a", ("b", 1), 2, "a", b"c", "a"]
    model = hmmc.HMM(emission=hmmc.emissions.Categorical(handle_unknown="error")).fit(symbols)
    copy = reopened(model)
    assert copy.symbols_.tolist() == model.symbols_.tolist()
    assert (copy.score(symbols), copy.emission.handle_unknown) == (model.score(symbols), "error")


def test_a_file_holds_no_more_than_the_model_needs(tmp_path):
    model = blank("diag", 2, n_init=1, tol=1).fit(np.random.default_rng(0).normal(size=(2000, 100)))
    assert model.covars_.nbytes == 160_000
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 8000
    with zipfile.ZipFile(tmp_path / "model") as archive:
        state = json.loads(archive.read("hmmc.json"))["model"]["object"][1]
    fitted = "startprob_ transmat_ means_ covars_ resolution_ n_features_in_ converged_ monitor_"
    assert state.keys() == {*model.get_params(), *fitted.split()}


def test_a_file_with_invalid_parameters_is_refused(tmp_path):
    model = random_model("diag")
    model.transmat_ *= 2
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match=r"cannot load .* transmat_"):
        hmmc.load(tmp_path / "model")
