"""The forms in which data reach an estimator, each with the quickest way to turn it into what a peer takes.

A form is a function of a plain array and its lengths. It returns hmmc's arguments, and the conversion.
"""

from itertools import chain

import numpy as np
import pandas as pd


def split(X, lengths):
    ends = np.cumsum(lengths).tolist()
    return [X[begin:end] for begin, end in zip([0, *ends], ends, strict=False)]


def flat(X):
    return X[:, 0] if X.shape[1] == 1 else X


def names_of(X):
    return np.array([f"word {code}" for code in range(X.max() + 1)], object)


def array(X, lengths):
    return (X, lengths), lambda: None


def strided(X, lengths):
    view = X.repeat(2, axis=1)[:, ::2]
    return (view, lengths), lambda: np.ascontiguousarray(view)


def narrow(X, lengths):
    """float32, or int16."""
    small = X.astype(np.float32 if X.dtype == float else np.int16)
    return (small, lengths), lambda: small.astype(X.dtype)


def frame(X, lengths):
    table = pd.DataFrame(X, copy=True) if X.shape[1] > 1 else pd.Series(X[:, 0])
    return (table, lengths), lambda: np.ascontiguousarray(table.to_numpy())


def arrays(X, lengths):
    parts = [part.copy() for part in split(X, lengths)]
    return (parts,), lambda: (np.concatenate(parts), list(map(len, parts)))


def frames(X, lengths):
    parts = [pd.DataFrame(part) for part in split(X, lengths)]
    return (parts,), lambda: np.concatenate([part.to_numpy() for part in parts])


def lists(X, lengths):
    """Of symbols or numbers if there is one column, and of rows if there are more."""
    rows = flat(X).tolist()
    values = (lambda: rows) if X.shape[1] == 1 else lambda: chain.from_iterable(rows)
    return nested(rows, lengths), lambda: np.fromiter(values(), X.dtype, X.size)


def nested(items, lengths):
    """A list of lists, unless that would be read as the rows of one sequence."""
    return (split(items, lengths),) if np.ptp(lengths) else (items, lengths)


def words(X, lengths):
    names = names_of(X)
    index, items = {name: code for code, name in enumerate(names)}, " \n".join(names[X[:, 0]]).split(" \n")
    return nested(items, lengths), lambda: np.fromiter(map(index.get, items), int, len(items))


def word_series(X, lengths):
    index, series = pd.Index(names_of(X)), pd.Series(names_of(X)[X[:, 0]])

    def convert():
        codes, found = series.factorize()
        return index.get_indexer(found)[codes]

    return (series, lengths), convert


def categories(X, lengths):
    series = pd.Series(pd.Categorical.from_codes(X[:, 0], names_of(X)))
    return (series, lengths), lambda: series.array.codes.astype(int)


def word_array(X, lengths):
    names = names_of(X)
    index, items = {name: code for code, name in enumerate(names)}, names.astype(str)[X[:, 0]]
    return (items, lengths), lambda: np.fromiter(map(index.get, items.tolist()), int, len(items))


def text(X, lengths):
    string, table = "".join(map(chr, X[:, 0] + 48)), np.arange(X.max() + 49) - 48
    return (string, lengths), lambda: table.take(np.frombuffer(string.encode("utf-32-le"), np.uint32))


def gaps(X, lengths):
    holed = np.where(is_gap(len(X))[:, None], np.nan, X)
    return (holed, lengths), lambda: np.where(np.isnan(holed), 0, holed).astype(X.dtype, copy=False)


def is_gap(n_steps):
    return np.random.default_rng(0).random(n_steps) < 0.1


OF_NUMBERS = array, strided, narrow, frame, arrays, frames, lists, gaps
OF_NAMES = words, word_series, categories, word_array, text
