import copy
import itertools
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from hmmc import CategoricalHMM, load
from hmmc.text import Tagger, read_tagged

BOTH_MODELS = pytest.mark.parametrize("plain", [False, True])


def untagged(sentences):
    return [[word for word, _ in sentence] for sentence in sentences]


@pytest.fixture(scope="module")
def tweets(data):
    return read_tagged(data / "twitter_ark/oct27.train"), read_tagged(data / "twitter_ark/oct27.dev")


@pytest.fixture(scope="module")
def tagger(tweets):
    return Tagger().fit(tweets[0])


def test_the_plain_model_has_the_textbook_probabilities(toy_corpus):
    plain = Tagger(plain=True, pseudocount=0).fit(toy_corpus)
    assert [plain.emission_probability("Will", tag) for tag in "NMV"] == [1 / 9, 3 / 4, 0]
    assert [plain.transition_probability("N", tag) for tag in ["N", "M", "V", None]] == [
        1 / 9,
        3 / 9,
        1 / 9,
        4 / 9,
    ]
    assert [plain.transition_probability(None, tag) for tag in ["N", "M", "V", None]] == [3 / 4, 1 / 4, 0, 0]
    assert plain.emission_probability("Rex", "N") == 0
    assert plain.predict([["Jane", "Will", "Spot", "Will"], ["Will", "Spot"]]) == [list("NMVN"), list("MN")]
    with pytest.raises(ValueError, match="not one of"):
        plain.emission_probability("Will", "X")
    with pytest.raises(ValueError, match="plain=True"):
        Tagger().fit(toy_corpus).transition_probability("N", "V")


@pytest.mark.parametrize("pseudocount", [0.01, 1])
def test_the_plain_model_against_enumeration(pseudocount, toy_corpus):
    plain = Tagger(plain=True, pseudocount=pseudocount).fit(toy_corpus)
    assert plain.transition_probability("V", "M") == pytest.approx(pseudocount / (4 + 4 * pseudocount))

    def probability(words, tags):
        moves = math.prod(
            itertools.starmap(plain.transition_probability, itertools.pairwise([None, *tags, None]))
        )
        known = [(word, tag) for word, tag in zip(words, tags, strict=True) if word != "Rex"]
        return moves * math.prod(itertools.starmap(plain.emission_probability, known))

    paths = np.array(list(itertools.product(plain.tags_, repeat=3)))
    for words in itertools.product(["Will", "Spot", "See", "Rex"], repeat=3):
        weights = np.array([probability(words, path) for path in paths])
        assert probability(words, plain.predict([words])[0]) == pytest.approx(weights.max(), rel=1e-12)
        expected = [[weights[column == tag].sum() for tag in plain.tags_] for column in paths.T]
        np.testing.assert_allclose(plain.predict_proba([words])[0], expected / weights.sum(), atol=1e-14)


@pytest.mark.parametrize("method", ["tag_sents", "predict_proba"])
def test_an_impossible_sentence_is_named(method, toy_corpus):
    plain = Tagger(plain=True, pseudocount=0).fit(toy_corpus)
    with pytest.raises(ValueError, match="sentence 9000 has probability zero"):
        getattr(plain, method)([["Mary"]] * 9000 + [["See", "See"], ["Mary"]])


def test_conversion_to_an_estimator(tweets):
    plain, sentences = Tagger(plain=True).fit(tweets[0]), untagged(tweets[1])
    hmm, named = plain.to_hmm(), plain.to_json_model()
    assert type(hmm) is CategoricalHMM
    np.testing.assert_allclose(
        hmm.predict_proba(sentences), np.vstack(plain.predict_proba(sentences)), atol=1e-12
    )
    assert [named.predict(sentence) for sentence in sentences] == plain.predict(sentences)


def test_the_second_order_sees_two_tags_back():
    corpus = [[("a", "A"), ("x", "X"), ("y", "P")], [("b", "B"), ("x", "X"), ("y", "Q")]] * 20
    assert Tagger(n_common_words=0).fit(corpus).score(corpus) == 1
    assert Tagger(order=1).fit(corpus).score(corpus) == 5 / 6


def test_common_words_have_states_of_their_own():
    corpus = [[("a", "X"), ("y", "P")], [("b", "X"), ("y", "Q")]] * 20
    assert Tagger().fit(corpus).predict([["A", "y"], ["B", "y"]]) == [["X", "P"], ["X", "Q"]]
    assert Tagger(n_common_words=0).fit(corpus).score(corpus) == 3 / 4


def test_spelling_decides_unknown_words_in_any_script():
    stems = ["".join(letters) for letters in itertools.product("бдлж", "юяы", "фцш")]
    patterns = {"{}ть": 0, "{}ий": 1, "пц{}": 2, "Д{}": 3, "{}-17": 4}
    corpus = [[(pattern.format(stem), tag)] for stem in stems for pattern, tag in patterns.items()]
    assert Tagger().fit(corpus).predict([[pattern.format("щэч")] for pattern in patterns]) == [
        [0],
        [1],
        [2],
        [3],
        [4],
    ]


