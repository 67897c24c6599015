"""The trellis: a node for each state at each step."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from hmmc._arguments import check_choice
from hmmc.plot._models import as_dense, as_estimator
from hmmc.plot._observations import Observations
from hmmc.plot._style import (
    FAINT,
    INK,
    LITERAL,
    Names,
    as_label,
    axes_or_new,
    label_columns,
    size_in_inches,
    state_labels,
)
from hmmc.plot._table import as_short_probability

MAX_STATES, MAX_STEPS = 100, 100
TITLES = {
    "viterbi": "log-probability of the best path to each node",
    "forward": "forward belief: P(state | observations so far)",
}
HALF_WIDTH, HALF_HEIGHT = 0.3, 0.36  # of a node
BEST, SHADE = "#D55E00", np.array([0.34, 0.71, 0.91])


def trellis(
    model: Any, X: Any, *, scores: str = "viterbi", state_names: Names = None, ax: Axes | None = None
) -> Axes:
    """Draw the trellis of one short sequence, with a score in each node and the best path highlighted.

    A node is darker the better it is within its column, and absent if it is impossible. A grey line
    leads back to its best predecessor. If the model has an end state, a last column takes that in.

    Parameters
    ----------
    model : estimator, hmmc.text.JsonModel, or hmmc.text.Tagger with ``plain=True``
        Of at most 100 states.
    X : array-like
        One sequence of at most 100 steps, such as a list of words.
    scores : {"viterbi", "forward"}, default="viterbi"
        The natural log of the best path's probability up to each node, or the forward beliefs.
    state_names : list of str, optional
        By default, a tagging model's tags.
    ax : matplotlib.axes.Axes, optional
        A new figure is sized to suit. Give your own about 0.7 inches a step and 0.25 inches a state.

    Returns
    -------
    matplotlib.axes.Axes
    """
    return Drawing(solve(model, X, scores, state_names), ax).ax


def animate_trellis(
    model: Any,
    X: Any,
    *,
    scores: str = "viterbi",
    state_names: Names = None,
    interval: float = 800,
    ax: Axes | None = None,
) -> FuncAnimation:
    """Fill in a trellis one column at a time, with the best path so far highlighted.

    Parameters
    ----------
    model, X, scores, state_names, ax
        As for :func:`trellis`.
    interval : float, default=800
        Milliseconds between frames.

    Returns
    -------
    matplotlib.animation.FuncAnimation
    """
    drawing = Drawing(solve(model, X, scores, state_names), ax)
    figure: Any = drawing.ax.figure.figure
    return FuncAnimation(figure, drawing.show, len(drawing.nodes.path), interval=interval)


@dataclass(frozen=True)
class Nodes:
    """The arrays have a row for each column of the picture."""

    steps: list[str]
    states: list[str]
    title: str
    texts: np.ndarray
    shares: np.ndarray  # of the best score in the column
    log_best: np.ndarray
    pointers: np.ndarray
    path: np.ndarray

    def best_path(self, last: int) -> list[int]:
        if last == len(self.path) - 1:
            return self.path.tolist()  # the model's own, should several tie
        path = [int(self.log_best[last].argmax())]
        for pointers in self.pointers[last:0:-1]:
            path.append(pointers[path[-1]])
        return path[::-1]


def solve(named_model: Any, X: Any, scores: str, state_names: Names) -> Nodes:
    check_choice(scores, "scores", TITLES)
    if hasattr(named_model, "to_json_model"):
        named_model = named_model.to_json_model()
    if hasattr(named_model, "trellis") and isinstance(X, str):
        raise ValueError("X must be a list of words, not one string: split it first")
    model, state_names = as_estimator(named_model, state_names)
    problem, parameters = model._pose(X, None, ended=False), model._parameters()
    n_steps, n_states = problem.source.n_steps, model.n_components
    if len(problem.log_probs) > 1:
        raise ValueError("a trellis shows one sequence, but X holds several")
    if n_states > MAX_STATES or n_steps > MAX_STEPS:
        raise ValueError(
            f"a trellis can show {MAX_STATES} states and {MAX_STEPS} steps, not {n_states} and {n_steps}"
        )
    path, beliefs = model.decode(X, algorithm="viterbi")[1], model.filter_proba(X)
    steps, ends = _step_labels(X, n_steps), parameters.get("endprob_", np.zeros(n_states))
    # A tagging model leaves some probability for the empty sentence.
    begins = 1 - named_model.transitions[0, 0] if hasattr(named_model, "trellis") else 1
    with np.errstate(divide="ignore"):
        log_start, log_ends = np.log(begins * parameters["startprob_"]), np.log(ends)
        log_moves = np.log(as_dense(parameters["transmat_"]) * (1 - ends)[:, None])
    log_best, pointers = _best_scores(log_start, log_moves, problem.source.log_likelihoods())
    if "endprob_" in parameters:
        steps, path = [*steps, "(end)"], np.append(path, path[-1])
        log_best = np.vstack([log_best, log_best[-1] + log_ends])
        pointers = np.vstack([pointers, np.arange(n_states)])
        beliefs = np.vstack([beliefs, model.predict_proba(X)[-1]])
    if scores == "forward":
        texts, shares = np.vectorize(as_short_probability)(beliefs), beliefs / beliefs.max(axis=1)[:, None]
        texts = np.where(beliefs == 0, "<.01", texts)  # a node that is drawn is possible
    else:
        texts, shares = (
            np.vectorize(_as_short_log)(log_best),
            np.exp(log_best - log_best.max(axis=1)[:, None]),
        )
    states = state_labels(state_names, n_states, "")
    return Nodes(steps, states, TITLES[scores], texts, shares, log_best, pointers, path)


def _best_scores(
    log_start: np.ndarray, log_moves: np.ndarray, log_emission: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Every node's score and predecessor, which the compiled decoder does not keep."""
    log_best, pointers = log_emission.copy(), np.zeros(log_emission.shape, np.intp)
    log_best[0] += log_start
    for step in range(1, len(log_best)):
        arriving = log_best[step - 1][:, None] + log_moves
        log_best[step] += arriving.max(axis=0)
        pointers[step] = arriving.argmax(axis=0)
    return log_best, pointers


