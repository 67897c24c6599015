"""All that a tagger learns from its corpus: counts of words with tags, and of runs of states.

State 0 is the sentence boundary. Then come a state for each tag; unless the model is plain, another
for each tag on a capitalised word; and last the states that common words have to themselves.
"""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hmmc._core.ngram_keys import Numbering
from hmmc._core.text_guesser import is_capitalised
from hmmc._core.text_tokens import flatten, fold_case, number_pairs
from hmmc.text._ngrams import check_ngrams, count_ngrams

MAX_TAGS = 5000
MIN_COMMON_COUNT = 10


class Corpus(NamedTuple):
    """Tagged sentences, as numbers that index `words` and `tags`."""

    words: list[str]
    tags: list[Hashable]
    token_words: np.ndarray
    token_tags: np.ndarray
    bounds: np.ndarray


class Counts(NamedTuple):
    """Each field is an attribute of a fitted tagger, and is saved."""

    tags: list[Hashable]
    words: list[str]
    word_counts: csr_array
    word_states: list[tuple[str, Hashable]] | None  # None in a plain model
    ngrams: np.ndarray
    ngram_counts: np.ndarray

    def state_tags(self) -> np.ndarray:
        """The index of each state's tag; -1 for the boundary."""
        every_tag = np.arange(len(self.tags))
        if self.word_states is None:
            return np.r_[-1, every_tag]
        numbers = numbered(self.tags)
        return np.r_[-1, every_tag, every_tag, [numbers[tag] for _, tag in self.word_states]].astype(np.int64)

    def check(self) -> None:
        matrix = self.word_counts
        if not (
            isinstance(matrix, csr_array)
            and all(isinstance(word, str) for word in self.words)
            and matrix.shape
            == (len(set(self.words)), len(set(self.tags)))
            == (len(self.words), len(self.tags))
            and 0 < len(self.tags) <= MAX_TAGS
            and matrix.dtype == np.int64
            and matrix.has_canonical_format
            and 0 < matrix.data.min() <= matrix.data.max() < 2**40
            and matrix.sum(axis=0).all()
            and matrix.sum(axis=1).all()
        ):
            raise ValueError("the tagger's counts of words are invalid")
        check_ngrams(self.ngrams, self.ngram_counts, len(self.state_tags()))
        if self.word_states is None and self.ngrams.shape[1] != 2:
            raise ValueError("a plain tagger must be of the first order")


def numbered(items: Iterable[Any]) -> dict[Any, int]:
    return {item: number for number, item in enumerate(dict.fromkeys(items))}


def read_corpus(sentences: Iterable[Any], tag_lists: Iterable[Any] | None = None) -> Corpus:
    """Number sentences of (word, tag), or else sentences of words and their lists of tags."""
    pairs, bounds = flatten(as_sentences(sentences))
    if tag_lists is not None:
        token_tags, tag_bounds = flatten(as_sentences(tag_lists))
        if len(bounds) != len(tag_bounds):
            raise ValueError(
                f"there are {len(bounds) - 1} sentences, but {len(tag_bounds) - 1} lists of tags"
            )
        if (differing := np.flatnonzero(bounds != tag_bounds)).size:
            raise ValueError(f"sentence {differing[0] - 1} and its list of tags differ in length")
        pairs = list(zip(pairs, token_tags, strict=True))
    words, tags, (token_words, token_tags), bad = number_pairs(pairs)
    if bad >= 0:
        sentence = np.searchsorted(bounds, bad, side="right") - 1
        raise TypeError(
            f"a sentence is a list of (word, tag), but sentence {sentence} holds {pairs[bad]!r:.60}"
        )
    if not pairs:
        raise ValueError("the sentences hold no tagged words")
    ordered = sorted(tags, key=lambda tag: (0, tag) if isinstance(tag, int | np.integer) else (1, str(tag)))
    ranks = numbered(ordered)
    return Corpus(words, ordered, token_words, np.array([ranks[tag] for tag in tags])[token_tags], bounds)


def as_sentences(sentences: Iterable[Any]) -> list[Any]:
    if isinstance(sentences, str | bytes):
        raise TypeError(
            "expected a list of sentences, not a string: split it into tokens, or use read_tagged"
        )
    return list(iter(sentences))  # asking a lazy corpus for its length would read it twice


def count_corpus(corpus: Corpus, order: int, n_common_words: int | None) -> Counts:
    """Count a corpus. With `n_common_words` None, the states are just the tags."""
    words, tags, token_words, token_tags, bounds = corpus
    if len(tags) > MAX_TAGS:
        raise ValueError(
            f"there are {len(tags)} tags, and the limit is {MAX_TAGS}: are words and tags swapped?"
        )
    token_pairs, firsts = Numbering().add(token_words.astype(np.int64) * len(tags) + token_tags)
    pair_words, pair_tags, pair_counts = token_words[firsts], token_tags[firsts], np.bincount(token_pairs)
    word_counts = csr_array((pair_counts, (pair_words, pair_tags)), shape=(len(words), len(tags)))

    pair_states, word_states, n_states = 1 + pair_tags, None, 1 + len(tags)
    if n_common_words is not None:
        forms, word_forms = fold_case(words)
        pair_forms = word_forms[pair_words]
        totals = np.bincount(pair_forms, pair_counts)
        commonest = np.argsort(-totals, kind="stable")[:n_common_words]
        common = np.isin(pair_forms, commonest[totals[commonest] >= MIN_COMMON_COUNT])
        keys, own_states = np.unique(pair_forms[common] * len(tags) + pair_tags[common], return_inverse=True)
        word_states = [(forms[key // len(tags)], tags[key % len(tags)]) for key in keys.tolist()]
        pair_states += np.where(is_capitalised(words)[pair_words], len(tags), 0)
        pair_states[common] = 1 + 2 * len(tags) + own_states
        n_states += len(tags) + len(keys)
    ngrams, ngram_counts = count_ngrams(pair_states[token_pairs], bounds, order, n_states)
    return Counts(tags, words, word_counts, word_states, ngrams, ngram_counts)
