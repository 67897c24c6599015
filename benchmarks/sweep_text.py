"""The sweep's area for hmmc.text, on made-up languages.

A language has Zipf's law for its tags and words, endings that hint at a word's tag, words with several tags,
and capitals. A shape is one of: the tagger, the textbook tagger with its JSON model, typos, or characters.
"""

import itertools
import random
import string
from functools import partial
from unittest import mock

import numpy as np
from cells import Cell, log_uniform, pick
from hmmlearn import hmm
from nltk.tag.hmm import HiddenMarkovModelTrainer
from numpy.testing import assert_allclose
from text import mistyped, trained_tnt

import hmmc
from hmmc._em import Learner
from hmmc.text import CharacterModel, Tagger, TypoCorrector

LETTERS = np.array(list(string.ascii_lowercase))
PEER_TOKENS = 1500


def zipf(size):
    weights = 1 / np.arange(1, size + 1)
    return weights / weights.sum()


def spellings(rng, n_words, shortest, longest):
    letters = "".join(rng.choice(LETTERS, n_words * longest, p=zipf(len(LETTERS))))
    lengths = rng.integers(shortest, longest + 1, n_words).tolist()
    return [letters[k * longest : k * longest + length] for k, length in enumerate(lengths)]


def tagged_text(rng, n_tags, n_tokens, mean_length):
    """Sentences of (word, tag)."""
    chain = hmmc.CategoricalHMM(n_tags)
    chain.startprob_, chain.emissionprob_ = zipf(n_tags), np.ones((n_tags, 1))
    chain.transmat_ = rng.dirichlet(0.02 + 4 * zipf(n_tags), n_tags)
    tags = chain.sample(n_tokens, random_state=rng)[1]
    tokens, shared = np.empty(n_tokens, object), spellings(rng, 300, 2, 5)
    for tag in range(n_tags):
        size = pick(rng, 10, 100, 3000, 30_000) if tag < 12 else pick(rng, 3, 30, 1000)
        places, endings = np.flatnonzero(tags == tag), spellings(rng, 4, 0, 3)
        ranks, uses = np.unique(rng.choice(size, len(places), p=zipf(size)), return_inverse=True)
        stems, luck = spellings(rng, len(ranks), 2, 7), rng.integers(10 * len(shared), size=len(ranks))
        words = [
            shared[k] if k < len(shared) else stem + endings[k % 4]
            for stem, k in zip(stems, luck, strict=True)
        ]
        tokens[places] = np.array([word.title() for word in words] if tag % 7 == 6 else words, object)[uses]
    bounds = np.unique([0, *np.cumsum(1 + rng.poisson(mean_length - 1, n_tokens // mean_length)), n_tokens])
    bounds = bounds[bounds <= n_tokens]
    tokens[bounds[:-1]] = [word.title() for word in tokens[bounds[:-1]]]
    # Each token is a string of its own, as if read from a file.
    pairs = list(zip(" ".join(tokens).split(), " ".join(f"T{tag}" for tag in tags).split(), strict=True))
    return [pairs[first:end] for first, end in itertools.pairwise(bounds)]


def draw_corpus(rng):
    n_tags, length = log_uniform(rng, 5, 200), log_uniform(rng, 5, 60)
    n_train, n_test = log_uniform(rng, 3000, 300_000), log_uniform(rng, 2000, 100_000)
    sentences = tagged_text(rng, n_tags, n_train + n_test, length)
    train, test = sentences[: n_train // length], sentences[n_train // length :]
    name = f"{n_tags} tags, {n_train} + {n_test} tokens, {length} a sentence"
    return name, train, [[word for word, _ in sentence] for sentence in test], test


def head(sentences, n_tokens):
    """The first sentences, for a slow peer, and their share of the tokens."""
    sizes = np.cumsum([len(sentence) for sentence in sentences])
    count = min(np.searchsorted(sizes, n_tokens) + 1, len(sizes))
    return sentences[:count], sizes[count - 1] / sizes[-1]


def each(function, items):
    return lambda: [function(item) for item in items]


def tagger_cells(rng):
    name, train, sentences, gold = draw_corpus(rng)
    tagger, peer = Tagger().fit(train), trained_tnt(train)
    few, share = head(sentences, PEER_TOKENS)
    assert tagger.accuracy(gold[: len(few)]) > peer.accuracy(gold[: len(few)]) - 0.03  # the models differ
    yield Cell(name, "Tagger.fit", lambda: Tagger().fit(train), {"TnT": partial(trained_tnt, train)})
    peers = {"TnT": partial(peer.tag_sents, few)}
    yield Cell(name, "tag_sents", partial(tagger.tag_sents, sentences), peers, peer_share=share)
    yield Cell(name, "tag", each(tagger.tag, few), peers)
    peers = {"TnT": partial(peer.accuracy, gold[: len(few)])}
    yield Cell(name, "accuracy", partial(tagger.accuracy, gold), peers, peer_share=share)
    yield Cell(name, "predict_proba", partial(tagger.predict_proba, sentences), {})


def hmmlearn_model(start, transitions, emissions):
    model = hmm.CategoricalHMM(len(start), implementation="scaling", init_params="", n_iter=1)
    model.startprob_, model.transmat_, model.emissionprob_ = start, transitions, emissions
    return model


class NumpyTagger:
    """The textbook's recursions on a JSON model's tables. The last row of emissions is for unknown words."""

    def __init__(self, model):
        self.states, self.index = model.states, {word: code for code, word in enumerate(model.symbols)}
        self.start, self.ends = model.transitions[0, 1:], model.transitions[1:, 0]
        self.moves = model.transitions[1:, 1:].copy()
        self.emissions = np.vstack([model.emissions.T, np.ones(len(self.states))])
        self.log_arrivals, self.log_emissions = np.log(self.moves.T.copy()), np.log(self.emissions)

    def decode(self, words):
        rows = self.log_emissions[[self.index.get(word, -1) for word in words]]
        rows[0] += np.log(self.start)
        for before, row in itertools.pairwise(rows):
            row += (self.log_arrivals + before).max(axis=1)
        last = rows[-1] + np.log(self.ends)
        path = [last.argmax()]
        for row in rows[-2::-1]:
            path.append((row + self.log_arrivals[path[-1]]).argmax())
        return last.max(), [self.states[state] for state in path[::-1]]

    def filter(self, words):
        rows, predicted, totals = self.emissions[[self.index.get(word, -1) for word in words]], self.start, []
        for row in rows:
            row *= predicted
            totals.append(row.sum())
            row /= totals[-1]
            predicted = row @ self.moves
        return rows, totals

    def score(self, words):
        rows, totals = self.filter(words)
        return np.log([*totals, rows[-1] @ self.ends]).sum()

    def forward(self, words):
        return [dict(zip(self.states, row, strict=True)) for row in self.filter(words)[0].tolist()]


def plain_cells(rng):
    name, train, sentences, _ = draw_corpus(rng)
    tagger = Tagger(plain=True).fit(train)
    model = tagger.to_json_model()
    peer, (few, share) = NumpyTagger(model), head(sentences, PEER_TOKENS)
    for sentence in few[:5]:
        assert_allclose(model.decode(sentence)[0], peer.decode(sentence)[0])
        assert_allclose(model.score(sentence), peer.score(sentence))
    assert (
        np.mean(np.concatenate(tagger.predict(few)) == np.concatenate([peer.decode(s)[1] for s in few]))
        > 0.98
    )

    peers = {"NLTK HMM": partial(HiddenMarkovModelTrainer().train_supervised, train)}
    yield Cell(name, "plain fit", lambda: Tagger(plain=True).fit(train), peers)
    peers = {"NumPy": each(peer.decode, few)}
    yield Cell(name, "plain tag_sents", partial(tagger.tag_sents, sentences), peers, peer_share=share)
    yield Cell(name, "plain tag", each(tagger.tag, few), peers)
    for method in "decode", "score", "forward":
        ours, theirs = (each(getattr(owner, method), few) for owner in (model, peer))
        yield Cell(name, f"JSON {method}", ours, {"NumPy": theirs})


def plain_text(rng, n_characters):
    sentences = tagged_text(rng, 12, n_characters // 3, 15)
    return " ".join(word.lower() for sentence in sentences for word, _ in sentence)[:n_characters].strip()


def cut(text, n_texts):
    size = -(-len(text) // n_texts)
    return [text[first : first + size].strip() or "a" for first in range(0, len(text), size)]


def coded(texts, alphabet):
    table = np.zeros(128, np.intp)
    table[[ord(letter) for letter in alphabet]] = range(len(alphabet))
    return table[np.frombuffer("".join(texts).encode(), np.uint8), None], [len(text) for text in texts]


def typo_cells(rng):
    n_train, n_test = log_uniform(rng, 5000, 500_000), log_uniform(rng, 200, 200_000)
    text, order = plain_text(rng, n_train + n_test), rng.integers(2, 7)
    train, first_order = text[:n_train], TypoCorrector(1, error_rate=rng.uniform(0.02, 0.2))
    typed = mistyped(text[n_train:], first_order.fit(train), random.Random(0))
    typed = cut(typed, pick(rng, 1, 1 + n_test // 80))
    name, alphabet = f"{n_train} + {n_test} characters in {len(typed)} texts", first_order.alphabet_

    codes = coded([f" {train} "], alphabet)[0].ravel()
    bigrams = np.full((len(alphabet), len(alphabet)), 0.1)
    np.add.at(bigrams, (codes[:-1], codes[1:]), 1)
    bigrams /= bigrams.sum(axis=1, keepdims=True)
    peer, letters = (
        hmmlearn_model(bigrams[0], bigrams, first_order.emissionprob_),
        np.array(list(alphabet), "S1"),
    )

    def correct():
        return letters[peer.predict(*coded(typed, alphabet))].tobytes().decode()

    ours = "".join(first_order.correct(typed))
    assert np.mean([a == b for a, b in zip(ours, correct(), strict=True)]) > 0.95  # the smoothing differs
    yield Cell(name, "correct, 1", partial(first_order.correct, typed), {"hmmlearn": correct})
    corrector = TypoCorrector(order).fit(train)
    yield Cell(name, f"correct, {order}", partial(corrector.correct, typed), {})
    yield Cell(name, f"typos fit, {order}", lambda: TypoCorrector(order).fit(train), {})
    yield Cell(name, "fit_errors", partial(corrector.fit_errors, " ".join(typed)[:2000]), {})


def character_cells(rng):
    n_states, n_characters = log_uniform(rng, 2, 300), log_uniform(rng, 2000, 200_000)
    texts = cut(plain_text(rng, n_characters), pick(rng, 1, 1 + n_characters // 300))
    name = f"{n_states} states, {n_characters} characters in {len(texts)} texts"
    model = CharacterModel(n_states, random_state=0).fit(texts)
    alphabet = "".join(model.symbols_)
    peer = hmmlearn_model(model.startprob_, model.transmat_, model.emissionprob_)
    few = [text[: 20_000_000 // (n_states**2 + 100)] for text in texts]
    few, _ = head(few, 20_000_000 // (n_states**2 + 100))
    share, n_steps = sum(map(len, few)) / sum(map(len, texts)), sum(map(len, texts))
    assert_allclose(model.score(few), peer.score(*coded(few, alphabet)))
    for method, passes in ("score", 1), ("predict", 1), ("predict_proba", 2):
        peers = {"hmmlearn": lambda method=method: getattr(peer, method)(*coded(few, alphabet))}
        ours = partial(getattr(model, method), texts)
        yield Cell(name, f"text {method}", ours, peers, passes * n_steps * n_states**2, peer_share=share)
    peers = {"hmmlearn": lambda: "".join(model.symbols_[peer.sample(250)[0].ravel()])}
    yield Cell(name, "generate", partial(model.generate, 250), peers)

    # The peer makes one pass of EM, and is charged for as many characters as all of hmmc's passes read.
    with mock.patch.object(Learner, "expect", autospec=True, side_effect=Learner.expect) as expect:
        model.fit(texts)
    n_read = sum(call.args[2].n_steps for call in expect.call_args_list)
    peers = {"hmmlearn": lambda: peer.fit(*coded(few, alphabet))}
    yield Cell(
        name,
        "text fit",
        partial(model.fit, texts),
        peers,
        3 * n_read * n_states**2,
        peer_share=share * n_steps / n_read,
    )


def draw(rng):
    yield from pick(rng, tagger_cells, tagger_cells, plain_cells, typo_cells, character_cells)(rng)
