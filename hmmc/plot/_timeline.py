"""States and their probabilities over time."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from numpy.typing import ArrayLike

from hmmc._core.checks import as_floats
from hmmc.plot._models import as_estimator, is_model
from hmmc.plot._observations import Clock, Column, Observations
from hmmc.plot._style import (
    INK,
    LITERAL,
    Names,
    as_label,
    axes_or_new,
    state_colors,
    state_labels,
    state_legend,
)

MAX_BINS = 2000  # more than a figure has pixels across
MAX_NAMED_SYMBOLS = 15
LINE_STYLES = ((INK, "-"), ("#777777", "-"), (INK, ":"), ("#777777", "--"))
SHADE = 0.4


def states(
    model: Any,
    X: Any,
    lengths: ArrayLike | None = None,
    *,
    column: Any = None,
    state_names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw observations over time, on a background that has the colour of each step's state.

    Parameters
    ----------
    model : estimator, or array-like of int
        A model to decode X with, or the states themselves.
    X : array-like or list
        As for ``predict``. A pandas index of dates or numbers is the time axis, if it increases.
    lengths : array-like of int, optional
    column : int or str, optional
        The column to draw. By default, the first four that hold numbers.
    state_names : list of str, optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Notes
    -----
    A long series is drawn as 2,000 stretches, each with its least and greatest value, and with its
    commonest state if the state changes more often than that. Pass a slice to see every step.
    """
    if is_model(model):
        model, state_names = as_estimator(model, state_names)
        path, n_states = model.predict(X, lengths), model.n_components
    else:
        path = _as_path(model)
        state_names = None if state_names is None else list(state_names)
        n_states = max(int(path.max()) + 1, len(state_names or ()))
    labels, observations = state_labels(state_names, n_states), Observations(X, lengths, len(path))
    columns = _drawable(observations.columns()) if column is None else [observations.column(column)]
    clock, colors = observations.clock(), state_colors(n_states, SHADE)

    ax = axes_or_new(ax, (9, 3))
    _shade(ax, clock.edges, path, colors)
    lines = [
        (_trace(ax, clock.times, each, *style), each.name)
        for each, style in zip(columns, LINE_STYLES, strict=False)
    ]
    ax.set_ylabel(columns[0].name if len(columns) == 1 else "observation", **LITERAL)
    _finish(ax, clock, observations.bounds)
    state_legend(ax, labels, colors, lines if len(lines) > 1 else ())
    return ax


