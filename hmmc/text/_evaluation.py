"""How well a tagger does on sentences whose tags are known."""

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass


@dataclass(frozen=True)
class Evaluation:
    """A tagger's results, word by word. Printing it gives a short report.

    Attributes
    ----------
    n_correct, n_words : int
        The words that were tagged correctly, and all words.
    n_unknown_correct, n_unknown : int
        The same, among words that did not occur in training with exactly this spelling.
    confusions : collections.Counter
        The number of errors for each ``(right tag, given tag)``; see its ``most_common``.
    """

    n_correct: int
    n_words: int
    n_unknown_correct: int
    n_unknown: int
    confusions: Counter[tuple[Hashable, Hashable]]

    @property
    def accuracy(self) -> float:
        """The share of words that were tagged correctly."""
        return _share(self.n_correct, self.n_words)

    @property
    def known_accuracy(self) -> float:
        """The accuracy on known words; NaN if there are none."""
        return _share(self.n_correct - self.n_unknown_correct, self.n_words - self.n_unknown)

    @property
    def unknown_accuracy(self) -> float:
        """The accuracy on unknown words; NaN if there are none."""
        return _share(self.n_unknown_correct, self.n_unknown)

    def __str__(self) -> str:
        groups = {
            "all words": (self.n_correct, self.n_words),
            "known": (self.n_correct - self.n_unknown_correct, self.n_words - self.n_unknown),
            "unknown": (self.n_unknown_correct, self.n_unknown),
        }
        lines = [
            f"{name:<10}{correct / total:8.2%}  {correct:,} of {total:,}"
            for name, (correct, total) in groups.items()
            if total
        ]
        lines += [f"{right} tagged as {given}: {n:,}" for (right, given), n in self.confusions.most_common(5)]
        return "\n".join(lines)


def _share(part: int, whole: int) -> float:
    return part / whole if whole else math.nan
