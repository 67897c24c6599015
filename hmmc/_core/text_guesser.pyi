import numpy as np

from hmmc.text._search import SparseRows

def is_capitalised(words: list[str]) -> np.ndarray: ...

class Guesser:
    def __init__(
        self,
        forms: list[str],
        form_counts: SparseRows,
        form_states: np.ndarray,
        top_tags: np.ndarray,
        state_counts: np.ndarray,
        n_tags: int,
    ) -> None: ...
    def number_features(self, words: list[str], word_counts: SparseRows) -> tuple[np.ndarray, np.ndarray]: ...
    def train(
        self,
        weights: SparseRows,
        starts: np.ndarray,
        features: np.ndarray,
        tag_shares: SparseRows,
        rows: np.ndarray,
        rates: np.ndarray,
    ) -> None: ...
    def candidates(self, words: list[str], word_counts: SparseRows | None = None) -> SparseRows: ...
