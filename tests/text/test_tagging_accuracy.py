"""Default settings on public test sets. The floors are the project's targets, or TnT's accuracy plus 0.2."""

import shutil

import pytest
from sklearn.model_selection import train_test_split

from hmmc.text import Tagger, read_tagged


@pytest.mark.parametrize(
    ("train", "test", "n_unknown", "floor"),
    [
        ("ud/en_ewt/en_ewt-ud-train.conllu.gz", "ud/en_ewt/en_ewt-ud-test.conllu", 2292, 0.94),
        ("ud/fi_tdt/fi_tdt-ud-dev.conllu", "ud/fi_tdt/fi_tdt-ud-test.conllu", 8866, 0.8599),
        ("twitter_ark/oct27.train", "twitter_ark/oct27.test", None, 0.86),
        ("twitter_cse473/twt.dev.json", "twitter_cse473/twt.test.json", None, 0.8881),
    ],
)
def test_corpus_files(train, test, n_unknown, floor, data):
    result = Tagger().fit(read_tagged(data / train)).evaluation(read_tagged(data / test))
    assert result.accuracy >= floor
    assert n_unknown in (None, result.n_unknown)


def test_brown(data, tmp_path, monkeypatch):
    nltk = pytest.importorskip("nltk")
    monkeypatch.setattr(nltk.data, "path", [str(shutil.copytree(data / "nltk_data", tmp_path / "nltk_data"))])
    full = train_test_split(list(nltk.corpus.brown.tagged_sents()), train_size=0.8, random_state=101)
    mapping = nltk.tag.mapping.tagset_mapping("en-brown", "universal")
    universal = [[[(word, mapping[tag]) for word, tag in sentence] for sentence in part] for part in full]

    result = Tagger().fit(universal[0]).evaluation(universal[1])
    assert (result.n_words, result.n_unknown) == (234_100, 5884)
    assert result.accuracy >= 0.98
    tagger = Tagger().fit(full[0])
    assert len(tagger.tags_) > 440
    assert tagger.accuracy(full[1]) >= 0.965
