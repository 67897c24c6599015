"""P(typed letter | intended letter), from aligned texts or from a keyboard's layout."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hmmc.text._letter_model import LetterModel
from hmmc.text._letters import SPACE, LetterCode, letter_of
from hmmc.text._probabilities import normalised

Keyboard = str | Sequence[str] | Mapping[str, str]

LAYOUTS = {
    "qwerty": ("qwertyuiop", "asdfghjkl", "zxcvbnm"),
    "qwertz": ("qwertzuiopü", "asdfghjklöä", "yxcvbnm"),
    "azerty": ("azertyuiop", "qsdfghjklmù", "wxcvbn"),
    "dvorak": ("',.pyfgcrl", "aoeuidhtns", ";qjkxbmwvz"),
}
MIN_ON_KEYBOARD = 0.1  # with less of the text on it, a keyboard is for another script
# Each row sits a little to the right of the one above.
ADJACENT = ((0, -1), (0, 1), (-1, 0), (-1, 1), (1, -1), (1, 0))


def counted_errors(code: LetterCode, clean: str, typed: str) -> np.ndarray:
    """Relative frequencies. Slips that were never seen share the rate of those seen once (Good-Turing)."""
    size, intended, struck = len(code.alphabet), code.symbols(clean), code.symbols(typed)
    both = (intended < size) & (struck < size)
    counts = np.bincount(intended[both] * size + struck[both], minlength=size**2).reshape(size, size)
    slips = ~np.eye(size, dtype=bool)
    unseen_rate = np.count_nonzero(counts[slips] == 1) / (counts.sum() + 1)
    if not counts[SPACE, 1:].any() and not counts[1:, SPACE].any():
        slips[SPACE] = slips[:, SPACE] = False
    weights = (counts + np.eye(size)) / (counts.sum(axis=1, keepdims=True) + 1) + slips * unseen_rate / size
    return normalised(weights)


def keyboard_errors(model: LetterModel, neighbours: dict[str, str], error_rate: float) -> np.ndarray:
    """Each letter slips with probability `error_rate`, to any of its neighbours alike."""
    alphabet = model.code.alphabet
    on_keyboard = sum(model.letter_counts[alphabet.index(letter)] for letter in neighbours)
    if on_keyboard < MIN_ON_KEYBOARD * model.letter_counts[1:].sum():
        raise ValueError(
            "most of the clean text's letters are not on the keyboard: pass its layout as keyboard="
        )
    probabilities = np.eye(len(alphabet))
    for letter, others in neighbours.items():
        row = probabilities[alphabet.index(letter)]
        row *= 1 - error_rate
        row[[alphabet.index(other) for other in others]] = error_rate / len(others)
    return probabilities


def neighbouring_letters(keyboard: Keyboard) -> dict[str, str]:
    """The other letters that each letter can slip to, for those that have any."""
    layout = LAYOUTS.get(keyboard.lower()) if isinstance(keyboard, str) else keyboard
    if isinstance(layout, Sequence) and all(isinstance(row, str) for row in layout):
        keys = {(row, column): key for row, line in enumerate(layout) for column, key in enumerate(line)}
        pairs = [
            (key, keys.get((r + down, c + right), " "))
            for (r, c), key in keys.items()
            for down, right in ADJACENT
        ]
    elif isinstance(layout, Mapping) and all(isinstance(others, Iterable) for others in layout.values()):
        pairs = [(key, other) for key, others in layout.items() for other in others]
    else:
        pairs = []
    if not pairs or not all(isinstance(key, str) and len(key) == 1 for pair in pairs for key in pair):
        raise ValueError(
            f"keyboard must be one of {', '.join(LAYOUTS)}, a list of rows of keys, "
            f"or a dict from each key to its neighbours, not {keyboard!r:.60}"
        )
    neighbours: dict[str, str] = {}
    for key, other in dict.fromkeys((letter_of(key), letter_of(other)) for key, other in pairs):
        if key and other and key != other:
            neighbours[key] = neighbours.get(key, "") + other
    return neighbours