@BOTH_MODELS
def test_odd_sentences(plain, tweets):
    tagger = Tagger(plain=plain).fit([[], *tweets[0], []])
    sentences = [
        [],
        ["😂", "👩‍👩‍👧", "你好", "مرحبا", "", " ", "\0", "\ud800", "ß" * 39, "x" * 10**6],
        [],
        ["I"],
    ]
    tagged = tagger.tag_sents(sentences)
    assert untagged(tagged) == sentences
    assert tagged == [tagger.tag(sentence) for sentence in sentences]
    for sentence, posteriors in zip(sentences, tagger.predict_proba(sentences), strict=True):
        assert posteriors.shape == (len(sentence), len(tagger.tags_))
        np.testing.assert_allclose(posteriors.sum(axis=1), 1)
    assert tagger.tag_sents([]) == tagger.predict_proba([]) == []


def test_a_sentence_of_200_000_tokens(tagger, tweets):
    piece = list(itertools.chain(*untagged(tweets[1])))[:2000]
    (short,), (long,) = tagger.predict([piece * 3]), tagger.predict([piece * 100])
    assert long == short[:2000] + short[2000:4000] * 98 + short[4000:]
    (short,), (long,) = tagger.predict_proba([piece * 3]), tagger.predict_proba([piece * 100])
    np.testing.assert_allclose(long[100_000:102_000], short[2000:4000], atol=1e-9)


def test_the_default_beam_loses_nothing_that_matters(tagger, tweets):
    sentences, exact = untagged(tweets[1]), copy.copy(tagger).set_params(beam=0)
    assert tagger.predict(sentences) == exact.predict(sentences)
    errors = np.vstack(tagger.predict_proba(sentences)) - np.vstack(exact.predict_proba(sentences))
    assert 0 < abs(errors).max() < 0.05


def test_posteriors_tell_sure_tags_from_doubtful_ones(tagger, tweets):
    posteriors = np.vstack(tagger.predict_proba(untagged(tweets[1])))
    right = np.array(tagger.tags_)[posteriors.argmax(axis=1)] == [
        tag for tweet in tweets[1] for _, tag in tweet
    ]
    assert right[posteriors.max(axis=1) > 0.99].mean() > 0.95
    assert right[posteriors.max(axis=1) < 0.6].mean() < 0.6


def test_threads_change_nothing(tagger, tweets):
    sentences = untagged(tweets[1]) * 8
    alone, shared = (copy.copy(tagger).set_params(n_jobs=n_jobs) for n_jobs in (1, 3))
    expected = [alone.tag(sentence) for sentence in sentences]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(shared.tag_sents, [sentences] * 3)) == [expected] * 3
    np.testing.assert_array_equal(*(np.vstack(each.predict_proba(sentences)) for each in (alone, shared)))


def test_evaluation(toy_corpus):
    gold = [
        [("Mary", "N"), ("Can", "V"), ("hug", "V"), ("Rex", "NEW")],
        [],
        [("Jane", "N"), ("Can", "V"), ("See", "V"), ("Mary", "N")],
    ]
    result = Tagger(plain=True).fit(toy_corpus).evaluation(gold)
    assert (result.n_correct, result.n_words, result.n_unknown_correct, result.n_unknown) == (5, 8, 1, 2)
    assert (result.accuracy, result.known_accuracy, result.unknown_accuracy) == (5 / 8, 4 / 6, 1 / 2)
    assert result.confusions.most_common() == [(("V", "M"), 2), (("NEW", "N"), 1)]
    assert "62.50%  5 of 8" in str(result) and "V tagged as M: 2" in str(result)
    assert math.isnan(Tagger().fit(toy_corpus).evaluation(toy_corpus).unknown_accuracy)


def test_any_iterables_and_tags(toy_corpus):
    expected = Tagger().fit(toy_corpus).predict([["Will", "Rex"]])
    words, tags = untagged(toy_corpus), [[tag for _, tag in sentence] for sentence in toy_corpus]
    assert Tagger().fit(words, tags).predict(iter([iter(["Will", "Rex"])])) == expected
    assert Tagger().fit(map(np.array, toy_corpus)).predict(np.array([["Will", "Rex"]])) == expected
    paired = Tagger().fit(words, [[(tag, 1) for tag in sentence] for sentence in tags])
    assert paired.predict([["Will", "Rex"]]) == [[(tag, 1) for tag in expected[0]]]
    assert paired.score([["Mary"]], [[("N", 1)]]) == 1


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([],), ValueError, "no tagged words"),
        (("corpus.txt",), TypeError, "not a string"),
        (([("of", "IN")],), TypeError, "sentence 0 holds 'of'"),
        (([[("a", "X")], [], [("b", None)]],), TypeError, "sentence 2 holds"),
        (([[("a", math.nan)]],), TypeError, "sentence 0 holds"),
        (([[(1, "X")]],), TypeError, "sentence 0 holds"),
        (([[("a", ["X"])]],), TypeError, "sentence 0 holds"),
        (([[("a", "X", "O")]],), TypeError, "sentence 0 holds"),
        (([["a"], ["b"]], [["X"], []]), ValueError, "sentence 1 and its list"),
        (([["a"]], []), ValueError, "1 sentences, but 0"),
        (([[("a", tag) for tag in range(5001)]],), ValueError, "limit is 5000"),
    ],
)
def test_a_bad_corpus_leaves_the_model_as_it_was(arguments, error, message, toy_corpus):
    tagger = Tagger().fit(toy_corpus)
    with pytest.raises(error, match=message):
        tagger.fit(*arguments)
    assert tagger.tag(["Mary"]) == [("Mary", "N")]


