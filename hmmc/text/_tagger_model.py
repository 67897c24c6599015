"""A tagger's probabilities, made from its counts and laid out for the decoder."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hmmc._core.team import share
from hmmc._core.text_guesser import Guesser
from hmmc._core.text_tokens import Labeller, Vocabulary, fold_case
from hmmc._threads import thread_count
from hmmc.text._corpus_counts import Counts, numbered
from hmmc.text._ngrams import BOUNDARY, Chain, additive_chain, smoothed_chain
from hmmc.text._probabilities import normalised
from hmmc.text._search import Lattice, SparseRows, candidate_table, sparse_rows

# Chosen on development splits of English, Finnish and Twitter corpora.
SMOOTHING = [(0.7, 5.0), (0.7, 5.0), (0.7, 5.0), (0.85, 10.0)]
RARE_COUNT = 10
N_EPOCHS = 4
LEARNING_RATE = 0.8

BRIEF_SIZE = 2_000_000  # a model this small is made in a second, so Ctrl-C can wait for a second thread


class TaggerModel:
    chain: Chain
    table: SparseRows  # the candidates of the known words

    def __init__(self, counts: Counts) -> None:
        self.vocabulary = Vocabulary(counts.words)
        self.tag_indices = counts.state_tags()
        self.labeller = Labeller([counts.tags[index] for index in self.tag_indices.tolist()])
        self.n_tags, self.n_states = len(counts.tags), len(self.tag_indices)

    def lattice(self, tokens: list[Any], bounds: np.ndarray) -> Lattice:
        """The tokens' candidate states."""
        raise NotImplementedError

    def tag_posteriors(self, state_posteriors: SparseRows) -> np.ndarray:
        starts, states, posteriors = state_posteriors
        result = np.zeros((len(starts) - 1, self.n_tags))
        result[np.repeat(np.arange(len(result)), np.diff(starts)), self.tag_indices[states]] = posteriors
        return result


class PlainModel(TaggerModel):
    """The textbook's: a state for each tag, and relative frequencies."""

    def __init__(self, counts: Counts, pseudocount: float) -> None:
        super().__init__(counts)
        self.bigrams = csr_array(
            (counts.ngram_counts, tuple(counts.ngrams.T)), (self.n_states, self.n_states)
        )
        self.pseudocount = pseudocount
        self.chain = additive_chain(self.bigrams, pseudocount)
        self.emissions = _divided(
            counts.word_counts, counts.word_counts.sum(axis=0)[counts.word_counts.indices]
        )
        starts, tags, log_weights = candidate_table(self.emissions)
        self.table = starts, tags + 1, log_weights
        self.any_tag = candidate_table(csr_array([[0] + [1] * self.n_tags]))

    def lattice(self, tokens: list[Any], bounds: np.ndarray) -> Lattice:
        symbols, _ = self.vocabulary.look_up(tokens)
        return Lattice(np.maximum(symbols, ~0), bounds, self.table, self.any_tag)

    @cached_property
    def transitions(self) -> np.ndarray:
        """P(state | previous state), the boundary included."""
        weights = self.bigrams.toarray() + self.pseudocount
        weights[BOUNDARY, BOUNDARY] = 0
        return normalised(weights)


class FullModel(TaggerModel):
    """Smoothed n-grams of states that know case and common words, and evidence from spelling."""

    def __init__(self, counts: Counts, word_states: list[tuple[str, Any]], n_jobs: int | None) -> None:
        super().__init__(counts)
        classes, depth = self.tag_indices + 1, 2 * (counts.ngrams.shape[1] - 1)

        def make_emissions() -> None:
            self.guesser = _guesser(counts, word_states, self.n_states)
            _learn_spelling(self.guesser, counts)
            self.table = self.guesser.candidates(counts.words, sparse_rows(counts.word_counts))

        def make_chain() -> None:
            self.chain = smoothed_chain(
                counts.ngrams, counts.ngram_counts, self.n_states, SMOOTHING, depth, classes
            )

        jobs = iter([make_emissions, make_chain])
        is_brief = len(counts.ngrams) + 8 * len(counts.words) < BRIEF_SIZE
        share(lambda: [job() for job in jobs], min(1 + is_brief, thread_count(n_jobs)))

    def lattice(self, tokens: list[Any], bounds: np.ndarray) -> Lattice:
        symbols, unknown = self.vocabulary.look_up(tokens)
        return Lattice(
            symbols, bounds, self.table, self.guesser.candidates(unknown) if unknown else self.table
        )


