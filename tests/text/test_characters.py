import json
import math
import pickle
import re

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from hmmc import CategoricalHMM, load
from hmmc._dataset import Dataset
from hmmc.text import CharacterModel
from hmmc.text._windows import Windows, hold_out

WORDS = ["apple", "apply", "maple", "plum", "melon", "lemon", "é🙂", "pear"]


def babble(n_words, seed):
    return " ".join(np.random.default_rng(seed).choice(WORDS, n_words))


@pytest.fixture(scope="module")
def model():
    return CharacterModel(40, random_state=0).fit([babble(3000, 0), "", babble(2000, 1)])


def test_sci_med(data):
    def posts(part):
        lines = (data / f"newsgroups/sci_med_{part}.jsonl").read_text().splitlines()
        return [re.sub("[^a-z]+", " ", json.loads(line)["text"].lower()).strip() for line in lines]

    windows = [post[start : start + 50] for post in posts("test") for start in range(0, len(post) - 49, 50)]
    assert CharacterModel(random_state=0).fit(posts("train")).score(windows) / len(windows) >= -93


def test_it_reaches_the_entropy_of_its_source(model):
    assert model.score(babble(2000, 2)) / 2000 == pytest.approx(-math.log(len(WORDS)), abs=0.02)
    words = model.generate(3000).split()[1:-1]
    assert set(WORDS) <= set(words) and np.isin(words, WORDS).mean() > 0.98


def test_two_states_are_vowels_and_consonants(data):
    text = (data / "shakespeare/Shakespeare_correct.txt").read_text()
    model = CharacterModel(2, random_state=0).fit(text)
    sides = dict(zip(model.symbols_, model.emissionprob_.argmax(axis=0), strict=True))
    assert {sides[letter] for letter in "aeio"} == {1 - sides[letter] for letter in "dlmnrs"} != {0, 1}


def test_the_learning_curve(model):
    updates, scores = model.learning_curve_.T
    assert (updates[0], updates[-1]) == (0, 250) and (np.diff(updates) > 0).all()
    assert scores[-1] > scores[0] + 0.1
    validation = [babble(50, 3), "zebra"]
    given = CharacterModel(20, n_iter=3).fit(babble(200, 0), validation=validation)
    assert given.learning_curve_[:, 0].tolist() == [0, 1, 2, 3]
    assert given.learning_curve_[-1, 1] == pytest.approx(given.score(validation) / len("".join(validation)))


def test_scores_are_those_of_the_forward_recursion(model):
    def forward(text):
        belief, columns = model.startprob_, dict(zip(model.symbols_, model.emissionprob_.T, strict=True))
        for character in text:
            belief = (belief * columns.get(character, 1e-6)) @ model.transmat_
        return math.log(belief.sum())

    texts = ["apple plum", "", "a", "lemon 猫 melon"]
    assert isinstance(model, CategoricalHMM)
    np.testing.assert_allclose(model.score_sequences(texts), list(map(forward, texts)), atol=1e-10)
    assert model.score(texts) == pytest.approx(sum(map(forward, texts)))
    assert model.score("猫猫") == pytest.approx(2 * math.log(1e-6))
    assert model.score("") == 0
    assert model.predict_proba(texts).shape == (len("".join(texts)), 40)
    stream = model.stream()
    np.testing.assert_allclose(
        [stream.update(sign) for sign in texts[3]], model.filter_proba(texts[3]), atol=1e-12
    )


def test_generate(model):
    assert model.generate(0) == ""
    assert len(model.generate(250)) == 250
    assert (
        model.generate(50, random_state=1)
        == model.generate(50, random_state=1)
        != model.generate(50, random_state=2)
    )
    assert {model.generate(3, "plum mel", seed) for seed in range(5)} == {"on "}


@pytest.mark.parametrize("n_states", [1, 3, 30])
@pytest.mark.parametrize("texts", ["a", "a" * 2000, "\0\ud800" * 2, list("ab") * 600], ids=range(4))
def test_next_to_no_text(texts, n_states):
    model = CharacterModel(n_states, n_iter=5, random_state=0).fit(texts)
    assert -math.inf < model.score(texts) < 1e-9
    assert len(text := model.generate(20)) == 20 and set(text) <= set("".join(texts))


def test_windows_stay_inside_their_texts_and_out_of_what_is_held_out():
    lengths = np.array([700, 3, 20, 1277])
    codes = np.arange(2000) + 10 * np.repeat(np.arange(4), lengths)  # consecutive only within a text
    rest, held_out = hold_out(Dataset(codes, lengths), 10, 0.1)
    assert held_out.n_steps == 200 and sorted([*rest.X, *held_out.X]) == codes.tolist()
    batch = Windows(rest, 10, np.random.default_rng(0)).draw(20_000)
    assert set(batch.X) == set(rest.X)
    assert set(np.flatnonzero(np.diff(batch.X) != 1) + 1) <= set(np.cumsum(batch.lengths))


def test_results_depend_on_the_seed_and_not_on_threads():
    fits = [
        CharacterModel(64, n_iter=4, random_state=seed, n_jobs=n).fit(babble(999, 0))
        for seed, n in [(0, 1), (0, 3), (1, 1)]
    ]
    np.testing.assert_array_equal(fits[0].transmat_, fits[1].transmat_)
    assert not np.array_equal(fits[0].transmat_, fits[2].transmat_)


def test_partial_fit_goes_on_and_learns_new_characters(model):
    copy = pickle.loads(pickle.dumps(model))
    for _ in range(20):
        copy.partial_fit(["fig fig fig"] * 5)
    assert copy.score("fig fig") > model.score("fig fig") + 40


def test_scikit_learn_and_saving(model, tmp_path):
    texts = [babble(30, seed) for seed in range(6)]
    assert np.isfinite(cross_val_score(clone(model).set_params(n_iter=3), texts, cv=2)).all()
    model.save(tmp_path / "characters")
    restored = load(tmp_path / "characters")
    assert restored.generate(99) == model.generate(99) and restored.score(texts) == model.score(texts)
    np.testing.assert_array_equal(restored.learning_curve_, model.learning_curve_)


def test_bad_input():
    with pytest.raises(NotFittedError):
        CharacterModel().generate(5)
    with pytest.raises(ValueError, match="no characters"):
        CharacterModel().fit(["", ""])
    with pytest.raises(TypeError, match="must be a string"):
        CharacterModel().fit([[1, 2]])
    for name, value in {"n_components": 10**6, "window": 0, "n_iter": 0, "validation_fraction": 1}.items():
        with pytest.raises(ValueError, match=name):
            CharacterModel(**{name: value}).fit("abc")