def _as_short_log(score: float) -> str:
    return f"{score:.1f}" if abs(score) < 1000 else f"{score:.0e}"


def _step_labels(X: Any, n_steps: int) -> list[str]:
    first, *others = Observations(X, None, n_steps).columns()
    if others:
        return [f"step {step}" for step in range(n_steps)]
    symbols = first.symbols
    return [
        "(missing)"
        if np.isnan(value)
        else f"{value:g}"
        if symbols is None
        else as_label(symbols[int(value)], 16)
        for value in first.values
    ]


class Drawing:
    """A trellis on some axes, whose later columns can be hidden."""

    def __init__(self, nodes: Nodes, ax: Axes | None) -> None:
        n_steps, n_states = nodes.log_best.shape
        size = max(5, 1.2 + 0.7 * n_steps), max(2.8, 1.5 + 0.24 * n_states)
        self.nodes, self.ax = nodes, (ax := axes_or_new(ax, size))
        ax.set(xlim=(-0.5, n_steps - 0.5), ylim=(n_states - 0.4, -0.6), xlabel="observation", ylabel="state")
        ax.set_title(nodes.title, size="medium")
        ax.set_yticks(range(n_states), nodes.states, **LITERAL)
        label_columns(ax, nodes.steps)
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        for row in range(0, n_states, 2):  # stripes lead the eye from a node to its name
            ax.axhspan(row - 0.5, row + 0.5, color="#F4F4F4", linewidth=0, zorder=0)
        width, height = 72 * size_in_inches(ax) / (n_steps, n_states)
        self._font_size = min(10, 0.17 * width, 0.55 * height)
        self._columns = [self._draw_column(step) for step in range(n_steps)]
        self._best = LineCollection([], colors=BEST, linewidths=2.2, zorder=3, label="best path")
        ax.add_collection(self._best, autolim=False)
        self.show(n_steps - 1)

    def _draw_column(self, step: int) -> list[Any]:
        nodes, ax = self.nodes, self.ax
        states = np.flatnonzero(np.isfinite(nodes.log_best[step])).tolist()
        fills = 1 - nodes.shares[step, states, None] * (1 - SHADE)
        boxes = PolyCollection([_box(step, state) for state in states], fc=fills, ec="#888888", lw=0.5)
        links = [_link(step, nodes.pointers[step, state], state) for state in states if step]
        font: dict[str, Any] = {
            "size": self._font_size,
            "color": INK,
            "ha": "center",
            "va": "center_baseline",
        }
        return [
            ax.add_collection(boxes, autolim=False),
            ax.add_collection(LineCollection(links, colors=FAINT, linewidths=0.7), autolim=False),
            *(ax.text(step, state, nodes.texts[step, state], in_layout=False, **font) for state in states),
        ]

    def show(self, last: int) -> list[Any]:
        for step, artists in enumerate(self._columns):
            for artist in artists:
                artist.set_visible(step <= last)
        path = self.nodes.best_path(last)
        links = [_link(step, path[step - 1], path[step]) for step in range(1, len(path))]
        self._best.set_segments([*(_box(step, state) for step, state in enumerate(path)), *links])
        return [self._best]


def _box(step: int, state: int) -> np.ndarray:
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
    return corners * (HALF_WIDTH, HALF_HEIGHT) + (step, state)


def _link(step: int, source: int, target: int) -> np.ndarray:
    return np.array([(step - 1 + HALF_WIDTH, source), (step - HALF_WIDTH, target)])