def tagger_model(counts: Counts, pseudocount: float, n_jobs: int | None) -> TaggerModel:
    return (
        PlainModel(counts, pseudocount)
        if counts.word_states is None
        else FullModel(counts, counts.word_states, n_jobs)
    )


def _divided(matrix: csr_array, divisors: np.ndarray) -> csr_array:
    return csr_array((matrix.data / divisors, matrix.indices, matrix.indptr), matrix.shape)


def _guesser(counts: Counts, word_states: list[tuple[str, Any]], n_states: int) -> Guesser:
    forms, word_forms = fold_case(counts.words)
    pairs, n_tags = counts.word_counts.tocoo(), len(counts.tags)
    form_counts = csr_array((pairs.data, (word_forms[pairs.row], pairs.col)), shape=(len(forms), n_tags))
    rows = starts, tags, values = sparse_rows(form_counts)
    entry_forms = np.repeat(np.arange(len(forms)), np.diff(starts))
    top_tags = tags[np.lexsort((-values, entry_forms))[starts[:-1]]]

    form_states, own_states = np.zeros(len(tags), np.int32), numbered(word_states)
    common = list({form for form, _ in word_states})
    for form, number in zip(common, Vocabulary(forms).look_up(common)[0].tolist(), strict=True):
        if number < 0:
            raise ValueError(f"the tagger has states for the unknown word {form!r:.60}")
        for entry in range(starts[number], starts[number + 1]):
            form_states[entry] = 1 + 2 * n_tags + own_states[form, counts.tags[tags[entry]]]
    state_counts = np.bincount(counts.ngrams[:, -1], counts.ngram_counts, n_states)
    return Guesser(forms, rows, form_states, top_tags, state_counts, n_tags)


def _learn_spelling(guesser: Guesser, counts: Counts) -> None:
    """Regress tags on spelling among the rare words, since unknown words are most like those."""
    totals = counts.word_counts.sum(axis=1)
    rare = np.flatnonzero(totals <= max(RARE_COUNT, np.quantile(totals, 0.25)))
    rare_counts = counts.word_counts[rare]
    words = list(map(counts.words.__getitem__, rare.tolist()))
    starts, features = guesser.number_features(words, sparse_rows(rare_counts))
    shares = _divided(rare_counts, np.repeat(totals[rare], np.diff(rare_counts.indptr)))
    seen_together = (csr_array((np.ones(len(features)), features, starts)).T @ shares).tocsr()
    random = np.random.RandomState(0)  # its stream is frozen, so a loaded tagger learns the same weights
    rows = np.concatenate([random.permutation(len(rare)) for _ in range(N_EPOCHS)]).astype(np.int64)
    rates = np.linspace(LEARNING_RATE, 0, len(rows), endpoint=False)
    guesser.train(_zero_weights(seen_together), starts, features, sparse_rows(shares), rows, rates)


def _zero_weights(seen_together: csr_array) -> SparseRows:
    """Weights for the tags that a feature was seen with, or for all if it is quicker to take all."""
    n_tags, sizes = seen_together.shape[1], np.diff(seen_together.indptr).astype(np.int64)
    full = sizes >= min(n_tags, 2 + n_tags // 4)
    new_sizes = np.where(full, n_tags, sizes)
    starts = np.append(0, np.cumsum(new_sizes))
    tags = (np.arange(starts[-1]) - np.repeat(starts[:-1], new_sizes)).astype(np.int32)
    tags[np.repeat(~full, new_sizes)] = seen_together.indices[np.repeat(~full, sizes)]
    return starts, tags, np.zeros(len(tags))
