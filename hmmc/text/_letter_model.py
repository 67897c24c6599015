"""The typo corrector's probabilities, laid out for the decoder."""

import numpy as np
from scipy.sparse import csr_array

from hmmc.text._letters import SPACE, LetterCode
from hmmc.text._ngrams import count_ngrams, smoothed_chain
from hmmc.text._search import SparseRows, candidate_table

# Chosen on development splits of verse and of newsgroup posts.
SMOOTHING = [(0.5, 1.0), (0.5, 1.0), (0.55, 2.0), (0.65, 0.5), (0.8, 0.5)]
MAX_STAND_INS = 30


def count_letters(code: LetterCode, texts: list[str], order: int) -> tuple[np.ndarray, np.ndarray]:
    """The runs of `order` + 1 letters that hold no unknown character, and their counts."""
    symbols, bounds, _ = code.steps(texts, spaces_can_be_typos=False)
    if len(symbols):
        states = np.where(symbols == code.gap, SPACE, symbols)
        ngrams, counts = count_ngrams(states, bounds, order, code.unknown + 1)
        known = (ngrams != code.unknown).all(axis=1)
        if known.any():
            return ngrams[known], counts[known]
    raise ValueError("the clean text has no words of letters to learn from")


class LetterModel:
    """A chain of intended letters, and the ways to look for them behind typed text."""

    def __init__(self, alphabet: str, ngrams: np.ndarray, counts: np.ndarray) -> None:
        self.code, self.ngrams, self.counts = LetterCode(alphabet), ngrams, counts
        self.chain = smoothed_chain(ngrams, counts, len(alphabet), SMOOTHING, start_depth=1)
        self.letter_counts = np.bincount(ngrams[:, -1], counts, len(alphabet))

    def table(self, errors: np.ndarray) -> SparseRows:
        """The candidates of each typed letter, then of a gap, then of an unknown character."""
        stand_ins = np.zeros((2, len(errors)))
        stand_ins[0, SPACE] = 1
        stand_ins[1, 1 + np.argsort(-self.letter_counts[1:], kind="stable")[:MAX_STAND_INS]] = 1
        never_typed = ~errors.any(axis=0)  # such a letter can only stand for itself
        return candidate_table(csr_array(np.vstack([errors.T + np.diag(never_typed), stand_ins])))


def spaces_can_be_typos(errors: np.ndarray) -> bool:
    return bool(errors[1:, SPACE].any())
