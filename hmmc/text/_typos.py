"""Typo correction without a dictionary."""

from collections.abc import Iterable
from functools import partial
from typing import Self, overload

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from hmmc._arguments import Seed, as_generator, check_integer
from hmmc._core.checks import as_floats
from hmmc._core.ngram_viterbi import best_states
from hmmc._storage import Saveable
from hmmc._threads import check_n_jobs
from hmmc.text._checks import check_number, check_texts
from hmmc.text._error_em import learn_errors
from hmmc.text._error_models import Keyboard, counted_errors, keyboard_errors, neighbouring_letters
from hmmc.text._letter_model import LetterModel, count_letters, spaces_can_be_typos
from hmmc.text._letters import LetterCode, alphabet_of, code_points
from hmmc.text._ngrams import MAX_ORDER, check_ngrams
from hmmc.text._seams import path_by_pieces
from hmmc.text._search import Lattice, in_batches

Texts = str | Iterable[str]


class TypoCorrector(Saveable, BaseEstimator):
    """Undoes substituted letters. The hidden states are the intended letters: there is no dictionary.

    Parameters
    ----------
    order : int, default=5
        How many earlier letters a letter depends on. 1 is the textbook bigram model.
    keyboard : str, list of str or dict, default="qwerty"
        Where slips come from when :meth:`fit` gets no typed text: "qwerty", "qwertz", "azerty" or
        "dvorak", or rows of keys from the top, or a dict from each letter to its neighbours.
    error_rate : float, default=0.1
        How often a letter slips to a neighbour on that keyboard.
    beam : float, default=1e-3
        The search drops a path that falls below this fraction of the best one. 0 drops none.
    n_jobs : int, optional
        The most threads to use; by default, one for each core. Results do not depend on it.
    random_state : int, RandomState or Generator, default=0
        Seeds the search for a cipher's key in :meth:`fit_errors`.

    Attributes
    ----------
    alphabet_ : str
        The space, then the known letters in lower case.
    emissionprob_ : ndarray of shape (n_letters, n_letters)
        The error model: P(typed letter | intended letter), with a row for each intended letter.
        It is read-only, but can be replaced.
    ngrams_, ngram_counts_ : ndarray
        The distinct runs of letters in the clean text, as rows of indices, and their counts.

    Examples
    --------
    >>> corrector = TypoCorrector().fit("the cat sat on the mat and the dog sat on the log")
    >>> corrector.correct("Tge cat sar on the lpg!")
    'The cat sat on the log!'
    """

    alphabet_: str
    emissionprob_: np.ndarray
    ngrams_: np.ndarray
    ngram_counts_: np.ndarray

    def __init__(
        self,
        order: int = 5,
        *,
        keyboard: Keyboard = "qwerty",
        error_rate: float = 0.1,
        beam: float = 1e-3,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.order = order
        self.keyboard = keyboard
        self.error_rate = error_rate
        self.beam = beam
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, clean_text: Texts, typed_text: Texts | None = None) -> Self:
        """Learn the letter model from clean text, and the error model from a typed copy or the keyboard.

        Parameters
        ----------
        clean_text : str or list of str
        typed_text : str or list of str, optional
            The same text with typos, aligned character for character.

        Returns
        -------
        self
        """
        order = check_integer(self.order, "order", 1, MAX_ORDER)
        error_rate = check_number(self.error_rate, "error_rate", 1)
        neighbours = neighbouring_letters(self.keyboard)
        check_number(self.beam, "beam", 1)
        check_n_jobs(self.n_jobs)
        clean = check_texts(clean_text, "clean_text")
        if typed_text is None:
            code = LetterCode(alphabet_of([*clean, *neighbours, *neighbours.values()]))
        else:
            typed = _aligned(clean, check_texts(typed_text, "typed_text"))
            code = LetterCode(alphabet_of(clean + typed))
        model = LetterModel(code.alphabet, *count_letters(code, clean, order))
        if typed_text is None:
            self._adopt(model, keyboard_errors(model, neighbours, error_rate))
        else:
            self._adopt(model, counted_errors(code, "".join(clean), "".join(typed)))
        return self

    def fit_errors(self, typed_text: Texts) -> Self:
        """Keep the letter model, and learn the error model by EM from typed text alone.

        This also finds the key of a substitution cipher, which :meth:`correct` then deciphers.

        Parameters
        ----------
        typed_text : str or list of str

        Returns
        -------
        self
        """
        model, typed = self._fitted_model(), check_texts(typed_text, "typed_text")
        if model.code.is_another_script("".join(typed)):
            alphabet = alphabet_of([self.alphabet_, *typed])
            renumbered = LetterCode(alphabet).symbols(self.alphabet_)
            model = LetterModel(alphabet, renumbered[self.ngrams_], self.ngram_counts_)
        self._adopt(model, learn_errors(model, typed, as_generator(self.random_state), self.n_jobs))
        return self

    @overload
    def correct(self, text: str) -> str: ...

    @overload
    def correct(self, text: Iterable[str]) -> str | list[str]: ...

    def correct(self, text: Texts) -> str | list[str]:
        """The likeliest intended text. Case, punctuation and unknown characters stay as they are.

        Parameters
        ----------
        text : str or list of str

        Returns
        -------
        str or list of str
            Each as long as the text that it corrects.
        """
        self._fitted_model()
        texts = check_texts(text, "text")
        corrected = in_batches(
            partial(self._correct, self.n_jobs if len(texts) == 1 else 1), texts, self.n_jobs
        )
        return corrected[0] if isinstance(text, str) else corrected

    def score(self, clean_text: Texts, typed_text: Texts) -> float:
        """The correction rate: 1 - (wrong characters after correction) / (wrong characters before).

        Parameters
        ----------
        clean_text, typed_text : str or list of str
            Aligned as for :meth:`fit`.

        Returns
        -------
        float
            At most 1, and negative if correction makes the text worse.
        """
        clean = check_texts(clean_text, "clean_text")
        typed = _aligned(clean, check_texts(typed_text, "typed_text"))
        right, before, after = (code_points("".join(texts)) for texts in (clean, typed, self.correct(typed)))
        if not (n_typos := np.count_nonzero(before != right)):
            raise ValueError("the typed text has no typos, so there is no correction rate")
        return float(1 - np.count_nonzero(after != right) / n_typos)

    def _correct(self, n_jobs: int | None, texts: list[str], first: int, stopped: bytearray) -> list[str]:
        steps = self._model.code.steps(texts, self._spaces_can_be_typos)
        lattice = Lattice(steps.symbols, steps.bounds, self._table, self._table)
        chain, beam = self._model.chain, check_number(self.beam, "beam", 1)
        if (letters := path_by_pieces(chain, lattice, beam, n_jobs)) is None:
            letters, _ = best_states(chain, lattice, beam, stopped)
        return self._model.code.rewrite(texts, steps, letters)

    def _adopt(self, model: LetterModel, errors: np.ndarray) -> None:
        errors, size = as_floats(errors, "emissionprob_").copy(), len(model.code.alphabet)
        if errors.shape != (size, size) or not (errors >= 0).all() or not np.allclose(errors.sum(axis=1), 1):
            raise ValueError(
                f"emissionprob_ must be {size} by {size}, with rows of probabilities that sum to 1"
            )
        errors.flags.writeable = False
        self._table, self._spaces_can_be_typos = model.table(errors), spaces_can_be_typos(errors)
        self._model, self._errors, self.emissionprob_ = model, errors, errors
        self.alphabet_, self.ngrams_, self.ngram_counts_ = model.code.alphabet, model.ngrams, model.counts

    def _fitted_model(self) -> LetterModel:
        if not hasattr(self, "_model"):
            raise NotFittedError("this TypoCorrector is not fitted yet: call fit with clean text")
        if self.emissionprob_ is not self._errors:
            self._adopt(self._model, self.emissionprob_)
        return self._model

    def _check_loaded(self) -> None:
        if any(name.endswith("_") for name in vars(self)):
            if len(self.alphabet_) < 2 or len(set(self.alphabet_)) != len(self.alphabet_):
                raise ValueError("the corrector's alphabet is invalid")
            check_ngrams(self.ngrams_, self.ngram_counts_, len(self.alphabet_))
            self._adopt(LetterModel(self.alphabet_, self.ngrams_, self.ngram_counts_), self.emissionprob_)

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        self._check_loaded()

    def __getstate__(self) -> dict[str, object]:
        return self._saved_state()


def _aligned(clean: list[str], typed: list[str]) -> list[str]:
    if len(clean) != len(typed):
        raise ValueError(f"there are {len(clean)} clean texts, but {len(typed)} typed texts")
    for index, (intended, struck) in enumerate(zip(clean, typed, strict=True)):
        if len(intended) != len(struck):
            which = f" number {index}" if len(clean) > 1 else ""
            raise ValueError(
                f"clean text{which} has length {len(intended)}, but the typed text has length {len(struck)}: "
                "they must be aligned character for character, with nothing inserted or left out"
            )
    return typed
