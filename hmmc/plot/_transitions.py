"""The chain's moves, as a diagram or as a table."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path

from hmmc._arguments import check_choice
from hmmc._core.checks import as_probabilities
from hmmc.plot._models import as_dense, as_estimator, is_model
from hmmc.plot._style import INK, LITERAL, Names, axes_or_new, size_in_inches, state_colors, state_labels
from hmmc.plot._table import as_short_probability, draw_table

MAX_ARROWS, MAX_NODES, MAX_STATES = 25, 12, 4000
MAX_DIAGRAM_ARROWS, MAX_TIDY_ARROWS = 2000, 100  # among more than the second, no spot for a label is clear
RADIUS = 0.3  # of a node; neighbours are SPACING apart
SPACING = 1.6


def transitions(
    model: Any,
    *,
    kind: str = "auto",
    threshold: float = 0.005,
    state_names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the probability of each move from one state to the next.

    Parameters
    ----------
    model : estimator, or array-like of shape (n_states, n_states)
        A model, or a transition matrix. With an end state, the moves are given that there is a next step.
        With covariates, they are those at ``covariate_means_``.
    kind : {"auto", "diagram", "table"}, default="auto"
        Circles and arrows, or shaded cells. "auto" is a diagram up to 12 states and 25 arrows.
    threshold : float, default=0.005
        A diagram leaves out a move whose share of the moves from its state to other states is below this.
    state_names : list of str, optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_choice(kind, "kind", ("auto", "diagram", "table"))
    if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
        raise ValueError(f"threshold must lie between 0 and 1, not {threshold!r}")
    if is_model(model):
        model, state_names = as_estimator(model, state_names)
        model = model._parameters()["transmat_"]
    if len(shape := np.shape(model)) != 2 or shape[0] != shape[1]:
        raise ValueError(
            f"the first argument must be a fitted model or a square matrix, not of shape {shape}"
        )
    if shape[0] > MAX_STATES:
        raise ValueError(f"{shape[0]:,} states are too many to draw; the limit is {MAX_STATES:,}")
    matrix, labels = as_probabilities(as_dense(model), "transmat", 2), state_labels(state_names, shape[0], "")
    # Measured against leaving, so that a very sticky chain keeps its arrows.
    shown = (matrix > 0) & (matrix >= threshold * (1 - matrix.diagonal())[:, None])
    if kind == "table" or (kind == "auto" and (shown.sum() > MAX_ARROWS or len(matrix) > MAX_NODES)):
        ax = draw_table(ax, matrix, labels, labels)
        ax.set(xlabel="to state", ylabel="from state")
        return ax
    if shown.sum() > MAX_DIAGRAM_ARROWS:
        raise ValueError(
            f"a diagram can show {MAX_DIAGRAM_ARROWS:,} moves, not {shown.sum():,}: "
            "raise threshold, or draw a table"
        )
    return _draw_diagram(ax, np.where(shown, matrix, 0), labels)


def _draw_diagram(ax: Axes | None, matrix: np.ndarray, labels: list[str]) -> Axes:
    """Points in the plane are complex numbers here, so that turning is multiplying."""
    n_states, colors = len(matrix), state_colors(len(matrix))
    outward = -np.exp(-2j * np.pi * np.arange(n_states) / n_states)
    centres = outward * SPACING / 2 / np.sin(np.pi / max(n_states, 2))
    corners = _as_xy(np.concatenate([centres, centres + 2.4 * RADIUS * outward]))
    low, high = corners.min(axis=0) - 1.6 * RADIUS, corners.max(axis=0) + 1.6 * RADIUS
    ax = axes_or_new(ax, tuple((high - low) * min(1.35, 8 / (high - low).max())))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()
    points_per_unit = 72 * (size_in_inches(ax) / (high - low)).min()
    size = min(12, 2.7 * RADIUS * points_per_unit / max(map(len, labels)))

    for centre, label, color, pale in zip(centres, labels, colors, state_colors(n_states, 0.35), strict=True):
        ax.add_patch(Circle((centre.real, centre.imag), RADIUS, fc=pale, ec=color, lw=1.5, zorder=3))
        ax.text(centre.real, centre.imag, label, size=size, c=INK, ha="center", va="center", **LITERAL)

    curves = {
        (i, j): _loop(centres[i], outward[i]) if i == j else _arc(centres[i], centres[j])
        for i, j in np.argwhere(matrix).tolist()
    }
    taken = list(centres)
    for (i, j), curve in curves.items():
        width = 0.7 + 2 * matrix[i, j]
        path = Path(_as_xy(curve[::5]))
        ax.add_patch(FancyArrowPatch(path=path, arrowstyle="-", lw=width, color=colors[i], capstyle="butt"))
        tail, tip = _as_xy(curve[[-5, -1]])
        head: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 13, "shrinkA": 0, "shrinkB": 0}
        ax.add_patch(FancyArrowPatch(tail, tip, lw=width, color=colors[i], **head))
        spot = curve[len(curve) // 2]
        if i != j and len(curves) <= MAX_TIDY_ARROWS:
            spot = _clearest(curve, taken, [other for move, other in curves.items() if move != (i, j)])
        taken.append(spot)
        box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none"}
        ax.text(spot.real, spot.imag, _label(matrix[i, j]), size=9, c=INK, ha="center", va="center", bbox=box)
    return ax


def _label(probability: float) -> str:
    return f"{probability:.0e}" if probability < 0.005 else as_short_probability(probability)


def _as_xy(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


def _bezier(a: complex, b: complex, c: complex, d: complex) -> np.ndarray:
    t = np.linspace(0, 1, 101)
    return (1 - t) ** 3 * a + 3 * (1 - t) ** 2 * t * b + 3 * (1 - t) * t**2 * c + t**3 * d


def _loop(centre: complex, outward: complex) -> np.ndarray:
    leave, arrive = RADIUS * outward * np.exp([0.5j, -0.5j])
    return centre + _bezier(leave, 3.2 * leave, 3.2 * arrive, 1.08 * arrive)


def _arc(source: complex, target: complex) -> np.ndarray:
    """It bends to its left, which parts it from the arc that comes back."""
    along = RADIUS * (target - source) / abs(target - source)
    leave, arrive = along * np.exp(0.3j), -along * np.exp(-0.3j)
    return _bezier(source + leave, source + 2 * leave, target + 2 * arrive, target + 1.08 * arrive)


def _clearest(curve: np.ndarray, taken: list[complex], others: list[np.ndarray]) -> complex:
    """The point of a curve's middle that is furthest from nodes, labels and the other curves."""
    candidates = curve[18:-18]
    room = np.abs(candidates[:, None] - taken).min(axis=1)
    if others:
        room = np.minimum(room, 2 * np.abs(candidates[:, None] - np.concatenate(others)).min(axis=1))
    return candidates[(np.minimum(room, 0.4) - 0.01 * np.abs(candidates - curve[50])).argmax()]