@pytest.mark.parametrize(
    "setting", [{"order": 0}, {"beam": 1}, {"n_common_words": -1}, {"pseudocount": math.nan}, {"n_jobs": 0}]
)
def test_bad_settings(setting, toy_corpus):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Tagger(**setting).fit(toy_corpus)


def test_bad_sentences(tagger):
    with pytest.raises(NotFittedError):
        Tagger().tag(["a"])
    with pytest.raises(TypeError, match="list of tokens"):
        tagger.tag("an unsplit sentence")
    with pytest.raises(TypeError, match="sentence 1 must be a list"):
        tagger.tag_sents([["a"], None])
    with pytest.raises(TypeError, match="token must be a string"):
        tagger.tag([("a", "D")])


@BOTH_MODELS
def test_saving_and_pickling(plain, tweets, tmp_path):
    tagger = Tagger(plain=plain).fit(tweets[0]).set_params(plain=not plain, order=3, pseudocount=5)
    tagger.save(tmp_path / "tagger")
    expected = np.vstack(tagger.predict_proba(untagged(tweets[1])))
    for restored in (load(tmp_path / "tagger"), pickle.loads(pickle.dumps(tagger))):
        assert restored.get_params() == tagger.get_params()
        np.testing.assert_array_equal(np.vstack(restored.predict_proba(untagged(tweets[1]))), expected)
    clone(tagger).save(tmp_path / "tagger")
    assert not hasattr(load(tmp_path / "tagger"), "tags_")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("ngrams_", lambda ngrams: ngrams + 100),
        ("ngrams_", lambda ngrams: -ngrams),
        ("ngram_counts_", lambda counts: counts[1:]),
        ("words_", lambda words: words[:1] * len(words)),
        ("tags_", lambda tags: tags[1:]),
        ("word_counts_", lambda counts: -counts),
        ("word_states_", lambda states: [("absent", "N")]),
    ],
)
def test_an_inconsistent_file_is_refused(name, damage, toy_corpus, tmp_path):
    tagger = Tagger().fit(toy_corpus)
    setattr(tagger, name, damage(getattr(tagger, name)))
    tagger.save(tmp_path / "tagger")
    with pytest.raises(ValueError, match="cannot load"):
        load(tmp_path / "tagger")


def test_grid_search(tweets):
    assert GridSearchCV(Tagger(), {"plain": [True, False]}, cv=2).fit(tweets[0]).best_params_ == {
        "plain": False
    }


def test_nltk_reports(tagger, tweets):
    api = pytest.importorskip("nltk.tag.api")
    assert all(hasattr(tagger, name) for name in dir(api.TaggerI) if not name.startswith("_"))
    assert tagger.accuracy(tweets[1]) == api.TaggerI.accuracy(tagger, tweets[1])
    (pair, count), matrix = (
        tagger.evaluation(tweets[1]).confusions.most_common(1)[0],
        tagger.confusion(tweets[1]),
    )
    assert matrix[pair] == count
    assert (tagger.recall(tweets[1])["N"], tagger.precision(tweets[1])["N"]) == (
        matrix.recall("N"),
        matrix.precision("N"),
    )
    assert tagger.f_measure(tweets[1], 1)["N"] == pytest.approx(matrix.precision("N"))
    assert tagger.evaluate_per_tag(tweets[1], truncate=3) == matrix.evaluate(truncate=3)


def test_it_is_an_nltk_tagger_without_importing_nltk():
    pytest.importorskip("nltk")
    code = """
import sys
from hmmc.text import Tagger
tagger = Tagger().fit([[("a", "X")]])
assert tagger.accuracy([[("a", "X")]]) == 1 and "nltk" not in sys.modules
from nltk.tag.api import TaggerI
assert isinstance(tagger, TaggerI) and issubclass(Tagger, TaggerI)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("tokens", [{"a", "b"}, {"word": "a"}, pd.DataFrame({"word": ["a"]})])
def test_keys_are_not_taken_for_tokens(tokens):
    tagger = Tagger(plain=True).fit([[("a", "N")]])
    for call in tagger.tag, tagger.to_json_model().predict:
        with pytest.raises(TypeError, match="must be a list of tokens"):
            call(tokens)
