"""Symbols from a finite alphabet."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmc import _symbols
from hmmc._arguments import check_choice, check_integer
from hmmc._core.categorical import MISSING, Table
from hmmc._core.checks import as_probabilities
from hmmc._core.coding import first_rows, look_up, look_up_words
from hmmc._core.distributions import draw
from hmmc._core.source import Source
from hmmc._sequences import is_missing, is_pandas
from hmmc.emissions._base import Parameters, Reader, Starter, Statistics
from hmmc.emissions._table import SymbolTable, perturbed

MOST_ENTRIES = 2**29  # of the emission table: 4 GB
_UNMATCHED_TIMES = (
    "none of the dates or durations in X is among the model's symbols; they match only in the same type and "
    "unit, so convert them to strings, both for fit and here"
)


class Categorical(SymbolTable):
    """One symbol a step, drawn from a row of ``emissionprob_``.

    Integers stand for themselves, from 0 to ``n_features - 1``. Any other hashable symbols are listed
    in ``symbols_`` when the model is fitted.

    Parameters
    ----------
    n_features : int, optional
        The size of the alphabet. By default, the training data decide it.
    emissionprob_prior : float or array-like of shape (n_states, n_features), default=1.0
        A Dirichlet prior on each row; 2 adds one to every count.
    handle_unknown : {"missing", "error"}, default="missing"
        What a symbol that ``symbols_`` lacks is taken for. A missing one says nothing about the state.
    """

    surveyed = ("symbols_",)
    hope = 1e5  # a good start may idle on a plateau before its states part

    def __init__(
        self,
        n_features: int | None = None,
        emissionprob_prior: ArrayLike = 1.0,
        handle_unknown: str = "missing",
    ) -> None:
        self.n_features = n_features
        self.emissionprob_prior = emissionprob_prior
        self.handle_unknown = handle_unknown

    def sample(self, parameters: Parameters, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        codes = draw(parameters["emissionprob_"], states, rng)[:, None]
        if "symbols_" not in parameters:
            return codes
        unnamed = [None] * (parameters["emissionprob_"].shape[1] - len(parameters["symbols_"]))
        return np.fromiter([*parameters["symbols_"], *unnamed], object)[codes]

    def starter(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Starter:
        size = self.n_features or len(parameters.get("symbols_", ())) or max(1, int(X.max()) + 1)
        _check_size(check_integer(size, "n_features", 1), n_states)
        counts = _count(X, size)
        if not counts.any():
            raise ValueError("every observation is missing")
        return lambda rng: {"emissionprob_": perturbed(counts + 1, n_states, rng)}

    def mean(self, parameters: Parameters) -> np.ndarray:
        """Each symbol's probability: the mean of its indicator."""
        return parameters["emissionprob_"]

    def variance(self, parameters: Parameters) -> np.ndarray:
        return parameters["emissionprob_"] * (1 - parameters["emissionprob_"])

    def _holds_sequences(self, parameters: Parameters, X: Any) -> bool:
        return _symbols.holds_symbol_sequences(X)

    def _as_array(self, sequence: Any) -> np.ndarray:
        return _symbols.as_symbols(sequence)

    def _survey(self, parameters: Parameters, X: np.ndarray) -> Parameters:
        found: Parameters = {}
        if "symbols_" in parameters or not (_symbols.is_numeric(X) or "emissionprob_" in parameters):
            found["symbols_"] = _symbols.extend_vocabulary(parameters.get("symbols_", ()), X)
        if "emissionprob_" in parameters and self.n_features is None and "converged_" in parameters:
            table = as_probabilities(parameters["emissionprob_"], "emissionprob_", 2)
            size = len(found["symbols_"]) if found else int(self._encode(parameters, X).max()) + 1
            if size > table.shape[1]:  # a later batch has brought new symbols
                _check_size(size, len(table))
                table = np.pad(table, [(0, 0), (0, size - table.shape[1])], constant_values=1e-6 / size)
                found["emissionprob_"] = table / table.sum(axis=1, keepdims=True)
        return found

    def _row_size(self, parameters: Parameters) -> int:
        return 1

    def _witnesses(self, X: np.ndarray) -> np.ndarray:
        return _symbols.one_of_each(X)

    def _encode(self, parameters: Parameters, X: np.ndarray, lengths: Any = None) -> np.ndarray:
        if X.dtype.kind in "iu" and X.size == len(X) and "symbols_" not in parameters:
            return X
        symbols = _symbols.as_symbols(X)
        if "symbols_" in parameters:
            codes = look_up(_symbols.index_of(parameters["symbols_"]), symbols)
            if len(symbols) and isinstance(symbols[0], _symbols.TIMES) and (codes == MISSING).all():
                raise ValueError(_UNMATCHED_TIMES)
            if self.handle_unknown != "missing":
                for symbol in first_rows(symbols[codes == MISSING]):
                    self._admit_unknown(symbol)
            return codes
        if not _symbols.is_numeric(symbols):
            raise ValueError(
                "the model's symbols are integers, but X holds others; to name them, set symbols_ to a list "
                "with one symbol for each column of emissionprob_"
            )
        return _symbols.as_codes(symbols)

    def _encode_directly(self, parameters: Parameters, X: Any) -> tuple[np.ndarray, Any] | None:
        if "symbols_" not in parameters or self.handle_unknown != "missing":
            return None
        index = _symbols.index_of(parameters["symbols_"])
        if type(X) is list:
            return look_up_words(index, X)
        if type(X) is str:
            return look_up(index, _symbols.as_symbols(X)), None
        if is_pandas(X) and X.ndim == 1 and hasattr(column := X.array, "categories"):
            codes = np.append(self._encode(parameters, column.categories.to_numpy()), MISSING)
            return codes.take(column.codes), None  # pandas marks a gap with -1
        return None

    def _admit_unknown(self, symbol: Any) -> None:
        check_choice(self.handle_unknown, "handle_unknown", ("missing", "error"))
        if self.handle_unknown == "error" and not is_missing(symbol):
            raise ValueError(f"the symbol {symbol!r} was not seen in training")

    def _checked(self, parameters: Parameters, n_states: int) -> Parameters:
        arrays = super()._checked(parameters, n_states)
        self._check_alphabet(parameters, arrays["emissionprob_"].shape[1])
        self._admit_unknown(None)
        return arrays

    def _check_alphabet(self, parameters: Parameters, size: int) -> None:
        if self.n_features is not None and self.n_features != size:
            raise ValueError(f"n_features is {self.n_features}, but emissionprob_ has {size} columns")
        if "symbols_" in parameters and len(parameters["symbols_"]) > size:
            raise ValueError(
                f"there are {len(parameters['symbols_'])} symbols, but emissionprob_ has {size} columns"
            )

    def _source(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Source:
        table = Table(parameters["emissionprob_"], X, n_states, "emissionprob_")
        if self.n_features not in (None, table.n_symbols) or "symbols_" in parameters:
            self._check_alphabet(parameters, table.n_symbols)
        return table

    def _gathered(self, parameters: Parameters, X: np.ndarray, source: Any) -> Statistics:
        return {"counts": source.totals}

    def _carried(self, statistics: Statistics, old: Parameters, new: Parameters) -> Statistics:
        grown = new["emissionprob_"].shape[1] - statistics["counts"].shape[1]
        return {"counts": np.pad(statistics["counts"], [(0, 0), (0, grown)])} if grown else statistics

    def _n_starts(self, n_states: int) -> int:
        # Single symbols do not cluster, so starts are blind. With many states, repairs do more than luck.
        return max(min(16 * (n_states - 1), 48), 1) if n_states <= 8 else 16

    def _has_every_column(self, X: np.ndarray) -> bool:
        return bool((X != MISSING).any())

    def _restarted(
        self, parameters: Parameters, states: list[int], X: np.ndarray, rng: np.random.Generator
    ) -> Parameters:
        table = parameters["emissionprob_"].copy()
        table[states] = perturbed(_count(X, table.shape[1]) + 1, len(states), rng)
        return {"emissionprob_": table}

    def _reader(self, parameters: Parameters, n_states: int) -> Reader:
        size = parameters["emissionprob_"].shape[1]
        source = self._source(parameters, np.append(np.arange(size), MISSING), n_states)
        named = "symbols_" in parameters
        index = _symbols.index_of(parameters["symbols_"]) if named else dict(enumerate(range(size)))

        def read(x: Any) -> tuple[Source, int]:
            if type(x) is np.ndarray and x.size == 1 and x.dtype.kind in "iufUO":
                x = x.item()
            elif isinstance(x, (list, np.ndarray)) and np.size(x) == 1:
                x = np.ma.ravel(x)[0] if isinstance(x, np.ma.MaskedArray) else np.ravel(x)[0]
            try:
                return source, index[x]
            except (KeyError, TypeError):
                if isinstance(x, list | np.ndarray) and x is not np.ma.masked:
                    raise ValueError(f"an observation must be one symbol, not {np.size(x)}") from None
            if isinstance(x, np.datetime64 | np.timedelta64) and x.item() in index:  # as an array lists it
                return source, index[x.item()]
            if not named and not is_missing(x):
                hint = f"run from 0 to {size - 1}" if isinstance(x, Real) else "are integers"
                raise ValueError(f"the symbol {x!r} is not the model's, whose symbols {hint}")
            self._admit_unknown(x)
            return source, size

        return read


def _count(codes: np.ndarray, size: int) -> np.ndarray:
    counts, step = np.zeros(size), max(size, 2**18)
    for first in range(0, len(codes), step):  # in blocks, since these steps copy them
        block = codes[first : first + step].ravel()
        seen = block[block != np.int64(MISSING)]
        if seen.size and not 0 <= seen.min() <= seen.max() < size:
            Table(np.ones((1, size)), codes, 1, None).log_likelihoods()  # raises, naming the row
        counts += np.bincount(seen.astype(np.intp), minlength=size)
    return counts


def _check_size(n_symbols: int, n_states: int) -> None:
    if n_symbols * n_states > MOST_ENTRIES:
        raise ValueError(
            f"an alphabet of {n_symbols} symbols is too large for {n_states} states; number the symbols "
            "from 0 without gaps, or pass them as strings"
        )
