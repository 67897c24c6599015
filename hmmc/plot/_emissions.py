"""What each state emits: a table of symbols, or the density of one column."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from hmmc.emissions import Mixed
from hmmc.emissions._base import Emission, Parameters
from hmmc.emissions._table import SymbolTable
from hmmc.plot._models import as_estimator
from hmmc.plot._observations import Observations, column_label, column_position
from hmmc.plot._style import (
    INK,
    LITERAL,
    Names,
    as_label,
    axes_or_new,
    label_columns,
    state_colors,
    state_labels,
    state_legend,
)
from hmmc.plot._table import draw_table

MAX_BARS, MAX_SYMBOLS = 60, 30
DRAWS, POINTS = 2000, 200  # for each state: to find its range, and to draw it
FEW_STATES, MAX_THINNING = 20, 40  # with more states, each gets fewer of both


def emissions(
    model: Any,
    X: Any = None,
    lengths: ArrayLike | None = None,
    *,
    column: Any = 0,
    state_names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each state's distribution of observations.

    Symbols get bars, or a shaded table if there would be more than 60 bars. Of a large alphabet, the 30
    symbols that are likeliest in any state are shown. Numbers get a curve for each state.

    Parameters
    ----------
    model : estimator
        With any emission family but an autoregressive one; your own included.
    X : array-like or list, optional
        Numbers to draw as a histogram. Each curve is then scaled by its state's share of X, so that
        their sum should follow the histogram.
    lengths : array-like of int, optional
    column : int or str, default=0
        The column to draw, if there are several.
    state_names : list of str, optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    model, state_names = as_estimator(model, state_names)
    family, parameters, n_states = model._family(), model._parameters(), model.n_components
    if family.looks_back:
        raise ValueError("an autoregressive state has no one distribution to draw: it depends on the past")
    names = parameters.get("feature_names_in_")
    if isinstance(family, Mixed):
        column, family, parameters, names = _part_for(column, family, parameters)
    if isinstance(family, SymbolTable):
        return _draw_symbols(ax, parameters, names, state_names)
    labels, colors = state_labels(state_names, n_states), state_colors(n_states)
    thinning = min(max(1, n_states // FEW_STATES), MAX_THINNING)
    draws = family.sample(parameters, np.arange(n_states).repeat(DRAWS // thinning), np.random.default_rng(0))
    draws = np.reshape(draws, (n_states, DRAWS // thinning, -1))
    position, n_columns = column_position(column, names, draws.shape[2]), draws.shape[2]
    is_count = bool((draws[..., position] % 1 == 0).all())
    points = _points(draws[..., position], POINTS // thinning, is_count)
    curves = _marginals(family, parameters, n_states, points, position, n_columns)
    posteriors = None if X is None else model.predict_proba(X, lengths)
    name = column_label(names, position, n_columns)

    ax, others = axes_or_new(ax, (7, 3.5)), []
    if posteriors is not None:
        observations = Observations(X, lengths, len(posteriors))
        observations.names = observations.names or _unnamed_columns(model)
        name, values, _ = observations.column(column)
        if not (seen := ~np.isnan(values)).any():
            raise ValueError(f"X has no value in the column {column!r}")
        curves *= posteriors[seen].mean(axis=0)
        bars = ax.stairs(*_histogram(values[seen], is_count), fill=True, color="#DDDDDD")
        (total,) = ax.plot(points, curves.sum(axis=1), "--", color=INK, linewidth=1, zorder=3)
        others = [(bars, "data"), (total, "all states")]
    for curve, color in zip(curves.T, colors, strict=True):
        ax.plot(points, curve, color=color, marker="." if is_count and len(points) <= 80 else "")
    if is_count:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel(name, **LITERAL)
    ax.set(ylabel="probability" if is_count else "density", ylim=(0, None))
    state_legend(ax, labels, colors, others)
    return ax


def _part_for(
    column: Any, mixed: Mixed, parameters: Parameters
) -> tuple[Any, Emission, Parameters, list[Any]]:
    """A column's key, and the family, the parameters and all the columns of the part that models it."""
    keys = mixed._labels()
    key = keys[column_position(column, keys, len(keys))]
    part = next(part for part in mixed._parts() if key in part.labels)
    return key, part.family, part.own(parameters), part.labels


def _unnamed_columns(model: Any) -> Any:
    """The names that a model gives to the columns of a plain array."""
    if isinstance(family := model._family(), Mixed):
        return family._labels() if isinstance(family._labels()[0], str) else None
    return vars(model).get("feature_names_in_")


def _draw_symbols(ax: Axes | None, parameters: Parameters, columns: Any, state_names: Names) -> Axes:
    table = parameters["emissionprob_"]
    n_states, n_symbols = table.shape
    counted = () if columns is None else columns  # a multinomial's columns are its symbols
    known: Any = parameters.get("symbols_", counted if len(counted) == n_symbols > 1 else ())
    shown = np.sort(np.argsort(-table.max(axis=0), kind="stable")[:MAX_SYMBOLS])
    symbols = [as_label(known[code] if code < len(known) else code, 14) for code in shown]
    if n_states * len(shown) > MAX_BARS:
        ax = draw_table(ax, table[:, shown], state_labels(state_names, n_states, ""), symbols)
        ax.set_ylabel("state")
    else:
        labels, colors, width = state_labels(state_names, n_states), state_colors(n_states), 0.8 / n_states
        ax = axes_or_new(ax, (max(7, 0.3 * len(shown)), 3.2))
        for state, row in enumerate(table[:, shown]):
            ax.bar(np.arange(len(shown)) - 0.4 + (state + 0.5) * width, row, width, color=colors[state])
        label_columns(ax, symbols)
        ax.set_ylabel("probability")
        state_legend(ax, labels, colors)
    ax.set_xlabel("symbol" if len(shown) == n_symbols else f"symbol ({len(shown)} of {n_symbols:,})")
    return ax


def _points(draws: np.ndarray, n_each: int, is_count: bool) -> np.ndarray:
    """Where to evaluate the curves: across all states, and across each, however narrow it is."""
    lows, highs = np.quantile(draws.astype(float), [0.001, 0.999], axis=1)
    spans = np.append(np.linspace(lows, highs, n_each), np.linspace(lows.min(), highs.max(), POINTS))
    return np.unique(spans.round() if is_count else spans)


def _marginals(
    family: Emission, parameters: Parameters, n_states: int, points: np.ndarray, position: int, n_columns: int
) -> np.ndarray:
    """One column's density in each state, which is that of a row whose other columns are missing."""
    rows = np.full((len(points), n_columns), np.nan)
    rows[:, position] = points
    return np.exp(family._source(parameters, family._encode(parameters, rows), n_states).log_likelihoods())


def _histogram(values: np.ndarray, is_count: bool) -> tuple[np.ndarray, np.ndarray]:
    n_bins = int(np.clip(1.5 * np.sqrt(len(values)), 10, 100))
    if not is_count:
        return np.histogram(values, n_bins, density=True)
    width = np.ptp(values) // max(n_bins, 50) + 1  # each bin holds equally many integers
    return np.histogram(values, np.arange(values.min() - 0.5, values.max() + width, width), density=True)