def probabilities(
    model: Any,
    X: Any = None,
    lengths: ArrayLike | None = None,
    *,
    filtered: bool = False,
    state_names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the probability of each state over time, as bands stacked from 0 to 1.

    Parameters
    ----------
    model : estimator, or array-like of shape (n_steps, n_states)
        A model to apply to X, or the probabilities themselves.
    X : array-like or list, optional
        As for :func:`states`. Beside given probabilities, it only supplies the time axis.
    lengths : array-like of int, optional
    filtered : bool, default=False
        Whether the model may use only the observations up to each step, and not the whole sequence.
    state_names : list of str, optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Notes
    -----
    A long series is averaged over 2,000 stretches.
    """
    if is_model(model):
        if X is None:
            raise ValueError("give X, the observations to find the states' probabilities for")
        model, state_names = as_estimator(model, state_names)
        table = (model.filter_proba if filtered else model.predict_proba)(X, lengths)
        meaning = "P(state | data so far)" if filtered else "P(state | all data)"
    else:
        table, meaning = _as_probabilities(model), "probability"
        X = model if X is None else X
    labels, observations = state_labels(state_names, table.shape[1]), Observations(X, lengths, len(table))
    clock, colors, cuts = observations.clock(), state_colors(len(labels), 0.8), _cuts(len(table))
    tops = (np.add.reduceat(table, cuts[:-1]) / np.diff(cuts)[:, None]).cumsum(axis=1)
    tops = np.pad(np.vstack([tops, tops[-1]]), [(0, 0), (1, 0)])

    ax, edges = axes_or_new(ax, (9, 2.4)), clock.edges[cuts]
    for state, color in enumerate(colors):
        ax.fill_between(edges, tops[:, state], tops[:, state + 1], step="post", color=color, linewidth=0)
    ax.set(ylim=(0, 1), ylabel=meaning)
    _finish(ax, clock, observations.bounds)
    state_legend(ax, labels, colors)
    return ax


def _as_path(states: Any) -> np.ndarray:
    path = np.asarray(states)
    if path.ndim != 1 or not path.size or path.dtype.kind not in "biu" or path.astype(np.intp).min() < 0:
        raise ValueError("the first argument must be a fitted model, or a state from 0 up for each step")
    return path.astype(np.intp)


def _as_probabilities(rows: Any) -> np.ndarray:
    table = as_floats(rows, "the probabilities")
    if (
        table.ndim != 2
        or not table.size
        or not (table.min() >= 0 and np.allclose(table.sum(1), 1, atol=1e-3))
    ):
        raise ValueError(
            "the first argument must be a fitted model, or a row of probabilities that sum to 1 for each step"
        )
    return table


def _drawable(columns: list[Column]) -> list[Column]:
    """Columns that can share an axis."""
    return [column for column in columns if column.symbols is None][: len(LINE_STYLES)] or columns[:1]


def _cuts(n_steps: int) -> np.ndarray:
    """The bounds of stretches of nearly equal length: single steps, if they are few enough."""
    n_bins = min(n_steps, MAX_BINS)
    return np.arange(n_bins + 1) * n_steps // n_bins


def _shade(ax: Axes, edges: np.ndarray, path: np.ndarray, colors: np.ndarray) -> None:
    if np.count_nonzero(np.diff(path)) > MAX_BINS:
        cuts = _cuts(len(path))
        path, edges = (
            np.array([np.bincount(part).argmax() for part in np.split(path, cuts[1:-1])]),
            edges[cuts],
        )
    firsts = np.flatnonzero(np.diff(path, prepend=-1))
    bounds = edges[np.append(firsts, len(path))]
    boxes = [[(left, 0), (left, 1), (right, 1), (right, 0)] for left, right in pairwise(bounds)]
    spans = PolyCollection(boxes, facecolors=colors[path[firsts]], linewidths=0, antialiaseds=False, zorder=0)
    spans.set_transform(ax.get_xaxis_transform())
    ax.add_collection(spans, autolim=False)


def _trace(ax: Axes, times: np.ndarray, column: Column, color: str, dashes: str) -> Artist:
    values = column.values
    if column.symbols is not None and len(column.symbols) <= MAX_NAMED_SYMBOLS:
        ax.set_yticks(range(len(column.symbols)), map(as_label, column.symbols), **LITERAL)
    if len(values) > 2 * MAX_BINS:
        firsts = _cuts(len(values))[:-1]
        extremes = [np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)]
        times, values = times[firsts].repeat(2), np.column_stack(extremes).ravel()
    elif column.symbols is not None:  # nothing lies between two symbols
        return ax.plot(times, values, ".", color=color, markersize=4)[0]
    seen = np.pad(~np.isnan(values), 1)
    alone = seen[1:-1] & ~seen[:-2] & ~seen[2:]  # a line would not show these
    dots: dict[str, Any] = {"marker": ".", "markersize": 3, "markevery": alone} if alone.any() else {}
    return ax.plot(times, values, color=color, linestyle=dashes, linewidth=0.7, **dots)[0]


def _finish(ax: Axes, clock: Clock, bounds: np.ndarray) -> None:
    """Label the time axis, and part the sequences unless the lines would fill the picture."""
    if 2 < len(bounds) <= 100:
        ax.vlines(clock.edges[bounds[1:-1]], 0, 1, INK, "dashed", transform=ax.get_xaxis_transform(), lw=1)
    clock.label(ax)
