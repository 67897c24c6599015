"""Symbols of any hashable kind, and the integer codes that the kernels read."""

from contextlib import suppress
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np

from hmmc._core.categorical import MISSING
from hmmc._sequences import is_missing, is_pandas


def as_symbols(X: Any) -> np.ndarray:
    """One sequence as a flat array: of numbers if that is all it holds, with NaN for missing ones."""
    if type(X) is np.ndarray and X.dtype.kind in "iu" and X.shape[1:] in ((), (1,)):
        return X if X.ndim == 1 else X[:, 0]
    if isinstance(X, str):
        return np.frombuffer(X.encode("utf-32-le", "surrogatepass"), "<U1")
    if isinstance(X, bytes):
        return np.frombuffer(X, np.uint8)
    if isinstance(X, list | tuple | range):
        return _from_items(X)
    if isinstance(X, np.ma.MaskedArray):
        gap: Any = np.nan if is_numeric(X) else None
        X = np.where(np.ma.getmaskarray(X), gap, X.data)
    array = X.to_numpy() if is_pandas(X) else np.asarray(X)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise ValueError(
            f"X must hold one symbol a step, with shape (n_steps,) or (n_steps, 1), not {array.shape}; "
            "if its rows are sequences, pass list(X)"
        )
    if array.dtype.kind == "c":
        raise ValueError("complex numbers are not supported as symbols")
    array = array.reshape(-1)
    return _from_items(array) if array.dtype == object else array


def _is_column(items: Any, kinds: set[type]) -> bool:
    """Whether each symbol is wrapped in a row of its own, as hmmlearn takes them."""
    rows = bool(kinds) and all(issubclass(kind, list | tuple | np.ndarray) for kind in kinds)
    return rows and all(getattr(item, "ndim", 1) and len(item) == 1 for item in items)


def _from_items(items: Any) -> np.ndarray:
    kinds = set(map(type, items))
    if _is_column(items, kinds):
        return _from_items([symbol for (symbol,) in items])
    if all(issubclass(kind, Real | np.bool_) for kind in kinds):
        return np.array(items if isinstance(items, list) else list(items))
    if str not in kinds and all(isinstance(item, Real) or is_missing(item) for item in items):
        return np.array([np.nan if is_missing(item) else item for item in items])
    return np.fromiter(items, object, len(items))


def holds_symbol_sequences(X: Any) -> bool:
    """Whether a list's items are sequences. Strings and tuples are symbols, and so is ``[symbol]``."""
    if not (isinstance(X[0], list) or getattr(X[0], "ndim", 0) > 0):
        return False
    return np.ndim(X[0][:1]) > 1 or any(not hasattr(item, "__len__") or len(item) != 1 for item in X)


def is_numeric(symbols: np.ndarray) -> bool:
    return symbols.dtype.kind in "biuf"


def as_codes(numbers: np.ndarray, name: str = "X") -> np.ndarray:
    """Numbers as integers, with MISSING for NaN."""
    if numbers.dtype.kind != "f":
        return numbers.view(np.uint8) if numbers.dtype == bool else numbers
    numbers = numbers.astype(float)
    missing = np.isnan(numbers)
    wrong = ~missing & ((numbers != np.rint(numbers)) | (np.abs(numbers) > 2.0**53))
    if wrong.any():
        raise ValueError(
            f"row {wrong.argmax()} of {name} holds {numbers[wrong][0]:g}, which is not an integer"
        )
    codes = np.where(missing, 0, numbers).astype(np.int64)
    codes[missing] = MISSING
    return codes


def _distinct(symbols: np.ndarray) -> list[Any]:
    if symbols.dtype == "<U1":
        return [chr(point) for point in np.flatnonzero(np.bincount(_code_points(symbols)))]
    try:
        return [symbol for symbol in dict.fromkeys(symbols.tolist()) if not is_missing(symbol)]
    except TypeError as error:
        raise ValueError(f"symbols must be hashable ({error})") from None


def _code_points(characters: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(characters).view("<u4")


def extend_vocabulary(known: Any, symbols: np.ndarray) -> np.ndarray:
    """The known symbols, then the new ones: sorted if they can be, and otherwise as they first came."""
    old = set(known)
    new = [symbol for symbol in _distinct(symbols) if symbol not in old]
    with suppress(TypeError):
        new = sorted(new)
    return np.fromiter([*known, *new], object)


def one_of_each(symbols: np.ndarray) -> np.ndarray:
    """A row that holds each distinct symbol."""
    if symbols.dtype != object:
        return np.unique(symbols, return_index=True)[1]
    codes = look_up(index_of(_distinct(symbols)), symbols)
    return np.unique(codes, return_index=True)[1]


def index_of(vocabulary: Any) -> dict[Any, int]:
    index = {symbol: code for code, symbol in enumerate(vocabulary)}
    if len(index) != len(vocabulary):
        raise ValueError("symbols_ must not name a symbol twice")
    return index


def look_up(index: dict[Any, int], symbols: np.ndarray) -> np.ndarray:
    """Codes, with MISSING for any symbol that the index lacks."""
    if symbols.dtype == "<U1" and len(symbols) > len(index):
        points = _code_points(symbols)
        table = np.full(points.max() + 1, MISSING)
        for symbol in _distinct(symbols):
            table[ord(symbol)] = index.get(symbol, MISSING)
        return table[points]
    # NumPy would read the character NUL as an empty string.
    items = map(chr, _code_points(symbols).tolist()) if symbols.dtype == "<U1" else symbols.tolist()
    try:
        return np.fromiter(map(index.get, items, repeat(MISSING)), np.int64, len(symbols))
    except TypeError as error:
        raise ValueError(f"symbols must be hashable ({error})") from None
