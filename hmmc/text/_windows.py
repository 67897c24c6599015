"""Short stretches of long texts: to train on, and to hold out."""

import numpy as np

from hmmc._dataset import Dataset

MAX_HELD_OUT = 5000  # characters


class Windows:
    """Random windows, each within one text. A text shorter than a window is taken whole."""

    def __init__(self, texts: Dataset, size: int, rng: np.random.Generator) -> None:
        self.texts, self.size, self.rng = texts, min(size, texts.lengths.max()), rng
        self.ends, self.shares = np.cumsum(texts.lengths), np.cumsum(np.maximum(texts.lengths, self.size))

    def draw(self, n_windows: int) -> Dataset:
        chosen = np.searchsorted(
            self.shares, self.rng.integers(self.shares[-1], size=n_windows), side="right"
        )
        lengths = np.minimum(self.texts.lengths[chosen], self.size)
        firsts = self.ends[chosen] - lengths - self.rng.integers(self.texts.lengths[chosen] - lengths + 1)
        return self.texts.stretches(firsts, lengths, chosen)

    def sample(self, n_characters: int) -> Dataset:
        """About so many characters from all over the texts, none of them twice."""
        if self.texts.n_steps <= 1.5 * n_characters:
            return self.texts
        return self.texts.sample(n_characters, True, self.rng)


def hold_out(texts: Dataset, size: int, fraction: float) -> tuple[Dataset, Dataset | None]:
    """Cut evenly spaced windows out of the texts. Returns what is left, and the windows if any fit."""
    n_windows = int(min(fraction * texts.n_steps, MAX_HELD_OUT)) // size
    if not n_windows:
        return texts, None
    starts = np.arange(n_windows) * (texts.n_steps // n_windows) + (texts.n_steps // n_windows - size) // 2
    edges = np.column_stack([starts, starts + size]).ravel()
    cuts = np.union1d(edges, np.cumsum(np.append(0, texts.lengths)))
    inside = np.searchsorted(edges, cuts[:-1], side="right") % 2 == 1
    held = np.repeat(inside, np.diff(cuts))
    return Dataset(texts.X[~held], np.diff(cuts)[~inside]), Dataset(texts.X[held], np.diff(cuts)[inside])
