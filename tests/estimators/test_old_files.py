"""Files that version 1 of the format wrote must open in every later release. Never rewrite them."""

from pathlib import Path

import pytest

import hmmc

FOLDER = Path(__file__).resolve().parents[1] / "fixtures" / "version1"
COUNTS = [[1, 4], [0, 5], [2, 3], [5, 0], [4, 1], [4, 1]]
WORDS = ["sun", "sun", ("rain", 2), None, "fog", "sun"]

# Each model's score when it was saved, and its score after one more step of partial_fit.
SCORES = {
    "CategoricalHMM": (-6.9568347693, -6.8691253961),
    "PoissonHMM": (-23.3838046093, -23.3038049184),
    "MultinomialHMM": (-9.4839798779, -9.4686211737),
    "GMMHMM": (-17.0096081988, -16.9761933991),
    "HMM": (-17.8141707734, -17.7884184354),
    "GaussianHMM-spherical": (-18.3916764358, -18.3762549043),
    "GaussianHMM-diag": (-18.3504520198, -18.3350920322),
    "GaussianHMM-tied": (-17.7876424001, -17.7626848646),
}


@pytest.mark.parametrize("name", SCORES)
def test_a_version_1_file_opens_and_goes_on_learning(name):
    model, X = hmmc.load(FOLDER / f"{name}.hmmc"), WORDS if name == "CategoricalHMM" else COUNTS
    assert type(model) is getattr(hmmc, name.partition("-")[0])
    assert (model.score(X), model.partial_fit(X).score(X)) == pytest.approx(SCORES[name], rel=1e-9)
