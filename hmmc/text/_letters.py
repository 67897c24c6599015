"""Text as the typo corrector sees it: letters without case, and the gaps between words.

State and symbol 0 is the space, and the letters follow in the order of the alphabet.
"""

from collections.abc import Iterable
from typing import NamedTuple
from unicodedata import category

import numpy as np

MAX_LETTERS = 3000
SPACE = 0
APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"


class Steps(NamedTuple):
    """What the chain steps through in some texts."""

    symbols: np.ndarray
    bounds: np.ndarray  # of each text
    places: np.ndarray  # of each step, in the texts joined by one character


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


def from_code_points(codes: np.ndarray) -> str:
    return codes.astype("<i4", copy=False).tobytes().decode("utf-32-le", "surrogatepass")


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

    def steps(self, texts: list[str], spaces_can_be_typos: bool) -> Steps:
        """A run of breaks, or of unknown characters, is one step, and a text's ends are breaks already."""
        symbols = self.symbols("\n".join(["", *texts, ""]))
        places = np.flatnonzero(symbols != self.silent)
        edges = np.searchsorted(places, np.cumsum([0] + [len(text) + 1 for text in texts]))
        symbols = symbols[places]
        breaks = (symbols == self.gap) | (symbols == SPACE)
        kinds = breaks + 2 * (symbols == self.unknown).view(np.int8)
        firsts = np.append(True, (kinds[1:] != kinds[:-1]) | (kinds[1:] == 0))
        if spaces_can_be_typos:  # then one or two of them between letters are steps like any other
            starts = np.flatnonzero(firsts)
            sizes, highest = np.diff(starts, append=len(firsts)), np.maximum.reduceat(symbols, starts)
            firsts[starts[(sizes == 2) & (highest == SPACE)] + 1] = True
            symbols[starts[breaks[starts] & ((sizes > 2) | (highest > SPACE))]] = self.gap
        starts = np.flatnonzero(firsts)
        firsts[starts[np.searchsorted(starts, edges, side="right") - 1]] = False
        kept = np.flatnonzero(firsts)
        return Steps(symbols[kept], np.searchsorted(kept, edges), places[kept] - 1)

    def rewrite(self, texts: list[str], places: np.ndarray, letters: np.ndarray) -> list[str]:
        """Put letters at these places, in the case of what they replace."""
        codes = code_points("\n".join(texts)).copy()
        old = codes[places]
        upper = old != self.in_case[self.symbols(from_code_points(old)), 0]
        codes[places] = self.in_case[letters, upper.astype(np.intp)]
        joined, first, results = from_code_points(codes), 0, []
        for text in texts:
            results.append(joined[first : first + len(text)])
            first += len(text) + 1
        return results


def _upper(letter: str) -> str:
    return letter.upper() if len(letter.upper()) == 1 else letter
