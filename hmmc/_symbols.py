"""Symbols of any hashable kind, and the integer codes that the kernels read."""

from contextlib import suppress
from datetime import date, timedelta
from itertools import count
from numbers import Integral, Real
from typing import Any

import numpy as np

from hmmc._core.coding import first_rows, same_objects, whole_codes
from hmmc._core.joining import join_lists
from hmmc._sequences import is_missing, is_pandas, lengths_of

TIMES = date, timedelta, np.datetime64, np.timedelta64
_indexed: list[tuple[np.ndarray, dict[Any, int]]] = []


def as_symbols(X: Any) -> np.ndarray:
    """One sequence as a flat array: of numbers if that is all it holds, with NaN for missing ones."""
    if type(X) is np.ndarray and X.dtype.kind in "iufU" and X.shape[1:] in ((), (1,)):
        return X if X.ndim == 1 else X[:, 0]
    if isinstance(X, str):
        if "\0" in X:  # which an array of characters reads as an empty string
            return np.fromiter(X, object, len(X))
        return np.frombuffer(X.encode("utf-32-le", "surrogatepass"), "<U1")
    if isinstance(X, bytes):
        return np.frombuffer(X, np.uint8)
    if isinstance(X, (list, tuple, range)):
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
    if is_pandas(X) and _may_be_rounded(array):  # a gap turns a column of integers into floats
        array = X.astype(object).to_numpy()
    array = array.reshape(-1)
    return _from_items(array) if array.dtype == object else array


def _may_be_rounded(array: np.ndarray) -> bool:
    return array.dtype == float and bool((np.abs(array) >= 2.0**53).any())


def _is_column(items: Any, kinds: set[type]) -> bool:
    """Whether each symbol is wrapped in a row of its own, as hmmlearn takes them."""
    rows = bool(kinds) and all(issubclass(kind, list | tuple | np.ndarray) for kind in kinds)
    return rows and all(getattr(item, "ndim", 1) and len(item) == 1 for item in items)


def _from_items(items: Any) -> np.ndarray:
    if type(items) is np.ndarray and len(items) and isinstance(items[0], str):
        return items
    listed = items if type(items) is list else items.tolist() if type(items) is np.ndarray else list(items)
    if (joined := join_lists([listed])) and joined[0].shape[1:] in ((), (1,)):
        return joined[0].ravel()
    kinds = set(map(type, items))
    if _is_column(items, kinds):
        return _from_items([symbol for (symbol,) in items])
    if all(issubclass(kind, Real | np.bool_) for kind in kinds):
        numbers = np.array(listed)
    elif str not in kinds and all(isinstance(item, Real) or is_missing(item) for item in items):
        numbers = np.array([np.nan if is_missing(item) else item for item in items])
    else:
        return np.fromiter(items, object, len(items))
    if _may_be_rounded(numbers) and any(abs(int(n)) > 2**53 for n in items if isinstance(n, Integral)):
        return np.fromiter(items, object, len(items))
    return numbers


def holds_symbol_sequences(X: Any) -> bool:
    """Whether a list's items are sequences. Strings and tuples are symbols, and so is ``[symbol]``."""
    if not (isinstance(X[0], list) or getattr(X[0], "ndim", 0) > 0):
        return False
    if len(X[0]) != 1:
        return True
    wraps_tuple = isinstance(X[0], list) and isinstance(X[0][0], tuple) and len(X[0][0]) != 1
    if not wraps_tuple and np.ndim(X[0]) > 1:
        return True
    return bool((lengths_of(X) != 1).any())


def is_numeric(symbols: np.ndarray) -> bool:
    return symbols.dtype.kind in "biuf"


def as_codes(numbers: np.ndarray, name: str = "X") -> np.ndarray:
    """Numbers as integers, with MISSING for NaN."""
    if numbers.dtype.kind == "f":
        return whole_codes(numbers, name)
    return numbers.view(np.uint8) if numbers.dtype == bool else numbers


def extend_vocabulary(known: Any, symbols: np.ndarray) -> np.ndarray:
    """The known symbols, then the new ones: sorted if they can be, and otherwise as they first came."""
    old = set(known)
    new = [symbol for symbol in first_rows(symbols) if symbol not in old and not is_missing(symbol)]
    with suppress(TypeError):
        new = sorted(new)
    return np.fromiter([*known, *new], object)


def one_of_each(symbols: np.ndarray) -> np.ndarray:
    """A row that holds each distinct symbol."""
    return np.array([row for symbol, row in first_rows(symbols).items() if not is_missing(symbol)], np.intp)


def index_of(vocabulary: Any) -> dict[Any, int]:
    """Each symbol's code. Do not change it: a few are kept, for the next call with the same symbols."""
    global _indexed
    for symbols, index in _indexed:
        if same_objects(vocabulary, symbols):
            return index
    try:
        listed = vocabulary.tolist() if isinstance(vocabulary, np.ndarray) else list(vocabulary)
        index = dict(zip(listed, count()))
    except TypeError as error:
        raise ValueError(f"symbols_ must be a list of hashable symbols ({error})") from None
    if len(index) != len(listed):
        raise ValueError("symbols_ must not name a symbol twice")
    _indexed = [(np.fromiter(listed, object, len(listed)), index), *_indexed[:3]]
    return index
