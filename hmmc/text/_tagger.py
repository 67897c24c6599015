"""The part-of-speech tagger."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import partial
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from hmmc._arguments import check_integer
from hmmc._core.ngram_posterior import state_posteriors
from hmmc._core.ngram_viterbi import best_states
from hmmc._core.text_tokens import flatten
from hmmc._estimators import CategoricalHMM
from hmmc._storage import Saveable
from hmmc._threads import check_n_jobs
from hmmc.text._checks import check_number
from hmmc.text._corpus_counts import Counts, as_sentences, count_corpus, read_corpus
from hmmc.text._evaluation import Evaluation
from hmmc.text._json_model import JsonModel
from hmmc.text._ngrams import BOUNDARY, MAX_ORDER
from hmmc.text._nltk import NltkTagger
from hmmc.text._search import in_batches
from hmmc.text._tagger_model import PlainModel, TaggerModel, tagger_model

MAX_PSEUDOCOUNT = 1e300  # so that a row of them has a finite sum

Sentences = Iterable[Iterable[Any]]


class Tagger(NltkTagger, Saveable, BaseEstimator):
    """A hidden Markov tagger for any language and tag set: an NLTK ``TaggerI`` and an estimator.

    Parameters
    ----------
    order : int, default=2
        How many earlier states a state depends on.
    n_common_words : int, default=500
        How many of the commonest words get states of their own, if they occur ten times or more.
    beam : float, default=1e-4
        The search drops a path that falls below this fraction of the best one. 0 drops none.
    plain : bool, default=False
        Fit the textbook model instead: first order, one state for each tag, relative frequencies
        for words, and no evidence from an unknown word. It ignores the three settings above.
    pseudocount : float, default=0.01
        What the plain model adds to the count of every transition. With 0, a sentence can be impossible.
    n_jobs : int, optional
        The most threads to use; by default, one for each core.

    Attributes
    ----------
    tags_ : list
        The tags, sorted. They name the columns of :meth:`predict_proba`.
    words_ : list of str
        The known words.
    word_counts_ : scipy.sparse.csr_array of shape (n_words, n_tags)
        How often each word had each tag.
    word_states_ : list of (str, tag), or None in a plain model
        The states that belong to one case-folded word.
    ngrams_, ngram_counts_ : ndarray
        The distinct runs of states, as rows, and their counts.

    Examples
    --------
    >>> corpus = [[("dogs", "NOUN"), ("barked", "VERB")], [("cats", "NOUN"), ("purred", "VERB")]]
    >>> Tagger().fit(corpus).tag(["birds", "chirped"])
    [('birds', 'NOUN'), ('chirped', 'VERB')]
    """

    tags_: list[Hashable]
    words_: list[str]
    pseudocount_: float

    def __init__(
        self,
        order: int = 2,
        *,
        n_common_words: int = 500,
        beam: float = 1e-4,
        plain: bool = False,
        pseudocount: float = 0.01,
        n_jobs: int | None = None,
    ) -> None:
        self.order = order
        self.n_common_words = n_common_words
        self.beam = beam
        self.plain = plain
        self.pseudocount = pseudocount
        self.n_jobs = n_jobs

    def fit(self, X: Sentences, y: Sentences | None = None) -> Self:
        """Learn from tagged sentences.

        Parameters
        ----------
        X : iterable of sentences
            Each is a list of ``(word, tag)``, or with `y`, a list of words.
        y : iterable of lists of tags, optional

        Returns
        -------
        self
        """
        order = check_integer(self.order, "order", 1, MAX_ORDER)
        n_common_words = check_integer(self.n_common_words, "n_common_words", 0)
        pseudocount = check_number(self.pseudocount, "pseudocount", MAX_PSEUDOCOUNT)
        check_number(self.beam, "beam", 1)
        check_n_jobs(self.n_jobs)
        corpus = read_corpus(X, y)
        counts = count_corpus(corpus, 1, None) if self.plain else count_corpus(corpus, order, n_common_words)
        self._model, self.pseudocount_ = tagger_model(counts, pseudocount, self.n_jobs), pseudocount
        for name, value in counts._asdict().items():
            setattr(self, f"{name}_", value)
        return self

    def tag(self, tokens: Iterable[str]) -> list[tuple[str, Any]]:
        """The likeliest tagging of one sentence, as a list of ``(token, tag)``."""
        return self._decode(True, [tokens], 0, bytearray(1))[0]

    def tag_sents(self, sentences: Sentences) -> list[list[tuple[str, Any]]]:
        """The likeliest tagging of each list of tokens, as a list of ``(token, tag)``."""
        return in_batches(partial(self._decode, True), as_sentences(sentences), self.n_jobs)

    def predict(self, X: Sentences) -> list[list[Any]]:
        """The likeliest tagging of each list of tokens, as a list of tags."""
        return in_batches(partial(self._decode, False), as_sentences(X), self.n_jobs)

    def predict_proba(self, X: Sentences) -> list[np.ndarray]:
        """The posterior of each token's tag, given its whole sentence.

        Parameters
        ----------
        X : iterable of lists of tokens

        Returns
        -------
        list of ndarray of shape (n_tokens, n_tags)
            One for each sentence, with columns in the order of ``tags_``.
        """
        return in_batches(self._smooth, as_sentences(X), self.n_jobs)

    def evaluation(self, X: Sentences, y: Sentences | None = None) -> Evaluation:
        """Tag sentences whose tags are known, given as to :meth:`fit`, and count what went wrong.

        Returns
        -------
        Evaluation
        """
        vocabulary = self._fitted_model().vocabulary
        words, tags, token_words, token_tags, bounds = read_corpus(X, y)
        tokens = np.array(words, object)[token_words].tolist()
        sentences = [tokens[first:end] for first, end in pairwise(bounds.tolist())]
        given = np.fromiter(chain.from_iterable(self.predict(sentences)), object)
        right = np.fromiter(tags, object)[token_tags]
        wrong = given != right
        unknown = vocabulary.look_up(words)[0][token_words] < 0
        return Evaluation(
            n_correct=int((~wrong).sum()),
            n_words=len(tokens),
            n_unknown_correct=int((unknown & ~wrong).sum()),
            n_unknown=int(unknown.sum()),
            confusions=Counter(zip(right[wrong], given[wrong], strict=True)),
        )

    def score(self, X: Sentences, y: Sentences | None = None) -> float:
        """The share of words that are tagged correctly, in sentences given as to :meth:`fit`."""
        return self.evaluation(X, y).accuracy

    def accuracy(self, gold: Sentences) -> float:
        """The share of words that are tagged correctly, in sentences of ``(word, tag)``."""
        return self.score(gold)

    evaluate = accuracy  # its older name in NLTK

    def emission_probability(self, word: str, tag: Hashable) -> float:
        """P(word | tag) in a plain model; 0 for an unknown word."""
        model, column = self._plain_model(), self._tag_index(tag)
        row = model.vocabulary.look_up([word])[0][0]
        return float(model.emissions[row, column]) if row >= 0 else 0.0

    def transition_probability(self, previous: Hashable, tag: Hashable) -> float:
        """P(tag | previous tag) in a plain model. None stands for the start, or for the end."""
        model = self._plain_model()
        source, target = (BOUNDARY if name is None else 1 + self._tag_index(name) for name in (previous, tag))
        return float(model.transitions[source, target])

    def to_json_model(self) -> JsonModel:
        """A plain model with the tags as named states, for forward beliefs, a trellis or a JSON file."""
        model = self._plain_model()
        return JsonModel(self.tags_, self.words_, model.transitions, model.emissions.T.toarray(), "missing")

    def to_hmm(self) -> CategoricalHMM:
        """A plain model as a :class:`~hmmc.CategoricalHMM` of words, whose state i is ``tags_[i]``."""
        return self.to_json_model().to_hmm()

    def _decode(self, paired: bool, sentences: list[Any], first: int, stopped: bytearray) -> list[Any]:
        model = self._fitted_model()
        tokens, bounds = flatten(sentences, first)
        lattice = model.lattice(tokens, bounds)
        states, impossible = best_states(model.chain, lattice, self._beam(), stopped)
        if impossible >= 0:
            raise _impossible(first + impossible)
        return model.labeller.label(states, lattice.symbols, bounds, tokens if paired else None)

    def _smooth(self, sentences: list[Any], first: int, stopped: bytearray) -> list[np.ndarray]:
        model = self._fitted_model()
        tokens, bounds = flatten(sentences, first)
        posteriors, totals = state_posteriors(
            model.chain, model.lattice(tokens, bounds), self._beam(), stopped
        )
        if np.isneginf(totals).any():
            raise _impossible(first + int(totals.argmin()))
        rows = model.tag_posteriors(posteriors)
        return [rows[start:end] for start, end in pairwise(bounds.tolist())]

    def _beam(self) -> float:
        return 0.0 if isinstance(self._model, PlainModel) else check_number(self.beam, "beam", 1)

    def _fitted_model(self) -> TaggerModel:
        if not hasattr(self, "_model"):
            raise NotFittedError("this Tagger is not fitted yet: call fit with tagged sentences")
        return self._model

    def _counts(self) -> Counts:
        return Counts(*(getattr(self, f"{name}_") for name in Counts._fields))

    def _plain_model(self) -> PlainModel:
        model = self._fitted_model()
        if not isinstance(model, PlainModel):
            raise ValueError("only the textbook model has one state for each tag: fit Tagger(plain=True)")
        return model

    def _tag_index(self, tag: Hashable) -> int:
        if tag not in self.tags_:
            raise ValueError(f"{tag!r} is not one of this tagger's tags")
        return self.tags_.index(tag)

    def _check_loaded(self) -> None:
        if any(name.endswith("_") for name in vars(self)):
            self._counts().check()
            self._model = tagger_model(
                self._counts(), check_number(self.pseudocount_, "pseudocount", MAX_PSEUDOCOUNT), 1
            )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_model"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._check_loaded()


def _impossible(index: int) -> ValueError:
    return ValueError(
        f"every tagging of sentence {index} has probability zero: fit with a pseudocount above 0"
    )
