"""Text as the typo corrector sees it: letters without case, and the gaps between words.

State and symbol 0 is the space, and the letters follow in the order of the alphabet.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import NamedTuple
from unicodedata import category

import numpy as np

from hmmc._core.text_steps import find_steps

MAX_LETTERS = 3000
SPACE = 0
APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"


class Steps(NamedTuple):
    """What the chain steps through in some texts."""

    symbols: np.ndarray
    bounds: np.ndarray  # of each text
    places: np.ndarray  # of each step, in the joined texts


def letter_of(character: str) -> str | None:
    """The lower case of a letter or combining mark; None for any other character."""
    lower = character.lower()
    return lower if category(character)[0] in "LM" and len(lower) == 1 else None


def alphabet_of(texts: Iterable[str]) -> str:
    """The space, then the letters that occur, sorted."""
    letters = set(filter(None, map(letter_of, set().union(*texts))))
    if len(letters) > MAX_LETTERS:
        raise ValueError(f"the text has {len(letters)} distinct letters, and the limit is {MAX_LETTERS}")
    return " " + "".join(sorted(letters))


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4")


class LetterCode(dict[int, int]):
    """Maps code points to symbols, as they are met. Three symbols follow the alphabet's own."""

    def __init__(self, alphabet: str) -> None:
        self.alphabet = alphabet
        self.gap = len(alphabet)  # punctuation, or a line's end: certainly a break between words
        self.unknown = self.gap + 1  # a digit or a foreign letter: some letter, but no telling which
        self.silent = self.gap + 2  # an apostrophe or a soft hyphen: no break, and no letter
        self.in_case = np.array([[ord(letter), ord(_upper(letter))] for letter in alphabet], np.int32)

    def __missing__(self, code: int) -> int:
        character = chr(code)
        if character in APOSTROPHES or category(character) == "Cf":
            symbol = self.silent
        elif (symbol := self.alphabet.find(letter_of(character) or character)) < 0:
            symbol = self.unknown if category(character)[0] in "LMN" else self.gap
        self[code] = symbol
        return symbol

    def symbols(self, text: str) -> np.ndarray:
        """One for each character."""
        return code_points(text.translate(self))

    def is_another_script(self, text: str) -> bool:
        """Whether most of the text's letters are outside the alphabet."""
        counts = Counter(text)
        votes = [
            n if self[ord(sign)] == self.unknown else -n for sign, n in counts.items() if letter_of(sign)
        ]
        return sum(votes) > 0

    def steps(self, texts: list[str], spaces_can_be_typos: bool) -> Steps:
        symbols = self.symbols("".join(texts))
        return Steps(*find_steps(symbols, texts, self.gap, self.unknown, self.silent, spaces_can_be_typos))

    def rewrite(self, texts: list[str], steps: Steps, letters: np.ndarray) -> list[str]:
        """Put a letter at each step, in the case that was typed. Gaps and unknown characters stay."""
        changed = np.flatnonzero((letters != steps.symbols) & (steps.symbols < self.gap))
        if not len(changed):
            return texts
        codes, places = code_points("".join(texts)).copy(), steps.places[changed]
        upper = codes[places] != self.in_case[steps.symbols[changed], 0]
        codes[places] = self.in_case[letters[changed], upper.view(np.int8)]
        joined = codes.tobytes().decode("utf-32-le", "surrogatepass")
        return [joined[first:end] for first, end in pairwise(accumulate(map(len, texts), initial=0))]


def _upper(letter: str) -> str:
    return letter.upper() if len(letter.upper()) == 1 else letter
