"""Turn the many forms that observations come in into one array and the lengths of its sequences."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from hmmc._core.checks import as_floats
from hmmc._core.joining import join_arrays, join_lists

Columns = list[Any] | None

FEW_ROWS = 5000  # for which a look at a DataFrame's types costs more than it can save
_PLAIN = frozenset({np.ndarray, list, tuple, str, int, float})  # a failed look-up on a type is slow


def is_pandas(value: Any) -> bool:
    return type(value) not in _PLAIN and hasattr(type(value), "iloc")


def is_lazy(X: Any) -> bool:
    """Whether X is a Dask bag, or delayed partitions."""
    kind = type(X[0] if isinstance(X, (list, tuple)) and X else X)
    return kind not in _PLAIN and kind.__module__.startswith(("dask.bag", "dask.delayed"))


def is_missing(value: Any) -> bool:
    try:
        return value is None or value is np.ma.masked or bool(value != value)
    except TypeError:  # pandas' NA
        return True


def as_numbers(X: Any) -> np.ndarray:
    """One sequence as (n_steps, n_columns) floats, with NaN for whatever is missing."""
    array = as_floats(X if type(X) is np.ndarray else _unwrapped(X), "X")
    if array.ndim not in (1, 2):
        raise ValueError(f"a sequence must have one row for each step, but this has shape {array.shape}")
    if array.ndim == 2 and array.shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    return array if array.ndim == 2 else array[:, None]


def _unwrapped(X: Any) -> Any:
    if is_pandas(X):
        if X.ndim == 2 and len(X) > FEW_ROWS and all(dtype.kind in "biuf" for dtype in X.dtypes):
            return X.to_numpy(float, na_value=np.nan)  # or nullable columns would become objects
        plain = X.to_numpy()
        return X.to_numpy(object, na_value=np.nan) if plain.dtype.hasobject else plain
    if type(X) is list and (joined := join_arrays(X)) and joined[0].ndim == 1 and not np.ptp(joined[1]):
        return joined[0].reshape(len(X), -1)
    if type(X) is list and (joined := join_lists([X])) and not joined[0].dtype.hasobject:
        return joined[0]
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan, as_floats(X.data, "X"))
    if isinstance(X, (list, tuple)) and np.ma.MaskedArray in map(type, X):
        return np.ma.filled(np.ma.stack(X).astype(float), np.nan)
    if hasattr(X, "toarray"):
        raise ValueError("X is a sparse matrix, which is not supported; pass X.toarray()")
    return X


def lengths_of(items: Any) -> np.ndarray:
    try:
        return np.fromiter(map(len, items), np.intp, len(items))
    except TypeError:
        raise ValueError("X mixes sequences with single observations; pass one or the other") from None


def holds_numeric_sequences(X: Any, n_columns: int | None) -> bool:
    """Whether a list's items are sequences, rather than the rows of one."""
    first = X[0]
    if not hasattr(first, "__len__") or getattr(first, "ndim", 1) == 0 or isinstance(first, str):
        return False
    if (first.ndim if hasattr(first, "ndim") else np.ndim(first[:1])) > 1:
        return True
    if n_columns is not None and n_columns > 1:
        return False
    if len(first) != 1 and not isinstance(first, (list, tuple)):
        return True
    return bool((lengths_of(X) != len(first)).any())


def join(sequences: Any, as_array: Callable[[Any], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A list of sequences end to end, and their lengths."""
    if plain := join_arrays(list(sequences)) or join_lists(list(sequences)):
        return as_array(plain[0]), plain[1]
    lengths = lengths_of(sequences)
    if not lengths.all():
        raise ValueError(f"sequence {lengths.argmin()} is empty; leave it out")
    kinds = set(map(type, sequences))
    if kinds == {str}:
        return as_array("".join(sequences)), lengths
    if kinds == {list}:
        return as_array(list(chain.from_iterable(sequences))), lengths
    alike = kinds == {np.ndarray} and len({(item.dtype.kind, item.ndim) for item in sequences}) == 1
    parts = sequences if alike else [as_array(sequence) for sequence in sequences]
    if not alike and len({part.dtype.kind in "biuf" for part in parts}) > 1:
        parts = [part.astype(object) for part in parts]  # or NumPy would turn numbers into text
    try:
        joined = np.concatenate(parts) if len(parts) > 1 else parts[0]
    except ValueError:
        raise ValueError("every sequence must have the same number of columns") from None
    return as_array(joined), lengths


def column_names(sequences: Any) -> Columns:
    """The column names that the DataFrames among some sequences share."""
    names = None
    if framed := [kind for kind in set(map(type, sequences)) - _PLAIN if hasattr(kind, "columns")]:
        for sequence in sequences:
            if type(sequence) in framed:
                columns = sequence.columns
                check_columns(own := columns.tolist() if is_pandas(sequence) else list(columns), names)
                names = own
    return names


def check_columns(names: Columns, expected: Any) -> None:
    if names is not None and expected is not None and names != list(expected):
        raise ValueError(
            f"X has the columns {names}, but {list(expected)} are expected. The feature names should match "
            "those that were passed during fit, in the same order."
        )


def split_or_keep(
    X: Any, lengths: Any, as_array: Callable[[Any], np.ndarray], holds_sequences: Callable[[Any], bool]
) -> tuple[np.ndarray, Any, Columns]:
    """X as one array, the lengths of its sequences (None for one), and its column names."""
    if isinstance(X, np.ndarray):
        several = X.ndim == 3 or (X.dtype == object and X.ndim == 1 and X.size > 0 and np.ndim(X[0]) > 0)
        several = several and (X.ndim == 3 or holds_sequences(X))
    else:
        several = isinstance(X, (list, tuple)) and len(X) > 0 and holds_sequences(X)
    if not several:
        return as_array(X), lengths, None if type(X) in _PLAIN else column_names([X])
    if isinstance(X, np.ndarray) and X.ndim == 3:
        joined, own = as_array(X.reshape(X.shape[0] * X.shape[1], X.shape[2])), np.full(len(X), X.shape[1])
        names = None
    else:
        names = column_names(X)
        joined, own = join(X, as_array)
    if lengths is not None and not np.array_equal(lengths, own):
        raise ValueError("X is a list of sequences, which have their own lengths; leave lengths out")
    return joined, own, names
