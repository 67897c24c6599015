"""Observations as columns to draw, with the time of each step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hmmc._core.checks import as_bounds
from hmmc._sequences import as_numbers, is_missing, is_pandas
from hmmc.plot._style import LITERAL, as_label


class Column(NamedTuple):
    name: str
    values: np.ndarray  # floats, with NaN where missing
    symbols: list[Any] | None = None  # what the values 0, 1, 2 and so on stand for


@dataclass(frozen=True)
class Clock:
    times: np.ndarray
    name: str = "step"
    is_date: bool = False
    zone: Any = None

    @property
    def edges(self) -> np.ndarray:
        """Where each step's stretch of the axis begins, and where the last ends."""
        times = self.times
        halves = np.diff(times) / 2 if len(times) > 1 else np.array([0.5])
        return np.concatenate([times[:1] - halves[0], times[:-1] + halves, times[-1:] + halves[-1]])

    def label(self, ax: Axes) -> None:
        ax.set_xlim(*self.edges[[0, -1]])
        ax.set_xlabel(self.name, **LITERAL)
        if self.is_date:
            ax.xaxis_date(self.zone)
            locator = dates.AutoDateLocator(self.zone)
            ax.xaxis.set_major_locator(locator)
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, self.zone))
        else:
            ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))


class Observations:
    """X in any form that the estimators take, given that it has `n_steps` steps in all."""

    def __init__(self, X: Any, lengths: Any, n_steps: int) -> None:
        several = np.ndim(X) == 3 if isinstance(X, np.ndarray) else False
        if not several and isinstance(X, list | tuple | np.ndarray) and len(X) and getattr(X, "ndim", 1) == 1:
            several = hasattr(X[0], "__len__") and (len(X) < n_steps or np.ndim(X[0]) == 2)
        self._sequences = list(X) if several else [X]
        self._tables = [_as_table(sequence) for sequence in self._sequences]
        self.names = _column_names(self._sequences[0])
        sizes = [len(table) for table in self._tables if len(table)]  # a model of text skips an empty one
        if sum(sizes) != n_steps:
            raise ValueError(f"X has {sum(sizes)} steps, but there are states for {n_steps}")
        self.bounds = as_bounds(sizes if several else lengths, n_steps)

    def clock(self) -> Clock:
        """A pandas index of dates or numbers, if it increases throughout; or else the steps' numbers."""
        steps = Clock(np.arange(self.bounds[-1], dtype=float))
        if not all(map(is_pandas, self._sequences)):
            return steps
        index = self._sequences[0].index.append([sequence.index for sequence in self._sequences[1:]])
        name = index.name
        if hasattr(index, "to_timestamp"):
            index = index.to_timestamp()
        if index.dtype.kind not in "Miuf" or not (index.is_monotonic_increasing and index.is_unique):
            return steps
        if index.dtype.kind == "M":
            utc = index.to_numpy("datetime64[us]")
            return Clock(dates.date2num(utc), as_label(name or "date"), True, index.tz)
        return Clock(index.to_numpy(float), as_label(name or "step"))

    def columns(self) -> list[Column]:
        table = np.concatenate([table for table in self._tables if len(table)])
        return [
            _as_column(column_label(self.names, position, table.shape[1]), values)
            for position, values in enumerate(table.T)
        ]

    def column(self, key: Any) -> Column:
        columns = self.columns()
        return columns[column_position(key, self.names, len(columns))]


def column_label(names: Any, position: int, n_columns: int) -> str:
    if names is not None and names[position] is not None:
        return as_label(names[position], 40)
    return "observation" if n_columns == 1 else f"column {position}"


def column_position(key: Any, names: Any, n_columns: int) -> int:
    """The place of a column that is given by name or by number."""
    names = [] if names is None else list(names)
    if key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and 0 <= key < n_columns:
        return int(key)
    by_name = f", or one of {names}" if names else ""
    raise ValueError(f"there is no column {key!r}: give a number from 0 to {n_columns - 1}{by_name}")


def _column_names(sequence: Any) -> list[Any] | None:
    if is_pandas(sequence):
        return list(sequence.columns) if sequence.ndim == 2 else [sequence.name]
    fields = (
        sequence
        if isinstance(sequence, Mapping)
        else getattr(getattr(sequence, "dtype", None), "names", None)
    )
    return None if fields is None else list(fields)


def _as_table(sequence: Any) -> np.ndarray:
    if not is_pandas(sequence) and (names := _column_names(sequence)):
        return np.column_stack([np.asarray(sequence[name], object) for name in names])
    if isinstance(sequence, np.ma.MaskedArray):
        sequence = sequence.tolist()  # with None where it is masked
    table = np.asarray(list(sequence) if isinstance(sequence, str | bytes) else sequence)
    return table if table.ndim == 2 else table.reshape(-1, 1)


def _as_column(name: str, values: np.ndarray) -> Column:
    if values.dtype.kind in "biuf":
        return Column(name, as_numbers(values)[:, 0])
    items = values.tolist()
    distinct = [item for item in dict.fromkeys(items) if not is_missing(item)]
    if all(isinstance(item, int | float | np.number) for item in distinct):
        codes, symbols = {item: item for item in distinct}, None
    else:
        symbols = sorted(distinct, key=str)
        codes = {symbol: code for code, symbol in enumerate(symbols)}
    return Column(name, np.array([codes.get(item, np.nan) for item in items], float), symbols)
